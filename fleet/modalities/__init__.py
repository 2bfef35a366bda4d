"""The table of modalities, and loading a suite of any of them. A modality's module is imported when it is used."""

import pkgutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from fleet.errors import InputError
from fleet.results.config import FORMAT_VERSION, Settings
from fleet.suite import format_1
from fleet.suite.model import Suite
from fleet.suite.raw import RawSuite, read_raw_suite
from fleet.suite.shipped import find_suite

if TYPE_CHECKING:
    from fleet.core import Modality
    from fleet.modalities.from_file import FileModality

GRADING_VERSION = 2
"""Raised whenever a change to a built-in check can change a verdict."""

_MODALITIES = {
    "inference": "fleet.modalities.inference:InferenceModality",
    "vision": "fleet.modalities.vision:VisionModality",
    "embeddings": "fleet.modalities.embeddings:EmbeddingsModality",
    "stt": "fleet.modalities.stt:SttModality",
    "tts": "fleet.modalities.tts:TtsModality",
    "imagegen": "fleet.modalities.imagegen:ImagegenModality",
    "task": "fleet.modalities.task:TaskModality",
}
# The modalities that suite files can have, each with the fields by which it is recognised. The first match is taken.
_RECOGNISED_BY = {
    "embeddings": {"corpus", "relevant"},
    "stt": {"audio"},
    "vision": {"image", "images"},
    "tts": {"voices", "voice", "stt_model"},
    "imagegen": {"vision_model", "questions", "size", "steps"},
    "inference": set(),
}


def load_suite(name_or_path: str | Path, format_version: int = FORMAT_VERSION) -> Suite[Any]:
    """A suite file, a shipped suite's name, a BEIR folder or a folder of Harbor tasks. Raises `InputError`.

    A run's frozen suite is loaded with the `format_version` of that run.
    """
    path = find_suite(name_or_path)
    suite = _load_folder(path, format_version) if path.is_dir() else _load_file(path, format_version)
    return replace(suite, format_version=format_version)


def modality_for(suite: Suite[Any]) -> type["Modality[Any]"]:
    return _modality(suite.modality)


def verifier_of(suite: Suite[Any], settings: Settings) -> str:
    """Names all that decides a verdict apart from the suite itself. Runs are comparable only if theirs are equal."""
    parts = _file_modality(suite.modality).verifiers(suite, settings) if suite.modality in _RECOGNISED_BY else []
    return "; ".join([f"{suite.modality} {GRADING_VERSION}", *parts])


def suite_schema() -> dict[str, Any]:
    from fleet.modalities.from_file import schema_of

    return schema_of([_file_modality(name) for name in sorted(_RECOGNISED_BY)])


def _modality(name: str) -> type["Modality[Any]"]:
    return cast("type[Modality[Any]]", pkgutil.resolve_name(_MODALITIES[name]))


def _file_modality(name: str) -> type["FileModality[Any, Any]"]:
    return cast("type[FileModality[Any, Any]]", _modality(name))


def _load_file(path: Path, format_version: int) -> Suite[Any]:
    raw = read_raw_suite(path, format_version)
    name = _recognised_modality(raw) if raw.modality is None else _named_modality(raw)
    return _file_modality(name).load(replace(raw, modality=name))


def _named_modality(raw: RawSuite) -> str:
    name = str(raw.modality).strip().lower()
    name = "inference" if name in ("text", "chat") else name
    if name not in _RECOGNISED_BY:
        choices = ", ".join(sorted(_RECOGNISED_BY))
        raise InputError(f'{raw.path}: there is no modality "{raw.modality}". Choose from {choices}.')
    return name


def _recognised_modality(raw: RawSuite) -> str:
    if raw.is_format_1:
        return format_1.modality_of(set(raw.header).union(*raw.cases))
    case_fields = set[str]().union(*raw.cases)
    fields = case_fields.union(raw.header)
    name = next(name for name, marks in _RECOGNISED_BY.items() if not marks or marks & fields)
    # These two need no check, and `voice`, `size` and `steps` are everyday words. A suite that also has a field of
    # text cases is a text suite with a stray field, and the error should name that one.
    if name in ("tts", "imagegen") and (others := case_fields - _file_modality(name).case_type.model_fields.keys()):
        text = _file_modality("inference")
        if others & {*text.case_type.model_fields, *text.extensions()}:
            return "inference"
    return name


def _load_folder(path: Path, format_version: int) -> Suite[Any]:
    if (path / "corpus.jsonl").is_file():
        from fleet.modalities.beir import load_beir

        return load_beir(path, format_version)
    from fleet.tasks.format.load import is_task_folder, load_tasks

    if is_task_folder(path):
        return replace(load_tasks(path), reload=load_tasks)
    raise InputError(f"{path} holds neither Harbor tasks (task.toml) nor a BEIR corpus.jsonl. Name a suite file in it.")
