import datetime
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.suite.params import read_param_option, read_params


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("{temperature: 1e-1}", {"temperature": 0.1}),
        ('{temperature: "0.2", max_tokens: "64"}', {"temperature": 0.2, "max_tokens": 64}),
        ('{seed: "007", top_p: .9, max_tokens: 1e3}', {"seed": 7, "top_p": 0.9, "max_tokens": 1000}),
        ("{max_tokens: 100.0, temperature: null}", {"max_tokens": 100, "temperature": None}),
        ("{own_knob: 1e-3, own_label: '12'}", {"own_knob": 0.001, "own_label": "12"}),
        ("{stop: [1, END], user: 42}", {"stop": ["1", "END"], "user": "42"}),
        ('{chat_template_kwargs: {enable_thinking: "false"}}', {"chat_template_kwargs": {"enable_thinking": False}}),
        ("{options: {num_ctx: '8192'}}", {"options": {"num_ctx": 8192}}),
        ("{logit_bias: {50256: -100}}", {"logit_bias": {"50256": -100}}),
        ("{guided_json: {const: {seed: '1'}}}", {"guided_json": {"const": {"seed": "1"}}}),
        ("{min_tokens: 5, skip_special_tokens: false}", {"min_tokens": 5, "skip_special_tokens": False}),
        ("""'{"logprobs": true}'""", {"logprobs": True}),
        ("null", {}),
    ],
)
def test_parameters_are_read_as_meant(written, meant):
    assert json.dumps(read_params(yaml.safe_load(written))) == json.dumps(meant)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("{temperature:0.7}", "write temperature: 0.7"),
        ("{temperature=0.7}", "write temperature: 0.7"),
        ("{chat_template_kwargs: {enable_thinking:false}}", "write enable_thinking: false"),
        ("{response_format: {type:json_object}}", "write type: json_object"),
        ("{temperature: 0,2}", "a comma splits"),
        ("{max_tokens: 1,000}", "a comma splits"),
        ("temperature: 0,2", "temperature: 0,2, which is not a number"),
        ("{temperature: yes}", "not a number"),
        ("{temperature: .nan}", "not a number"),
        ("{max_tokens: 1.5}", "whole number"),
        ("{max_tokens: '1.000'}", "whole number"),
        ("{language: no}", "put it in quotes"),
        ("{enable_thinking: maybe}", "true or false"),
        ("{temprature: 1}", "write temperature"),
        ("{maxTokens: 1}", "write max_tokens"),
        ("{top p: 1}", "not the name of a parameter"),
        ("{model: other}", "cannot set model"),
        ("temperature=0.2", "must be a mapping"),
        ("[1]", "must be a mapping"),
    ],
)
def test_a_slip_is_refused_with_its_cause(written, cause):
    with pytest.raises(ValueError, match=cause):
        read_params(yaml.safe_load(written))


def test_a_date_is_refused():
    with pytest.raises(ValueError, match="JSON cannot carry"):
        read_params({"since": datetime.date(2026, 1, 1)})


def test_an_option_holds_json_or_text():
    assert read_param_option("temperature=.5") == {"temperature": 0.5}
    assert read_param_option("language=no") == {"language": "no"}
    assert read_param_option('stop=["a=b"]') == {"stop": ["a=b"]}
    assert read_param_option("temperature=null") == {"temperature": None}
    for option, cause in [("temperature", "NAME=VALUE"), ("stop=[a]", "not valid JSON"), ("top_p=0,9", "not a number")]:
        with pytest.raises(ValueError, match=cause):
            read_param_option(option)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.floats(1e-9, 1e9), st.integers(-(2**63), 2**63))
def test_a_number_means_the_same_as_text(number, whole):
    params = {"temperature": number, "seed": whole}
    assert read_params({name: repr(value) for name, value in params.items()}) == read_params(params) == params
