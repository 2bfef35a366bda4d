import errno
import os

import pytest

from fleet.results.row_buffer import RowFile


def test_a_write_that_fails_half_way_spoils_no_other_row(tmp_path, monkeypatch):
    def fill_up(descriptor, data, offset, write=os.pwrite):
        write(descriptor, data[:3], offset)
        raise OSError(errno.ENOSPC, "No space left on device")

    rows = RowFile(tmp_path)
    long = b"first" * 20_000
    first = rows.append(long)
    with monkeypatch.context() as patch, pytest.raises(OSError, match=tmp_path.name):
        patch.setattr(os, "pwrite", fill_up)
        rows.append(b"second")
    third = rows.append(b"third")
    assert [rows.read(*first), rows.read(*third)] == [long, b"third"]
