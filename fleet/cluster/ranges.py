"""Lists of VMIDs, such as `200-204, 210`."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby

from fleet.errors import InputError

LOWEST, HIGHEST = 100, 999_999_999
MAX_VMIDS = 1024
MAX_CHARACTERS = 16_384

_DASH = re.compile(r" ?(?:[-\u2010-\u2015\u2212]|\.\.) ?")
_PART = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12}))?")
_EXAMPLE = "Write VMIDs like 200-204,210."


def parse_vmids(text: str) -> tuple[int, ...]:
    """The VMIDs in the order given, each once. Commas, semicolons or spaces separate them."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The list of VMIDs is longer than {MAX_CHARACTERS} characters. {_EXAMPLE}")
    normalized = _DASH.sub("-", " ".join(unicodedata.normalize("NFKC", text).split()))
    vmids: dict[int, None] = {}
    for part in re.findall(r"[^,; ]+", normalized):
        vmids.update(dict.fromkeys(_span(part)[: MAX_VMIDS + 1]))
        if len(vmids) > MAX_VMIDS:
            raise InputError(f"{part} brings the list to more than {MAX_VMIDS} VMIDs, the limit. Name fewer.")
    if not vmids:
        raise InputError(f"The list of VMIDs is empty. {_EXAMPLE}")
    return tuple(vmids)


def _span(part: str) -> range:
    match = _PART.fullmatch(part)
    if not match:
        raise InputError(f"{part[:40]!r} is neither a VMID nor a range of them. {_EXAMPLE}")
    first, last = int(match[1]), int(match[2] or match[1])
    for vmid in (first, last):
        if not LOWEST <= vmid <= HIGHEST:
            raise InputError(f"{vmid} is not a VMID: they run from {LOWEST} to {HIGHEST}. {_EXAMPLE}")
    if last < first:
        raise InputError(f"The range {part} runs backwards. Write {last}-{first}.")
    return range(first, last + 1)


def format_vmids(vmids: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(set(vmids))), key=lambda pair: pair[1] - pair[0])
    spans = ([vmid for _, vmid in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
