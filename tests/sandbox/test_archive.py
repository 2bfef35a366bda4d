"""An archive from a sandbox is data, whatever is in it."""

import io
import random
import tarfile

import pytest

from fleet.sandbox import archive
from fleet.sandbox.archive import unpack


def tar(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as written:
        for name, kind, link in (("./top", tarfile.DIRTYPE, ""), *entries):
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode = kind, link, 0o4777
            entry.size = 4 * (kind == tarfile.REGTYPE)
            written.addfile(entry, io.BytesIO(b"data"))
    return buffer.getvalue()


@pytest.mark.parametrize("seed", range(40))
def test_only_plain_files_land_and_only_in_the_destination(tmp_path, seed):
    rng = random.Random(seed)
    parts = ["a", "a", "b", "..", ".", "", "top", "é", "\udcff", "\x1b[2J", "x" * 300]
    kinds = [tarfile.REGTYPE] * 3 + [tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE]

    def name():
        return "/".join([rng.choice(["./top"] * 4 + ["..", str(tmp_path)]), *rng.choices(parts, k=rng.randint(0, 3))])

    entries = [(name(), rng.choice(kinds), rng.choice([name(), str(tmp_path)])) for _ in range(30)]
    fetched = unpack(tar(*entries), "./top", tmp_path / "deep/out", 1000)
    for path in tmp_path.rglob("*"):
        assert not path.is_symlink()
        assert path == tmp_path / "deep" or path.is_relative_to(tmp_path / "deep/out")
        assert path.is_dir() or (path in fetched.files and path.stat().st_mode & 0o7022 == 0)


def test_a_link_already_in_the_destination_is_not_followed(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path)
    fetched = unpack(tar(("./top/link/x", tarfile.REGTYPE, "")), "./top", tmp_path / "out", 1000)
    assert fetched.skipped == ("./top/link/x",) and not (tmp_path / "x").exists()


def test_second_names_count_towards_the_limit(tmp_path):
    content = tar(("./top/a", tarfile.REGTYPE, ""), ("./top/b", tarfile.LNKTYPE, "./top/a"))
    assert unpack(content, "./top", tmp_path, 7).status == "too_large"
    assert len(unpack(content, "./top", tmp_path, 8).files) == 2


def test_too_many_entries_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ENTRIES", 3)
    content = tar(*((f"./top/{n}", tarfile.DIRTYPE, "") for n in range(3)))
    assert unpack(content, "./top", tmp_path, 1000).status == "too_large"
