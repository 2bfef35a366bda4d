"""A run folder that is open for writing. Its results follow from its configuration, frozen suite and journals alone."""

import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import chain, groupby
from pathlib import Path
from typing import Any, Self

from fleet.agents.drivers import driver_for
from fleet.engine.agent_run import AgentRun
from fleet.engine.ledger import exclusive
from fleet.engine.plan import chosen_cases
from fleet.engine.sharding import assign_shards
from fleet.engine.summary import summarise, summarise_agents
from fleet.errors import InputError
from fleet.files import sync_to_disk, write_atomic
from fleet.modalities import load_suite, modality_for
from fleet.report.html import write_report
from fleet.results.cleanup import Cleanup
from fleet.results.config import RunConfig
from fleet.results.journal import Journal, host_folder
from fleet.results.manifest import MANIFEST, write_manifest
from fleet.results.row_buffer import AllRows, RowFile
from fleet.results.stored import CONFIG, Run, load_config, result_path
from fleet.results.summary import Summary
from fleet.results.writing import new_run_folder, write_result
from fleet.suite.freeze import freeze
from fleet.suite.model import Suite

_CLEANUP = "cleanup.json"


def new_run_id() -> str:
    return secrets.token_hex(8)


def new_timestamp() -> str:
    """The time, later than that of any run made before, so that runs sort in the order in which they were made."""
    time.sleep(0.001)
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def load_frozen_suite(folder: Path, config: RunConfig) -> Suite[Any]:
    suite = load_suite(folder / "suite" / config.suite, config.schema_version)
    if suite.sha256 != config.suite_sha256:
        raise InputError(f"The frozen suite in {folder} has been changed. Restore it, or start a new run.")
    return suite


class RunStore:
    """No other controller can open the run meanwhile. Every request is made from the frozen copy of the suite."""

    def __init__(self, folder: Path, config: RunConfig, frozen: Suite[Any], scratch: Path) -> None:
        self.folder = folder
        self.config = config
        self.suite = chosen_cases(frozen, config.settings)
        self._scratch = scratch
        hosts = dict.fromkeys(agent.host for agent in config.agents)
        self.journals = {host: Journal(host_folder(folder, host)) for host in hosts}
        self.agents = self._ungraded_agents()
        self._sharded_among: list[AgentRun] | None = None

    @classmethod
    @contextmanager
    def create(
        cls, out: Path, config: RunConfig, suite: Suite[Any], scratch: Path, evidence_from: Path | None = None
    ) -> Iterator[Self]:
        """Make a run folder. With `evidence_from`, it starts with a copy of that run's journals and trials."""
        folder = new_run_folder(out, suite.path, datetime.fromisoformat(config.timestamp))
        with ExitStack() as stack:
            try:
                stack.enter_context(exclusive(folder))
                for name in ("hosts", "jobs"):
                    if evidence_from and (evidence_from / name).is_dir():
                        shutil.copytree(evidence_from / name, folder / name)
                store = cls(folder, config, freeze(suite, folder / "suite"), scratch)
                store._write_config()  # Last, since this is what makes the folder a run.
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            yield store

    @classmethod
    @contextmanager
    def open(cls, folder: Path, scratch: Path) -> Iterator[Self]:
        with exclusive(folder):
            config = load_config(folder)
            yield cls(folder, config, load_frozen_suite(folder, config), scratch)

    @property
    def run_id(self) -> str:
        return self.config.run_id

    def discard(self) -> None:
        """Remove a run that was created a moment ago, and has asked nothing."""
        shutil.rmtree(self.folder, ignore_errors=True)
        result_path(self.folder).unlink(missing_ok=True)

    def reconfigure(self, **changes: Any) -> None:
        """Change the stored configuration. Grades are dropped, so `grade_journals` must follow."""
        self.config = self.config.model_copy(update=changes)
        (self.folder / MANIFEST).unlink(missing_ok=True)
        self._write_config()
        self.agents = self._ungraded_agents()

    def share_out(self, available: Sequence[AgentRun]) -> None:
        """In a sharded run, deal the open attempts out again if the agents that can take them have changed."""
        if self.config.settings.shard and self._sharded_among != list(available):
            self._sharded_among = list(available)
            assign_shards(self.agents, range(len(self.suite.cases) * self.config.settings.repeats), available)

    def void_ungradable_replies(self) -> None:
        self._start_over()
        for agent in self.agents:
            agent.void_ungradable_replies()

    def grade_journals(self) -> None:
        """Grade afresh all that the journals hold."""
        self._start_over()
        for agent in self.agents:
            agent.grade_journal()

    def sync_plan(self) -> None:
        """Make the configuration and the frozen suite survive a power cut."""
        frozen = self.folder / "suite"
        sync_to_disk(*frozen.rglob("*"), frozen, self.folder / CONFIG, self.folder / "hosts", self.folder)
        sync_to_disk(*self.folder.parents[:3])

    def write_results(self) -> Run:
        """Give an error row to every attempt that still has none, and write the results and the report."""
        self._sharded_among = None
        self.share_out(())
        for agent in self.agents:
            agent.grade(agent.assigned, final=True)
            agent.modality.write_extras(self.folder, agent.driver, agent.rows)
        summaries = summarise_agents(self.agents)

        def write(agents: Sequence[AgentRun], path: Path) -> Summary:
            summary = summarise(self.config, {agent: summaries[agent] for agent in agents})
            write_result(path, summary, chain.from_iterable(agent.rows.lines() for agent in agents))
            return summary

        for host, agents in groupby(self.agents, key=lambda agent: agent.agent.host):
            write(list(agents), host_folder(self.folder, host) / "result.json")
        summary = write(self.agents, result_path(self.folder))
        run = Run(summary, AllRows([agent.rows for agent in self.agents]), self.folder)
        write_report([run], self.folder / "report.html")
        return run

    def finalize(self, cleanup: Cleanup) -> None:
        """After `write_results`: add to the record of clean-ups, then hash every file."""
        path = self.folder / _CLEANUP
        before = Cleanup.model_validate_json(path.read_bytes()) if path.exists() else Cleanup()
        hosts = {report.host: report for report in (*before.hosts, *cleanup.hosts)}
        merged = Cleanup(hosts=tuple(hosts.values()), resets=(*before.resets, *cleanup.resets))
        write_atomic(path, merged.model_dump_json(indent=2) + "\n")
        for draft in self.folder.rglob(".????????????.draft"):
            draft.unlink(missing_ok=True)  # Left by a controller that was killed as it wrote.
        write_manifest(self.folder)

    def _start_over(self) -> None:
        """A modality may remember what it made of a reply, so new ones are made too."""
        self.agents, self._sharded_among = self._ungraded_agents(), None
        self.share_out(())

    def _ungraded_agents(self) -> list[AgentRun]:
        modality, settings, row_file = modality_for(self.suite), self.config.settings, RowFile(self.folder)
        return [
            AgentRun(
                driver_for(agent, settings, modality.runs_trials),
                modality(self.suite, agent.profile, settings, self._scratch),
                self.journals[agent.host],
                self.folder,
                row_file,
            )
            for agent in self.config.agents
        ]

    def _write_config(self) -> None:
        write_atomic(self.folder / CONFIG, self.config.model_dump_json(indent=2) + "\n")
