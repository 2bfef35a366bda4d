import json
import re

import pytest

from fleet.files import sha256_of
from tools.make_suites import BUILDERS, SUITES, build

WITHOUT_ASSETS = [name for name in BUILDERS if not name.startswith(("vision", "stt"))]


def read(name):
    return json.loads((SUITES / f"{name}.json").read_bytes())


@pytest.mark.parametrize("name", WITHOUT_ASSETS)
def test_a_suite_is_what_its_script_writes(name, tmp_path):
    assert build(name, tmp_path) == read(name)


@pytest.mark.parametrize("name", BUILDERS)
def test_a_suite_has_enough_cases_with_categories_and_a_priority(name):
    cases = read(name)["cases"]
    assert len(cases) >= (12 if name.startswith(("stt", "tts", "imagegen")) else 30)
    assert len({case["category"] for case in cases}) >= 3
    assert any(case.get("priority") == "P0" for case in cases)


@pytest.mark.parametrize("name", BUILDERS)
def test_the_manual_gives_each_suite_its_size(name):
    manual = (SUITES.parent / "docs" / "shipped-suites.md").read_text("utf-8")
    assert f"| `{name}` | {len(read(name)['cases'])} |" in manual


def test_every_asset_is_used_and_all_fit_in_15_mb():
    used = {SUITES / path for name in BUILDERS for path in re.findall(r'"(assets/[^"]+)"', json.dumps(read(name)))}
    assert used == set(SUITES.glob("assets/*/*"))
    assert sum(path.stat().st_size for path in SUITES.rglob("*")) < 15_000_000


def test_the_canonical_suite_is_frozen():
    digest = sha256_of(SUITES / "embeddings-retrieval-canonical.json")
    assert digest == "e1a4d2b07ec670d890a96c1ca63a14feb05cb65f4834ff5fda538c8d22f94df4"
