import shutil
from pathlib import Path

import pytest
from PIL import Image

from fleet.errors import InputError
from fleet.modalities import load_suite
from fleet.suite import assets
from fleet.suite.freeze import freeze
from fleet.suite.shipped import shipped_suites
from tests.support.grading import write_suite


def pictures(folder: Path) -> Path:
    (folder / "suite").mkdir(parents=True)
    Image.new("L", (4, 4), 1).save(folder / "suite/a.png")
    Image.new("L", (4, 4), 2).save(folder / "b.png")
    return write_suite(folder / "suite", [{"prompt": "?", "exact_match": "x", "images": ["a.png", "../b.png"]}])


def beir(folder: Path) -> Path:
    (folder / "qrels").mkdir(parents=True)
    (folder / "corpus.jsonl").write_text('{"_id": "d", "text": "A document"}')
    (folder / "queries.jsonl").write_text('{"_id": "q", "text": "A query"}')
    (folder / "qrels/test.tsv").write_text("q\td\t1")
    return folder


def task(folder: Path) -> Path:
    tasks = next(path for path in shipped_suites().values() if path.is_dir())
    return Path(shutil.copytree(min(tasks.glob("*/task.toml")).parent, folder))


@pytest.mark.parametrize("write", [pictures, beir, task])
def test_the_frozen_suite_is_what_its_copy_loads_as(tmp_path, write):
    suite = load_suite(write(tmp_path / "source"))
    frozen = freeze(suite, tmp_path / "run")
    shutil.rmtree(tmp_path / "source")
    loaded = load_suite(frozen.path)
    assert frozen.path == tmp_path / "run" / suite.path.name
    assert (frozen.sha256, frozen.files, list(frozen.cases)) == (suite.sha256, loaded.files, list(loaded.cases))
    assert str(tmp_path / "source") not in repr(frozen)


def test_no_image_is_decoded_again(tmp_path, monkeypatch):
    suite = load_suite(pictures(tmp_path / "source"))
    monkeypatch.delattr(assets, "decode_image")
    for picture in freeze(suite, tmp_path / "run").cases[0].pictures:
        assert picture.media.path == tmp_path / "run" / picture.name


@pytest.mark.parametrize("change", [lambda path: path.write_bytes(path.read_bytes() + b"\n"), Path.unlink])
@pytest.mark.parametrize(
    ("write", "name"),
    [(pictures, "b.png"), (pictures, "suite/suite.json"), (beir, "corpus.jsonl"), (task, "instruction.md")],
)
def test_a_file_that_changed_after_loading_is_refused(tmp_path, write, name, change):
    suite = load_suite(write(tmp_path / "source"))
    change(tmp_path / "source" / name)
    with pytest.raises(InputError, match="changed after fleet had read it"):
        freeze(suite, tmp_path / "run")
