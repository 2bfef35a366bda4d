import pytest

from agent_runner.http.outcome import classify

PAGE = {"status": 200, "headers": {"content-type": "text/html"}, "body": "<html>Bad Gateway"}


@pytest.mark.parametrize("route", ["chat/completions", "embeddings", "audio/transcriptions", "images/generations"])
def test_a_web_page_is_an_outage_on_every_route(route):
    assert classify(PAGE, {"route": route}).kind == "garbage"


def test_json_that_is_labelled_as_a_page_is_sound():
    assert classify({**PAGE, "body": {"data": []}}, {"route": "embeddings"}) is None
