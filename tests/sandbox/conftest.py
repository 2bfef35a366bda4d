import shutil

import pytest

from fleet.sandbox.bubblewrap.machine import local_machines


@pytest.fixture(scope="session")
def make_machines():
    if not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    return local_machines
