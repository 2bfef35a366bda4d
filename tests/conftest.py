"""What every test shares: isolation from the user's environment, the lab, and the Proxmox stand-in.

The runner's tests load this file on Python 3.8 with only pytest installed, so other imports wait until they are used.
"""

import os

import pytest

HOW_TO_GET_THE_LAB = (
    "needs the container lab: as root on Debian or Ubuntu, `make test` or `tests/lab/run -- pytest -m lab`"
)
REQUIRE_ALL = os.environ.get("FLEET_REQUIRE_ALL") == "1"


def pytest_addoption(parser):
    parser.addoption("--part", default="1/1", metavar="I/N", help="run every Nth test file, starting with the Ith")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    part, parts = map(int, config.getoption("--part", "1/1").split("/"))
    files = set(sorted({item.path for item in items})[part - 1 :: parts])
    items[:] = [item for item in items if item.path in files]
    if "LAB_ADDRESS" not in os.environ:
        for item in items:
            if item.get_closest_marker("lab"):
                item.add_marker(pytest.mark.skip(reason=HOW_TO_GET_THE_LAB))


def _forbid_skip(report):
    if REQUIRE_ALL and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"FLEET_REQUIRE_ALL=1 forbids skipping. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


def _isolate(patch, state, keep):
    for name in list(os.environ):
        if name.startswith(("FLEET_", "PROXMOX_")) and name != "FLEET_REQUIRE_ALL" and not keep:
            patch.delenv(name)
    patch.setenv("XDG_STATE_HOME", str(state))


@pytest.fixture(scope="session", autouse=True)
def _isolated_session(tmp_path_factory):
    """Covers fixtures of a wider scope than one test. The lab has already dropped the user's own variables."""
    with pytest.MonkeyPatch.context() as patch:
        _isolate(patch, tmp_path_factory.mktemp("state"), keep="LAB_ADDRESS" in os.environ)
        yield


@pytest.fixture(autouse=True)
def _isolated_test(request, monkeypatch, tmp_path_factory):
    in_lab = "LAB_ADDRESS" in os.environ
    if in_lab and not request.node.get_closest_marker("lab"):
        _isolate(monkeypatch, tmp_path_factory.mktemp("state"), keep=False)
    else:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def proxmox(monkeypatch):
    """An empty in-memory cluster that is being served, with PROXMOX_* pointing at it."""
    from tests.support.proxmox import StandIn

    with StandIn() as stand_in:
        for name, value in stand_in.env.items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def lab():
    """The controls of the lab that this test runs in. Whatever the test breaks through them is repaired afterwards."""
    from tests.lab.control import Lab

    controls = Lab()
    yield controls
    controls.repair()
