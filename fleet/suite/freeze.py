"""Copying a suite into a run folder, so that the run can be graded again whatever becomes of the original."""

import shutil
from pathlib import Path

from fleet.suite.model import Case, Suite


def freeze(suite: Suite[Case], folder: Path) -> Path:
    """Copy the suite's files into `folder`, and give the path that loads as the same suite."""
    for name, source in suite.files.items():
        target = folder / name
        if source.is_dir():
            target.mkdir(parents=True, exist_ok=True)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    return folder / suite.path.name
