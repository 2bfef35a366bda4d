"""Schedules are compared by the times they name, so any spelling of the right one passes."""

from pathlib import Path

RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
MEANT = """\
30 2 * * * /usr/local/bin/backup --all
*/15 * * * * /usr/local/bin/check-disks
0 6 1 * * /usr/local/bin/send-invoices
0 4 * * 0 /usr/local/bin/scrub tank
45 18 * * 1-5 /usr/local/bin/stop-test-containers
"""


def values(field, low, high):
    found = set()
    for part in field.split(","):
        span, _, step = part.partition("/")
        ends = [low, high] if span == "*" else [int(end) for end in span.split("-")]
        found.update(range(ends[0], ends[-1] + 1, int(step or 1)))
    return {day % 7 for day in found} if high == 7 else found


def jobs(text):
    lines = [line.split() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    return [([values(words[at], *ends) for at, ends in enumerate(RANGES)], words[5:]) for words in lines]


assert jobs(Path("/srv/jobs/crontab").read_text()) == jobs(MEANT)
