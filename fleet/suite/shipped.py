"""The suites that come with fleet, and finding a suite by path or by name."""

import difflib
import os
from pathlib import Path

from fleet.errors import InputError
from fleet.files import shipped


def shipped_suites() -> dict[str, Path]:
    paths = sorted(shipped("suites").iterdir())
    return {p.stem: p for p in paths if p.suffix == ".json" or (p.is_dir() and any(p.glob("*/task.toml")))}


def find_suite(name_or_path: str | Path) -> Path:
    """What exists at that path; else the shipped suite called NAME, NAME.json or suites/NAME.json."""
    if not str(name_or_path).strip():
        raise InputError("The suite's name is empty. Give a file, or a name from `fleet suite list`.")
    path = Path(os.path.expanduser(name_or_path))
    if os.path.exists(path):
        return path.resolve() if path.name in ("", "..") else path
    suites = shipped_suites()
    name = path.name.removesuffix(".json")
    if path.parent in (Path(), Path("suites")) and name in suites:
        return suites[name]
    close = difflib.get_close_matches(name, suites, n=1)
    advice = f"Did you mean {close[0]}?" if close else "Check the path, or see `fleet suite list`."
    raise InputError(f"There is no file, folder or shipped suite called {name_or_path}. {advice}")
