"""What goes into the file."""

import base64
import io
import json
import os
import random
import re
from dataclasses import replace

import pytest
from PIL import Image

from fleet.report.attachments import Attachments, Wanted
from fleet.report.html import write_report
from tests.support.reports import picture, put, sample_run
from tests.support.runs import make_run


def attach(folder, path, kind="media"):
    attachments = Attachments()
    attachments.want(Wanted(0, folder, path, kind), urgent=False)
    [(_, document)] = attachments.documents()
    return json.loads(document)


def rows_in(path):
    chunks = re.findall(r'data-rows="\d+">(.*?)</script>', path.read_text(), re.DOTALL)
    return [row for chunk in chunks for row in json.loads(chunk)]


def test_rows_are_read_once_and_all_kept(tmp_path):
    run = make_run({"a": "10" * 600, "b": "01" * 600})
    write_report([replace(run, rows=iter(run.rows))], tmp_path / "r.html")
    assert [(row["agent"], row["id"]) for row in rows_in(tmp_path / "r.html")] == [(r.agent, r.id) for r in run.rows]
    assert os.listdir(tmp_path) == ["r.html"]


def test_a_runaway_answer_keeps_both_ends(tmp_path):
    write_report([make_run({"a": "0"}, row={"response": f"first {'x' * 1_000_000} last"})], tmp_path / "r.html")
    response = rows_in(tmp_path / "r.html")[0]["response"]
    assert response.startswith("first ") and response.endswith(" last")
    assert "[980,011 characters left out]" in response and len(response) < 21_000


def test_a_file_is_carried_once_however_many_rows_and_runs_show_it(tmp_path):
    write_report([sample_run("vision", tmp_path / name) for name in "ab"], tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count("data:image/png") == 12


@pytest.mark.parametrize("kind", ["media", "trajectory"])
@pytest.mark.parametrize("way", ["../secret.png", "{outside}/secret.png", "link.png", "door/secret.png"])
def test_a_path_cannot_leave_the_run_folder(tmp_path, way, kind):
    put(tmp_path, "secret.png", '"private"')
    (folder := tmp_path / "run").mkdir()
    (folder / "link.png").symlink_to(tmp_path / "secret.png")
    (folder / "door").symlink_to(tmp_path)
    assert attach(folder, way.format(outside=tmp_path), kind) == {"absent": "it lies outside the run folder"}


def test_a_verifier_log_cannot_be_a_link_to_elsewhere(tmp_path):
    put(tmp_path, "secret", "private")
    (tmp_path / "run/trial/verifier").mkdir(parents=True)
    (tmp_path / "run/trial/verifier/test-stdout.txt").symlink_to(tmp_path / "secret")
    assert attach(tmp_path / "run", "trial", "trial") == {"absent": "it lies outside the run folder"}


def test_what_cannot_be_shown_says_why(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "loop.png").symlink_to("loop.png")
    put(tmp_path, "drawing.svg", "<svg/>")
    put(tmp_path, "long.wav", bytes(9 << 20))
    assert attach(tmp_path, "pipe.png") == {"absent": "it is not a file"}
    assert attach(tmp_path, "long.wav") == {"absent": "it is larger than 8 MiB"}
    for path in ("loop.png", "drawing.svg", "a\0.png"):
        assert attach(tmp_path, path) == {"absent": "it cannot be read"}


def test_a_large_image_is_reduced(tmp_path):
    Image.frombytes("L", (2048, 512), random.Random(1).randbytes(2048 * 512)).save(tmp_path / "BIG.PNG")
    document = attach(tmp_path, "BIG.PNG")
    assert document["reduced"]
    assert Image.open(io.BytesIO(base64.b64decode(document["image"].split(",")[1]))).size == (1024, 256)


def test_the_budget_goes_to_failures_first(tmp_path):
    paths = [picture(tmp_path, f"{name}.png", name) for name in ("passed", "failed")]
    attachments = Attachments(budget=len(json.dumps(attach(tmp_path, "failed.png"))) + 100)
    for path in paths:
        attachments.want(Wanted(0, tmp_path, path, "media"), urgent=path == "failed.png")
    documents = {key: json.loads(document) for key, document in attachments.documents()}
    assert "image" in documents["0:failed.png"]
    assert "used up" in documents["0:passed.png"]["absent"]
