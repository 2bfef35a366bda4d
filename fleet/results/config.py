"""What a run was asked to do: its `config.json`. It never holds a secret."""

from typing import Any, Literal

from pydantic import Field

from fleet.record import Record

FORMAT_VERSION = 2

ModalityName = Literal["inference", "vision", "embeddings", "stt", "tts", "imagegen", "task"]
TaskAgent = Literal["shell", "command", "oracle", "nop"]


class Profile(Record):
    """What makes an agent itself, apart from its host."""

    endpoint: str | None = None
    """The base URL, without any credentials that it was given with."""
    model: str | None = None
    system_prompt: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    command: tuple[str, ...] | None = None
    live: bool = False
    setup: str | None = None
    version_command: tuple[str, ...] | None = None
    api_key_env: str = "FLEET_API_KEY"
    reasoning_tokens: int = Field(8192, ge=0)
    """What a model that reasons may spend on that, on top of a case's `max_tokens`."""


class Agent(Record):
    name: str
    """Unique in a run: the host's name, or `host/model` when each host runs several models."""
    host: str
    vmid: int | None = None
    profile: Profile


class Playbook(Record):
    """One of the user's own playbooks, given with `--before` or `--after`."""

    when: Literal["before", "after"]
    path: str
    sha256: str


class Settings(Record):
    """The options that shape a run's requests and rows."""

    repeats: int = Field(1, ge=1, le=1000)
    max_retries: int = Field(1, ge=0, le=20)
    timeout: float | None = Field(None, gt=0, le=86400)
    """The user's `--timeout`. None leaves the runner's default."""
    concurrency: int | None = Field(None, ge=1, le=1024)
    mix_models: bool = False
    shard: bool = False
    stream: bool = True
    agent: TaskAgent = "shell"
    max_steps: int = Field(30, ge=1, le=10_000)
    max_task_tokens: int = Field(200_000, ge=1)
    chunk_seconds: float | None = Field(None, ge=1)
    embedding_dim: int | None = Field(None, ge=1)
    index_time_s: float | None = Field(None, ge=0)
    historical_metrics: dict[str, float] | None = None
    judge_model: str | None = None
    stt_model: str | None = None
    vision_model: str | None = None
    cases: tuple[str, ...] | None = None
    """The ids of the cases that were asked, when the run covers only part of its suite."""
    playbooks: tuple[Playbook, ...] = ()


class Selection(Record):
    """Which hosts to use, and how to reach them."""

    inventory: str | None = None
    vmids: tuple[int, ...] = ()
    hosts: str | None = None
    local: int | None = Field(None, ge=1, le=128)
    sandboxes: tuple[int, ...] = ()
    user: str | None = None
    private_key: str | None = None


class Overrides(Record):
    """What was laid over the inventory's profiles."""

    endpoint: str | None = None
    models: tuple[str, ...] = ()
    variables: dict[str, Any] = Field(default_factory=dict)


class RunConfig(Record):
    schema_version: int = FORMAT_VERSION
    run_id: str
    command_id: str | None = None
    """Shared by the runs that one command made. Format 1 has none."""
    timestamp: str
    fleet_version: str
    label: str | None = None
    suite: str
    """The suite's file or folder name; its frozen copy is `suite/<this>`."""
    suite_sha256: str
    modality: ModalityName
    settings: Settings
    selection: Selection
    overrides: Overrides = Overrides()
    agents: tuple[Agent, ...]
    regraded_from: str | None = None
