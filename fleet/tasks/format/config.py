"""`task.toml`, versions 1.0 to 1.4, as Harbor defines it."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from fleet.record import Record

NetworkMode = Literal["public", "no-network", "allowlist"]
Seconds = Annotated[float, Field(gt=0, le=7 * 86400)]
Pause = Annotated[float, Field(ge=0, le=86400)]
_MEGABYTES = {"G": 1024, "M": 1, "K": 1 / 1024}


def _plain_path(path: str) -> str:
    if not path.strip() or "\0" in path or ".." in PurePosixPath(path).parts:
        raise ValueError("give a path without `..`")
    return path


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


PlainPath = Annotated[str, AfterValidator(_plain_path)]
Paths = Annotated[tuple[PlainPath, ...], BeforeValidator(_listed)]


class TomlTable(Record):
    # Unknown keys are kept, so that they can be reported.
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class Package(TomlTable):
    name: str = Field(min_length=1)
    version: str | None = None
    description: str = ""
    authors: tuple[Any, ...] = ()
    keywords: tuple[str, ...] = ()


class Metadata(TomlTable):
    """Any key is allowed here. These are the ones that fleet reads."""

    priority: str | None = None
    required_evidence: Paths = ()
    allowed_mutations: Paths | None = None


class Healthcheck(TomlTable):
    command: str
    interval_sec: Pause = 5
    timeout_sec: Seconds = 30
    start_period_sec: Pause = 0
    start_interval_sec: Pause = 5
    retries: int = Field(default=3, ge=0, le=10_000)


class ArtifactSpec(TomlTable):
    source: PlainPath
    destination: PlainPath | None = None
    exclude: tuple[str, ...] = ()
    service: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _stays_inside(self) -> Self:
        if self.stored_path.is_absolute() or self.stored_path.parts[:1] in ((), ("manifest.json",)):
            raise ValueError("an artifact's destination is a relative path other than manifest.json")
        return self

    @property
    def stored_path(self) -> PurePosixPath:
        """Where it is kept, below the trial's `artifacts/`."""
        return PurePosixPath(self.destination or self.source.lstrip("/"))


Artifacts = Annotated[tuple[ArtifactSpec, ...], BeforeValidator(_listed)]


class Networked(TomlTable):
    network_mode: NetworkMode | None = None
    allowed_hosts: tuple[str, ...] | None = None


class Environment(Networked):
    build_timeout_sec: Seconds = 600
    docker_image: str | None = None
    os: str = "linux"
    cpus: float | None = Field(default=None, gt=0)
    memory_mb: int | None = Field(default=None, gt=0)
    storage_mb: int | None = Field(default=None, gt=0)
    gpus: int | None = None
    gpu_types: tuple[str, ...] | None = None
    tpu: Any = None
    workdir: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    skills_dir: str | None = None
    healthcheck: Healthcheck | None = None
    mcp_servers: tuple[Any, ...] = ()
    allow_internet: bool = True

    @model_validator(mode="before")
    @classmethod
    def _older_sizes(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        table = dict(table)
        for name in {"memory", "storage"} & table.keys():
            size = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([GMK])I?B?", str(table.pop(name)).strip().upper())
            if not size:
                raise ValueError(f'write {name} as in "2G" or "512M"')
            table.setdefault(f"{name}_mb", int(float(size[1]) * _MEGABYTES[size[2]]))
        return table

    @property
    def network(self) -> NetworkMode:
        return self.network_mode or ("public" if self.allow_internet else "no-network")


class AgentTable(Networked):
    timeout_sec: Seconds | None = None
    user: str | None = None


class CollectHook(TomlTable):
    command: str
    service: str = "main"
    timeout_sec: Seconds = 60
    user: str | None = None


class VerifierTable(Networked):
    timeout_sec: Seconds = 600
    user: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: tuple[CollectHook, ...] = ()

    @model_validator(mode="after")
    def _one_mode(self) -> Self:
        if self.environment and self.environment_mode == "shared":
            raise ValueError("a shared verifier cannot have an environment of its own")
        return self

    @property
    def mode(self) -> str | None:
        return self.environment_mode or ("separate" if self.environment else None)


class SolutionTable(TomlTable):
    env: dict[str, str] = Field(default_factory=dict)


class StepTable(TomlTable):
    name: str = Field(pattern=r"^[^/\\\x00]*[^/\\\x00.][^/\\\x00]*$")
    agent: AgentTable = Field(default_factory=AgentTable)
    verifier: VerifierTable = Field(default_factory=VerifierTable)
    healthcheck: Healthcheck | None = None
    artifacts: Artifacts = ()
    min_reward: float | dict[str, float] | None = None


class TaskConfig(TomlTable):
    schema_version: str | None = None
    version: str | None = None
    source: str | None = None
    task: Package | None = None
    metadata: Metadata = Field(default_factory=Metadata)
    artifacts: Artifacts = ()
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"
    agent: AgentTable = Field(default_factory=AgentTable)
    verifier: VerifierTable = Field(default_factory=VerifierTable)
    environment: Environment = Field(default_factory=Environment)
    solution: SolutionTable = Field(default_factory=SolutionTable)
    steps: tuple[StepTable, ...] = Field(default=(), max_length=200)

    @model_validator(mode="after")
    def _distinct_steps(self) -> Self:
        if len({step.name.casefold() for step in self.steps}) < len(self.steps):
            raise ValueError("two steps have the same name")
        return self
