"""Task suites through whole runs, and job folders read back."""

import json
import shutil

import pytest

from fleet.engine.bench import bench
from fleet.engine.options import BenchOptions
from fleet.errors import InputError
from fleet.results.config import Selection, Settings
from fleet.tasks.harbor_job import is_job, read_job
from fleet.validate.tasks import validate_tasks
from tests.support.tasks import write_task


def test_validation_names_each_task_that_measures_nothing(tmp_path):
    write_task(tmp_path / "tasks/valid")
    write_task(tmp_path / "tasks/lax", test="true")
    write_task(tmp_path / "tasks/unsolved", solve="true")
    checked = {one.task: one for one in validate_tasks(tmp_path / "tasks")}
    assert (checked["valid"].oracle, checked["valid"].nop, checked["valid"].problem) == (1, 0, None)
    assert checked["lax"].problem == "doing nothing scores 1, not 0"
    assert checked["unsolved"].problem.startswith("the oracle scores 0, not 1")


def test_a_run_has_a_row_for_each_trial_and_its_job_reads_back(tmp_path):
    write_task(tmp_path / "tasks/good")
    write_task(tmp_path / "tasks/gpu", "[environment]\ngpus = 1")
    write_task(tmp_path / "tasks/wrong", solve="false")
    (run,) = bench(
        BenchOptions([tmp_path / "tasks"], Selection(local=1), Settings(agent="oracle"), out=tmp_path / "out")
    )
    expected = [("good", "passed", 1, None), ("gpu", "error", None, "unsupported"), ("wrong", "failed", 0, "exit")]

    def outcomes(rows):
        return [(row.id, row.status, row.reward, row.error and row.error.kind) for row in rows]

    assert (outcomes(run.rows), run.summary.status) == (expected, "incomplete")
    assert all((run.folder / path).is_file() for row in run.rows for path in row.trajectories)
    (job,) = (run.folder / "jobs").iterdir()
    assert is_job(job) and not is_job(run.folder)
    assert outcomes(read_job(job).rows) == expected
    assert read_job(job).summary.suite_sha256 == run.summary.suite_sha256

    shutil.rmtree(next(job.glob("gpu__*")))
    assert read_job(job).summary.errors == 1
    next(job.glob("good__*/result.json")).write_text("{}")
    with pytest.raises(InputError, match="damaged"):
        read_job(job)


def test_harbors_early_stop_is_not_read_as_a_pass(tmp_path):
    task = write_task(tmp_path / "task", '[metadata]\npriority = "P0"\n[[steps]]\nname = "a"\n[[steps]]\nname = "b"')
    full = {"verifier_result": {"rewards": {"reward": 1}}}
    trial = {"task_name": "t", "task_checksum": "0", "task_id": {"path": str(task)}, "config": {}, **full}
    trial |= {"agent_info": {"name": "a", "version": "1"}, "step_results": [full]}
    (tmp_path / "job/t__1").mkdir(parents=True)
    (tmp_path / "job/t__1/result.json").write_text(json.dumps(trial))
    (tmp_path / "job/result.json").write_text('{"id": "1", "started_at": "2026-01-01T00:00:00", "n_total_trials": 1}')
    (row,) = read_job(tmp_path / "job").rows
    assert (row.passed, row.reward, row.priority) == (False, 0.5, "P0")
