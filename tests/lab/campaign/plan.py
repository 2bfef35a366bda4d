"""What a round will do. It follows from the campaign's seed and the round's number alone."""

import random
from dataclasses import dataclass

from tests.lab.campaign.kinds import KINDS
from tests.lab.campaign.mishaps import CONTAINERS, ENDPOINT, MISHAPS, PROXMOX, SIGNALS


@dataclass(frozen=True)
class Strike:
    mishap: str
    phase: str
    """`start` until the first case is asked, `cases`, or `end` from the last one."""
    share: float
    """How far into the phase, as the undisturbed run went."""


@dataclass(frozen=True)
class Plan:
    name: str
    kind: str
    first: tuple[Strike, ...]
    second: tuple[Strike, ...] = ()
    """What befalls the first resume."""
    next_run: bool = False
    """Whether a new run, and not the resume, is what cleans up."""


def draw(seed, number):
    """Each pass through the mishaps has all of them, in a new order, and twice those that stop the controller."""
    deck = [*MISHAPS, *SIGNALS, "controller: kill -9"]
    random.Random(f"{seed}/{number // len(deck)}").shuffle(deck)
    mishap, dice = deck[number % len(deck)], random.Random(f"{seed}:{number}")
    kind = dice.choice([name for name, kind in KINDS.items() if kind.sandboxes or mishap not in PROXMOX])
    others = [name for name in MISHAPS if name not in SIGNALS and (KINDS[kind].sandboxes or name not in PROXMOX)]
    first = [mishap, *([dice.choice(others)] if dice.random() < 0.2 else [])]
    second = [dice.choice([*SIGNALS, "Ansible killed"])] if dice.random() < 0.15 else []

    # Once the last case is asked, only code and trials keep a container at work.
    too_late = [*ENDPOINT, *(() if kind in ("code", "tasks") else CONTAINERS)]

    def strikes(names):
        phases = [dice.choices(("start", "cases", "end"), (1, 3, n not in too_late))[0] for n in names]
        return tuple(Strike(name, phase, round(dice.random(), 2)) for name, phase in zip(names, phases, strict=True))

    next_run = mishap == "controller: kill -9" and dice.random() < 0.4
    return Plan(f"{seed}:{number}", kind, strikes(dict.fromkeys(first)), strikes(second), next_run)
