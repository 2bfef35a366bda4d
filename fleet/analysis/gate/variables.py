"""What differs between the two sides of a gate."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from fleet.analysis.gate.pairing import Pair
from fleet.analysis.gate.verdict import Change
from fleet.analysis.scores import Scores
from fleet.results.config import Settings

PLACES = ("endpoint", "host")
"""Where an agent runs. Each counts as the variable only when nothing else differs."""

_SETTINGS = ("timeout", "agent", "max_steps", "max_task_tokens", "chunk_seconds")
"""Those that can alter an answer. The rest alter only how many there are, or how fast they come."""

_IMPLIED = {"model": ("served_model",), "command": ("setup", "agent_version"), "agent_version": ("setup",)}
"""Another alias brings another model behind it, and another program its own installer and version."""

_SHOWN = 200


def changes(pairs: Sequence[Pair]) -> tuple[list[Change], list[Change]]:
    """The variables that changed, and the changes of place that are not counted among them."""
    found: dict[str, Change] = {}
    for pair in pairs:
        old, new = _facts(pair.baseline, pair.settings[0]), _facts(pair.candidate, pair.settings[1])
        for reported in ("served_model", "agent_version"):
            if None in (old[reported], new[reported]):
                del old[reported], new[reported]
        for change in _differences(old, new):
            found.setdefault(change.variable, change)
    variables = counted_among(list(found))
    return [found[name] for name in variables], [found[name] for name in PLACES if name in found.keys() - variables]


def counted_among(changed: Sequence[str]) -> list[str]:
    """Which of the things that changed count as variables."""
    uncounted = {*PLACES, *(implied for name in changed for implied in _IMPLIED.get(name, ()))}
    return [name for name in changed if name not in uncounted] or [name for name in PLACES if name in changed][:1]


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield Change(variable=name, baseline=_shown(old.get(name)), candidate=_shown(new.get(name)))


def _facts(agent: Scores, settings: Settings) -> dict[str, Any]:
    def among_hosts(field: str) -> str | None:
        return ", ".join(sorted({value for host in agent.hosts if (value := getattr(host, field))})) or None

    profile = agent.hosts[0].profile
    return {
        **{
            name: getattr(profile, name) or None
            for name in ("model", "system_prompt", "command", "setup", "live", "endpoint")
        },
        **{f"params.{name}": value for name, value in profile.params.items()},
        **{name: among_hosts(name) for name in ("served_model", "agent_version", "host")},
        **{name: getattr(settings, name) for name in _SETTINGS},
    }


def _shown(value: object) -> str:
    text = "unset" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN else text[:_SHOWN] + "…"
