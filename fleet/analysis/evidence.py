"""Whether the stored files behind a verdict are still as they were written."""

from collections.abc import Sequence

from fleet.analysis.opening import is_foreign
from fleet.analysis.wording import some
from fleet.results.manifest import check_manifest
from fleet.results.stored import Run


def altered_evidence(runs: Sequence[Run]) -> list[str]:
    """A sentence for each run whose files no longer match its manifest."""
    return [
        f"The evidence in {run.folder} is missing or altered: {some(problems, 3)}."
        for run in {run.folder.resolve(): run for run in runs}.values()
        if not is_foreign(run) and (problems := check_manifest(run.folder))
    ]
