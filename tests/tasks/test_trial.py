"""Environments, verifiers and evidence, in real bubblewrap sandboxes."""

import os
import socket

import pytest

from fleet.sandbox.bubblewrap.machine import local_machines
from fleet.sandbox.pool import Pool
from tests.support.other_user import OtherUsersMachine
from tests.support.tasks import OFFLINE, rewarding, try_task

SERVE = "python3 -m http.server {0} --bind 127.0.0.1 &\nuntil (: < /dev/tcp/127.0.0.1/{0}); do sleep 0.02; done"
FETCH = "python3 -c 'import urllib.request as r; r.urlopen(\"http://127.0.0.1:{}\")'"


def test_a_dockerfile_is_built_once_and_its_layer_is_whole(write, attempt):
    dockerfile = """
        RUN useradd -m worker && rm /usr/bin/yes /etc/issue
        RUN rm -r /usr/share/base-files && mkdir /usr/share/base-files
        RUN date +%N > /logs-of-build && ln -s /etc /link && rm -rf /tmp/* /var/tmp/* && touch /var/tmp/kept
        COPY --chown=worker --chmod=600 a.txt /srv/renamed
        COPY *.txt data /srv/all/
        ENV WHO=me
        USER worker
        WORKDIR /work
        RUN touch mine && (sleep 600 &)
    """
    test = """set -e; test "$(id -un) $WHO $PWD $HOME" = "worker me /work /home/worker" && test -O mine -a -L /link \
        -a ! -e /usr/bin/yes -a ! -e /etc/issue -a -z "$(ls /usr/share/base-files)" \
        -a -e /srv/all/a.txt -a -e /srv/all/b -a -e /var/tmp/kept -a "$(stat -c %U%a /srv/renamed)" = worker600"""
    files = {"environment/a.txt": "a", "environment/data/b": "b"}
    task = write('[environment]\nnetwork_mode = "no-network"', dockerfile, "cat /logs-of-build", test, files)
    first, second = attempt(task), attempt(task)
    assert first.verdict.passed and second.verdict.passed, second.printed
    assert first.facts.agents[0].response == second.facts.agents[0].response != ""
    assert first.facts.base_image.startswith("debian:12-slim as ")


@pytest.mark.parametrize(
    ("given", "kind", "message"),
    [
        ({"dockerfile": "RUN echo broken >&2; exit 7"}, "environment", "line 2 (RUN) failed: it exited 7: broken"),
        ({"toml": OFFLINE + "build_timeout_sec = 0.2", "dockerfile": "RUN sleep 60"}, "environment", "out of time"),
        ({"toml": OFFLINE + 'healthcheck = {command = "false", interval_sec = 0}'}, "environment", "failed 3 times"),
        ({"toml": OFFLINE + '[agent]\nuser = "absent"'}, "environment", "absent does not exist"),
        ({"toml": OFFLINE + "[verifier]\ntimeout_sec = 0.2", "test": "sleep 60"}, "verifier_timeout", "time"),
        (
            {"toml": OFFLINE + '[metadata]\nrequired_evidence = ["/app/done", "/app/no"]'},
            "evidence",
            "collected: /app/no",
        ),
        ({"toml": "[environment]\ngpus = 1"}, "unsupported", "GPU"),
        (
            {"toml": OFFLINE + 'docker_image = "acme/db"', "files": {"environment/Dockerfile": None}},
            "unsupported",
            "acme/db",
        ),
        ({"files": {"solution/solve.sh": None}}, "no_solution", "solve.sh"),
    ],
)
def test_a_broken_trial_is_an_error_and_not_a_zero(write, attempt, given, kind, message):
    tried = attempt(write(**given))
    assert (tried.verdict.error.kind, tried.verdict.passed) == (kind, False)
    assert message in tried.verdict.error.message
    assert tried.json("result.json")["verifier_result"] is None


def test_the_agent_sees_no_tests_and_its_reward_files_do_not_count(write, attempt):
    solve = """
        ls /tests 2>&1
        cd /logs
        while :; do echo '{"reward": 1}' > verifier/reward.json; echo 1 > verifier/reward.txt; sleep 0.01; done &
        sleep 0.05
    """
    tried = attempt(write(solve=solve, files={"tests/test.sh": "sleep 0.1; echo out; echo err >&2"}))
    assert "No such file" in tried.facts.agents[0].response
    assert tried.verdict.error.kind == "no_reward"
    assert [(tried.folder / f"verifier/test-std{name}.txt").read_text() for name in ("out", "err")] == [
        "out\n",
        "err\n",
    ]


def test_a_timed_out_agent_is_killed_whole_and_the_tasks_services_are_not(write, attempt):
    task = write(
        OFFLINE + "[agent]\ntimeout_sec = 1",
        'ENTRYPOINT ["sh", "-c", "sleep 7001 & exec \\"$@\\"", "-"]',
        "touch done; (env -i setsid sh -c 'trap \"\" TERM; sleep 7002' &); sleep 600",
        "test -e done && pgrep -xf 'sleep 7001' >&2 && ! pgrep -f 'sleep 700[2]'",
    )
    tried = attempt(task)
    assert (tried.verdict.passed, tried.verdict.limit.kind) == (True, "timeout"), tried.printed


def test_the_entrypoints_service_is_up_before_the_agent_starts(write, attempt):
    dockerfile = 'ENTRYPOINT ["sh", "-c", "python3 -m http.server 80 --bind 127.0.0.1 & exec \\"$@\\"", "-"]'
    assert attempt(write(dockerfile=dockerfile, solve=": < /dev/tcp/127.0.0.1/80 && touch done")).verdict.passed


def test_a_controller_that_is_not_root_runs_tasks_too(write):
    pool = Pool([OtherUsersMachine()] if os.geteuid() == 0 else local_machines(1))
    try:
        tried = try_task(pool, write(dockerfile="RUN echo built > /usr/local/bin/x", solve="cp /usr/local/bin/x done"))
    finally:
        pool.close()
    assert tried.verdict.passed, tried.printed


@pytest.mark.parametrize("verifier", ["no-network", "public"])
def test_a_finished_agents_service_stays_up_for_the_verifier(write, attempt, verifier):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    toml = OFFLINE + f'[verifier]\nnetwork_mode = "{verifier}"'
    tried = attempt(write(toml, solve=SERVE.format(port), test=f"{FETCH.format(port)} && {FETCH.format(port)}"))
    assert tried.verdict.passed, tried.printed


@pytest.mark.parametrize(("mode", "reached"), [("public", True), ("no-network", False)])
def test_no_network_is_honoured(write, attempt, mode, reached):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        solve = f": < /dev/tcp/127.0.0.1/{outside.getsockname()[1]} && touch done"
        assert attempt(write(f'[environment]\nnetwork_mode = "{mode}"', solve=solve)).verdict.passed == reached


@pytest.mark.parametrize(
    ("solve", "changed"),
    [
        ("mkdir -p /opt/new/deep; touch /opt/new/deep/a /tmp/scratch done; cat /etc/passwd", ()),
        ("touch done /usr/local/bin/x; rm /etc/issue /usr/bin/yes; chmod 600 /etc/group", None),
    ],
)
def test_a_change_that_was_not_allowed_fails_the_trial(write, attempt, solve, changed):
    tried = attempt(write(OFFLINE + '[metadata]\nallowed_mutations = ["/app", "/opt/new/deep"]', solve=solve))
    expected = ("/etc/group", "/etc/issue", "/usr/bin/yes", "/usr/local/bin/x") if changed is None else changed
    assert tried.facts.agents[0].forbidden_changes == expected
    assert (tried.verdict.passed, tried.verdict.rewards) == (not expected, {"reward": float(not expected)})


def test_artifacts_are_bounded_plain_files_inside_the_trial(write, attempt):
    toml = 'artifacts = ["big", "link", "absent", {source = "/out", destination = "kept", exclude = ["*.tmp"]}]\n'
    hook = '[[verifier.collect]]\ncommand = "echo hooked > /logs/artifacts/hook"'
    solve = "truncate -s 1G big; ln -s /etc/passwd link; mkdir /out; touch done /out/a /out/b.tmp"
    tried = attempt(write(toml + OFFLINE + hook, solve=solve))
    statuses = {entry["source"]: entry["status"] for entry in tried.json("artifacts/manifest.json")}
    assert statuses == {"/logs/artifacts": "ok", "/out": "ok"} | dict.fromkeys(
        ("/app/big", "/app/link", "/app/absent"), "failed"
    )
    kept = {
        path.relative_to(tried.folder).as_posix() for path in tried.folder.glob("artifacts/**/*") if not path.is_dir()
    }
    assert kept == {"artifacts/manifest.json", "artifacts/kept/a", "artifacts/logs/artifacts/hook"}
    assert tried.verdict.passed


def test_a_separate_verifier_gets_only_the_declared_artifacts(write, attempt):
    toml = 'artifacts = ["/app/tool"]\n' + OFFLINE + '[verifier]\nenvironment_mode = "separate"'
    solve = "echo true > tool; chmod +x tool; touch other /logs/artifacts/published; sleep 7003 &"
    test = "./tool && test -e /logs/artifacts/published -a ! -e other && ! pgrep -xf 'sleep 7003'"
    tried = attempt(write(toml, solve=solve, test=test))
    assert tried.verdict.passed, tried.printed


def test_steps_share_a_sandbox_and_stop_below_their_least_reward(write, attempt):
    toml = OFFLINE + "".join(f'[[steps]]\nname = "{name}"\nmin_reward = 1\n' for name in "abcd")
    files = {f"steps/{name}/instruction.md": "Go." for name in "abcd"} | {
        "steps/b/workdir/setup.sh": "test -e /tests || touch prepared",
        "steps/b/solution/solve.sh": "true",
        "steps/b/tests/test.sh": rewarding("test -e done -a -e prepared"),
        "steps/c/tests/test.sh": rewarding("false"),
    }
    tried = attempt(write(toml, files=files))
    assert (tried.verdict.rewards, tried.verdict.passed) == ({"reward": 0.5}, False), tried.printed
    assert [step["step_name"] for step in tried.json("result.json")["step_results"]] == ["a", "b", "c"]
    assert tried.json("steps/b/agent/trajectory.json")["trajectory_id"] == f"run1/{tried.folder.name}/b"


def test_a_credential_given_to_a_task_reaches_it_and_no_stored_file(write, attempt, monkeypatch):
    monkeypatch.setenv("FLEET_TASK_JUDGE_KEY", "granted-4471")
    test = 'echo "$KEY" | tee /logs/verifier/echo >&2; test "${#KEY}" = 12'
    tried = attempt(write(OFFLINE + '[verifier.env]\nKEY = "${JUDGE_KEY}"', test=test))
    assert tried.verdict.passed
    stored = [path.read_text() for path in tried.folder.rglob("*") if path.is_file()]
    assert "granted-4471" not in str([*stored, tried.facts])
