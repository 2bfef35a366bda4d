"""What a suite's author wrote is either used or refused with its cause."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.errors import InputError
from fleet.modalities import load_suite
from tests.support.grading import write_suite

CASE = {"id": "a", "prompt": "Well?", "expected_contains": "yes"}


def load_yaml(folder, text):
    (folder / "a.yaml").write_text(text, newline="")
    return load_suite(folder / "a.yaml")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("must_not_contain", 'write "forbidden_contains"'),
        ("assert", "write each check as a field"),
        ("seed", 'move it into "params"'),
        ("stop", 'move it into "params"'),
        ("top_p", 'move it into "params"'),
        ("prelude", 'belongs inside "code"'),
        ("judge_model", 'move it beside "cases"'),
        ("politeness", "install the package"),
        ("max_words", "install the package"),
        ("extra_checks", '"metadata"'),
        ("steps", '"metadata"'),
    ],
)
def test_an_unknown_field_is_refused_in_a_case_and_in_defaults(tmp_path, name, advice):
    with pytest.raises(InputError, match=f'case a: "{name}" .*{advice}'):
        load_suite(write_suite(tmp_path, [CASE | {name: 1}]))
    with pytest.raises(InputError, match=f'"defaults": "{name}" .*{advice}') as raised:
        load_suite(write_suite(tmp_path, {"defaults": {name: 1}, "cases": [CASE, CASE | {"id": "b"}]}))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("must_not_contain", 'write "forbidden_contains" in a case'),
        ("seed", '"params", inside "defaults"'),
        ("category", "belongs to a case"),
        ("model", "--model"),
        ("assert", "not a known field of a suite"),
    ],
)
def test_an_unknown_field_is_refused_beside_the_cases(tmp_path, name, advice):
    with pytest.raises(InputError, match=advice):
        load_suite(write_suite(tmp_path, {name: 1, "cases": [CASE]}))


def test_own_data_is_metadata(tmp_path):
    own = dict.fromkeys(["name", "description", "notes", "tags", "source", "difficulty", "x-team", "_row"], "own")
    defaults = {"metadata": {"set": 1, "node": "default"}}
    cases = [CASE | own | {"metadata": {"node": "a"}}]
    suite = load_suite(
        write_suite(tmp_path, own | {"$schema": "s", "metadata": {}, "defaults": defaults, "cases": cases})
    )
    assert suite.cases[0].metadata == own | {"set": 1, "node": "a"}
    with pytest.raises(InputError, match="both beside and inside"):
        load_suite(write_suite(tmp_path, [CASE | {"tags": "a", "metadata": {"tags": "b"}}]))


def test_a_field_beside_the_cases_may_hold_an_anchor_that_is_used(tmp_path):
    cases = "cases:\n- {prompt: Hi, forbidden_contains: *rude}"
    assert load_yaml(tmp_path, f"lists: {{a: &rude [x]}}\n{cases}").cases[0].forbidden_contains == ("x",)
    with pytest.raises(InputError, match='"spare" is not a known field'):
        load_yaml(tmp_path, f"lists: &rude [x]\nspare: &spare [y]\n{cases}")


@pytest.mark.parametrize("name", ["codec", "judged_by", "expected_seconds", "tool_calls_made", "forbidden_topic"])
@pytest.mark.parametrize(("mark", "modality"), [({"voice": "v"}, "tts"), ({"size": "8x8"}, "imagegen")])
def test_a_name_that_starts_like_a_check_does_not_change_the_modality(tmp_path, name, mark, modality):
    case = {"prompt": "Hello", **mark}
    assert load_suite(write_suite(tmp_path, [case | {"metadata": {name: 1}, f"x-{name}": 1}])).modality == modality
    with pytest.raises(InputError, match=f'case case-1: "{name}" is not a known field'):
        load_suite(write_suite(tmp_path, [case | {name: 1}]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("prompt: What is wrong in ticket #12?", '"#12\\?" for a comment'),
        ("prompt: Is é😀 in ticket  #12", '"#12" for a comment'),
        ("prompt: What is wrong in ticket\n    #12?", '"#12\\?" for a comment'),
        ("prompt: Post it in #general", '"#general" for a comment'),
        ("prompt: What does # mean in Python?", "for a comment"),
        ("prompt: Count the # of rows", "for a comment"),
        ("prompt: Explain # Headings", "for a comment"),
        ("prompt: Close ticket # 12", "for a comment"),
        ("exact_match: #ff0000", '"#ff0000" for a comment'),
        ("forbidden_contains:\n  - #ad", '"#ad" for a comment'),
        ("prompt: &str or String?", "&str for an anchor"),
        ("messages: [{role: user, content: Hello, world}]", '"world" has no value'),
        ("forbidden_contains: [5, 1,000]", "the comma splits 1,000"),
        ("params: {temperature:0.7}", "write temperature: 0.7"),
        ("params: {temperature: 0,2}", "a comma splits"),
        ("judge: {rubric: Kind, min_score:7}", "write min_score: 7"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_that_would_drop_text_is_refused(tmp_path, line, cause, newline):
    with pytest.raises(InputError, match=f"a.yaml, line [23]: .*{cause}"):
        load_yaml(tmp_path, f"- expected_contains: x\n  {line}\n".replace("\n", newline))


def test_comments_are_still_comments(tmp_path):
    text = """#!suite
defaults: #for all
  max_tokens: 100 #12 was too few
  system: # none yet
cases:
#1 comes first
- id: a #first
  #2 of its fields follow
  prompt: What is 2+2? # an easy one.
  expected_contains: # either
  - four # in words
  - IV  #roman
  - "4" #4
  exact_match: It is four # Too strict?
  regex_match: It is #TODO tighten
- {prompt: "Ticket #12?", expected_contains: C#, exact_match: } #last
- prompt: |
    Ticket #12?
  expected_contains: a disk # or a drive
"""
    first, second, third = load_yaml(tmp_path, text).cases
    assert (first.id, first.prompt, first.max_tokens, first.system) == ("a", "What is 2+2?", 100, None)
    assert (first.expected_contains, first.exact_match) == (("four", "IV", "4"), "It is four")
    assert (second.prompt, second.expected_contains) == ("Ticket #12?", ("C#",))
    assert (third.prompt, third.expected_contains) == ("Ticket #12?\n", ("a disk",))


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(st.text("ab1 #&,:{}?é\n", min_size=1).filter(str.strip), st.booleans())
def test_yaml_from_a_library_is_never_taken_for_a_slip(tmp_path_factory, prompt, flow):
    text = yaml.safe_dump([CASE | {"prompt": prompt}], default_flow_style=flow, allow_unicode=True, width=12)
    assert load_yaml(tmp_path_factory.getbasetemp(), text).cases[0].prompt == prompt


def test_params_are_read_as_meant(tmp_path):
    text = (
        "defaults: {params: {seed: 010}}\ncases:\n- {prompt: Hi, exact_match: x, params: {top_p: 1e-1, min_p: '0.2'}}"
    )
    assert json.dumps(load_yaml(tmp_path, text).cases[0].params) == '{"seed": 10, "top_p": 0.1, "min_p": 0.2}'
    with pytest.raises(InputError, match='case a: "params" has temperature: 0,2, which is not a number'):
        load_suite(write_suite(tmp_path, [CASE | {"params": {"temperature": "0,2"}}]))


def test_a_point_between_thousands_is_refused(tmp_path):
    with pytest.raises(InputError, match='"max_tokens" must be a whole number'):
        load_yaml(tmp_path, "- {prompt: Hi, exact_match: x, max_tokens: 2.000}")
    assert load_suite(tmp_path / "a.yaml", 1).cases[0].max_tokens == 2
