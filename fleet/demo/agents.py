"""The demo's agents: one model under three profiles, in an ordinary inventory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from fleet.demo.model import ServedModel

SUITE = "basic-reasoning"
# Replies are capped well below the suite's limits, since a model this small rambles until it is stopped.
PROFILES = {
    "plain": {"fleet_params": {"max_tokens": 48}},
    "terse": {
        "fleet_system_prompt": "Give only the final answer, in one short sentence.",
        "fleet_params": {"max_tokens": 48},
    },
    "creative": {
        "fleet_system_prompt": "You are a playful storyteller.",
        "fleet_params": {"max_tokens": 48, "temperature": 1.2, "seed": 7},
    },
}


@contextmanager
def demo_inventory(model: ServedModel) -> Iterator[Path]:
    shared = {"ansible_connection": "local", "fleet_endpoint": model.base_url, "fleet_model": model.name}
    with tempfile.TemporaryDirectory(prefix="fleet-demo-") as folder:
        path = Path(folder) / "hosts.yml"
        path.write_text(yaml.safe_dump({"agents": {"vars": shared, "hosts": PROFILES}}, sort_keys=False))
        yield path
