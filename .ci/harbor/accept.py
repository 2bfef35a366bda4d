"""In Harbor's environment: parse the tasks in SUITE and the jobs below WORK, and open a job in `harbor view`."""

import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import rewardkit
from harbor.models.job.config import JobConfig
from harbor.models.job.result import JobResult
from harbor.models.task.task import Task
from harbor.models.trial.artifact_manifest import ArtifactManifestEntry
from harbor.models.trial.config import TrialConfig
from harbor.models.trial.result import TrialResult
from harbor.utils.trajectory_validator import TrajectoryValidator


def check_job(job):
    JobConfig.model_validate_json((job / "config.json").read_text())
    summary = JobResult.model_validate_json((job / "result.json").read_text())
    trials = sorted(path.parent for path in job.glob("*/result.json"))
    assert len(trials) == summary.n_total_trials == 4, job
    for trial in trials:
        TrialConfig.model_validate_json((trial / "config.json").read_text())
        result = TrialResult.model_validate_json((trial / "result.json").read_text())
        assert result.reward_valid == (result.task_name != "needs-gpu"), trial
    for manifest in job.rglob("artifacts/manifest.json"):
        for entry in json.loads(manifest.read_text()):
            ArtifactManifestEntry.model_validate(entry)
    trajectories = list(job.rglob("agent/trajectory.json"))
    assert len(trajectories) >= 3, job
    for trajectory in trajectories:
        validator = TrajectoryValidator()
        assert validator.validate(trajectory), (trajectory, validator.get_errors())
    return len(trajectories)


def check_viewer(job):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def get(route):
        return json.load(build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/api/{route}", timeout=60))

    command = [Path(sys.executable).with_name("harbor"), "view", job.parent, "--jobs", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as viewer:
        try:
            deadline = time.monotonic() + 180
            while True:
                try:
                    listed = get("jobs")["items"]
                    break
                except URLError:
                    assert viewer.poll() is None and time.monotonic() < deadline, "harbor view did not start"
                    time.sleep(0.2)
            assert job.name in [item["name"] for item in listed]
            assert len(get(f"jobs/{job.name}/trials")["items"]) == 4
            trial = next(job.glob("mend-service__*")).name
            assert get(f"jobs/{job.name}/trials/{trial}/trajectory")["steps"][2]["tool_calls"]
        finally:
            viewer.kill()


def check_rewardkit(task, work):
    """The lab has Python 3.11. This is the task's verifier on the Python that its Dockerfile names."""
    app = work / "app"
    shutil.copytree(task / "environment", app)
    tests = shutil.copytree(task / "tests", work / "criteria")
    solution = (task / "solution/solve.sh").read_text().replace("/app/", f"{app}/").replace("python3", sys.executable)
    for script, expected in (("true", 0), (solution, 1)):
        subprocess.run(["bash", "-c", script], check=True)
        assert rewardkit.run(tests, workspace=app, output=work / "reward.json") == {"reward": expected}


suite, work = map(Path, sys.argv[1:])
tasks = [Task(folder) for folder in sorted(suite.iterdir()) if folder.is_dir()]
assert len(tasks) == 10
jobs = sorted(work.glob("*/*/*/*/jobs/*"))
assert len(jobs) == 3, jobs
trajectories = sum(map(check_job, jobs))
check_viewer(next(job for job in jobs if job.name == "model"))
check_rewardkit(suite / "shift-handover", work)
print(f"Harbor parsed {len(tasks)} tasks, {len(jobs)} jobs and {trajectories} trajectories, and served a job.")
