"""A task once it has been read, with every default and inherited setting filled in."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import InstanceOf

from fleet.suite.model import Case
from fleet.tasks.format.config import ArtifactSpec, CollectHook, Environment, Healthcheck, TaskConfig
from fleet.tasks.format.dockerfile import Image


@dataclass(frozen=True)
class EnvironmentSpec:
    """An environment to run in."""

    settings: Environment
    image: Image

    @property
    def workdir(self) -> str:
        return self.settings.workdir or self.image.workdir


@dataclass(frozen=True)
class PhaseConfig:
    """How the agent or the verifier is run."""

    timeout_s: float
    user: str | None
    network: bool
    env: Mapping[str, str]


@dataclass(frozen=True)
class Step:
    name: str | None
    """None for the only step of a task that declares none."""
    instruction: str
    agent: PhaseConfig
    verifier: PhaseConfig
    separate: EnvironmentSpec | None
    """The verifier's own environment."""
    tests: Mapping[str, Path] | None
    """None when the verifier's image holds them."""
    solution: Mapping[str, Path]
    workdir_files: Mapping[str, Path]
    healthcheck: Healthcheck | None
    hooks: tuple[CollectHook, ...]
    artifacts: tuple[ArtifactSpec, ...]
    min_reward: Mapping[str, float]

    @property
    def folder(self) -> str:
        """Its path in the task's folder, and in the trial's."""
        return f"steps/{self.name}/" if self.name else ""


@dataclass(frozen=True)
class Task:
    config: TaskConfig
    environment: EnvironmentSpec
    steps: tuple[Step, ...]

    def absolute(self, paths: Iterable[str]) -> list[str]:
        return [posixpath.normpath(posixpath.join(self.environment.workdir, path)) for path in paths]


class TaskCase(Case):
    folder: Path
    checksum: str
    instruction: str
    task: InstanceOf[Task] | None
    unsupported: str | None = None
    """Why there is no `task` to run."""
    notes: tuple[str, ...] = ()
