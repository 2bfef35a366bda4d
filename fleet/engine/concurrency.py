"""How many requests were really in flight at once, from the replies' own times."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import chain

from fleet.wire.reply import Reply

# A start is rounded to the millisecond, so a request could seem to overlap the one that it followed.
_ROUNDING_S = 0.001


class Intervals:
    """When one agent's requests began and ended, in seconds since the epoch."""

    def __init__(self) -> None:
        self.starts = array("d")
        self.ends = array("d")

    def add(self, reply: Reply) -> None:
        if reply.started is not None and reply.wall_s is not None:
            self.starts.append(reply.started)
            self.ends.append(reply.started + max(reply.wall_s - _ROUNDING_S, _ROUNDING_S / 10))


def peak_concurrency(agents: Sequence[Intervals]) -> list[int | None]:
    """For each agent, the most requests that the whole fleet had in flight between its first and its last."""
    starts = sorted(chain.from_iterable(agent.starts for agent in agents))
    ends = sorted(chain.from_iterable(agent.ends for agent in agents))
    in_flight = [begun - bisect_right(ends, start) for begun, start in enumerate(starts, 1)]
    return [
        max(in_flight[bisect_left(starts, min(agent.starts)) : bisect_left(starts, max(agent.ends))])
        if agent.starts
        else None
        for agent in agents
    ]
