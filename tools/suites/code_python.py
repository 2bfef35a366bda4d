"""Python tasks, easiest first: name, task, solution, tests."""

TASKS = [
    (
        "add",
        "function `add(a, b)` that returns the sum of two numbers.",
        "def add(a, b):\n    return a + b",
        "assert add(2, 3) == 5\nassert add(-4, 1.5) == -2.5",
    ),
    (
        "is-even",
        "function `is_even(n)` that returns True if the integer n is even and False otherwise.",
        "def is_even(n):\n    return n % 2 == 0",
        "assert [is_even(n) for n in (0, 1, 8, -3, -6)] == [True, False, True, False, True]",
    ),
    (
        "reverse-words",
        "function `reverse_words(text)` that returns the words of text in reverse order, joined by single spaces.",
        "def reverse_words(text):\n    return ' '.join(reversed(text.split()))",
        "assert reverse_words('one two three') == 'three two one'\nassert reverse_words('  a   b ') == 'b a'\n"
        "assert reverse_words('') == ''",
    ),
    (
        "count-vowels",
        "function `count_vowels(text)` that counts the letters a, e, i, o and u in either case.",
        "def count_vowels(text):\n    return sum(c in 'aeiou' for c in text.lower())",
        "assert count_vowels('Ubuntu Image') == 6\nassert count_vowels('rsync') == 0",
    ),
    (
        "unique",
        "function `unique(items)` that returns a list without repeats, keeping each item's first position.",
        "def unique(items):\n    return list(dict.fromkeys(items))",
        "assert unique([3, 1, 3, 2, 1]) == [3, 1, 2]\nassert unique([]) == []\n"
        "assert unique(list('bab')) == ['b', 'a']",
    ),
    (
        "batches",
        "function `batches(items, size)` that returns a list of consecutive lists of that size; the last may be "
        "shorter.",
        "def batches(items, size):\n    return [items[i:i + size] for i in range(0, len(items), size)]",
        "assert batches([1, 2, 3, 4, 5], 2) == [[1, 2], [3, 4], [5]]\nassert batches([], 3) == []\n"
        "assert batches([1, 2], 2) == [[1, 2]]",
    ),
    (
        "duration",
        "function `seconds(text)` that turns a duration such as '2d3h', '90s' or '1h5m20s' into whole seconds. The "
        "units are d, h, m and s.",
        r"""
        import re
        def seconds(text):
            units = {'d': 86400, 'h': 3600, 'm': 60, 's': 1}
            return sum(int(n) * units[u] for n, u in re.findall(r'(\d+)([dhms])', text))
     """,
        "assert [seconds(t) for t in ('2d3h', '90s', '1h5m20s', '0m', '10d1s')] == [183600, 90, 3920, 0, 864001]",
    ),
    (
        "flatten",
        "function `flatten(tree)` that turns nested dicts into one dict whose keys are the paths joined by dots. "
        "Lists and empty dicts are values, kept as they are.",
        """
        def flatten(tree):
            flat = {}
            for key, value in tree.items():
                if isinstance(value, dict) and value:
                    flat.update({f'{key}.{k}': v for k, v in flatten(value).items()})
                else:
                    flat[key] = value
            return flat
     """,
        """
        assert flatten({'a': {'b': {'c': 1}, 'd': [{'x': 2}]}, 'e': None}) == {'a.b.c': 1, 'a.d': [{'x': 2}], 'e': None}
        assert flatten({'a': {'b': {}}}) == {'a.b': {}}
        assert flatten({}) == {}
     """,
    ),
    (
        "compact-ids",
        "function `compact(ids)` that returns a string listing the distinct integers in ascending order, separated by "
        "commas with no spaces. A run of three or more is written as first-last, so [9, 1, 3, 2, 8] gives '1-3,8,9'.",
        """
        from itertools import groupby
        def compact(ids):
            parts = []
            for _, group in groupby(enumerate(sorted(set(ids))), lambda pair: pair[1] - pair[0]):
                run = [str(n) for _, n in group]
                parts += [f'{run[0]}-{run[-1]}'] if len(run) > 2 else run
            return ','.join(parts)
     """,
        """
        assert compact([9, 1, 3, 2, 8]) == '1-3,8,9'
        assert compact([204, 200, 201, 201, 202, 203, 99, 210]) == '99,200-204,210'
        assert compact([5, 5, 6]) == '5,6'
        assert compact([]) == ''
     """,
    ),
    (
        "free-slots",
        "function `free_slots(busy, start, end)`. busy is an unsorted list of (from, to) tuples that may overlap or "
        "reach outside start and end. Return the free intervals between start and end as a sorted list of tuples, "
        "none of zero length.",
        """
        def free_slots(busy, start, end):
            free = []
            for low, high in sorted(busy) + [(end, end)]:
                if min(low, end) > start:
                    free.append((start, min(low, end)))
                start = max(start, high)
            return free
     """,
        """
        assert free_slots([(5, 7), (1, 3), (2, 4)], 0, 10) == [(0, 1), (4, 5), (7, 10)]
        assert free_slots([(-5, 2), (12, 15), (20, 30)], 0, 10) == [(2, 10)]
        assert free_slots([(0, 9), (2, 3), (9, 10)], 0, 10) == []
        assert free_slots([], 3, 4) == [(3, 4)]
     """,
    ),
    (
        "boot-order",
        "function `boot_order(needs)`. needs maps a service's name to a list of the services that must start before "
        "it; some appear only in those lists. Return a list of all services, always taking the alphabetically first "
        "one that is ready. Raise ValueError if there is a cycle.",
        """
        def boot_order(needs):
            left, order = set(needs).union(*needs.values()), []
            while left:
                ready = [name for name in left if left.isdisjoint(needs.get(name, ()))]
                if not ready:
                    raise ValueError('cycle')
                order.append(min(ready))
                left.remove(order[-1])
            return order
     """,
        """
        assert boot_order({'web': ['db', 'cache'], 'app': ['cache'], 'db': []}) == ['cache', 'app', 'db', 'web']
        assert boot_order({}) == []
        for looped in ({'a': ['b'], 'b': ['a'], 'c': []}, {'a': ['a']}):
            try:
                boot_order(looped)
            except ValueError:
                continue
            raise AssertionError('a cycle was accepted')
     """,
    ),
    (
        "rate-limiter",
        "class `Limiter(limit, window)` with a method `allow(key, now)`. It returns True if fewer than limit calls "
        "with that key were allowed at times t with now - window < t <= now, and False otherwise. Refused calls do "
        "not count. Time never goes backwards.",
        """
        class Limiter:
            def __init__(self, limit, window):
                self.limit, self.window, self.seen = limit, window, {}
            def allow(self, key, now):
                recent = self.seen[key] = [t for t in self.seen.get(key, []) if t > now - self.window]
                if len(recent) >= self.limit:
                    return False
                recent.append(now)
                return True
     """,
        """
        limiter = Limiter(2, 10)
        assert [limiter.allow('a', t) for t in (0, 4, 9, 10, 13, 14)] == [True, True, False, True, False, True]
        assert limiter.allow('b', 14)
        assert not Limiter(0, 5).allow('a', 0)
     """,
    ),
    (
        "version-order",
        "function `sort_versions(versions)` that returns the strings sorted by Semantic Versioning 2.0 precedence, "
        "lowest first, with pre-releases and build metadata handled as that standard says. Equal versions keep their "
        "order. Use only the standard library.",
        """
        def sort_versions(versions):
            def key(version):
                core, _, pre = version.partition('+')[0].partition('-')
                parts = [(0, int(p)) if p.isdigit() else (1, p) for p in pre.split('.')]
                return [int(n) for n in core.split('.')], not pre, parts
            return sorted(versions, key=key)
     """,
        """
        ordered = ['0.9.0', '0.10.0-2', '0.10.0-11', '0.10.0-rc', '0.10.0-rc.3', '0.10.0-rc.20', '0.10.0-rc.x-y']
        ordered += ['0.10.0', '0.10.1+build-7', '0.10.2-a']
        assert sort_versions(ordered[::-1]) == ordered
        assert sort_versions(['1.0.0+z', '1.0.0+a', '1.0.0']) == ['1.0.0+z', '1.0.0+a', '1.0.0']
     """,
    ),
    (
        "path-glob",
        "function `matches(pattern, path)` that returns whether the whole path fits the pattern. Both are split at "
        "'/'. Within a segment, '*' matches any run of characters and '?' exactly one; every other character is "
        "literal. A segment that is exactly '**' matches zero or more whole segments.",
        """
        import re
        def matches(pattern, path):
            regex = ''
            for segment in pattern.split('/'):
                body = ''.join({'*': '[^/]*', '?': '[^/]'}.get(c) or re.escape(c) for c in segment)
                regex += '(?:[^/]*/)*' if segment == '**' else body + '/'
            return re.fullmatch(regex, path + '/') is not None
     """,
        """
        for pattern, path in [('*.py', 'a.py'), ('a/**/b', 'a/b'), ('a/**/b', 'a/x/y/b'), ('a/**', 'a'),
                              ('**/t?.[c]', 'x/t1.[c]')]:
            assert matches(pattern, path), (pattern, path)
        for pattern, path in [('*.py', 'x/a.py'), ('a?b', 'a/b'), ('a.b', 'axb'), ('[ab]', 'a'), ('a/**/b', 'a/xb')]:
            assert not matches(pattern, path), (pattern, path)
     """,
    ),
    (
        "balanced-windows",
        "function `count_windows(values, total)` that counts the non-empty contiguous slices of a list of integers, "
        "some negative, whose sum is total. It must handle 200,000 values in about a second.",
        """
        from collections import Counter
        def count_windows(values, total):
            seen, running, found = Counter([0]), 0, 0
            for value in values:
                running += value
                found += seen[running - total]
                seen[running] += 1
            return found
     """,
        """
        assert count_windows([1, 2, -1, 1, 2], 3) == 3
        assert count_windows([], 0) == 0
        assert count_windows([1, -1] * 100_000, 0) == 10_000_000_000
     """,
    ),
    (
        "cheapest-cover",
        "function `cheapest(days, passes)`. days is a sorted list of distinct day numbers, up to 10**9, on which a "
        "machine is needed. passes is a non-empty list of (length, price); a pass bought on day d covers d to d + "
        "length - 1. Return the lowest total price that covers every day. There may be 5,000 days.",
        """
        from bisect import bisect_left
        def cheapest(days, passes):
            cost = [0] * (len(days) + 1)
            for i in reversed(range(len(days))):
                cost[i] = min(price + cost[bisect_left(days, days[i] + length)] for length, price in passes)
            return cost[0]
     """,
        """
        assert cheapest([1, 2, 3, 10], [(1, 4), (3, 9)]) == 13
        assert cheapest([1, 4], [(1, 4), (3, 5)]) == 8
        assert cheapest([], [(1, 1)]) == 0
        assert cheapest(list(range(1, 10**9, 200_000)), [(1, 3), (200_001, 5)]) == 12_500
     """,
    ),
]
