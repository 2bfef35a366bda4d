"""The lab's stand-in for PyPI: the wheels that the shipped tasks install while their environments are built."""

import hashlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

TASKS = Path(__file__).parents[2] / "suites" / "agent-ops"
CONTAINER_PYTHON = "3.11"


def wheelhouse(cache: Path) -> Path:
    """Download them, once for each set of `pip install` lines. This needs the machine's own network."""
    dockerfiles = "".join(path.read_text() for path in sorted(TASKS.glob("*/*/Dockerfile")))
    installs = re.findall(r"^RUN pip install (.+)$", dockerfiles, re.MULTILINE)
    folder = cache / f"wheels-{hashlib.sha256(repr(installs).encode()).hexdigest()[:12]}"
    if not folder.is_dir():
        draft = folder.with_suffix(".draft")
        draft.mkdir(parents=True, exist_ok=True)
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", str(draft), "--only-binary=:all:"]
        for arguments in installs:
            subprocess.run([*download, "--python-version", CONTAINER_PYTHON, *shlex.split(arguments)], check=True)
        draft.rename(folder)
    return folder
