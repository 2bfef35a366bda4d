"""What goes into the file."""

import base64
import io
import json
import os
import random
import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from fleet.report.attachments import AttachmentRef, Attachments
from fleet.report.html import write_report
from tests.support.reports import picture, put, sample_run
from tests.support.runs import make_run


def attach(folder, path, kind="media"):
    attachments = Attachments()
    attachments.add(AttachmentRef(0, folder, path, kind), first=False)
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
        attachments.add(AttachmentRef(0, tmp_path, path, "media"), first=path == "failed.png")
    documents = {key: json.loads(document) for key, document in attachments.documents()}
    assert "image" in documents["0:failed.png"]
    assert "used up" in documents["0:passed.png"]["absent"]


def embedded(document):
    return base64.b64decode((document.get("image") or document["audio"]).split(",")[1])


@pytest.mark.parametrize("size", [(40, 20), (1200, 600)])
@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
def test_a_photo_is_upright_and_loses_its_metadata(tmp_path, kind, size):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "private place"
    photo = Image.frombytes("L", size, random.Random(1).randbytes(size[0] * size[1])).convert("RGB")
    photo.save(file := tmp_path / f"photo.{kind}", exif=exif, xmp=b"<x>private xmp</x>", comment=b"private comment")
    assert b"private place" in file.read_bytes()
    content = embedded(attach(tmp_path, file.name))
    copy = Image.open(io.BytesIO(content))
    assert b"private" not in content and not copy.getexif()
    assert copy.height == 2 * copy.width


@pytest.mark.parametrize("kind", ["png", "gif"])
def test_an_image_loses_its_comments_and_what_follows_its_end(tmp_path, kind):
    notes = PngInfo()
    notes.add_text("Author", "private author")
    notes.add_itxt("XML:com.adobe.xmp", "private xmp")
    image = Image.effect_noise((40, 20), 50)
    image.save(file := tmp_path / f"a.{kind}", pnginfo=notes, comment=b"private comment")
    file.write_bytes(file.read_bytes() + b"\0\0\0\7IDATprivate")
    content = embedded(attach(tmp_path, file.name))
    assert b"private" not in content
    assert kind == "gif" or Image.open(io.BytesIO(content)).tobytes() == image.tobytes()


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "ogg"])
def test_audio_loses_its_tags(tmp_path, kind):
    with soundfile.SoundFile(file := tmp_path / f"a.{kind}", "w", 16000, 1) as recording:
        recording.artist = "private speaker"
        recording.write(0.3 * np.sin(np.arange(16000) / 5))
    assert b"private speaker" in file.read_bytes()
    content = embedded(attach(tmp_path, file.name))
    assert b"private" not in content
    assert soundfile.read(io.BytesIO(content))[0] == pytest.approx(soundfile.read(file)[0], abs=1e-3)


def test_audio_that_decodes_to_too_much_is_left_out(tmp_path):
    soundfile.write(tmp_path / "a.flac", np.zeros(8_000_001, np.int16), 16000)
    assert attach(tmp_path, "a.flac") == {"absent": "it is longer than 500 seconds"}
