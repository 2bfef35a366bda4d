"""A Dockerfile's text: its instructions, their here-documents, and variables in their words."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass

from dockerfile_parse import DockerfileParser
from dockerfile_parse.util import WordSplitter

from fleet.tasks.format.support import Unsupported

HEREDOC = re.compile(r"""(?<!\S)\d?<<(-?) ?(["']?)([A-Za-z_][\w.-]*)\2(?!\S)""")
_QUOTED = re.compile(r"""(?<!<<)(?<!<<[- ])(?<!<<- )(?<!\w)("(?:[^"\\]|\\.)*+"|'[^']*+')""")
_WITH_DEFAULT = re.compile(r"\$\{(\w+)(:?)([-+])([^{}]*)\}")


@dataclass(frozen=True)
class Heredoc:
    name: str
    text: str
    literal: bool


@dataclass(frozen=True)
class Instruction:
    line: int
    name: str
    value: str
    heredocs: tuple[Heredoc, ...] = ()


def instructions(text: str) -> list[Instruction]:
    """The parser knows no here-documents, so it is started again below each."""
    lines = text.split("\n")
    # Docker reads on past an empty line in a continued instruction. The parser does that only for comments.
    filled = [line if line.strip() else "#" for line in lines]
    found: list[Instruction] = []
    start: int | None = 0
    while start is not None:
        offset, start = start, None
        for item in DockerfileParser(fileobj=io.BytesIO("\n".join(filled[offset:]).encode())).structure:
            name, value, at = item["instruction"], item["value"], offset + item["endline"] + 1
            heredocs = []
            for opening in HEREDOC.finditer(_QUOTED.sub("", value)) if name in ("RUN", "COPY", "ADD") else ():
                rest = [line.lstrip("\t") for line in lines[at:]] if opening[1] else lines[at:]
                if opening[3] not in rest:
                    raise ValueError(f"line {at}: no line holds {opening[3]} to end the here-document")
                body = rest[: rest.index(opening[3])]
                heredocs.append(Heredoc(opening[3], "".join(f"{line}\n" for line in body), bool(opening[2])))
                at += len(body) + 1
            if name != "COMMENT":
                found.append(Instruction(offset + item["startline"] + 1, name, value, tuple(heredocs)))
            if heredocs:
                start = at
                break
    return found


def words(text: str, variables: Mapping[str, str]) -> list[str]:
    return list(_splitter(text, variables).split())


def word(text: str, variables: Mapping[str, str]) -> str:
    return str(_splitter(text, variables).dequote())


def substitute(text: str, variables: Mapping[str, str]) -> str:
    """Fill in variables where quotes are plain text, as in a here-document."""
    return re.sub(
        r"\\([$\\])|\$\w+|\$\{[^{}]*\}", lambda found: found[1] or word(found[0], variables), text, flags=re.ASCII
    )


def _splitter(text: str, variables: Mapping[str, str]) -> WordSplitter:
    """The library fills in `$A` and `${A}`; the forms with a default are reduced to those first."""

    def choose(found: re.Match[str]) -> str:
        name, colon, sign, other = found.groups()
        is_set = bool(variables.get(name)) if colon else name in variables
        if sign == "+":
            return other if is_set else ""
        return f"${{{name}}}" if is_set else other

    # Text in single quotes, which is at the odd indexes, stays as it is.
    parts = re.split(r"""('[^'"]*')""", text)
    parts[::2] = [_WITH_DEFAULT.sub(choose, part) for part in parts[::2]]
    if other_form := re.search(r"(?<!\\)\$\{\w*+[^}]\S*", " ".join(parts[::2])):
        raise Unsupported(f"its Dockerfile uses the substitution {other_form[0]}")
    return WordSplitter("".join(parts), envs=dict(variables))
