from functools import partial

import pytest

from fleet.sandbox.bubblewrap.machine import local_machines
from fleet.sandbox.pool import Pool
from tests.support.tasks import try_task, write_task


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def pool():
    pool = Pool(local_machines(1))
    yield pool
    pool.close()


@pytest.fixture
def write(tmp_path):
    return partial(write_task, tmp_path / "a task")


@pytest.fixture
def attempt(pool):
    return partial(try_task, pool)
