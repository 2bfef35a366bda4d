"""What differs between the two sides of a gate."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from fleet.analysis.gate.pairing import Pair
from fleet.analysis.gate.verdict import Change
from fleet.analysis.scores import Scores
from fleet.checks.base import brief
from fleet.results.config import Settings

_LOCATIONS = ("endpoint", "host")
"""Where an agent runs. Each counts as the variable only when nothing else differs."""

_SETTINGS = ("timeout", "agent", "max_steps", "max_task_tokens", "chunk_seconds")
"""The settings that can alter an answer. The rest alter only how many answers there are, or how fast they come."""

_IMPLIED = {"model": ("served_model",), "command": ("setup", "agent_version"), "agent_version": ("setup",)}
"""What changes along with a variable: a new alias has a new model behind it, and a new program its own version."""

_FORMAT_1_TIMEOUT = 120
"""Format 1 stored this default, where later formats store None."""

_SHOWN = 200


def changes(pairs: Sequence[Pair]) -> tuple[list[Change], list[Change]]:
    """The variables that changed, and the changes of host or endpoint that are not counted as variables."""
    found: dict[str, Change] = {}
    for pair in pairs:
        old, new = _facts(pair.baseline, pair.settings[0]), _facts(pair.candidate, pair.settings[1])
        for reported in ("served_model", "agent_version"):
            if None in (old[reported], new[reported]):
                del old[reported], new[reported]
        if {old["timeout"], new["timeout"]} == {_FORMAT_1_TIMEOUT, None} and not _any_timeout(pair):
            del old["timeout"], new["timeout"]
        for change in _differences(old, new):
            found.setdefault(change.variable, change)
    variables = counted_among(list(found))
    return [found[name] for name in variables], [found[name] for name in _LOCATIONS if name in found.keys() - variables]


def counted_among(changed: Sequence[str]) -> list[str]:
    """Which of the things that changed count as variables."""
    uncounted = {*_LOCATIONS, *(implied for name in changed for implied in _IMPLIED.get(name, ()))}
    return [name for name in changed if name not in uncounted] or [name for name in _LOCATIONS if name in changed][:1]


def _any_timeout(pair: Pair) -> bool:
    """Whether a deadline of 120 s altered an answer on either side, or would have."""
    cases = [*pair.baseline.cases.values(), *pair.candidate.cases.values()]
    return any(case.timeouts or case.wall_s > _FORMAT_1_TIMEOUT * case.timed for case in cases)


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
        "reasoning_tokens": profile.reasoning_tokens,
        **{f"params.{name}": value for name, value in profile.params.items()},
        **{name: among_hosts(name) for name in ("served_model", "agent_version", "host")},
        **{name: getattr(settings, name) for name in _SETTINGS},
        # By content: moving a playbook changes nothing, and editing it does.
        "playbooks": ", ".join(f"{playbook.when} {playbook.sha256[:12]}" for playbook in settings.playbooks) or None,
    }


def _shown(value: object) -> str:
    text = "unset" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return brief(text, _SHOWN)
