"""In the lab: beside playbooks that do the same job. Each function names the agents that its lab needs."""

import json
import os
from pathlib import Path

from benchmarks.peers.harnesses import peers_bin
from benchmarks.peers.measure import BIN, TOOLS, Command, endpoint, fleet_bench, medians, quiz, report, report_ratio


def _beside_playbooks(folder: Path, runs: int, agents: int, goals: tuple[int, int]) -> None:
    suite = quiz(folder, 10)
    (packages,) = peers_bin().parent.glob("lib/*/site-packages")
    mitogen = folder / "mitogen"  # Mitogen alone: the rest of its environment would shadow ours.
    mitogen.mkdir()
    for name in ("mitogen", "ansible_mitogen"):
        (mitogen / name).symlink_to(packages / name)
    cold = {
        "ANSIBLE_SSH_CONTROL_PATH_DIR": "{scratch}",
        "ANSIBLE_SSH_ARGS": "-C -o ControlMaster=auto -o ControlPersist=20s",
    }
    tuning = {
        "PYTHONPATH": str(mitogen),
        "ANSIBLE_STRATEGY_PLUGINS": str(mitogen / "ansible_mitogen/plugins/strategy"),
        "ANSIBLE_STRATEGY": "mitogen_free",
        "ANSIBLE_PIPELINING": "True",
        "ANSIBLE_FORKS": str(agents),
    }
    with endpoint() as url:

        def playbook(tuned: bool) -> Command:
            variables = {"tuned": tuned, "suite": str(suite), "url": url, "out": str(folder / "fetched")}
            argv = [BIN / "ansible-playbook", "-i", os.environ["FLEET_INVENTORY"], TOOLS / "playbook.yml"]
            return Command([*argv, "-e", json.dumps(variables)], {**cold, **(tuning if tuned else {})})

        ours = fleet_bench(suite, url, "--vmids", _vmids(agents))
        commands = {"fleet": ours, "the Mitogen playbook": playbook(True), "the ordinary one": playbook(False)}
        times = medians(commands, runs, once=["the ordinary one"] if agents > 5 else [])
    report_ratio(f"10 cases on {agents} containers", times, "the Mitogen playbook", goals[0])
    report_ratio(f"10 cases on {agents} containers", times, "the ordinary one", goals[1])


def _vmids(agents: int) -> str:
    return "200-204" + (f",207-{201 + agents}" if agents > 5 else "")


def five(folder: Path, runs: int) -> None:
    _beside_playbooks(folder, runs, 5, (2, 6))


def thirty(folder: Path, runs: int) -> None:
    _beside_playbooks(folder, runs, 30, (3, 12))


def overhead(folder: Path, runs: int) -> None:
    with endpoint(0.1) as url:
        seconds = medians({"fleet": fleet_bench(quiz(folder, 200), url, "--vmids", _vmids(5))}, runs)["fleet"]
    report(
        "5 agents, 200 cases of 100 ms", f"{seconds:.1f} s: {seconds / 20 - 1:.1%} over the ideal", "15%", seconds <= 23
    )


def hundred(folder: Path, runs: int) -> None:
    with endpoint() as url:
        few, many = (fleet_bench(quiz(folder, 10), url, "--vmids", _vmids(agents)) for agents in (10, 100))
        times = medians({"few": few, "many": many}, runs)
        own, whole = many.mebibytes()
    figure = f"{times['many']:.1f} s, against {times['few']:.1f} s for 10; "
    figure += f"controller {own:.0f} MiB, {whole:.0f} with Ansible"
    report(
        "100 containers",
        figure,
        "linear; 500 MiB, 1.75 GiB",
        times["many"] <= 10 * times["few"] and own < 500 and whole < 1792,
    )


AGENTS = {"five": 5, "overhead": 5, "thirty": 30, "hundred": 100}
