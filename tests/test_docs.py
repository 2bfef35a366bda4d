"""Links, help texts and file examples. The lab runs the docs' commands."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer

from fleet.cli.main import build
from fleet.modalities import load_suite
from tests.support.commands import fleet
from tests.support.docs import PAGES, ROOT, blocks
from tests.support.endpoint import ScriptedEndpoint


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], anchor


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from leaves(inner, (*path, name))


def test_every_command_has_examples_that_it_accepts():
    for path, command in leaves(typer.main.get_command(build())):
        lines = [
            line.strip() for line in command.help.splitlines() if line.strip().startswith(f"fleet {' '.join(path)}")
        ]
        assert lines, path
        for line in lines:
            arguments = shlex.split(line.partition(" > ")[0].partition(" | ")[0], comments=True)[1 + len(path) :]
            assert not command.make_context(path[-1], arguments).args, line


def test_help_version_and_completion_load_nothing_heavy():
    assert fleet("--version").stdout.startswith("fleet 0.")
    assert fleet(_FLEET_COMPLETE="complete_bash", COMP_WORDS="fleet ben", COMP_CWORD="1").stdout.split() == ["bench"]
    loaded = fleet("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert not re.findall(r"\| +(pydantic|rich|numpy|ansible|jinja2|requests)$", loaded, re.MULTILINE)


def test_the_example_suites_load(tmp_path):
    for name, pattern in (("scans/label.png", "vision-ocr/*.png"), ("clips/boxes.flac", "stt-basic/*.flac")):
        (tmp_path / name).parent.mkdir()
        shutil.copy(next((ROOT / "suites/assets").glob(pattern)), tmp_path / name)
    modalities = set()
    for page in ("suites.md", "modalities.md", "code.md"):
        for text in blocks(ROOT / "docs" / page, "json"):
            example = json.loads(text)
            if "cases" not in example:
                example = [example if "id" in example else {"prompt": "A question", **example}]
            (tmp_path / "example.json").write_text(json.dumps(example))
            modalities.add(load_suite(tmp_path / "example.json").modality)
    assert modalities == {"inference", "vision", "embeddings", "stt", "tts", "imagegen"}


def test_the_python_example_runs(tmp_path, monkeypatch):
    (example,) = blocks(ROOT / "docs/results.md", "python")
    with ScriptedEndpoint(["small", "large"], accuracy={"small": 0.5}) as server:
        monkeypatch.setenv("FLEET_ENDPOINT", server.learn("basic-reasoning").url)
        done = subprocess.run([sys.executable, "-c", example], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("20 ") and "promote" in done.stdout, done.stderr
