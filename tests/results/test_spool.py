import errno
import os
from types import SimpleNamespace

import pytest

from fleet.results.row_buffer import RowBuffer
from fleet.results.rows import Row


def test_a_write_that_fails_half_way_spoils_no_other_row(tmp_path, monkeypatch):
    def row(line):
        return SimpleNamespace(__pydantic_serializer__=SimpleNamespace(to_json=lambda _: line))

    def fill_up(descriptor, data, offset, write=os.pwrite):
        write(descriptor, data[:3], offset)
        raise OSError(errno.ENOSPC, "No space left on device")

    spool = RowBuffer(Row, tmp_path)
    monkeypatch.setattr(spool, "tally", SimpleNamespace(add=lambda _: None))
    spool.add(0, row(b"first"))
    with monkeypatch.context() as patch, pytest.raises(OSError, match=tmp_path.name):
        patch.setattr(os, "pwrite", fill_up)
        spool.add(1, row(b"second"))
    spool.add(2, row(b"third"))
    assert list(spool.lines()) == [b"first", b"third"]
