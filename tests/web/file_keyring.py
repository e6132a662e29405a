"""A keyring backend for a test's server: one JSON file in its home."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend


class Keyring(KeyringBackend):
    priority = 0

    @property
    def _file(self):
        return Path(os.environ["SUREFOOT_HOME"], "keyring.json")

    def get_password(self, service, username):
        return json.loads(self._file.read_text()).get(username) if self._file.exists() else None

    def set_password(self, service, username, password):
        self._file.write_text(json.dumps({username: password}))
