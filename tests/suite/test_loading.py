import json
import random
import shutil
import subprocess
import sys

import jsonschema
import pytest
import yaml
from PIL import Image

from fleet.errors import InputError
from fleet.modalities import load_suite, suite_schema
from fleet.suite.documents import read_document
from fleet.suite.freeze import freeze
from fleet.suite.shipped import shipped_suites
from tests.support.grading import write_suite

CASE = {"id": "1", "prompt": "Café?", "expected_contains": ["4"]}
CLEAN = json.dumps([CASE], indent=1, ensure_ascii=False)


def load(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_suite(folder / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", CLEAN.encode("utf-8-sig")),
        ("a.json", CLEAN.replace("\n", "\r\n").encode("utf-16")),
        ("my süite.JSON", CLEAN),
        ("a.json", json.dumps(CASE)),
        ("a.json", json.dumps({"cases": CASE | {"id": 1, "expected_contains": 4, "exact_match": None}})),
        ("a.json", json.dumps({"defaults": {"expected_contains": "4"}, "cases": [{"id": 1, "prompt": "Café?"}]})),
        ("a.jsonl", f"\r\n{json.dumps(CASE)}\r\n\r\n".encode("utf-16")),
        ("a.yml", "# Mine\r\n- id: 1\r\n  prompt: Café?\r\n  expected_contains: 4\r\n".encode("utf-8-sig")),
        (
            "a.yaml",
            "base: &b {prompt: Café?, id: 0}\ncases:\n- {<<: *b, id: 1, expected_contains: [4]}".encode("utf-16"),
        ),
    ],
)
def test_a_file_as_people_write_it_is_the_clean_suite(tmp_path, name, content):
    clean, written = load(tmp_path, "clean.json", CLEAN), load(tmp_path, name, content)
    assert (written.cases, written.sha256) == (clean.cases, clean.sha256)


@pytest.mark.parametrize("text", ["no", "On", "007", "1.10", "1e3", "1:30", "2027-01-04", "0x1F", "1_000", "+44", ".5"])
def test_yaml_keeps_text_as_typed(tmp_path, text):
    case = load(tmp_path, "a.yaml", f"- id: {text}\n  prompt: Say\n  exact_match: {text}\n  case_sensitive: no").cases[
        0
    ]
    assert (case.id, case.exact_match, case.case_sensitive) == (text, text, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"expected_contains": []}, "no check"),
        ({"expected_contains": ["a", ""]}, '"expected_contains.2" is empty'),
        ({"prompt": None}, "asks nothing"),
        ({"exact_match": True}, "put it in quotes"),
        ({"max_tokens": True}, "must be a number"),
        ({"expected_number": 10**400}, "too large"),
        ({"expected_number": "1,5"}, "plain number"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"regex_match": "(a"}, "not a valid pattern"),
        ({"regex_match": "\ba"}, "backspace"),
        ({"tool_call": {"name": "a"}, "forbidden_arguments": "force"}, 'belongs inside "tool_call"'),
        ({"judge": {"rubric": "Kind."}, "min_score": 9}, 'belongs inside "judge"'),
        ({"forbiden_contains": "x"}, 'write "forbidden_contains"'),
        ({"exactMatch": "x"}, 'write "exact_match"'),
        ({"system_prompt": "x"}, 'write "system"'),
        ({"max_cer": 0.1}, "no meaning here"),
        ({"tool_call": {"name": "a", "args": {}}}, '"tool_call.args" is not a known field'),
        ({"tool_call": {"name": "a"}, "tools": [{"name": "b"}]}, "not among"),
        ({"code": {"language": "python"}}, "would run nothing"),
        ({"code": {"language": "cobol", "exec": True}}, "powershell"),
        ({"json_schema": {"type": "text"}}, "not a valid schema"),
        ({"json_schema": {"pattern": "("}}, "not a valid schema"),
        ({"judge": {"rubric": "Good", "min_score": 70}}, "max_score"),
        ({"messages": [{"content": "x"}]}, "role"),
        ({"image": "gone.png"}, "gone.png is not a file"),
        ({"image": "suite.json"}, "suite.json is not a whole PNG"),
    ],
)
def test_a_bad_case_is_refused_by_name(tmp_path, change, message):
    with pytest.raises(InputError, match=r"suite\.json, case 1: ") as raised:
        load_suite(write_suite(tmp_path, [CASE | change]))
    assert message in str(raised.value)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", " ", "is empty"),
        ("a.json", "[]", "no cases"),
        ("a.json", f"```json\n{CLEAN}\n```", "Markdown fence"),
        ("a.json", "7", "not a suite"),
        ("a.json", '["a"]', "must be an object"),
        ("a.json", '[\n{"id": 1},\n]', "line 3.*comma"),
        ("a.json", CLEAN.encode("cp1252"), "line 4.*UTF-8"),
        ("a.json", '[{"id": "x", "prompt": 1, "prompt": 2}]', '"prompt" appears twice in case x'),
        ("a.json", '[{"tolerance": NaN}]', "finite"),
        ("a.json", '[{"note": "\\ud800"}]', "half of a character"),
        ("a.json", "[" * 100 + "]" * 100, "nested"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.json", json.dumps([CASE, CASE | {"id": 1}]), "cases 1 and 2 have the same id"),
        ("a.json", json.dumps({"cases": [CASE], "default": {}}), 'write "defaults"'),
        ("a.json", json.dumps({"cases": [CASE], "max_tokens": 9}), "belongs to a case"),
        ("a.json", json.dumps({"cases": [CASE], "modality": "smell"}), "no modality"),
        ("a.jsonl", f"{json.dumps(CASE)}\n{{oops", "line 2"),
        ("a.jsonl", CLEAN, "name the file .json"),
        ("a.yaml", "- id:\xa0a\n  prompt: b", "no-break spaces"),
        ("a.yaml", "- id: a\n  id: b", 'line 2: the key "id" appears twice'),
        ("a.yaml", "- id: a\n\tprompt: b", "line 2.*not valid YAML"),
        ("a.yaml", "- prompt: a\n  tool_call: {name: a, arguments: {force: no}}", "no could be text"),
        ("a.yaml", "- !!python/object:os.x {}", "not supported"),
        ("a.yaml", "&a [*a]", "no finished anchor"),
        ("a.yaml", "- a\n---\n- b", "second document"),
        ("a.yaml", "[" * 100 + "]" * 100, "nested"),
        ("a.yaml", "[" * 100_000, "nest"),
        ("a.yaml", BOMB, "aliases expanded"),
        ("a.csv", "id,prompt", "must end in"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(tmp_path, name, content)


@pytest.mark.parametrize("written", ["P0", "p0", " P0", 0])
def test_the_top_priority_however_it_is_written(tmp_path, written):
    assert load_suite(write_suite(tmp_path, [CASE | {"priority": written}])).cases[0].priority == "P0"


def test_any_value_in_any_field_is_read_or_explained(tmp_path):
    rng = random.Random(4)
    odd = [None, True, -1, 1.5, 10**400, "", "x", [], [None], [[1]], {}, {"a": {}}, [{}], {"name": []}, {"$ref": 1}]
    fields = sorted({name for model in suite_schema()["$defs"].values() for name in model.get("properties", ())})
    bases = [CASE, {"prompt": "a", "size": "8x8"}, {"prompt": "a", "voice": "v"}, {"query": "a", "relevant": "a"}]
    refused = 0
    for _ in range(800):
        document = {"cases": [dict(rng.choice(bases))]}
        document |= {"corpus": {"id": "a", "text": "a"}} if "query" in document["cases"][0] else {}
        rng.choice([document, *document["cases"] * 3])[rng.choice([*fields, "defaults", "modality"])] = rng.choice(odd)
        try:
            load_suite(write_suite(tmp_path, document))
        except InputError:
            refused += 1
    assert 0 < refused < 800


def test_yaml_and_json_hold_the_same_values(tmp_path):
    for name in ("tool-calling", "code-generation"):
        document = read_document(shipped_suites()[name])
        (tmp_path / "a.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(document))))
        assert read_document(tmp_path / "a.yaml") == document


def test_a_frozen_suite_needs_nothing_of_the_original(tmp_path):
    source = tmp_path / "source"
    for shade, name in enumerate(["suites/in side/a.PNG", "up/a.png", "far/a.png"]):
        (source / name).parent.mkdir(parents=True)
        Image.new("L", (4, 4), shade).save(source / name, "PNG")
    images = ["in side\\a.PNG", "../up/a.png", str(source / "far/a.png")]
    suite = load_suite(write_suite(source / "suites", [CASE | {"images": images}]))
    frozen = freeze(suite, tmp_path / "run/suite")
    Image.new("L", (4, 4), 9).save(source / "up/a.png")
    assert load_suite(suite.path).sha256 != suite.sha256
    shutil.rmtree(source)
    again = load_suite(freeze(load_suite(frozen.path), tmp_path / "second").path)
    assert again.sha256 == suite.sha256
    assert all((tmp_path / "run" / picture.in_run).is_file() for picture in suite.cases[0].pictures)
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == ["suite"]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_a_cut_image_is_refused(tmp_path, kind):
    Image.effect_noise((128, 128), 60).save(tmp_path / "a.img", kind)
    path = write_suite(tmp_path, [CASE | {"image": "a.img"}])
    assert load_suite(path).cases[0].pictures[0].mime == f"image/{kind.lower()}"
    (tmp_path / "a.img").write_bytes((tmp_path / "a.img").read_bytes()[:2000])
    with pytest.raises(InputError, match=r"a\.img is not a whole"):
        load_suite(path)


def test_shipped_suites_are_found_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_suite("suites/tool-calling.json").sha256 == load_suite("tool-calling").sha256
    with pytest.raises(InputError, match="Did you mean tool-calling"):
        load_suite("tool-caling")
    with pytest.raises(InputError, match="There is no file"):
        load_suite("mine/tool-calling.json")


def test_shipped_suites_fit_the_schema():
    validator = jsonschema.Draft202012Validator(suite_schema())
    for path in shipped_suites().values():
        if path.is_file():
            validator.validate(json.loads(path.read_text()))
    assert not validator.is_valid({"modality": "inference", "cases": [{"max_tokens": "many"}]})


def test_a_text_suite_imports_nothing_heavy(tmp_path):
    code = (
        f"import sys, fleet.modalities as m; m.load_suite({str(write_suite(tmp_path, [CASE]))!r}); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "PIL", "jsonschema", "yaml", "jiwer"}.isdisjoint(loaded)
