"""The tables that set agents against each other: gaps between pairs, and cases on which they disagree."""

from collections.abc import Sequence

from fleet.analysis.compare.comparison import Difference, SuiteComparison
from fleet.report import formats
from fleet.report.formats import UNKNOWN
from fleet.report.table import Column, RowHeader, Table, make_columns, make_table

_MAX_AGENT_COLUMNS = 6


def differences_table(differences: Sequence[Difference]) -> Table:
    verdicts = Column("Gap", tuple("real" if d.real else "could be noise" for d in differences), numeric=False)
    columns = make_columns(
        differences,
        {
            "Points": lambda d: formats.points(d.delta),
            "95% interval": lambda d: formats.points_interval(d.interval),
            "Won–lost": lambda d: f"{d.wins:,}–{d.losses:,}",
            "Holm p": lambda d: formats.p_value(d.p_adjusted),
        },
    )
    return make_table("Pair", (RowHeader(f"{d.better} − {d.worse}") for d in differences), [*columns, verdicts])


def disagreements_table(suite: SuiteComparison, most: int | None) -> Table:
    """A column of passes and attempts for each agent. With many agents, how many of them failed."""
    cases = suite.disagreements[:most]
    if len(suite.standings) <= _MAX_AGENT_COLUMNS:
        columns = [
            Column(name, tuple("{}/{}".format(*c.passes[name]) if name in c.passes else UNKNOWN for c in cases))
            for name in (standing.name for standing in suite.standings)
        ]
    else:
        failed = [[name for name, (passed, of) in case.passes.items() if passed < of] for case in cases]
        columns = [
            Column("Agents failing", tuple(f"{len(n)}/{len(c.passes)}" for c, n in zip(cases, failed, strict=True))),
            Column("Among them", tuple(", ".join(names[:3]) for names in failed), numeric=False),
        ]
    return make_table("Disagreement", (RowHeader(case.id) for case in cases), columns)
