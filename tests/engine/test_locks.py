"""One driver at a time."""

import threading
from contextlib import ExitStack

import pytest

from surefoot.store.database import StoreFailure
from surefoot.store.locks import Busy, Locks


def test_a_lock_shuts_others_out_until_it_is_let_go(tmp_path):
    one, other = Locks(tmp_path / "home/locks"), Locks(tmp_path / "home/locks")
    with pytest.raises(KeyError), one.hold("a"):
        assert other.is_held("a") and not other.is_held("b")
        with pytest.raises(Busy), one.hold("a", patience=0):
            pass
        assert other.is_held("a")
        raise KeyError
    assert not (one.is_held("a") or other.is_held("a"))
    assert [(tmp_path / each).stat().st_mode & 0o777 for each in ("home", "home/locks/a.lock")] == [0o700, 0o600]


def test_a_lock_that_is_let_go_in_time_is_waited_for(tmp_path):
    first = ExitStack()
    first.enter_context(Locks(tmp_path).hold("a"))
    threading.Timer(0.03, first.close).start()
    with Locks(tmp_path).hold("a", patience=30):
        assert Locks(tmp_path).is_held("a")


def test_a_lock_file_that_is_a_link_is_not_followed(tmp_path):
    (tmp_path / "a.lock").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(StoreFailure), Locks(tmp_path).hold("a"):
        pass
    assert not (tmp_path / "elsewhere").exists()
