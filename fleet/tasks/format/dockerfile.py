"""Turning a single-stage Dockerfile into the steps that replay it."""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from fleet.errors import InputError
from fleet.tasks.format.config import Healthcheck
from fleet.tasks.format.dockerfile_text import HEREDOC, Instruction, instructions, substitute, word, words
from fleet.tasks.format.support import Unsupported
from fleet.tasks.format.tree import Tree, below, read_text, without_ignored

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# These describe an image and change nothing in it. Harbor, too, replaces CMD with an idle process.
_DESCRIPTIVE = {"CMD", "EXPOSE", "LABEL", "MAINTAINER", "ONBUILD", "STOPSIGNAL"}
_ARCHIVES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst")


@dataclass(frozen=True)
class RunInstruction:
    label: str
    argv: tuple[str, ...]
    env: Mapping[str, str]
    user: str | None = None
    cwd: str = "/"
    network: bool = True


@dataclass(frozen=True)
class CopyInstruction:
    label: str
    tree: Tree
    to: str
    rename: bool = False
    """The one file in `tree` takes the name `to`, unless that is a folder."""
    owner: str | None = None
    mode: int | None = None


@dataclass(frozen=True)
class Image:
    base: str
    steps: tuple[RunInstruction | CopyInstruction, ...] = ()
    env: Mapping[str, str] = field(default_factory=lambda: {"PATH": PATH})
    user: str | None = None
    workdir: str = "/"
    entrypoint: tuple[str, ...] = ()
    healthcheck: Healthcheck | None = None
    prebuilt: bool = False
    """No Dockerfile says what is in it."""

    @property
    def repository(self) -> str:
        return self.base.partition("@")[0].rpartition("/")[2].partition(":")[0]


def read_dockerfile(context: Mapping[str, Path]) -> Image:
    """`context` is the build's files, among them `Dockerfile`. Raises `InputError` or `Unsupported`."""
    path = context["Dockerfile"]
    if ignore := context.get(".dockerignore"):
        # Unlike git's, Docker's patterns start at the top of the context.
        lines = (line.strip() for line in read_text(ignore).splitlines())
        context = without_ignored(context, [re.sub(r"^(!?)(\.?/)?(?=[^#])", r"\1/", line) for line in lines])
    replay = _Replay(context)
    where = ""
    try:
        found = instructions(read_text(path))
        if sum(instruction.name == "FROM" for instruction in found) > 1:
            raise Unsupported("its Dockerfile has several stages")
        for instruction in found:
            where = f"line {instruction.line}: "
            replay.apply(instruction)
    except ValueError as error:
        raise InputError(f"{path}: {where}{error}.") from None
    if not replay.base:
        raise InputError(f"{path} has no FROM line. Begin it with one, such as FROM debian:12-slim.")
    return Image(
        replay.base, tuple(replay.steps), replay.env, replay.user, replay.workdir, replay.entrypoint, replay.healthcheck
    )


class _Replay:
    def __init__(self, context: Mapping[str, Path]) -> None:
        self.context = context
        self.base = ""
        self.steps: list[RunInstruction | CopyInstruction] = []
        self.env = {"PATH": PATH}
        self.args: dict[str, str] = {}
        self.early_args: dict[str, str] = {}
        self.user: str | None = None
        self.workdir = "/"
        self.shell: tuple[str, ...] = ("/bin/sh", "-c")
        self.entrypoint: tuple[str, ...] = ()
        self.healthcheck: Healthcheck | None = None

    def apply(self, instruction: Instruction) -> None:
        name, variables = instruction.name, self.args | self.env
        label = f"Dockerfile line {instruction.line} ({name})"
        flags, value = _split_flags(instruction.value)
        if not self.base and name not in ("ARG", "FROM"):
            raise ValueError(f"{name} comes before FROM")
        match name:
            case "FROM":
                self.base = "".join(words(value, variables)[:1])
                self.early_args, self.args = self.args, {}
            case "ARG":
                for key, given, default in (pair.partition("=") for pair in words(value, variables)):
                    if given or key in self.early_args:
                        self.args[key] = default if given else self.early_args[key]
            case "ENV":
                self.env |= _assignments(value, variables)
            case "USER":
                self.user = word(value, variables)
            case "WORKDIR":
                self.workdir = self._absolute(word(value, variables))
                self.steps.append(CopyInstruction(label, {}, self.workdir, owner=self.user))
            case "VOLUME":
                folders = _json_list(value) or words(value, variables)
                self.steps += [CopyInstruction(label, {}, self._absolute(folder)) for folder in folders]
            case "SHELL":
                self.shell = _json_list(value)
                if not self.shell:
                    raise ValueError('write SHELL as a list, such as ["/bin/bash", "-c"]')
            case "ENTRYPOINT":
                self.entrypoint = () if value == "[]" else _json_list(value) or (*self.shell, value)
            case "HEALTHCHECK":
                self.healthcheck = _healthcheck(value, flags)
            case "RUN":
                self._run(instruction, label, flags, value)
            case "COPY" | "ADD":
                self._copy(instruction, label, flags, value)
            case _ if name not in _DESCRIPTIVE:
                raise ValueError(f"{name} is not a Dockerfile instruction")

    def _run(self, instruction: Instruction, label: str, flags: list[tuple[str, str]], value: str) -> None:
        for flag, setting in flags:
            # A cache mount only saves time.
            if not (flag == "network" or (flag == "mount" and "type=cache" in setting.split(","))):
                raise Unsupported(f"{label} uses --{flag}={setting}")
        if instruction.heredocs and HEREDOC.fullmatch(value):
            script = instruction.heredocs[0].text
            interpreter = re.match(r"#!(.*)", script)
            value = f"{interpreter[1]} /dev/stdin <<'FLEET_END'\n{script}FLEET_END" if interpreter else script
        else:
            value += "".join(f"\n{heredoc.text}{heredoc.name}" for heredoc in instruction.heredocs)
        argv = _json_list(value) or (*self.shell, value)
        network = ("network", "none") not in flags
        self.steps.append(RunInstruction(label, argv, self.args | self.env, self.user, self.workdir, network))

    def _copy(self, instruction: Instruction, label: str, flags: list[tuple[str, str]], value: str) -> None:
        variables = self.args | self.env
        options = {flag: word(setting, variables) for flag, setting in flags}
        if other := options.keys() - {"chown", "chmod", "link"}:
            raise Unsupported(f"{label} uses --{min(other)}")
        if not re.fullmatch(r"[0-7]{3,4}", options.get("chmod", "644")):
            raise Unsupported(f"{label} gives --chmod a mode that is not octal")
        paths = [substitute(item, variables) for item in _json_list(value)] or words(HEREDOC.sub("", value), variables)
        if len(paths) + len(instruction.heredocs) < 2:
            raise ValueError(f"{instruction.name} needs a source and a destination")
        *sources, destination = paths
        tree: dict[str, Path | bytes] = {
            doc.name: (doc.text if doc.literal else substitute(doc.text, variables)).encode()
            for doc in instruction.heredocs
        }
        into_folder = posixpath.basename(destination) in ("", ".", "..")
        for source in sources:
            if instruction.name == "ADD" and ("://" in source or source.endswith(_ARCHIVES)):
                raise Unsupported(f"{label} adds a URL or an archive")
            for name in self._matches(source):
                if name and self.context[name].is_file():
                    tree[posixpath.basename(name)] = self.context[name]
                else:
                    tree |= below(self.context, name) if name else self.context
                    into_folder = True
        mode = int(options["chmod"], 8) if "chmod" in options else None
        rename = len(tree) == 1 and not into_folder
        self.steps.append(CopyInstruction(label, tree, self._absolute(destination), rename, options.get("chown"), mode))

    def _matches(self, source: str) -> list[str]:
        pattern = posixpath.normpath("/" + source.lstrip("/"))[1:]
        if not pattern or pattern in self.context:
            return [pattern]
        if not re.search(r"[*?[]", pattern):
            raise ValueError(f"{source} is not among the files beside the Dockerfile")
        return [name for name in self.context if name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)]

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir, path))


def _split_flags(value: str) -> tuple[list[tuple[str, str]], str]:
    flags = []
    while flag := re.match(r"\s*--([a-z-]+)(?:=(\S*))?\s+", value):
        flags.append((flag[1], flag[2] or ""))
        value = value[flag.end() :]
    return flags, value.strip()


def _json_list(value: str) -> tuple[str, ...]:
    """The exec form's words; none if `value` is in the shell form."""
    try:
        items = json.loads(value)
    except (ValueError, RecursionError):
        return ()
    return tuple(items) if isinstance(items, list) and all(isinstance(item, str) for item in items) else ()


def _assignments(value: str, variables: Mapping[str, str]) -> dict[str, str]:
    if older_form := re.fullmatch(r"([^\s=]+)\s+(.*)", value):
        return {older_form[1]: word(older_form[2], variables)}
    pairs = [pair.partition("=") for pair in words(value, variables)]
    if not all(key and equals for key, equals, _ in pairs):
        raise ValueError('write ENV as NAME="value"')
    return {key: setting for key, _, setting in pairs}


def _healthcheck(value: str, flags: list[tuple[str, str]]) -> Healthcheck | None:
    keyword, _, command = value.partition(" ")
    if keyword.upper() == "NONE":
        return None
    units = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
    settings: dict[str, object] = {"command": shlex.join(_json_list(command)) or command, "interval_sec": 30}
    for flag, setting in flags:
        seconds = sum(float(number) * units[unit] for number, unit in re.findall(r"([\d.]+)(ms|s|m|h)", setting))
        settings |= {"retries": setting} if flag == "retries" else {f"{flag.replace('-', '_')}_sec": seconds}
    return Healthcheck.model_validate(settings)
