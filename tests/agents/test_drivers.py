"""Each kind of agent, through whole runs."""

import pytest

import fleet as api
from fleet.errors import InputError
from tests.support.commands import asked, quiz, write_inventory, write_suite
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.tasks import write_task

COMMAND = {"fleet_command": "cat", "fleet_live": True}


def with_parts(*parts):
    return {"id": "parts", "messages": [{"role": "user", "content": list(parts)}], "expected_contains": ["OK"]}


def test_a_command_reads_a_list_of_text_parts(tmp_path):
    case = with_parts({"type": "text", "text": "Say"}, {"type": "text", "text": "OK"})
    inventory = write_inventory(tmp_path, {"cli": COMMAND})
    (row,) = api.bench(write_suite(tmp_path, [case]), inventory=inventory, out=tmp_path).rows
    assert (row.status, row.response) == ("passed", "Say\nOK")


@pytest.mark.parametrize("suite", ["tts-basic", "one image among text"])
def test_a_command_that_cannot_take_one_case_is_refused_before_anyone_is_asked(tmp_path, suite):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    suite = suite if suite == "tts-basic" else write_suite(tmp_path, [*quiz(2), with_parts(image)])
    with ScriptedEndpoint() as server, pytest.raises(InputError, match=r"cli: it cannot run .*fleet_command"):
        inventory = write_inventory(tmp_path, {"model": {}, "cli": COMMAND}, fleet_endpoint=server.url)
        api.bench(suite, inventory=inventory, out=tmp_path / "out")
    assert not asked(server) and not (tmp_path / "out").exists()


def test_in_a_task_each_agent_is_stored_as_what_it_is_and_another_models_answer_is_not_scored(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    task = write_task(tmp_path / "task")
    impostor = {"model": "other", "choices": [{"message": {"content": "Done."}, "finish_reason": "stop"}]}
    with ScriptedEndpoint(flavour="openai") as server:
        server.script(Say(body=impostor), when="Make the file")
        hosts = {"shell": {}, "cli": {"fleet_command": "touch done"}}
        options = {"inventory": write_inventory(tmp_path, hosts, fleet_endpoint=server.url), "out": tmp_path}
        run = api.bench(task, max_retries=0, **options)
        solved = api.bench(task, hosts="shell", agent="oracle", **options)
    assert [host.kind for host in (*run.summary.hosts, *solved.summary.hosts)] == ["model", "command", "oracle"]
    assert [(row.status, row.error and row.error.kind) for row in run.rows] == [
        ("error", "other_model"),
        ("passed", None),
    ]
