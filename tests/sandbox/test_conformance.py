"""The bubblewrap kind. tests/lab/scenarios/test_sandbox_conformance.py runs the same on containers."""

import os

import pytest

from fleet.sandbox.pool import Pool
from tests.support import conformance
from tests.support.other_user import OtherUsersMachine


@pytest.fixture(scope="class")
def pool(make_machines):
    pool = Pool(make_machines(1))
    yield pool
    assert all(reset.verified for reset in pool.close())


class AsAnotherUser:
    @pytest.fixture(scope="class")
    @classmethod
    def pool(cls, make_machines):
        pool = Pool([OtherUsersMachine()] if os.geteuid() == 0 else make_machines(1))
        yield pool
        assert all(reset.verified for reset in pool.close())


class TestLent(conformance.Commands, conformance.Verdicts, conformance.Confinement):
    pass


class TestResets(conformance.Resets):
    pass


class TestLentToAnOrdinaryUser(AsAnotherUser, conformance.Commands, conformance.Confinement):
    pass


class TestResetsByAnOrdinaryUser(AsAnotherUser, conformance.Resets):
    pass
