"""The words that a reply states as its answer. Accepted answers and their rivals are looked for alike."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from fleet.checks.afterthoughts import hedged_length
from fleet.checks.marks import MarkedReply, read_marks
from fleet.checks.numbers import quantity, scan_numbers, simplify_latex_numbers
from fleet.checks.plain import fold_case, plain, strip_latex_style
from fleet.checks.prose import (
    CONCLUSION,
    TextSpan,
    follows_or,
    is_denied,
    is_doubted,
    is_followed_by_or,
    precedes,
    sentences,
)
from fleet.checks.words import is_article_or_pronoun, is_choice_letter, is_determiner_no, is_whole_term

_SHORT = 4
"""A line of at most this many words can be an answer by itself."""
_SHORT_REPLY = 200
_MAX_LISTED = 10
_WORDS = re.compile(r"[^\W_]+")
_GAP = re.compile(r"(?<=[^\W\d_])[ -](?=\d)|(?<=\d) (?=[^\W\d_])|(?P<needed>\s+|(?<=\w)-(?=\w))")
_LIST_JOINT = re.compile(
    r"[\"').]*+(?:,? \(?(?:and|or|and/or|&) |, ?| ?/ ?|\n- )(?:maybe |it is |an? |the |option )*[\"'(]*", re.I
)
_CORRECTION = re.compile(r"\W*+(?:no,? )?(?:wait|actually|correction)\b", re.IGNORECASE)
_IS_BEFORE = re.compile(
    r"(?:\b(?:is|are|be|choose|pick|say|so)|'s|:)(?: (?:an?|the|option|choice))*[\s\"'($]*\Z", re.IGNORECASE
)
_ENDS_CLAUSE = re.compile(r"[\"')$]*+(?:[.,:;!]|[ ]*+(?:\n|$)| --?| \(| because\b)")
_IS_RIGHT_AFTER = re.compile(r"[\"')]* is (?:the )?(?:correct|right|best|answer)\b", re.IGNORECASE)
_STATES_BEFORE = re.compile(r"(?:\A|\n|\b(?:is|are|be)|'s|[:.!])(?: (?:an?|the))?[ \"'(]*\Z", re.IGNORECASE)
_NOT_AN_ANSWER = re.compile(
    r"(?:(?:in)?correct|right|wrong|important|explanation|solution|sure|okay|hello|hi|done|cheers|thanks"
    r"|(?:\w+ )?regards|(?:step|part) \d+)\s*$",
    re.IGNORECASE,
)
_BARE_LIST = re.compile(r"(?:[\w'-]++(?: [\w'-]++)?, ){2,}+[\w'-]++(?: [\w'-]++)?")
_IS_NAME = re.compile(r"(?P<subject>[\w' ]{1,80}?) is(?: [A-Z][\w-]++){1,4}(?<!\bSt)(?<!\bMt)(?<!\b[MD]r)\.(?= |\n)")
_REOPENS = re.compile(r"\b(?:wait|actually|correction|or|but|however|maybe|perhaps|called|known)\b", re.IGNORECASE)
_NO_LETTER = re.compile(r"(?:[^A-Z]|[A-Z](?=\w))*+")
_LABEL_BEFORE = re.compile(r"(?:(?<![\w}])\(|\b(?:option|choice|letter) )\Z", re.IGNORECASE)


class Statement(NamedTuple):
    text: str
    """What the row shows. Empty if the reply states nothing."""
    named: tuple[str, ...] = ()
    """The options that it gives as the answer."""
    hedged: bool = False
    denied: bool = False
    """It names an option only to deny it, or it retracts its answer."""


class _OptionMention(NamedTuple):
    span: TextSpan
    option: str


def stated_phrase(reply: str, question: str, options: Sequence[str], case_sensitive: bool) -> Statement:
    """Without rivals: the part of the reply that holds its answer is chosen first, and only then searched."""
    marked = read_marks(reply, question)
    span = _answer_span(marked, question)
    reader = _OptionReader(marked, options, case_sensitive)
    statement = reader.statement(reader.within(span), span)._replace(text=reader.shown(span))
    is_list = _BARE_LIST.fullmatch(statement.text) and not any("," in option for option in statement.named)
    return statement._replace(hedged=True) if is_list else statement


def stated_choice(reply: str, question: str, options: Sequence[str], case_sensitive: bool) -> Statement:
    """With rivals: the option that the reply settles on."""
    marked = read_marks(reply, question)
    reader = _OptionReader(marked, options, case_sensitive)
    for mark in marked.marks:
        if mentions := reader.within(mark):
            if not (marked.introduces_working(mark) and not reader.opens(mark, mentions[0])):
                return reader.statement(reader.first_with_alternatives(mentions), mark)
        elif reader.is_other_answer(mark):
            return reader.statement([], mark)
    if not marked.marks and marked.emphasis and len(mentions := reader.within(marked.emphasis)) == 1:
        return reader.statement(reader.with_alternatives(mentions[0]), marked.emphasis)
    rest = TextSpan(marked.marks[0].start if marked.marks else 0, len(marked.text))
    return reader.statement(reader.in_prose(rest), rest)


def _answer_span(reply: MarkedReply, question: str) -> TextSpan:
    text = reply.text
    if reply.marks:
        mark = reply.marks[0]
        is_long = len(mark.of(text).split()) > _SHORT
        return TextSpan(mark.start, len(text)) if is_long and reply.introduces_working(mark) else mark
    if (span := reply.emphasis) and precedes(_STATES_BEFORE, text, span.start):
        phrase = span.of(text)
        is_title = _words(phrase) <= _words(question) and len(phrase.split()) > 1
        if _ENDS_CLAUSE.match(text, span.end) and not (is_title or _NOT_AN_ANSWER.match(phrase)):
            return span
    lines = [TextSpan(*line.span()) for line in re.finditer(r"[^\n]+", text)]
    groups = [(bare, list(group)) for bare, group in groupby(lines, lambda line: _is_bare(line.of(text)))]
    for bare, group in groups[-1:] + groups[:1]:
        if bare and not _words(text[group[0].start : group[-1].end]) <= _words(question):
            return TextSpan(group[0].start, group[-1].end)
    opening = _IS_NAME.match(text)
    if opening and _words(opening["subject"]) <= _words(question) | {"the"} and not _REOPENS.search(text):
        return TextSpan(*opening.span())
    return TextSpan(0, len(text))


def _is_bare(line: str) -> bool:
    """Whether the line is one word, or a short name or code, and not a sentence, a heading or a greeting."""
    words = line.split()
    if not 0 < len(words) <= _SHORT or not (line[0].isalnum() and words[-1][-1].isalnum()) or ": " in line:
        return False
    return not _NOT_AN_ANSWER.match(line) and (len(words) == 1 or not words[-1].islower())


def _words(text: str) -> set[str]:
    return set(_WORDS.findall(fold_case(text)))


def _trimmed(text: str) -> str:
    return text.strip().rstrip(".!") or text.strip()


@lru_cache(maxsize=4096)
def _pattern(option: str, case_sensitive: bool) -> re.Pattern[str]:
    """Spaces, hyphens and line breaks between an option's words are all the same, and optional beside a digit."""
    text = _trimmed(plain(strip_latex_style(simplify_latex_numbers(option)))) or option
    pieces, start = [], 0
    for gap in _GAP.finditer(text):
        pieces += [re.escape(text[start : gap.start()]), r"(?:\s+|-)" if gap["needed"] else r"[ -]?"]
        start = gap.end()
    return re.compile("".join(pieces) + re.escape(text[start:]), 0 if case_sensitive else re.IGNORECASE)


class _OptionReader:
    def __init__(self, reply: MarkedReply, options: Sequence[str], case_sensitive: bool) -> None:
        self.text, self.retracts = reply.text, reply.retracts
        self.letters = all(map(is_choice_letter, options))
        found = [mention for option in options for mention in self._find(option, case_sensitive)]
        self.mentions: list[_OptionMention] = []
        # The longest wins, so that "New York" is no mention of "York". Of equal spellings, the first option wins.
        for mention in sorted(found, key=lambda mention: (mention.span.start, -mention.span.end)):
            if not self.mentions or mention.span.start >= self.mentions[-1].span.end:
                self.mentions.append(mention)

    def _find(self, option: str, case_sensitive: bool) -> Iterator[_OptionMention]:
        if (value := quantity(option)) is not None:
            numbers = (number for number in scan_numbers(self.text) if number.value == value)
            spans = (TextSpan(number.start, number.start + len(number.text)) for number in numbers)
        else:
            spans = (TextSpan(*found.span()) for found in _pattern(option, case_sensitive).finditer(self.text))
        for span in spans:
            if option.lower() == "no" and is_determiner_no(self.text, span.start):
                continue
            if is_whole_term(self.text, *span) and (not is_choice_letter(option) or self._is_label(span, option)):
                yield _OptionMention(span, option)

    def _is_label(self, letter: TextSpan, option: str) -> bool:
        """Whether a lone letter stands for a choice. In the other letter case, it must end a clause."""
        if is_article_or_pronoun(self.text, letter.start) and not precedes(_LABEL_BEFORE, self.text, letter.start):
            return False
        return letter.of(self.text) == option or (
            _ENDS_CLAUSE.match(self.text, letter.end) is not None and precedes(_STATES_BEFORE, self.text, letter.start)
        )

    def _indexes(self, span: TextSpan) -> range:
        return range(*(bisect_left(self.mentions, edge, key=lambda mention: mention.span.start) for edge in span))

    def _joined(self, index: int) -> bool:
        """Whether the mention at `index` continues a list such as "A, B or C"."""
        if not 0 < index < len(self.mentions):
            return False
        return bool(
            _LIST_JOINT.fullmatch(self.text, self.mentions[index - 1].span.end, self.mentions[index].span.start)
        )

    def within(self, span: TextSpan) -> list[_OptionMention]:
        """The mentions there that are not denied. "Not A or B" denies both."""
        kept, denied = [], False
        for index in self._indexes(span):
            mention = self.mentions[index]
            carried = denied and self._joined(index) and follows_or(self.text, mention.span)
            denied = carried or is_denied(self.text, mention.span)
            if not denied:
                kept.append(mention)
        return kept

    def with_alternatives(self, mention: _OptionMention) -> list[_OptionMention]:
        first = last = self._indexes(mention.span).start
        while self._joined(first) and last - first < _MAX_LISTED:
            first -= 1
        while self._joined(last + 1) and last - first < 2 * _MAX_LISTED:
            last += 1
        return self.within(TextSpan(self.mentions[first].span.start, self.mentions[last].span.end))

    def first_with_alternatives(self, mentions: list[_OptionMention]) -> list[_OptionMention]:
        """What follows the first option in a marked answer explains it, unless it offers another."""
        labelled = [mention for mention in mentions if precedes(_LABEL_BEFORE, self.text, mention.span.start)]
        if (
            labelled
            and is_choice_letter(labelled[0].option)
            and not _ENDS_CLAUSE.match(self.text, mentions[0].span.end)
        ):
            mentions = labelled
        offered = [m for m in mentions[1:] if follows_or(self.text, m.span) or is_doubted(self.text, m.span)]
        return self.with_alternatives(mentions[0]) + offered

    def is_other_answer(self, mark: TextSpan) -> bool:
        """Whether a mark that names no option gives an answer of its own. Among letters, a boxed value does not."""
        return len(mark.of(self.text).split()) <= _SHORT and not (
            self.letters and _NO_LETTER.fullmatch(self.text, *mark)
        )

    def opens(self, span: TextSpan, mention: _OptionMention) -> bool:
        """Whether the span begins with the mention, as in "No, it is even" or "(C) ZFS"."""
        before = self.text[span.start : min(mention.span.start, span.start + 20)]
        if _words(before) - {"a", "an", "the", "option"} or "-" in before:
            return False
        return self.text.startswith(")", mention.span.end) or bool(_ENDS_CLAUSE.match(self.text, mention.span.end))

    def in_prose(self, span: TextSpan) -> list[_OptionMention]:
        """An option that stands alone, or else the last one that a sentence asserts, or else all that are named."""
        alone: list[list[_OptionMention]] = []
        asserted: list[_OptionMention] = []
        listing = False
        for sentence in sentences(self.text, *span):
            mentions = self.within(sentence)
            opens = bool(mentions) and self.opens(sentence, mentions[0])
            if opens and (sentence.start == span.start or listing or self._is_alone(sentence, mentions)):
                alone = alone if listing else []  # Options on consecutive lines are a list.
                alone.append(self.with_alternatives(mentions[0]))
            elif found := self._asserted(sentence, mentions):
                asserted = found
                alone = [] if _CORRECTION.match(self.text, *sentence) else alone
            ends_paragraph = "\n\n" in self.text[sentence.end - 1 : sentence.end + 2]
            listing = opens and bool(alone) and not ends_paragraph
        if len(alone) == 1:
            doubted = [mention for mention in self.within(span) if is_doubted(self.text, mention.span)]
            return alone[0] + [mention for mention in doubted if mention.span > alone[0][0].span]
        named = self.within(span)
        if self.letters and span.end - span.start > _SHORT_REPLY:  # In a long text, a bare capital is often a variable.
            named = [mention for mention in named if precedes(_LABEL_BEFORE, self.text, mention.span.start)]
        subjects = [mention for mention in named if self.text.startswith(" is the ", mention.span.end)]
        return asserted or (self.with_alternatives(subjects[0]) if subjects else named)

    def _is_alone(self, sentence: TextSpan, mentions: list[_OptionMention]) -> bool:
        return not _WORDS.search(self.text, mentions[0].span.end, sentence.end)

    def _asserted(self, sentence: TextSpan, mentions: list[_OptionMention]) -> list[_OptionMention]:
        """As in "The capital is X.", "X is correct" and "So X has failed"."""
        for mention in reversed(mentions):
            start, end = mention.span
            ends_clause = (
                self.text.startswith(")", end)
                or _ENDS_CLAUSE.match(self.text, end)
                or self._joined(self._indexes(mention.span).stop)
            )
            if (ends_clause and precedes(_IS_BEFORE, self.text, start)) or _IS_RIGHT_AFTER.match(self.text, end):
                return self.with_alternatives(mention)
        return mentions if CONCLUSION.match(self.text, sentence.start) else []

    def statement(self, mentions: list[_OptionMention], span: TextSpan) -> Statement:
        if not mentions:
            return Statement(self.shown(span), denied=self.retracts or bool(self._indexes(span)))
        named = tuple(dict.fromkeys(mention.option for mention in mentions))
        hedged_later = max(mentions).span.start < hedged_length(self.text)
        return Statement(", ".join(named), named, hedged_later or any(map(self._is_hedged, mentions)))

    def shown(self, span: TextSpan) -> str:
        return _trimmed(span.of(self.text)) or ("(retracted)" if self.retracts else "")

    def _is_hedged(self, mention: _OptionMention) -> bool:
        """An "or" between two options is left to the comparison, since both may be accepted."""
        index = self._indexes(mention.span).start
        return (
            is_doubted(self.text, mention.span)
            or (follows_or(self.text, mention.span) and not self._joined(index))
            or (is_followed_by_or(self.text, mention.span) and not self._joined(index + 1))
        )
