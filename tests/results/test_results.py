import json
import random
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from fleet.errors import InputError
from fleet.results.journal import Journal, host_folder
from fleet.results.measures import percentiles, wilson
from fleet.results.writing import new_run_folder
from fleet.wire.reply import Fault, Reply
from tools.write_schemas import FOLDER, generated


def test_the_schemas_are_the_models():
    stored = {path: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
    assert stored == generated(), "run: python -m tools.write_schemas"


@pytest.mark.parametrize("seed", range(20))
def test_intervals_and_percentiles_match_scipy_and_numpy(seed):
    rng = random.Random(seed)
    cases = rng.randint(1, 300)
    passed = rng.choice([0, cases, rng.randint(0, cases)])
    assert wilson(passed / cases, cases) == pytest.approx(
        tuple(binomtest(passed, cases).proportion_ci(method="wilson"))
    )
    values = [rng.expovariate(1) for _ in range(cases)]
    assert list(percentiles(values).model_dump().values()) == pytest.approx(np.percentile(values, [50, 90, 95, 99]))


def test_two_runs_in_one_second_never_collide(tmp_path):
    now = datetime(2027, 1, 4, 10, 0, 0, tzinfo=UTC)
    names = [new_run_folder(tmp_path, Path("my quiz.JSON"), now).relative_to(tmp_path).as_posix() for _ in range(2)]
    assert names == ["2027-01-04/my-quiz/my-quiz-20270104_100000", "2027-01-04/my-quiz/my-quiz-20270104_100001"]


@pytest.mark.parametrize("host", ["..", "../x", "/etc", "a/b"])
def test_a_host_name_cannot_leave_the_run_folder(tmp_path, host):
    assert host_folder(tmp_path, host).resolve().parent == tmp_path / "hosts"


def test_a_valid_reply_replaces_an_outage_and_is_then_final(tmp_path):
    journal = Journal(tmp_path)
    journal.append(Reply(key="k", id="1", fault=Fault(kind="cut", message="")))
    assert not journal.is_final("k")
    journal.append(Reply(key="k", id="2", body="first"), Reply(key="k", id="3", body="second"))
    assert journal.get("k").body == "first"
    journal.void(["k"])
    again = Journal(tmp_path)
    again.append(Reply(key="k", id="2", body="first"))  # Collected a second time.
    assert again.get("k") is None


def test_a_torn_last_line_is_survived_and_other_damage_is_named(tmp_path):
    path = tmp_path / "journal.jsonl"
    path.write_text('{"key":"a"}\n{"key":"b","bo')
    journal = Journal(tmp_path)
    journal.append(Reply(key="c"))
    assert path.read_text() == '{"key":"a"}\n{"key":"c"}\n'
    path.write_text('{"key":"a"}\nnonsense\n')
    with pytest.raises(InputError, match="line 2"):
        Journal(tmp_path)
