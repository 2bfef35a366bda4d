import json
import random
import string

import pytest

from agent_runner.secrets import Secrets, is_guessable, redact

ISSUED = "sk-planted-0123456789"


def written(secrets, **record):
    return json.loads(secrets.to_line({"key": "k", **record}))


def chat(text, model="m"):
    return {"model": model, "choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "length"}]}


def test_every_spelling_of_a_key_is_masked_and_numbers_are_not_touched():
    record = written(
        Secrets(['p/w"d+1', "123456789012"]), a=['x p/w"d+1 y', "p%2Fw%22d%2B1"], n=123456789012, s="123456789012"
    )
    assert record == {"key": "k", "a": ["x [redacted] y", "[redacted]"], "n": 123456789012, "s": "[redacted]"}


def test_a_placeholder_key_does_not_change_answers():
    assert redact("none of the lemonade", ["none", "lemonade"]) == "none of the lemonade"


def test_half_a_surrogate_pair_still_makes_valid_json():
    assert written(Secrets([]), a="x\ud83d")["a"] == "x?"


@pytest.mark.parametrize("key", ["password", "Secret", "123456", "content", "choices", "length", "finish_reason"])
def test_a_plain_key_is_left_in_answers_and_masked_in_errors(key):
    secrets, body = Secrets([key]), chat(f"It is {key}.")
    assert written(secrets, body=body, stdout=key, stderr=key) == {
        "key": "k",
        "body": body,
        "stdout": key,
        "stderr": "[redacted]",
    }
    failed = written(secrets, fault={"kind": "auth", "message": f"bad {key}"}, body=f"bad {key}")
    assert (failed["fault"]["message"], failed["body"]) == ("bad [redacted]",) * 2
    assert secrets.in_answer(f"OPENAI_API_KEY={key} Bearer {key}") == "OPENAI_API_KEY=[redacted] Bearer [redacted]"


def test_a_key_changes_no_name():
    key = "qwen3-8b"
    record = {
        "body": {"data": [{"id": key, "aliases": [key]}], "model": key},
        "headers": {"x-litellm-model-group": key},
    }
    assert written(Secrets([key]), **record) == {"key": "k", **record}
    assert Secrets([key], models=[key]).in_answer(f"I am {key}") == f"I am {key}"
    assert json.loads(Secrets([ISSUED]).to_line({"key": ISSUED}))["key"] == ISSUED


def test_a_key_that_the_suite_spells_out_is_masked_in_errors_only():
    secrets = Secrets(["hunter-2"], public=["hunter-2"])
    assert (secrets.in_answer("hunter-2"), secrets.in_message("hunter-2")) == ("hunter-2", "[redacted]")


def test_an_issued_key_is_masked_wherever_it_is_echoed():
    record = {"key": "k", "body": {**chat(ISSUED, model=ISSUED), ISSUED: [ISSUED], "id": ISSUED}, "stdout": ISSUED}
    assert ISSUED.encode() not in Secrets([ISSUED], models=[ISSUED]).to_line(record)


@pytest.mark.parametrize(
    "key",
    [
        "password123",
        "my-secret-key",
        "admin123",
        "test-key",
        "hunter2",
        "P@ssw0rd",
        "changeme123",
        "sk-1234",
        "MySecretKey",
        "Summer2024!",
        "s3cr3t",
        "your-api-key-here",
        "mysecretpassword",
        "SECRET_KEY_123",
        "token-abc123",
        "123456abc",
    ],
)
def test_a_made_up_key_is_left_in_a_model_s_answer_and_masked_where_it_may_have_been_seen(key):
    body = chat(f"Try {key}, as in Bearer {key}")
    record = written(Secrets([key]), body={**body, "echo": f"Bearer {key}"}, stdout=key, stderr=key)
    assert record["body"] == {**body, "echo": "Bearer [redacted]"}
    assert (record["stdout"], record["stderr"]) == ("[redacted]",) * 2
    assert key not in json.dumps(written(Secrets([key]), body=body, fault={"kind": "cut", "message": key}))


def test_a_command_may_say_a_made_up_key_that_holds_a_word_of_the_suite():
    record = written(Secrets(["admin123"], partly_public=["admin123"]), stdout="admin123 OPENAI_API_KEY=admin123")
    assert record["stdout"] == "admin123 OPENAI_API_KEY=[redacted]"


@pytest.mark.parametrize(
    "alphabet, length, most",
    [
        (string.ascii_lowercase, 16, 0),
        ("0123456789abcdef", 16, 0),
        (string.ascii_letters + string.digits + "-_", 22, 0),
        (string.ascii_letters + string.digits, 12, 10),
    ],
)
def test_random_keys_do_not_pass_for_words(alphabet, length, most):
    rng = random.Random(0)
    assert sum(is_guessable("".join(rng.choices(alphabet, k=length))) for _ in range(1000)) <= most


def test_a_long_key_with_the_usual_prefix_is_masked_though_it_is_made_of_words():
    key = "sk-litellm-master-key"
    record = {"key": "k", "body": {"choices": [{"message": {"content": f"You sent {key}"}}]}}
    assert b"You sent [redacted]" in Secrets([key]).to_line(record)
