import random

import pytest

from fleet.cluster.ranges import format_vmids, parse_vmids
from fleet.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "200-202,204",
        "200-202, 204",
        " 200 - 202 204\n",
        "200\u2013202;204,",
        "200..202,204",
        "200-202,201,204",
        "２００-202,\xa0204",
    ],
)
def test_ranges_as_people_type_them(text):
    assert parse_vmids(text) == (200, 201, 202, 204)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" , ", "empty"),
        ("204-200", "Write 200-204"),
        ("200-4", "4 is not a VMID"),
        ("1,000", "1 is not a VMID"),
        ("200-", "neither"),
        ("200-202-204", "neither"),
        ("2_00", "neither"),
        ("100-999999999", "more than 1024"),
        ("9" * 5000, "neither"),
        ("200," * 5000, "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_vmids(text)


def test_formatting_and_parsing_agree():
    chance = random.Random(1)
    assert format_vmids([204, 200, 201, 202]) == "200-202,204"
    for _ in range(200):
        vmids = chance.sample(range(100, 160), chance.randint(1, 50))
        assert parse_vmids(format_vmids(vmids)) == tuple(sorted(vmids))


def test_any_text_gives_vmids_or_a_message():
    chance = random.Random(2)
    for _ in range(2000):
        text = "".join(chance.choices(["200", "7", "-", ",", " ", ".", "x", "²", "\0"], k=chance.randint(0, 6)))
        try:
            assert min(parse_vmids(text)) >= 100
        except InputError as error:
            assert "\0" not in str(error)
