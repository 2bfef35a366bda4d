"""Turning a failed row into a case of a regression suite."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from fleet.analysis.add_case.append import appended
from fleet.analysis.opening import rows_of_case
from fleet.errors import InputError
from fleet.files import write_atomic
from fleet.modalities import load_suite
from fleet.results.rows import Row
from fleet.results.stored import Run, load_config
from fleet.suite import format_1
from fleet.suite.assets import MAX_AUDIO_BYTES
from fleet.suite.documents import SUFFIXES, read_document, read_text
from fleet.suite.model import Case, Suite
from fleet.suite.raw import RawSuite, read_raw_suite
from fleet.suite.unknown_fields import is_own_data

_MEDIA = ("image", "images", "audio")
_LABELS = {"version", "description"}


def add_case(run: Run, agent: str | None, case_id: str, suite_path: Path) -> Row:
    """Copy a failed case, with its checks and files, into a suite that may be new. Returns the failed row."""
    rows = rows_of_case(run, case_id, agent)
    row = next((row for row in rows if row.status == "failed"), None)
    if row is None:
        why = "was never graded, which says nothing of the agent" if not all(r.passed for r in rows) else "passed"
        raise InputError(f"{case_id} {why}. Choose a case that failed; `fleet compare {run.folder}` lists some.")
    frozen = run.folder / "suite" / run.summary.suite
    if not frozen.exists():
        raise InputError(f"{frozen} is missing, so the case cannot be copied. Use a run that fleet made.")
    if suite_path.resolve().is_relative_to(run.folder.resolve()):
        raise InputError(f"{suite_path} is part of the run's evidence. Name a suite outside the run folder.")
    source = load_suite(frozen, load_config(run.folder).schema_version)
    if source.modality == "task":
        _add_task(source, row, suite_path)
    elif frozen.is_dir():
        raise InputError(f"{run.summary.suite} is a BEIR folder, whose queries need its whole corpus. Run it as it is.")
    else:
        origin = {"run_id": run.summary.run_id, "agent": row.agent, "failure_category": row.failure_category}
        _add_to_file(source, row, origin, suite_path)
    return row


def _add_task(source: Suite[Any], row: Row, target: Path) -> None:
    folder: Path = next(case.folder for case in source.cases if case.id == row.id)
    if target.is_file() or target.suffix.lower() in SUFFIXES or (target / "task.toml").exists():
        raise InputError(f"{row.id} is a Harbor task, so it needs a folder of tasks, which {target} is not.")
    if (target / folder.name).exists():
        raise InputError(f"{target} already has {folder.name}.")
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target) as staging:
        shutil.copytree(folder, Path(staging, folder.name))
        Path(staging, folder.name).rename(target / folder.name)


def _add_to_file(source: Suite[Any], row: Row, origin: dict[str, Any], target: Path) -> None:
    if target.suffix.lower() not in SUFFIXES:
        raise InputError(f"{target}: a suite file's name must end in {', '.join(SUFFIXES)}.")
    raw = read_raw_suite(source.path, source.format_version)
    fields = _fields_of_case(source, raw, row.id)
    fields["metadata"] |= {"regression_of": origin}
    media = _relocate_media(fields, raw, target)

    text = read_text(target) if target.exists() else ""
    document = read_document(target) if text.strip() else []
    before = load_suite(target) if (document.get("cases", True) if isinstance(document, dict) else document) else None
    if before and before.modality != source.modality:
        raise InputError(f"{row.id} ({source.modality}) cannot join {target} ({before.modality}). Name another suite.")
    if before and any(_id_of(fields) == _id_of(other) for other in read_raw_suite(target).cases):
        raise InputError(f"{target} already has a case {_id_of(fields)}.")
    if isinstance(document, dict):
        # The case brings its own suite's defaults with it, and must not take on this one's.
        fields |= dict.fromkeys((document.get("defaults") or {}).keys() - fields.keys())
    options = source.options.model_fields_set - _LABELS
    header = {"modality": source.modality, **{k: v for k, v in raw.header.items() if k in options}}
    content = appended(text, target.suffix.lower(), fields, header)

    new = {path: original for path, original in media.items() if not path.exists()}
    candidate = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        for path, original in new.items():
            write_atomic(path, original.read_bytes())
        write_atomic(candidate, content)
        _refuse_changed_meaning(candidate, before, source, row, target)
        if target.exists():
            shutil.copymode(target, candidate)
        shutil.move(candidate, target.resolve())
    except BaseException:
        for path in (candidate, *new):
            path.unlink(missing_ok=True)
        raise


def _fields_of_case(source: Suite[Any], raw: RawSuite, case_id: str) -> dict[str, Any]:
    """The case as its file gives it, with its defaults, and with all of its own data under `metadata`."""
    # A row's id may be longer than the id in the file, as when one prompt is spoken in several voices.
    named = [fields for fields in raw.cases if f"{case_id}/".startswith(f"{_id_of(fields)}/")]
    fields = max(named, key=lambda fields: len(_id_of(fields)))
    case = next(case for case in source.cases if case.id == case_id)
    known = {*format_1.CASE_FIELDS[source.modality], *getattr(case, "extra_checks", ())}
    own = fields.keys() - known if raw.is_format_1 else set(filter(is_own_data, fields.keys() - known))
    return {name: value for name, value in fields.items() if name not in own} | {"metadata": dict(case.metadata)}


def _id_of(fields: dict[str, Any]) -> str:
    return str(getattr(fields["id"], "text", fields["id"]))


def _relocate_media(fields: dict[str, Any], raw: RawSuite, target: Path) -> dict[Path, Path]:
    """Point the case at copies beside `target`. Returns the original of each copy."""
    copies = {}

    def relocate(written: object) -> str:
        asset = raw.assets.add(written, str, MAX_AUDIO_BYTES)
        name = f"{target.stem}-assets/{asset.sha256[:12]}-{asset.path.name}"
        copies[target.parent / name] = asset.path
        return name

    for name in fields.keys() & _MEDIA:
        fields[name] = list(map(relocate, fields[name])) if isinstance(fields[name], list) else relocate(fields[name])
    return copies


def _refuse_changed_meaning(
    candidate: Path, before: Suite[Any] | None, source: Suite[Any], row: Row, target: Path
) -> None:
    """The file is replaced only if its old cases, and the new one, all still mean what they did."""
    advice = "Nothing was changed. Name a new .json suite."
    try:
        after = load_suite(candidate)
    except InputError as error:
        raise InputError(
            f"{row.id} does not fit in {target}. {advice}\n{error}".replace(candidate.name, target.name)
        ) from None

    def meaning(case: Case) -> str:
        return case.model_dump_json(exclude={"metadata"})

    wanted = [*(before.cases if before else ()), next(case for case in source.cases if case.id == row.id)]
    options = (suite.options.model_dump(exclude=_LABELS) for suite in (after, source))
    if not set(map(meaning, wanted)) <= set(map(meaning, after.cases)) or next(options) != next(options):
        raise InputError(f"In {target}, whose suite-level fields differ, {row.id} would not be the same case. {advice}")
