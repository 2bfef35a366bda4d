"""The whole gate: check the options, run the QC commands, check the stored files, and decide."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from fleet.analysis.evidence import altered_evidence
from fleet.analysis.gate.decision import ExternalChecks, GateInput
from fleet.analysis.gate.qc import QC_TIMEOUT_S, run_qc
from fleet.analysis.gate.verdict import Verdict
from fleet.analysis.opening import is_foreign, left_out_warnings
from fleet.analysis.reviews import read_reviews
from fleet.analysis.wording import counted, some
from fleet.errors import InputError
from fleet.results.stored import Run


def gate(
    baseline: Run | Sequence[Run],
    candidate: Run | Sequence[Run],
    *,
    qc: Sequence[str] = (),
    max_cost_per_pass: float | None = None,
    qc_timeout: float = QC_TIMEOUT_S,
    qc_folder: Path | None = None,
    rechecks: Sequence[tuple[Run, Run]] = (),
) -> Verdict:
    """Decide between two runs, or between two lists that each hold one run of every suite, in any order.

    `rechecks` holds (baseline, candidate) runs that asked disputed P0 cases again. They decide those cases only.
    """
    before, after = ([side] if isinstance(side, Run) else list(side) for side in (baseline, candidate))
    qc = [qc] if isinstance(qc, str) else qc
    if not before or not after:
        raise InputError("The gate needs at least one baseline run and one candidate run.")
    if max_cost_per_pass is not None and not 0 <= max_cost_per_pass < math.inf:
        raise InputError("The most that a pass may cost must be a number of dollars, 0 or more.")
    if not 0 < qc_timeout < math.inf:
        raise InputError("The time allowed for a QC command must be a number of seconds, above 0.")
    if not all(command.strip() for command in qc):
        raise InputError("A QC command is empty, so it would check nothing. Write it, or leave it out.")

    sides = GateInput(before, after)
    if sides.blocked:
        return sides.decide(ExternalChecks())
    results = [run_qc(command, before, after, qc_timeout, qc_folder) for command in qc]
    # After the QC commands, since they are given the evidence and could change it.
    altered = altered_evidence([*before, *after, *(run for both in rechecks for run in both)])
    risks = list(dict.fromkeys(risk for run in (*before, *after) for risk in _risks(run)))
    risks += left_out_warnings([*before, *after])
    return sides.decide(ExternalChecks(results, altered, risks, max_cost_per_pass), rechecks)


def _risks(run: Run) -> Iterator[str]:
    if is_foreign(run):
        yield f"Harbor wrote {run.folder} with no hashes, so its evidence could not be checked for changes."
    latest = {(review.agent, review.id, review.attempt): review for review in read_reviews(run.folder)}
    if disputed := [review.id for review in latest.values() if review.disputes]:
        yield (
            f"Reviews dispute {counted(len(disputed), 'grade')} in {run.summary.run_id} ({some(disputed)}). "
            "The original grades were used."
        )
