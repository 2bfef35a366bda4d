import pytest

from fleet.errors import InputError
from fleet.experiment.plan import read_plan
from fleet.experiment.records import file_name
from fleet.files import shipped

HEAD = "hypothesis: It helps.\nsuites: basic-reasoning\n"


@pytest.fixture
def plan(tmp_path):
    def read(text):
        (tmp_path / "my change.YML").write_text(text)
        return read_plan(tmp_path / "my change.YML")

    return read


def test_lone_values_other_spellings_and_numbers_as_text(plan):
    read = plan(
        "hypothesis: no\nsuite: a.json\nbaseline: {fleet_model: 3.10}\ncandidate: {fleet_command: [run, -n, 007]}\n"
        "qc: make check\nbudget: 0.5\nvmids: [200-202, 204]\nrepeats:\n"
    )
    assert (read.name, read.hypothesis, read.suites, read.qc) == ("my change", "no", ("a.json",), ("make check",))
    assert read.candidate().given() == {"model": "3.10", "command": ("run", "-n", "007")}
    assert (read.budget.max_cost_per_pass, read.vmids, read.settings().repeats) == (0.5, "200-202,204", 3)


@pytest.mark.parametrize(
    ("baseline", "change", "variables"),
    [
        ("{params: {seed: 1, top_p: 1}}", "{params: {top_p: 0.5}}", ["params.top_p"]),
        ("{model: a}", "{model: a, system_prompt: Think.}", ["system_prompt"]),
        ("{}", "{system_prompt: null}", ["system_prompt"]),
        ("{model: a}", "{model: b, endpoint: 'http://b.example', api_key_env: B_KEY}", ["model"]),
        ("{}", "{reasoning_tokens: 0}", ["reasoning_tokens"]),
        ("{command: a}", "{command: b, setup: install b}", ["command"]),
        ("{model: a}", "{model: b, params: {seed: 1}}", ["params.seed", "model"]),
    ],
)
def test_variables(plan, baseline, change, variables):
    assert plan(f"{HEAD}baseline: {baseline}\nchange: {change}").variables() == variables


def test_a_changed_parameter_keeps_the_others(plan):
    read = plan(HEAD + "baseline: {params: {seed: 1, top_p: 1}}\nchange: {params: {top_p: 0.5}}")
    assert read.candidate().params == {"seed": 1, "top_p": 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD, '"change" is missing'),
        (HEAD + "change: {modle: b}", 'write "model"'),
        (HEAD + "change: {temperature: 1}", "params: {temperature: ...}"),
        (HEAD + "change: {model: b}\nrepeat: 3", 'write "repeats"'),
        (HEAD + "change: {model: b}\nrepeats: 0", '"repeats" should be greater'),
        (HEAD + "change: {model: b}\nbudget: {max_cost: 1}", "budget.max_cost"),
        (HEAD + "change: {model: b}\ncandidate: {model: c}", "twice"),
        (HEAD + "baseline: {model: a}\nchange: {model: a}", "changes nothing"),
        (HEAD + "change: larger", '"change" must be an object'),
        ("- a", "is not an experiment"),
    ],
)
def test_mistakes_are_named(plan, text, message):
    with pytest.raises(InputError) as raised:
        plan(text)
    assert message in str(raised.value)
    assert "my change.YML" in str(raised.value)


@pytest.mark.parametrize("field", ["change: {command: run KEY}", "change: {model: b}\nqc: check KEY"])
def test_a_key_that_the_plan_would_store_is_refused(plan, monkeypatch, field):
    monkeypatch.setenv("FLEET_API_KEY", key := "sk-planted-0123456789abcdef")
    with pytest.raises(InputError, match="key") as raised:
        plan(HEAD + field.replace("KEY", key))
    assert key not in str(raised.value)


def test_the_example_in_the_docs_changes_one_variable():
    assert read_plan(shipped("docs") / "smollm2-experiment.yaml").variables() == ["model"]


def test_any_case_id_has_a_safe_name_of_its_own():
    ids = ["test_001", "a/b", "a-b", "a b", "..", ".", "é", "ü", "x" * 300, "x" * 301, "../up", "a\0b"]
    names = [file_name(name) for name in ids]
    assert names[0] == "test_001"
    assert len(set(names)) == len(ids)
    assert all(name[0] != "." and "/" not in name and name.isprintable() and len(name) < 100 for name in names)
