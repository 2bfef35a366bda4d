"""Picking the program out of an answer that may also hold prose, drafts, usage examples and sample output."""

import re
from typing import NamedTuple

from fleet.checks.markup import fenced_blocks
from fleet.wire.requests import Language


class _Syntax(NamedTuple):
    tags: tuple[str, ...]
    definition: str
    """Captures the name of a function or class."""
    inert: str
    """The start of any other top-level line that prints nothing."""


SYNTAX: dict[Language, _Syntax] = {
    "python": _Syntax(
        ("python", "py", "python3", "py3"),
        r"(?:async +def|def|class) +(\w+)",
        r"""import |from \S+ import |[@)\]}"']|[A-Z_][A-Z_\d]* *[:=]|\w+ *= *[-\d"'\[{]""",
    ),
    "bash": _Syntax(
        ("bash", "sh", "shell", "zsh", "shellscript"),
        r"(?:function +(?=[\w-])|(?=[\w-]+ *\(\)))([\w-]+)",
        r"[{}]|set |\w+=|(?:declare|readonly|export) ",
    ),
    "powershell": _Syntax(
        ("powershell", "pwsh", "ps1", "ps", "posh"),
        r"(?i:function|filter|class) +([\w-]+)",
        r"[{}]|\$[\w:]+ *=|(?i:using |Set-StrictMode)",
    ),
}
_TRANSCRIPT = re.compile(r">>>|\$ |PS[ >]|In \[\d")
_LAUNCH = re.compile(
    r"(?:sudo +)?(?:chmod |pip3? install |apt(?:-get)? |(?:(?:bash|sh|source|pwsh|powershell|python3?|\.|&) +"
    r"(?:-File +)?)?[\w./\\-]+\.(?:sh|ps1|py)(?:\s|$))"
)


def extract_code(text: str, language: Language, tested: bool) -> str:
    """With `tested`, a test follows the code, so definitions are wanted and calls that demonstrate them are not."""
    blocks = fenced_blocks(text)
    if not blocks:
        return text[1:-1] if text.count("`") == 2 and text[0] == text[-1] == "`" else text
    syntax = SYNTAX[language]
    candidates = _programs([b.text for b in blocks if b.language in syntax.tags])
    candidates = candidates or _programs([b.text for b in blocks if not b.language])
    candidates = _without_importers(candidates or _programs([b.text for b in blocks])[:1], syntax)
    if len(candidates) < 2:
        return "".join(candidates)

    names = [_defined(code, syntax) for code in candidates]
    last_defined = {name: index for index, defined in enumerate(names) for name in defined}
    chosen = []
    for index, (code, defined) in enumerate(zip(candidates, names, strict=True)):
        does_something = _does_something(code, syntax)
        if defined and all(last_defined[name] > index for name in defined):
            chosen += re.findall(r"(?m)^(?:import \w.*|from \S+ import [\w, ]+)$", code)  # A draft, since corrected.
        elif tested and last_defined:
            if defined or not does_something:
                chosen.append(code)
        else:
            chosen.append(code)
            if does_something:
                break
    return "\n\n".join(chosen)


def _programs(blocks: list[str]) -> list[str]:
    code = [block for block in blocks if block.strip() and not _TRANSCRIPT.match(next(iter(_statements(block)), ""))]
    return [block for block in code if not all(map(_LAUNCH.match, _statements(block)))] or code


def _defined(code: str, syntax: _Syntax) -> set[str]:
    return set(re.findall(f"(?m)^{syntax.definition}", code))


def _without_importers(blocks: list[str], syntax: _Syntax) -> list[str]:
    """A block that imports what an earlier one defined is a second file, such as the model's own tests."""
    kept, known = [], set[str]()
    for code in blocks:
        if known.isdisjoint(re.findall(r"\w+", " ".join(re.findall(r"(?m)^from \S+ import (.*)", code)))):
            kept.append(code)
            known |= _defined(code, syntax)
    return kept


def _statements(code: str) -> list[str]:
    return [line for line in code.split("\n") if line and line[0] not in " \t#"]


def _does_something(code: str, syntax: _Syntax) -> bool:
    return not all(re.match(f"{syntax.definition}|{syntax.inert}", line) for line in _statements(code))
