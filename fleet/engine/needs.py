"""What an agent needs in order to sit a suite, and the turns in which agents do."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, TypeVar

from fleet.engine.agents import Member
from fleet.errors import InputError
from fleet.modalities import modality_for
from fleet.results.config import Settings
from fleet.suite.model import Suite
from fleet.wire.jobs import prompt_of
from fleet.wire.reply import Reply
from fleet.wire.requests import HttpRequest, Language

T = TypeVar("T")


@dataclass(frozen=True)
class Needs:
    member: Member
    modality: str
    way: Literal["model", "live command", "sandboxed command", "trials", "grading only"]
    warm_up: HttpRequest | None
    graders: Sequence[HttpRequest]
    languages: frozenset[Language]
    check_warm_up: Callable[[Reply], None] | None = None

    @property
    def endpoint(self) -> bool:
        return bool(self.warm_up or self.graders)

    @property
    def host(self) -> bool:
        return self.endpoint or self.way in ("model", "live command")

    @property
    def sandbox(self) -> bool:
        return bool(self.languages) or self.way in ("sandboxed command", "trials")

    @property
    def turn(self) -> tuple[str | None, str | None]:
        profile = self.member.agent.profile
        asks = self.warm_up or profile.command
        return (profile.endpoint, profile.model) if asks else (None, None)


def needs_of(member: Member, suite: Suite[Any], settings: Settings, scratch: Path, in_sandbox: bool) -> Needs:
    """Raises `InputError` if the agent cannot sit this suite. `in_sandbox`: its host is a sandbox already."""
    profile = member.agent.profile
    try:
        modality = modality_for(suite)(suite, profile, settings, scratch)
        warm_up, graders, languages = modality.warm_up(), modality.graders(), modality.languages()
        if suite.modality == "task":
            needs = Needs(member, suite.modality, "trials", warm_up, graders, languages)
        elif profile.command:
            if warm_up:
                prompt_of(warm_up)
            live = profile.live or in_sandbox
            needs = Needs(
                member, suite.modality, "live command" if live else "sandboxed command", None, graders, languages
            )
        else:
            needs = Needs(member, suite.modality, "model", warm_up, graders, languages, modality.check_warm_up)
    except InputError as error:
        raise InputError(f"{member.agent.name}: {error}") from None
    if needs.endpoint and member.endpoint is None:
        raise InputError(
            f"{member.agent.name} has no endpoint. Give --endpoint URL, or set fleet_endpoint in the inventory, "
            "or FLEET_ENDPOINT."
        )
    return needs


def turns(items: Iterable[T], turn_of: Callable[[T], tuple[Hashable, Hashable]], mix: bool) -> list[list[T]]:
    """One GPU would swap between models, so each turn holds one model of each endpoint."""
    endpoints: dict[Hashable, dict[Hashable, list[T]]] = {}
    for item in items:
        endpoint, model = turn_of(item)
        endpoints.setdefault(endpoint, {}).setdefault(None if mix else model, []).append(item)
    side_by_side = zip_longest(*(models.values() for models in endpoints.values()))
    return [[item for group in groups for item in group or ()] for groups in side_by_side]


def share(budget: int | None, agents: int) -> tuple[int, int]:
    """(agents at work at once, requests in flight for each). All get the same, or their timings would differ."""
    budget = budget or agents
    return min(budget, agents), max(budget // agents, 1)
