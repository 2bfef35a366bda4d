import csv
import io
import random
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from fleet.analysis.reviews import add_review
from fleet.report import junit, markdown, spreadsheet
from tests.support.reports import HOSTILE, run_with_each_failure, valid_output_run
from tests.support.runs import make_row, make_run, run_of


def records(*runs):
    return list(csv.DictReader(io.StringIO(b"".join(spreadsheet.export(runs)).decode("utf-8-sig"), newline="")))


def test_csv_has_every_row_of_every_modality(tmp_path):
    text = replace(make_run({"a": "1e"}, row={"response": 'é, "q"\r\nnext', "expected_number": -4}), folder=tmp_path)
    add_review(text, "case-0", "fail", note="Lucky.")
    first, lost, speech = records(text, make_run({"b": "0"}, modality="stt", row={"wer": 0.5}))
    assert (first["response"], first["passed"], first["expected_number"]) == ('é, "q"\r\nnext', "true", "-4.0")
    assert (first["review"], first["review_note"]) == ("fail", "Lucky.")
    assert (lost["status"], lost["reward"], lost["wer"]) == ("error", "", "")
    assert speech["wer"] == "0.5"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\n=1", "＝1"])
def test_no_csv_cell_is_a_formula(text):
    [record] = records(run_of([make_row(text, text, "0", response=text, category=text)], suite=text))
    assert {record[field] for field in ("agent", "id", "response", "category", "suite")} == {f"'{text}"}


def test_a_csv_cell_fits_a_spreadsheet():
    [record] = records(make_run({"a": "0"}, row={"response": "😀" * 40_000}))
    assert len(record["response"].encode("utf-16-le")) / 2 < 32_767


def test_junit_tells_wrong_answers_from_outages():
    run = make_run({"a": ["11", "0t"], "b": ["1e", "11"]})
    a, b = ElementTree.fromstring(b"".join(junit.export([run])))
    assert [(s.get("name"), s.get("tests"), s.get("failures"), s.get("errors")) for s in (a, b)] == [
        ("sums.json.a", "4", "2", "0"),
        ("sums.json.b", "4", "0", "1"),
    ]
    assert [case.get("name") for case in a if len(case)] == ["case-1 (attempt 1)", "case-1 (attempt 2)"]
    assert a.find("*/failure").get("message") == "expected_contains: failed"
    assert b.find("*/error").get("message") == "connection: Connection refused."


def test_junit_does_not_pass_a_row_without_its_evidence():
    [suite] = ElementTree.fromstring(b"".join(junit.export([make_run({"a": "1"}, row={"evidence_complete": False})])))
    assert (suite.get("errors"), suite.find("*/error").get("message")) == ("1", "Required evidence is missing.")


def test_junit_is_well_formed_whatever_was_said():
    run = run_of([make_row(HOSTILE, HOSTILE, "0", response=HOSTILE + "\uffff")], suite=HOSTILE)
    failure = ElementTree.fromstring(b"".join(junit.export([run]))).find("*/*/failure")
    assert failure.text.endswith(HOSTILE.replace("\x1b", "\ufffd").replace("\x00", "\ufffd") + "\ufffd")


def test_markdown_has_the_leaderboard_and_disagreements():
    text = b"".join(markdown.export([make_run({"weak": "100", "good": "110", "lost": "1ee"})])).decode()
    assert "| 1 | good | 2/3 | 66.7% | 21–94 |" in text
    assert "| – | lost | 1/3 | incomplete | – |" in text
    assert "| case-1 | 1/1 | 0/1 |" in text


def test_any_name_reads_back_from_markdown_as_itself():
    chance = random.Random(5)
    parts = [*"\\`*_[]()<>|~&#!-+.:=x1 ", "<b>", "&amp;", "[a](b)", "1. ", "**"]
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for _ in range(150):
        name = " ".join("".join(chance.choices(parts, k=6)).split()) or "x"
        run = run_of([make_row(name, name, "1"), make_row("other", name, "0")], suite=name)
        tokens = parser.parse(b"".join(markdown.export([run])).decode())
        inline = [token.children for token in tokens if token.type == "inline"]
        assert {child.type for children in inline for child in children} == {"text"}, name
        lines = ["".join(child.content for child in children) for children in inline]
        assert lines[0] == name and lines.count(name) == 6, name
        assert any(line.startswith(f"{name} and other have one profile") for line in lines), name


def test_exports_count_cut_off_and_badly_formatted_answers_apart():
    run = run_with_each_failure()
    assert [record["outcome"] for record in records(run)] == ["passed", "wrong", "truncated", "truncated", "format"]
    [suite] = ElementTree.fromstring(b"".join(junit.export([run])))
    assert {p.get("name"): p.get("value") for p in suite.iter("property")} == {"truncated": "2", "misformatted": "1"}
    assert [failure.get("type") for failure in suite.iter("failure")][1:] == ["truncated", "truncated", "format"]
    text = b"".join(markdown.export([run])).decode()
    assert "| 95% CI | Cut off | Bad format |" in text and "| a | 1/5 | 20.0% | 4–62 | 2 | 1 |" in text


def test_exports_never_call_valid_output_a_pass_rate():
    run = valid_output_run()
    assert [(record["outcome"], record["measures"]) for record in records(run)] == [
        ("valid output", "valid_output"),
        ("invalid output", "valid_output"),
    ]
    [suite] = ElementTree.fromstring(b"".join(junit.export([run])))
    assert suite.find("*/property").attrib == {"name": "measures", "value": "valid_output"}
    assert suite.find("testcase").get("name") == "case-0 gives valid output"
    text = b"".join(markdown.export([run])).decode()
    assert "| Valid | Valid output |" in text and "pass rate" not in text.lower()
