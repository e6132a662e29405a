from tests.support.harness import bench  # noqa: F401
