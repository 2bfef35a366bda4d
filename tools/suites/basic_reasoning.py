"""Short questions with one right answer, from recall to several steps of deduction."""

import json

from tools.answers import Answer, Json, case, conclusion, phrase, suite, worked_number
from tools.assets import Assets

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
HOSTS = ("alpha", "bravo", "charlie", "delta", "echo")


def _json(value: Json) -> Answer:
    return Answer(json.dumps(value), {"answer": json.dumps(value)}, "Reply with the JSON only.")


def _easy() -> list[Json]:
    return [
        case("add", "arithmetic", "What is 7 + 5?", worked_number(12), p0=True),
        case("capital", "knowledge", "What is the capital of Japan?", phrase("Tokyo", ["Osaka", "Kyoto"]), p0=True),
        case(
            "largest-planet",
            "knowledge",
            "Which is the largest planet in the solar system?",
            phrase("Jupiter", ["Saturn", "Neptune", "Earth", "Mars"]),
        ),
        case("opposite", "language", "What is the opposite of the word 'hot'?", phrase("cold", ["warm"]), p0=True),
        case("plural", "language", "What is the plural of 'child'?", phrase("children", ["childs"])),
        case("next-day", "time", "Which day of the week comes after Tuesday?", phrase("Wednesday", DAYS[3:])),
        case("minutes-in-hour", "time", "How many minutes are there in an hour?", worked_number(60)),
        case("multiply", "arithmetic", "What is 9 times 8?", worked_number(72)),
        case("ssh-port", "knowledge", "Which TCP port does SSH listen on by default?", worked_number(22)),
        case(
            "read-note",
            "reading",
            "Note: the red cable goes to the router, the green cable to the printer and the blue cable to the camera. "
            "Which colour is the printer's cable?",
            phrase("green", ["red", "blue"]),
        ),
    ]


def _medium() -> list[Json]:
    return [
        case(
            "free-disks",
            "word-problem",
            "A rack holds 6 servers with 4 disks each. 5 disks are removed. How many disks remain?",
            worked_number(19),
        ),
        case("percent-free", "word-problem", "An 800 GB volume is 65% full. How many GB are free?", worked_number(280)),
        case("precedence", "arithmetic", "What is 18 - 3 * 4 + 10 / 2?", worked_number(11)),
        case("sequence", "pattern", "Which number comes next: 3, 7, 15, 31, 63?", worked_number(127)),
        case("binary", "arithmetic", "What is the binary number 101101 in decimal?", worked_number(45)),
        case(
            "job-length",
            "time",
            "A backup starts at 22:47 and ends at 01:12 the next day. How many minutes does it take?",
            worked_number(145),
        ),
        case(
            "weekday-offset",
            "time",
            "A certificate is issued on a Friday and expires 45 days later. On which day of the week does it expire?",
            conclusion("Monday", [day for day in DAYS if day != "Friday"]),
        ),
        case(
            "slowest-host",
            "logic",
            "Host alpha is faster than bravo. Charlie is slower than bravo. Delta is faster than alpha. Which host is "
            "the second slowest?",
            conclusion("bravo", HOSTS),
        ),
        case("largest-decimal", "arithmetic", "Which is the largest of 7.09, 7.8, 7.11 and 7.75?", worked_number(7.8)),
        case(
            "newest-version",
            "knowledge",
            "Under semantic versioning, which is the newest release: 2.9.4, 2.10.1, 2.2.15 or 2.10.0?",
            conclusion("2.10.1|v2.10.1", ["2.9.4", "2.2.15", "2.10.0"]),
        ),
        case(
            "letter-count", "language", "How many times does the letter s occur in 'statelessness'?", worked_number(5)
        ),
        case(
            "extract-json",
            "instructions",
            "Log line: 'host=cache-3 port=6379 healthy=no'. Turn it into a JSON object with the keys host (a string), "
            "port (an integer) and healthy (a boolean).",
            _json({"host": "cache-3", "port": 6379, "healthy": False}),
        ),
        case(
            "irrelevant-detail",
            "word-problem",
            "A crawler fetches 40 pages on Monday and 55 on Tuesday. On Wednesday it fetches twice Monday's number, "
            "and 7 of those are smaller than average. How many pages does it fetch in all?",
            worked_number(175),
        ),
        case(
            "sort-json",
            "instructions",
            "Sort the words pear, fig, banana, apple by length, shortest first, and return them as a JSON object of "
            'the form {"words": [...]}.',
            _json({"words": ["fig", "pear", "apple", "banana"]}),
        ),
    ]


def _hard() -> list[Json]:
    cases = [
        case(
            "subnet-hosts",
            "word-problem",
            "An IPv4 /22 network is split into /27 subnets. Each subnet loses its network address, its broadcast "
            "address and one gateway address. How many addresses are left for hosts in all?",
            worked_number(928),
        ),
        case(
            "two-workers",
            "word-problem",
            "One worker drains a queue in 12 minutes, another in 6. The slower one works alone for 3 minutes, then "
            "both work together. How many minutes pass from the start until the queue is empty?",
            worked_number(6),
        ),
        case(
            "price-round-trip",
            "word-problem",
            "A price rises by 25%, then falls by 40%, and ends at 90. What was it at first?",
            worked_number(120),
        ),
        case(
            "average-speed",
            "word-problem",
            "A file is uploaded at 30 MB/s and then downloaded at 70 MB/s. What is the average speed over both "
            "transfers, in MB/s?",
            worked_number(42),
        ),
        case(
            "critical-path",
            "logic",
            "Task A takes 3 minutes. B (5 minutes) and C (2) each need A. D (7) needs C. E (4) needs B. F (1) needs D "
            "and E. G (6) needs B. Any number of tasks may run at once. How many minutes until all are done?",
            worked_number(14),
        ),
        case(
            "rack-order",
            "logic",
            "Five servers, alpha, bravo, charlie, delta and echo, fill slots 1 to 5. Delta is in the slot right after "
            "alpha. Echo is in neither slot 1 nor slot 5. Bravo is in a lower slot than alpha. Charlie is exactly "
            "three slots after echo. Which server is in slot 4?",
            conclusion("delta", HOSTS),
        ),
        case(
            "one-true-monitor",
            "logic",
            "Exactly one of the hosts alpha, bravo, charlie and delta is down. Four monitors report: 'alpha or bravo "
            "is down', 'charlie is up', 'bravo or delta is down', 'alpha or charlie is down'. Exactly one report is "
            "true. Which host is down?",
            conclusion("charlie", HOSTS),
        ),
        case(
            "stack-trace",
            "state-tracking",
            "Start with an empty stack. Push 4, push 9, push 2. Swap the top two. Pop. Push 7. Duplicate the top. Pop "
            "two values and push their sum. Swap the top two. Pop two values and push their product. What is the sum "
            "of the values on the stack?",
            worked_number(32),
        ),
        case(
            "lru-misses",
            "state-tracking",
            "An LRU cache holds 3 keys and starts empty. The keys A B C A D B A E C A B are read in that order. How "
            "many reads miss?",
            worked_number(8),
        ),
        case(
            "false-alarms",
            "probability",
            "1% of disks are faulty. A test flags 90% of faulty disks and 10% of healthy ones. Out of every 1,200 "
            "flagged disks, how many are expected to be faulty?",
            worked_number(100),
        ),
        case(
            "replica-placement",
            "probability",
            "In how many ways can 3 identical replicas be placed on 8 hosts in a row, at most one per host, so that "
            "no two replicas are on neighbouring hosts?",
            worked_number(20),
        ),
        case(
            "modular-power",
            "arithmetic",
            "What is the remainder when 7 to the power 222 is divided by 100?",
            worked_number(49),
        ),
        case(
            "cron-overlap",
            "time",
            "One job runs every 18 minutes and another every 48 minutes. Both run at 00:00. How many more times do "
            "they start in the same minute before 23:59 that day?",
            worked_number(9),
        ),
        case(
            "time-zones",
            "time",
            "A migration starts at 21:40 on a clock set to UTC-5 and lasts 7 hours 35 minutes. What does a 24-hour "
            "clock set to UTC+5:30 show when it ends? Use HH:MM.",
            conclusion("15:45"),
        ),
        case("long-product", "arithmetic", "What is 4,783 times 269?", worked_number(1286627)),
        case(
            "neither-divisor",
            "arithmetic",
            "How many integers from 1 to 500 are divisible by 4 or by 6, but not by 5?",
            worked_number(134),
        ),
    ]
    return [{**each, "max_tokens": 1024} for each in cases]


def build(_: Assets) -> Json:
    return suite(
        "Arithmetic, logic, time and reading, from one step to many",
        None,
        _easy() + _medium() + _hard(),
        version="2",
        defaults={"max_tokens": 512},
    )
