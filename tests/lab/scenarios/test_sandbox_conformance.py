"""The Proxmox kind passes the suite that tests/sandbox/test_conformance.py puts to bubblewrap."""

import pytest

from tests.lab.sandboxes import lab_pool, write_inventory
from tests.support import conformance

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module", params=["ssh", "pct"])
def pool(request, tmp_path_factory):
    with lab_pool(write_inventory(tmp_path_factory.mktemp("inventory"), request.param), [205]) as pool:
        yield pool
    assert all(reset.verified and reset.method == "rollback" for reset in pool.resets)


class TestCommands(conformance.Commands):
    pass


# The runner confines and judges code by itself, however it got there. test_waves.py runs code over pct.
@pytest.mark.parametrize("pool", ["ssh"], indirect=True, scope="module")
class TestCode(conformance.Verdicts, conformance.Confinement):
    pass


class TestResets(conformance.Resets):
    pass
