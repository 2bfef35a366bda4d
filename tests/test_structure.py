"""What docs/architecture.md says of the code's shape."""

import ast
import re
from collections import Counter
from pathlib import Path
from typing import get_args

import typer

from fleet.cli.main import build
from fleet.engine.arguments import BenchArguments
from fleet.results.config import ModalityName, Settings
from fleet.results.summary import AgentKind

ROOT = Path(__file__).parents[1]


def nodes(*folders):
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text())))


def test_the_engine_names_no_modality_kind_of_agent_or_sandbox_back_end():
    # "model" is also the name of a field.
    names = {*get_args(ModalityName), *get_args(AgentKind), "shell", "proxmox", "bubblewrap"} - {"model"}
    particular = re.compile(rf"fleet\.(tasks|checks|\w+\.({'|'.join(names)}|model|reference))\b")
    found = [
        f"{path.name}:{node.lineno}"
        for path, node in nodes("fleet/engine")
        if (isinstance(node, ast.Constant) and node.value in names)
        or (isinstance(node, ast.Attribute) and node.attr in ("command", "live"))
        or (isinstance(node, ast.ImportFrom) and particular.match(node.module) and node.module != "fleet.suite.model")
    ]
    assert found == []


def test_no_two_classes_share_a_name():
    classes = Counter(node.name for _, node in nodes("fleet", "agent_runner") if isinstance(node, ast.ClassDef))
    assert [name for name, count in classes.items() if count > 1] == []


def test_the_command_and_the_api_have_the_defaults_of_the_settings():
    """The command repeats them, so that --help need not load pydantic."""
    shown = {option.name: option.default for option in typer.main.get_command(build()).commands["bench"].params}
    stored = {name: field.default for name, field in Settings.model_fields.items()}
    assert {name: shown[name] for name in stored.keys() & shown.keys()}.items() <= stored.items()
    assert stored.keys() - BenchArguments.__annotations__.keys() == {"cases", "playbooks"}
