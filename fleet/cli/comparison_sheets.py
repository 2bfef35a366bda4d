"""The old names of `comparison_tables`, until `compare` and `gate` use the new ones."""

from fleet.analysis.compare.comparison import SuiteComparison
from fleet.cli.comparison_tables import _parts_table, _sides_table, series_table
from fleet.report import comparisons
from fleet.report.table import Table

climb_sheet, parts_sheet, sides_sheet = series_table, _parts_table, _sides_table
differences_sheet, disagreements_sheet = comparisons.differences_table, comparisons.disagreements_table


def measures_sheet(suite: SuiteComparison, measures: object) -> Table:
    from fleet.cli.comparison_tables import _metrics_table

    return _metrics_table(measures)  # type: ignore[arg-type]
