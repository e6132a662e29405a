pytest_plugins = ["tests.support.harness", "tests.support.sshd", "tests.support.servers"]
