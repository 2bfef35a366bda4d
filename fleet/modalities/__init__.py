"""The table of modalities, and loading a suite of any of them. A modality's module is imported when it is used."""

import importlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from fleet.errors import InputError
from fleet.results.config import FORMAT_VERSION, Settings
from fleet.suite.model import Suite
from fleet.suite.raw import RawSuite, read_raw_suite
from fleet.suite.shipped import find_suite

if TYPE_CHECKING:
    from fleet.modalities.base import Modality
    from fleet.modalities.from_file import FileModality

GRADING_VERSION = 2
"""Raised whenever a change to a built-in check can change a verdict."""

# Each modality that suite files can have, and the fields that give it away. The first that fits is taken.
_TELLTALES = {
    "embeddings": {"corpus", "relevant"},
    "stt": {"audio"},
    "vision": {"image", "images"},
    "tts": {"voices", "voice", "stt_model"},
    "imagegen": {"vision_model", "questions", "size", "steps"},
    "inference": set(),
}
_ANSWER_CHECKS = ("expected_", "forbidden_", "exact_match", "regex_match", "json_schema", "tool_call", "code", "judge")


def load_suite(name_or_path: str | Path, format_version: int = FORMAT_VERSION) -> Suite[Any]:
    """A suite file, a shipped suite's name, a BEIR folder or a folder of Harbor tasks. Raises `InputError`.

    A run's frozen suite is loaded with the `format_version` of that run.
    """
    path = find_suite(name_or_path)
    if path.is_dir():
        return replace(_load_folder(path), format_version=format_version)
    draft = read_raw_suite(path)
    return replace(_file_modality(_modality_of(draft)).load(draft), format_version=format_version)


def modality_for(suite: Suite[Any]) -> type["Modality[Any]"]:
    return _modality(suite.modality)


def verifier_of(suite: Suite[Any], settings: Settings) -> str:
    """Names all that decides a verdict apart from the suite itself. Runs are comparable only if theirs are equal."""
    parts = [] if suite.modality == "task" else _file_modality(suite.modality).verifiers(suite, settings)
    return "; ".join([f"{suite.modality} {GRADING_VERSION}", *parts])


def suite_schema() -> dict[str, Any]:
    from fleet.modalities.from_file import schema_of

    return schema_of([_file_modality(name) for name in sorted(_TELLTALES)])


def _modality(name: str) -> type["Modality[Any]"]:
    module = importlib.import_module(f"fleet.modalities.{name}")
    return cast("type[Modality[Any]]", getattr(module, f"{name.capitalize()}Modality"))


def _file_modality(name: str) -> type["FileModality[Any, Any]"]:
    return cast("type[FileModality[Any, Any]]", _modality(name))


def _modality_of(draft: RawSuite) -> str:
    if draft.modality is not None:
        name = str(draft.modality).strip().lower()
        name = "inference" if name in ("text", "chat") else name
        if name not in _TELLTALES:
            choices = ", ".join(sorted(_TELLTALES))
            raise InputError(f'{draft.path}: there is no modality "{draft.modality}". Choose from {choices}.')
        return name
    fields = set(draft.header).union(*draft.cases)
    name = next(name for name, telltales in _TELLTALES.items() if not telltales or telltales & fields)
    # Beside checks on an answer, a field such as `size` or `steps` is the user's own metadata.
    if name in ("tts", "imagegen") and any(field.startswith(_ANSWER_CHECKS) for field in fields):
        return "inference"
    return name


def _load_folder(path: Path) -> Suite[Any]:
    if (path / "corpus.jsonl").is_file():
        from fleet.modalities.beir import load_beir

        return load_beir(path)
    from fleet.tasks.format.load import is_task_folder, load_tasks

    if is_task_folder(path):
        return replace(load_tasks(path), reload=load_tasks)
    raise InputError(f"{path} holds neither Harbor tasks (task.toml) nor a BEIR corpus.jsonl. Name a suite file in it.")
