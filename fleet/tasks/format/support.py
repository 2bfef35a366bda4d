"""What a `task.toml` asks for that fleet cannot honour, or does not know."""

from collections.abc import Iterator

from fleet.errors import InputError
from fleet.suite.spelling import near_miss
from fleet.tasks.format.config import ArtifactSpec, CollectHook, Environment, Metadata, Networked, TaskConfig, TomlTable

_VERSIONS = (None, "1", "1.0", "1.1", "1.2", "1.3", "1.4")


class Unsupported(Exception):
    """The task is valid, but needs something that fleet lacks. Its rows are errors; other tasks still run."""


def require_support(config: TaskConfig) -> None:
    reasons = [reason for _, table in _tables(config) for reason in _lacking(table)]
    if (version := config.schema_version or config.version) not in _VERSIONS:
        reasons.append(f"task format {version} (1.0 to 1.4 are read)")
    if reasons:
        raise Unsupported(f"it needs {', '.join(dict.fromkeys(reasons))}")


def notes_on(config: TaskConfig, file: str) -> Iterator[str]:
    """A note for each setting that will have no effect. A misspelt key is refused, since it was meant to have one."""
    for where, table in _tables(config):
        known = type(table).model_fields
        for key in table.model_extra or ():
            if near := near_miss(key, known) or next(
                (name for name in known if name in (f"{key}_sec", f"{key}_mode")), None
            ):
                raise InputError(f"{file}: {where}{key} is not a setting. Did you mean {near}?")
            if not isinstance(table, Metadata):
                yield f"{where}{key} is not a setting of Harbor's, and has no effect."
        if isinstance(table, Environment) and table.storage_mb:
            yield f"{where}storage_mb is not enforced: the sandbox's disk keeps its size."


def _lacking(table: TomlTable) -> Iterator[str]:
    if isinstance(table, Networked) and (table.network_mode == "allowlist" or table.allowed_hosts):
        yield "a network allow-list"
    if isinstance(table, ArtifactSpec | CollectHook) and table.service not in (None, "main"):
        yield f"the sidecar {table.service}"
    if isinstance(table, Environment):
        if table.os.lower() != "linux":
            yield table.os.capitalize()
        if table.gpus or table.tpu:
            yield "a GPU" if table.gpus else "a TPU"
        if table.mcp_servers:
            yield "MCP servers"


def _tables(table: TomlTable, where: str = "") -> Iterator[tuple[str, TomlTable]]:
    yield where, table
    for name, value in table:
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, TomlTable):
                yield from _tables(item, f"{where}{name}.")
