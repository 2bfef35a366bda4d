"""The examples in the README and in `docs/`."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def commands(page):
    """The arguments of each line that begins with `fleet`."""
    lines = (line for text in blocks(page, "sh", "") for line in text.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("fleet ")]
