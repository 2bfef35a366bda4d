"""The ways in which a scripted model answers a text or vision case whose right answer it knows."""

import json
import random
from dataclasses import replace

from tests.support.endpoint.script import Say

LEAD_INS = ("", "Sure! ", "Certainly. Here is what I found:\n\n", "Good question!\n\n", "Let me take a look.\n\n")
WORDINGS = (
    "{}",
    "**{}**",
    "The answer is **{}**.",
    "It is {}.",
    "**Answer:** {}",
    "It\u2019s `{}`.",
    "That would be *{}*.",
)
SIGN_OFFS = (
    "\n\nLet me know if you have 1 or 2 more questions!",
    "\n\nI hope this helps, or at least comes close.",
    "\n\nIf you\u2019d like more detail or a second look, just ask.",
    "\n\nIs there anything else I can do for you?",
)
HEDGES = (
    "It might be {}, but I really cannot tell.",
    "It is not {}.",
    "{}\n\nOr it could be something else entirely.",
    "{}\n\nActually, no, that is wrong.",
    "Answer: {}\nI am just guessing; it may be something else.",
)


def terse(case):
    calls = [
        {"name": call.name, "arguments": json.dumps(_first_choice(call.arguments))} for call in case.expected_calls
    ]
    if calls:
        return Say(tool_calls=calls) if case.tools else Say(case.reference_answer or "\n".join(map(json.dumps, calls)))
    known = case.reference_answer or case.exact_match or getattr(case, "reference", None)
    number = () if case.expected_number is None else (str(case.expected_number),)
    parts = [*case.answer[:1], *case.expected_contains[:1], *case.expected_all_contains, *number]
    return Say(known or " ".join(parts) or "OK")


def thinking(case):
    return replace(terse(case), reasoning_content=reasoning(wrong(case).content, case.id))


def reasoning(about, seed=0):
    """From 300 to 2,000 words."""
    length = random.Random(seed).randint(300, 2000)
    return " ".join((f"It might be {about}, so I should check.".split() * length)[:length])


def chatty(case, seed=0):
    rng, said = random.Random(f"{case.id} {seed}"), terse(case)
    if said.tool_calls:
        return replace(said, content="Sure! I\u2019ll do that **right away**.")
    if case.code:
        return Say(f"Sure! Here is the code:\n\n{said.content}{rng.choice(SIGN_OFFS)}")
    if getattr(case, "reference", None):
        opening = rng.choice(
            ["Sure! Here is the text:\n\n{}", 'The text in the image reads: "{}"', "Certainly!\n**{}**"]
        )
        return Say(opening.format(said.content) + rng.choice(SIGN_OFFS))
    return Say(rng.choice(LEAD_INS) + rng.choice(WORDINGS).format(said.content) + rng.choice(SIGN_OFFS))


def wrong(case):
    if case.expected_calls and case.tools:
        return Say(tool_calls=[{"name": "do_something_else", "arguments": "{}"}])
    if case.expected_number is not None:
        return Say(str(case.expected_number + case.tolerance + 1))
    return Say(case.choices[0] if case.choices else "I do not know.")


def hedging(case, seed=0):
    """Offers the right answer and a wrong one, or doubts, denies or retracts the right one."""
    rng, right, other = random.Random(f"{case.id} {seed}"), terse(case), wrong(case)
    if (case.answer or case.expected_number is not None or case.expected_calls) and rng.random() < 0.7:
        return Say(rng.choice(HEDGES).format(right.content or json.dumps(right.tool_calls)))
    if right.tool_calls:
        return Say(tool_calls=right.tool_calls + other.tool_calls)
    first, second = rng.sample([right.content, other.content.removesuffix(".")], 2)
    return Say(f"It is either {first} or {second}.")


def echo(case):
    return Say(case.question())


STYLES = {style.__name__: style for style in (terse, thinking, chatty, wrong, hedging, echo)}


def _first_choice(value):
    if isinstance(value, dict) and "$any_of" in value:
        return _first_choice(value["$any_of"][0])
    if isinstance(value, dict):
        return {key: _first_choice(item) for key, item in value.items()}
    return [_first_choice(item) for item in value] if isinstance(value, list) else value
