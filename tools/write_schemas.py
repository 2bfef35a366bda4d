"""Write `schemas/` from the models: `python -m tools.write_schemas`. A test fails when the two differ."""

import json
from pathlib import Path

from fleet.analysis.compare.comparison import Comparison
from fleet.analysis.gate.verdict import Verdict
from fleet.modalities import suite_schema
from fleet.results.schemas import schema_of, stored_schemas

FOLDER = Path(__file__).parent.parent / "schemas"


def generated():
    schemas = stored_schemas() | {
        "suite": suite_schema(),
        "comparison": schema_of(Comparison, "fleet compare --json"),
        "gate": schema_of(Verdict, "fleet gate --json"),
    }
    return {FOLDER / f"{name}.schema.json": schema for name, schema in schemas.items()}


if __name__ == "__main__":
    for path, schema in generated().items():
        path.write_text(json.dumps(schema, indent=1) + "\n")
