"""Reading one task's folder."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from fleet.errors import InputError
from fleet.tasks.format import config as toml
from fleet.tasks.format.dockerfile import CopyInstruction, Image, read_dockerfile
from fleet.tasks.format.support import Unsupported, notes_on, require_support
from fleet.tasks.format.task import EnvironmentSpec, PhaseConfig, Step, Task, TaskCase
from fleet.tasks.format.tree import below, digest, read_text, without_ignored

AGENT_TIMEOUT_S = 3600
"""Harbor's default is to wait for ever."""
_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--|#)(?=[^\n]*canary)[^\n]*\n)*(?:[ \t]*\n)*", re.IGNORECASE)
_COMPOSE = {"docker-compose.yaml", "docker-compose.yml", "compose.yaml", "compose.yml"}


def read_task(folder: Path, files: Mapping[str, Path]) -> TaskCase:
    """Raises `InputError` for a faulty task. One that fleet merely cannot run says so in `unsupported`."""
    config = _read_config(folder / "task.toml")
    notes = tuple(notes_on(config, str(folder / "task.toml")))
    if config.environment.docker_image and "environment/Dockerfile" in files:
        notes += ("environment.docker_image is not pulled: the Dockerfile is replayed instead.",)
    paths = [folder / "steps" / step.name for step in config.steps] or [folder]
    instructions = [_read_instruction(path / "instruction.md") for path in paths]
    task = unsupported = None
    try:
        require_support(config)
        reader = _Reader(folder, files, config)
        steps = tuple(map(reader.step, config.steps or (None,), instructions))
        task = Task(config, reader.environment, steps)
    except Unsupported as reason:
        unsupported = f"fleet cannot run this task: {reason}."
    metadata = to_jsonable_python(config.metadata.model_extra or {}, inf_nan_mode="strings")
    category = metadata.pop("category", None)
    return TaskCase(
        id=config.task.name if config.task else folder.name,
        category=None if category is None else str(category),
        priority=config.metadata.priority and config.metadata.priority.upper(),
        metadata=metadata,
        folder=folder,
        checksum=digest(files),
        instruction="\n\n".join(instructions),
        task=task,
        unsupported=unsupported,
        notes=notes,
    )


def _read_config(path: Path) -> toml.TaskConfig:
    try:
        return toml.TaskConfig.model_validate(tomllib.loads(read_text(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}." for part in first["loc"]).rstrip(".") or "the file"
        raise InputError(f"{path}: {where}: {first['msg'].removeprefix('Value error, ')}.") from None


def _read_instruction(path: Path) -> str:
    if instruction := _CANARY.sub("", read_text(path)).strip():
        return instruction
    raise InputError(f"{path} is empty. Write what the agent is to do.")


class _Reader:
    def __init__(self, folder: Path, files: Mapping[str, Path], config: toml.TaskConfig) -> None:
        self.folder, self.files, self.config = folder, files, config
        ignore = files.get(".harborignore")
        self.uploads = without_ignored(files, read_text(ignore).splitlines()) if ignore else files
        self.environment = EnvironmentSpec(config.environment, self._image("environment", config.environment))

    def step(self, declared: toml.StepTable | None, instruction: str) -> Step:
        root = self.config
        own = declared or toml.StepTable(name="task", agent=root.agent, verifier=root.verifier)
        prefix = f"steps/{own.name}/" if declared else ""
        separate, bundled = self._verifier_environment(own, prefix)
        tests = None if bundled else below(self.uploads, "tests") | below(self.uploads, f"{prefix}tests")
        if tests is not None and "test.sh" not in tests:
            raise InputError(f"{self.folder / prefix / 'tests/test.sh'} is missing. It is the task's verifier.")
        solution = below(self.uploads, f"{prefix}solution") or below(self.uploads, "solution")
        workdir_files = below(self.files, f"{prefix}workdir") if declared else {}
        for script in ((tests or {}).get("test.sh"), solution.get("solve.sh"), workdir_files.get("setup.sh")):
            _require_unix_text(script)
        verifier_baseline = (separate or self.environment).settings.network
        min_reward = {} if own.min_reward is None else own.min_reward
        return Step(
            name=declared.name if declared else None,
            instruction=instruction,
            agent=PhaseConfig(
                own.agent.timeout_sec or root.agent.timeout_sec or AGENT_TIMEOUT_S,
                own.agent.user or root.agent.user,
                (own.agent.network_mode or root.agent.network_mode or root.environment.network) == "public",
                {},
            ),
            verifier=PhaseConfig(
                own.verifier.timeout_sec,
                own.verifier.user or root.verifier.user,
                (own.verifier.network_mode or root.verifier.network_mode or verifier_baseline) == "public",
                root.verifier.env | own.verifier.env,
            ),
            separate=separate,
            tests=tests,
            solution=solution,
            workdir_files=workdir_files,
            healthcheck=own.healthcheck,
            hooks=root.verifier.collect + (own.verifier.collect if declared else ()),
            artifacts=root.artifacts + own.artifacts,
            min_reward=min_reward if isinstance(min_reward, dict) else {"reward": min_reward},
        )

    def _verifier_environment(self, step: toml.StepTable, prefix: str) -> tuple[EnvironmentSpec | None, bool]:
        """The verifier's own environment if it has one, and whether that holds the tests."""
        if (step.verifier.mode or self.config.verifier.mode) != "separate":
            return None, False
        settings = step.verifier.environment or self.config.verifier.environment or self.config.environment
        for verifier, tests in ((step.verifier, f"{prefix}tests"), (self.config.verifier, "tests")):
            if below(self.files, tests).keys() & {"Dockerfile", *_COMPOSE}:
                return EnvironmentSpec(settings, self._image(tests, settings)), True
            if verifier.environment and verifier.environment.docker_image:
                # Images are not pulled, so the tests that the image would hold are sent instead.
                return EnvironmentSpec(settings, Image(verifier.environment.docker_image, prebuilt=True)), False
        return EnvironmentSpec(settings, self.environment.image), False

    def _image(self, name: str, settings: toml.Environment) -> Image:
        context = below(self.files, name)
        if compose := context.keys() & _COMPOSE:
            raise Unsupported(f"it needs sidecars or Compose settings ({name}/{min(compose)})")
        if "Dockerfile" in context:
            return read_dockerfile(context)
        if not settings.docker_image:
            raise InputError(f"{self.folder / name / 'Dockerfile'} is missing. Add it, or set docker_image.")
        image = Image(settings.docker_image, prebuilt=True)
        return (
            replace(image, steps=(CopyInstruction(f"{name}/", context, settings.workdir or "/"),)) if context else image
        )


def _require_unix_text(script: Path | None) -> None:
    if script:
        with script.open("rb") as file:
            first = file.readline(4096)
        if b"\r" in first or first.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
            raise InputError(
                f"{script} has Windows line ends or a byte-order mark, which no shell reads. "
                "Save it as plain UTF-8 with LF line ends."
            )
