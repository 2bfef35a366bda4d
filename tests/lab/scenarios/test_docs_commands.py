"""Every `fleet` command in the docs is run, as a reader who has followed the README would run it."""

import json
import os

import pytest

from tests.support.commands import fleet
from tests.support.docs import PAGES, ROOT, blocks, commands
from tests.support.endpoint import ScriptedEndpoint

pytestmark = pytest.mark.lab


def test_the_commands_of_the_docs_work(lab, tmp_path):
    (tmp_path / "my-suite.yaml").write_text(blocks(ROOT / "docs/suites.md", "yaml")[0])
    (tmp_path / "release-check.sh").write_text("#!/bin/sh\n")
    (tmp_path / "release-check.sh").chmod(0o755)
    (tmp_path / "ansible.cfg").write_text(f"[defaults]\nprivate_key_file = {os.environ['LAB_SSH_KEY']}\n")
    cases = [{"id": "test_007", "prompt": "Say OK.", "expected_contains": "OK"}]
    (tmp_path / "pair.json").write_text(json.dumps(cases))
    models = {"models": ["small", "large"], "accuracy": {"small": 0.5}, "price": 1e-6}
    with ScriptedEndpoint(bind=os.environ["LAB_ADDRESS"], **models) as server:
        server.learn("vision-ocr", "basic-reasoning")

        def run(*arguments):
            words = [word.replace("http://litellm.example:4000", server.url) for word in arguments]
            done = fleet(*words, cwd=tmp_path, FLEET_INVENTORY="")
            assert done.returncode == 0 or (words[0] == "gate" and "hold" in done.stdout.lower()), (words, done)

        examples = dict.fromkeys(tuple(arguments) for page in PAGES for arguments in commands(page))
        for arguments in examples:
            if "agent-ops" in arguments or "vision-ui" in arguments:  # Slow, and run whole by their own tests.
                arguments = (*arguments, "--dry-run" if arguments[0] == "bench" else "--help")
            if any("planner" in word or "coder" in word for word in arguments):
                run("bench", "--hosts", "planner,coder", "--suite", "pair.json")
            if "nightly~1" in arguments:
                for _ in ("last night", "tonight"):
                    run("bench", "--hosts", "planner", "--suite", "pair.json", "--label", "nightly")
            run(*arguments)
            if arguments[0] == "init":
                _name_the_agents(tmp_path / "inventory/hosts.yml")
    assert len(examples) > 20


def _name_the_agents(inventory):
    """What the README leaves to the reader."""
    text = inventory.read_text().replace("agent-200", "planner").replace("agent-201", "coder")
    inventory.write_text(text)
    (inventory.parent / "group_vars").mkdir()
    (inventory.parent / "group_vars/agents.yml").write_text("fleet_model: large\n")
