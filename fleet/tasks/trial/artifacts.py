"""A step's artifacts: which are collected, their manifest, and their way into a separate verifier."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from fleet.files import write_atomic
from fleet.tasks.format.config import ArtifactSpec
from fleet.tasks.format.task import Step, Task
from fleet.tasks.trial.action_queue import ActionQueue, ActionResult

_PUBLISHED = ArtifactSpec(source="/logs/artifacts")
_ALWAYS_KEPT = ("trajectory", "reward", "manifest")
_LOG_FOLDERS = {"/logs/agent": "agent", "/logs/verifier": "verifier"}


def queue_collection(actions: ActionQueue, task: Task, step: Step) -> dict[int, ArtifactSpec]:
    """Each artifact, by the index of its result."""
    wanted = _declared(task, step)
    declared = {artifact.source for artifact in wanted}
    for path in task.config.metadata.required_evidence:
        if path.startswith("/") and path.strip("/") and not path.startswith("/logs/") and _clean(path) not in declared:
            wanted.append(ArtifactSpec(source=_clean(path)))
    return {actions.collect(item.source, f"artifacts/{item.stored_path}", item.exclude): item for item in wanted}


def write_manifest(folder: Path, wanted: dict[int, ArtifactSpec], results: Sequence[ActionResult]) -> list[str]:
    """Gives a line for each artifact that could not be collected whole."""
    entries, problems = [], []
    for index, artifact in wanted.items():
        if found := results[index].entry:
            where = {"source": artifact.source, "destination": f"artifacts/{artifact.stored_path}"}
            entries.append(
                where | {"type": found.type, "status": found.status, "service": None, "exclude": artifact.exclude}
            )
            problems += [f"{artifact.source} was not collected whole: {found.problem}"] if found.problem else []
    write_atomic(folder / "artifacts/manifest.json", json.dumps(entries, indent=2))
    return problems


def queue_handover(actions: ActionQueue, task: Task, step: Step, folder: Path) -> None:
    """The verifier finds at each declared path what the agent left there, or nothing if it left nothing."""
    declared = _declared(task, step)
    actions.add("remove", paths=[item.source for item in declared if not item.exclude and item.source != "/"])
    for artifact in declared:
        kept = folder / "artifacts" / artifact.stored_path
        if kept.is_dir():
            actions.copy({p.relative_to(kept).as_posix(): p for p in sorted(kept.rglob("*"))}, artifact.source)
        elif kept.is_file():
            actions.copy({kept.name: kept}, artifact.source, rename=True)


def missing_evidence(task: Task, trial: Path) -> tuple[str, ...]:
    """Required paths that no step collected."""
    return tuple(
        path
        for path in task.config.metadata.required_evidence
        if path not in _ALWAYS_KEPT and not any(_is_kept(path, task, trial / step.folder) for step in task.steps)
    )


def _is_kept(path: str, task: Task, folder: Path) -> bool:
    manifest = folder / "artifacts/manifest.json"
    entries = json.loads(manifest.read_bytes()) if manifest.is_file() else []
    for entry in entries:
        if (
            _clean(posixpath.join(task.environment.workdir, path)) == entry["source"]
            or _clean(path) == entry["destination"]
        ):
            return bool(entry["status"] == "ok")
    return any(
        (folder / stored).is_file() or any((folder / stored).glob("*")) for stored in _stored_paths(_clean(path))
    )


def _stored_paths(path: str) -> Iterator[str]:
    """Where a path in the sandbox, or one relative to the trial's folder, would have been kept."""
    if not path.startswith("/"):
        yield from (
            f"{folder}/{path}" for folder in (".", "agent", "verifier", "artifacts", "artifacts/logs/artifacts")
        )
        return
    for inside, outside in _LOG_FOLDERS.items():
        if f"{path}/".startswith(f"{inside}/"):
            yield outside + path.removeprefix(inside)
    yield f"artifacts{path}"


def _declared(task: Task, step: Step) -> list[ArtifactSpec]:
    found = {}
    for artifact in (_PUBLISHED, *step.artifacts):
        source = _clean(posixpath.join(task.environment.workdir, artifact.source))
        found[source] = artifact.model_copy(update={"source": source})
    return list(found.values())


def _clean(path: str) -> str:
    return posixpath.normpath(path)
