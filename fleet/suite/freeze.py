"""Copying a suite into a run folder, so that the run sends, and later regrades, exactly what it recorded."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from fleet.errors import InputError
from fleet.files import sha256_of
from fleet.suite.assets import Asset
from fleet.suite.model import Case, Suite

CaseT = TypeVar("CaseT", bound=Case)


def freeze(suite: Suite[CaseT], folder: Path) -> Suite[CaseT]:
    """Copy the suite's files into `folder`, and return the same suite with every path pointing at the copy.

    Raises `InputError` if a file has changed since the suite was loaded.
    """
    folder = folder.absolute()
    for name, source in suite.files.items():
        _copy(source, folder / name)
        if name in suite.file_hashes and sha256_of(folder / name) != suite.file_hashes[name]:
            raise _changed(source)
    path = folder / suite.path.name
    if suite.reload:
        copy = suite.reload(path)
        if copy.sha256 != suite.sha256:
            raise _changed(suite.path)
        return replace(copy, reload=suite.reload, format_version=suite.format_version)
    copy = replace(suite, path=path, files={name: folder / name for name in suite.files})
    if len(suite.files) == 1 or path.is_dir():  # Only a suite file can name assets.
        return copy
    return replace(copy, cases=_rebound(suite.cases, folder), options=_rebound(suite.options, folder))


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    else:
        raise _changed(source)


def _changed(path: Path) -> InputError:
    return InputError(f"{path} changed after fleet had read it. Run the command again once the suite is final.")


def _rebound(value: Any, folder: Path) -> Any:
    """`value`, with each asset inside it pointing into `folder`. Parts that hold no asset are not copied."""
    if isinstance(value, Asset):
        return replace(value, path=folder / value.name)
    if isinstance(value, BaseModel):
        fields = _rebound(vars(value), folder)
        changed = {name: field for name, field in fields.items() if field is not vars(value)[name]}
        return value.model_copy(update=changed) if changed else value
    if isinstance(value, dict):
        items = list(value.values())
        rebound = _rebound(items, folder)
        return value if rebound is items else dict(zip(value, rebound, strict=True))
    if type(value) in (list, tuple):
        items = [_rebound(item, folder) for item in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else type(value)(items)
    return value
