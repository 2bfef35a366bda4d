import tempfile

import pytest

from fleet.hosts.session_folder import remove_dead_sessions, session_folder


@pytest.fixture
def parent(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield folder


def test_only_a_folder_whose_lock_is_free_is_removed(parent):
    with session_folder() as live:
        (dead := live.with_name("fleet-relay-1-dead")).mkdir()
        remove_dead_sessions()
        assert str(live.parent) == parent and live.stat().st_mode & 0o777 == 0o700
        assert not dead.exists()
    assert not live.exists()


def test_a_long_temporary_folder_leaves_room_for_sockets(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / ("x" * 80)))
    with session_folder() as folder:
        assert len(str(folder)) < 70
