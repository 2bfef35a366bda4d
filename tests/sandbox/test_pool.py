"""The pool's rules, on real bubblewrap machines whose resets can be held up or spoilt."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet.errors import HostLost, InputError, Interrupted
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.pool import Pool


class Steered:
    def __init__(self, machine):
        self.name, self.vmid, self.run = machine.name, None, machine.run
        self.inner, self.shapes, self.closed = machine, [], False
        self.may_reset = threading.Event()
        self.may_reset.set()
        self.instead = None

    def reset(self, shape):
        assert self.may_reset.wait(30)
        if shape.image == "windows":
            raise InputError("There is no such template.")
        self.shapes.append(shape)
        return self.instead() if self.instead else self.inner.reset(shape)

    def close(self):
        self.closed = True
        self.inner.close()


@pytest.fixture
def build(make_machines):
    pools = []

    def build(count):
        machines = [Steered(machine) for machine in make_machines(count)]
        pools.append(Pool(machines))
        return pools[-1], *machines

    yield build
    for pool in pools:
        pool.close()


def work(pool, purpose="work", **shape):
    with pool.fresh(purpose, SandboxSpec(**shape)) as sandbox:
        assert sandbox.run("mkdir /srv/mine").code == 0
        return sandbox.name


def fail():
    raise HostLost("The storage is full.")


def test_one_works_while_the_other_resets(build):
    pool, first, second = build(2)
    with pool.fresh("a") as sandbox:
        sandbox.run("true")
        first.may_reset.clear()
    assert work(pool, "b") == second.name
    assert "after a" not in [reset.purpose for reset in pool.resets]
    first.may_reset.set()
    assert sorted((reset.purpose, reset.verified) for reset in pool.close()) == [("after a", True), ("after b", True)]


def test_only_as_many_are_prepared_as_there_are_waves(build):
    pool, *machines = build(3)
    pool.prepare(2)
    pool.close()
    assert [len(machine.shapes) for machine in machines] == [1, 1, 0]


def test_many_borrowers_each_get_a_clean_one(build):
    pool, *_ = build(2)
    with ThreadPoolExecutor(5) as threads:
        assert len(set(threads.map(lambda _: work(pool), range(6)))) == 2
    assert [reset.verified for reset in pool.close()] == [True] * 6


def test_nothing_is_reset_without_need(build):
    pool, first, second = build(2)
    for _ in range(3):
        with pool.fresh("nothing"):
            pass
    work(pool)
    pool.close()
    assert (len(first.shapes), len(second.shapes)) == (2, 0)
    assert first.closed and second.closed


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        ("true", "file and process"),
        ("rm /var/lib/fleet-marker-*", "marker process"),
        ("kill -9 -1; sleep 0.2", "marker file planted"),
    ],
)
def test_a_reset_that_leaves_anything_is_caught(build, spoil, problem):
    pool, machine = build(1)
    with pool.fresh("a") as sandbox:
        sandbox.run("true")
        machine.instead = lambda: machine.run(spoil) and "rollback"
    with pytest.raises(HostLost, match=problem):
        work(pool)
    assert [(reset.verified, problem in reset.problem) for reset in pool.resets] == [(False, True)]


def test_one_whose_reset_failed_is_never_lent(build):
    pool, first, second = build(2)
    first.instead = fail
    assert {work(pool) for _ in range(3)} == {second.name}
    assert pool.resets[0].problem == "The storage is full."


def test_an_unforeseen_failure_in_a_reset_strands_nobody(build):
    pool, machine = build(1)
    with pool.fresh("a") as sandbox:
        sandbox.run("true")
        machine.instead = lambda: {}["missing"]
    with pytest.raises(HostLost, match="missing"):
        work(pool)


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_it_is_left_clean_after_a_failure(build, failure):
    pool, _ = build(1)
    with pytest.raises(failure), pool.fresh("a") as sandbox:
        sandbox.run("true")
        raise failure
    assert [(reset.purpose, reset.verified) for reset in pool.close()] == [("after a", True)]


def test_closing_takes_back_what_is_lent_and_wakes_who_waits(build):
    pool, _ = build(1)
    with ThreadPoolExecutor(1) as threads, pool.fresh("a") as sandbox:
        sandbox.run("true")
        waiting = threads.submit(work, pool)
        assert [reset.verified for reset in pool.close()] == [True]
        assert isinstance(waiting.exception(30), Interrupted)
        with pytest.raises(HostLost, match="given back"):
            sandbox.run("true")
    assert len(pool.close()) == 1


def test_a_sandbox_cannot_be_used_after_its_return(build):
    pool, _ = build(1)
    with pool.fresh("a") as sandbox:
        pass
    with pytest.raises(HostLost, match="given back"):
        sandbox.run("true")


def test_an_impossible_shape_costs_no_sandbox(build):
    pool, machine = build(1)
    with pytest.raises(InputError, match="no such template"):
        work(pool, image="windows")
    work(pool, cpus=1)
    work(pool, cpus=1)
    pool.close()
    assert machine.shapes == [SandboxSpec(cpus=1)] * 3
