"""Skips and isolation, seen from a pytest run of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import os, pytest

def test_isolated():
    assert not {"FLEET_API_KEY", "PROXMOX_HOST"} & set(os.environ)
    assert os.environ["XDG_STATE_HOME"] != "/users-own"

@pytest.mark.lab
def test_in_the_lab():
    pass
"""


@pytest.mark.parametrize(
    ("required", "status", "summary"), [("0", 0, "1 passed, 2 skipped"), ("1", 1, "1 passed, 2 errors")]
)
def test_skips_are_failures_only_when_all_is_required(tmp_path, required, status, summary):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = lab")
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_absent.py").write_text("import pytest; pytest.importorskip('absent_library')")
    env = {"FLEET_REQUIRE_ALL": required, "FLEET_API_KEY": "k", "PROXMOX_HOST": "h", "XDG_STATE_HOME": "/users-own"}
    command = [sys.executable, "-m", "pytest", "-rs", "--continue-on-collection-errors", f"--basetemp={tmp_path}/tmp"]
    done = subprocess.run(command, cwd=tmp_path, env=env | {"PATH": os.defpath}, capture_output=True, text=True)
    assert (done.returncode, summary in done.stdout, "tests/lab/run" in done.stdout) == (status, True, True)
