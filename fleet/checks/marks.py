"""Where a reply marks its answer. Nothing here knows what answer is expected."""

import json
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from fleet.checks.afterthoughts import retracted_length
from fleet.checks.numbers import simplify_latex_numbers
from fleet.checks.plain import fold_typography, strip_emphasis, strip_latex_style
from fleet.checks.prose import TextSpan, precedes, sentences, without_lead_in, without_questions, without_sign_offs

# These control characters hold a mark's position while the text around it is cleaned up.
_EMPHASIS_START, _EMPHASIS_END, _MARK_START, _MARK_END = "\x01\x02\x03\x04"
_PLACEHOLDER = re.compile("[\x01-\x04]")
_MAX_LABELS = 5

_FENCE_LINE = re.compile(r"```++[\w+#-]*+[ ]*+(?=\n)")
_JSON_ANSWER = re.compile(
    r'"(?:final[_ ]?)?answer"\s*+:\s*+("(?:[^"\\]|\\.)*+"|\[[^\[\]]*+\]|[^,}\n]++)', re.IGNORECASE
)
_ANSWER_TAG = re.compile(r"<answer>((?:[^<]|<(?!/?answer>))*+)</answer>", re.IGNORECASE)
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
_EMPHASISED = re.compile(
    r"(?<![A-Za-z0-9*_%)])(\*{1,3}+|(?<!\w)_{1,3}+)(?=\S)((?:[^*_\n]|(?<=\w)_(?=[^\W_]))++)(?<=\S)\1"
)
_HEADING = re.compile(
    r"(?:step|part|note|final|answer|explanation|solution|reasoning|working|summary|conclusion|check)\b|.*:$",
    re.IGNORECASE,
)
_LABEL_WORDS = ("answer", "option", "choice", "答案")
_LABEL = re.compile(
    r"""(?=[abcr答])(?:
        \b(?:answer(?:[ ](?:choice|option))?|(?:correct|best|right)[ ](?:option|choice))
        (?: (?:[ ](?:to|for)[ ][^\n.:]{1,80}?|[ ]here)?[ ](?:is|(?:would|should|must|will)[ ]be)\b
            (?:,?[ ](?:therefore|thus),?)?
            (?![ ](?:not|(?:in)?correct|right|wrong|consistent|reasonable|helpful
                    |based|clear|given|the[ ]same|(?:simple|easy|obvious|straightforward)(?=[.:][ ]))\b)[ ]?:?
          | (?P<colon>[ ]?[:=]|[ ]--?[ ]|[ ]*+(?=\n)) )
      | 答案(?:[是为]:?|:)
    )(?:\s|\$\$|\.\.\.|>[ ]|-[ ])*+""",
    re.VERBOSE | re.IGNORECASE,
)
_OPENS_LABEL = re.compile(
    r"(?:(?:^|[\n.,!;(])[\s#>\d-]*+(?:the )?|\b(?:final|correct|short|my|so|(?:is|'s) (?:the|your)) )\Z", re.IGNORECASE
)
_OPENING_LABEL = re.compile(r"[#\s]*+answer\W*+", re.IGNORECASE)
_SUPPOSING = re.compile(
    r"\b(?:if|whether|suppose|wrong|incorrect|(?:many|some|people|might) think) (?:the |my |your |this )?\Z",
    re.IGNORECASE,
)


class MarkedReply(NamedTuple):
    text: str
    """The reply in plain form, without lead-ins, sign-offs, an echo of the question or what it takes back."""
    marks: list[TextSpan]
    """What follows "Answer:", is boxed, and so on. The last one comes first."""
    emphasis: TextSpan | None
    """The only emphasised phrase, or an emphasised closing line."""
    retracts: bool
    """Whether the reply took back its beginning."""

    def introduces_working(self, mark: TextSpan) -> bool:
        """Whether the mark is an "Answer:" that opens the reply. Working often follows that, and not yet the result."""
        return _OPENING_LABEL.fullmatch(self.text, 0, mark.start) is not None


def read_marks(reply: str, question: str) -> MarkedReply:
    text = _PLACEHOLDER.sub("", fold_typography(reply)).replace("\r\n", "\n")
    if " " in (question := fold_typography(question).strip()):
        text = text.replace(question, "")
    text = _with_enclosed_answer_marked(_FENCE_LINE.sub("", text) if "```" in text else text)
    text = strip_emphasis(_with_emphasis_marked(strip_latex_style(simplify_latex_numbers(text))))
    # A reply that is nothing but a pleasantry may be a translation of one.
    text = without_questions(without_sign_offs(without_lead_in(text))).strip() or text.strip()
    enclosed, emphasis = _between(text, _MARK_START, _MARK_END), _between(text, _EMPHASIS_START, _EMPHASIS_END)
    text = _PLACEHOLDER.sub("", text)
    if cut := retracted_length(text):
        cut = len(text) - len(text[cut:].lstrip(".,:;! \n"))
        text, enclosed, emphasis = text[cut:], _after_cut(enclosed, cut), _after_cut(emphasis, cut)
    marks = list(_labelled(text))
    if enclosed:
        marks = [enclosed, *(mark for mark in marks if not mark.holds(enclosed))]
    if emphasis and _is_closing_line(text, emphasis) and marks and max(marks).end <= emphasis.start:
        marks.append(emphasis)
    return MarkedReply(text, sorted(marks, reverse=True), emphasis, cut > 0)


def _after_cut(span: TextSpan | None, cut: int) -> TextSpan | None:
    return TextSpan(span.start - cut, span.end - cut) if span and span.start >= cut else None


def _with_enclosed_answer_marked(text: str) -> str:
    """Put placeholders round the last JSON answer, or else the last box or <answer> tag."""
    if '"' in text and (found := _last(_JSON_ANSWER, text)):
        # The object's other values, such as its reasoning, are dropped wherever they stand.
        after = text[found.end() :].rpartition("}")[2] if "}" in text[found.end() :] else ""
        return f"{_MARK_START}{_PLACEHOLDER.sub('', _json_text(found[1]))}{_MARK_END}\n{after}"
    if "\\" not in text and "<" not in text:
        return text
    enclosed = [found for pattern in (_BOX, _ANSWER_TAG) if (found := _last(pattern, text)) and found[1].strip()]
    if not enclosed:
        return text
    found = max(enclosed, key=re.Match.start)
    return f"{text[: found.start()]}{_MARK_START}{found[1].strip()}{_MARK_END}{text[found.end() :]}"


def _json_text(literal: str) -> str:
    try:
        return fold_typography(json.loads(literal, strict=False)) if literal[0] == '"' else literal.strip("[] ")
    except ValueError:
        return literal.strip('"')


def _with_emphasis_marked(text: str) -> str:
    if "*" not in text and "_" not in text:
        return text
    phrases = [
        found
        for found in _EMPHASISED.finditer(text)
        if not (_HEADING.match(found[2]) or text.startswith(":", found.end()))
    ]
    if not phrases:
        return text
    found = phrases[-1]
    if len(phrases) > 1 and not _is_closing_line(without_sign_offs(text), TextSpan(*found.span())):
        return text
    return f"{text[: found.start()]}{_EMPHASIS_START}{found[2]}{_EMPHASIS_END}{text[found.end() :]}"


def _is_closing_line(text: str, span: TextSpan) -> bool:
    return not text[: span.start].rpartition("\n")[2].strip() and not text[span.end :].strip(" \n.!")


def _between(text: str, opening: str, closing: str) -> TextSpan | None:
    """The span between two placeholders, as it will be once all of them have been removed."""
    if opening not in text or closing not in text:
        return None
    return TextSpan(*(len(_PLACEHOLDER.sub("", text[: text.index(edge)])) for edge in (opening, closing)))


def _labelled(text: str) -> Iterator[TextSpan]:
    """The sentence after each of the last few labels, such as "Answer:" and "the answer is"."""
    if not any(map(text.lower().__contains__, _LABEL_WORDS)):  # Much quicker than the pattern.
        return
    labels = (label for label in _LABEL.finditer(text) if _is_label(text, label))
    for label in deque(labels, _MAX_LABELS):
        if sentence := next(sentences(text, label.end()), None):
            yield sentence


def _is_label(text: str, label: re.Match[str]) -> bool:
    if label["colon"] is None:
        return not precedes(_SUPPOSING, text, label.start())
    # "To find the answer:" introduces working.
    return precedes(_OPENS_LABEL, text, label.start())


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next(iter(deque(pattern.finditer(text), 1)), None)
