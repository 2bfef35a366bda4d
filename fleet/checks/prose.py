"""A reply's English: its sentences, its lead-ins and sign-offs, and whether it denies or hedges what it names."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ABBREVIATIONS = "".join(rf"(?<!\b{word})" for word in ("[A-Z]", "[MD]r", "M[st]", "Mrs", "St", "Rs", "vs", r"\w\.\w"))
_SENTENCE_END = re.compile(rf"(?=[\n。!?.])(?:[\n。]|(?:[!?]|{_ABBREVIATIONS}\.)[\"')]?(?=\s|$))")

_LEAD_IN = re.compile(
    r"""\A(?:\s*+(?:
        (?:sure(?:[ ]thing)?|certainly|of[ ]course|absolutely|alright|no[ ]problem
          |(?:good|great)[ ]question)[!,.]++ | ok(?:ay)?[!,] | (?:hello|hi)(?:[ ]there)?!
      | here(?:'s|[ ]is|[ ]are|[ ]you[ ]go|[ ]it[ ]is)\b[^\n:.!\x01\x03]{0,80}+(?<!answer):(?!\d)
    ))++""",
    re.VERBOSE | re.IGNORECASE,
)
_SIGN_OFF = re.compile(
    r"""\b(?=[acdfghijltw])(?:if[ ](?:you|there|any)[^\n.!?\x03]{0,120}?)?(?:
        let[ ]me[ ]know | feel[ ]free | (?:i[ ])?hope[ ](?:this|that|it)\b | (?:just[ ]ask|ask[ ](?:me|again|if|away))\b
      | (?:do[ ]not|don't)[ ]hesitate | (?:happy|glad)[ ]to[ ](?:help|assist|explain) | would[ ]you[ ]like
      | (?:is[ ]there[ ])?anything[ ]else[ ](?:i|you)\b | thank(?:s|[ ]you)[ ]for[ ](?:asking|your[ ]question)
      | (?:i'm|i[ ]am)[ ]\d+%[ ](?:sure|certain|confident) | confidence:[ ]\d+%
      | (?:i'm|i[ ]am)[ ](?:here|available)\b
      | have[ ]a[ ](?:good|great|nice)[ ]day | (?:good[ ]luck|cheers)(?=!)
    )[^\n.!?:\x03]*+[.!?]*+""",
    re.VERBOSE | re.IGNORECASE,
)
_SIGNATURE = re.compile(
    r"\n(?:thanks|thank you|cheers|sincerely|best|(?:\w+ )?regards),[ ]*+\n[^\n\x01\x03]{1,40}\s*+\Z", re.IGNORECASE
)

_QUESTION = re.compile(r"(?!\s*or\b)[^\x03]*\?", re.IGNORECASE)
CONCLUSION = re.compile(r"[\W\d]*+(?:so|therefore|thus|hence|in conclusion|that leaves)\b", re.IGNORECASE)
_FILLER = (
    r"(?:[ \"'($]|\b(?:an?|the|be|is|it's|it|[a-z]+ of|in|to|equal|option|really|actually|exactly|also|answer)\b)*+"
)
_DENIAL_BEFORE = re.compile(
    rf"(?:\b(?:not|cannot|never|neither|nor|(?<!none other )than|"
    rf"unlike|(?:al)?though|whereas|instead of|rules? out)\b|\bno |"
    rf"n't\b(?: think| believe)?){_FILLER}\Z",
    re.IGNORECASE,
)
_DENIAL_AFTER = re.compile(
    r"[\"')]* (?:is|would be)(?: also)?(?: incorrect| wrong|(?: not|n't) (?:the|it|correct|right))\b", re.IGNORECASE
)
_DOUBT = r"(?:maybe|perhaps|possibly)"
_HEDGE_BEFORE = re.compile(
    rf"\b(?:{_DOUBT}|either|(?:could|might|may)(?: also| well)? be|(?:sure|tell|say|know) if|whether)\b{_FILLER}\Z",
    re.IGNORECASE,
)
_HEDGE_AFTER = re.compile(
    rf"""[\"')]*+(?:\?|,[ ]{_DOUBT}\b|[.,;]?[ ]\(?(?:or|but|(?:al)?though|however),?[ ]
        (?:{_DOUBT}(?![ ]you)|it[ ](?:could|might|may)(?:[ ]also)?[ ]be(?![ ]\w+ed\b))\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_OR_BEFORE = re.compile(rf"(?i:\bor\b{_FILLER})\Z|(?<![\w/])[A-Z]\w*/\Z")
_OR_AFTER = re.compile(r"[\"')]*+(?:(?:, [\w-]++(?: (?!or\b)[\w-]++)?){0,8},? or\b(?! so\b)|/[a-z])", re.IGNORECASE)
_REACH = 40
"""How many characters before a mention can deny or hedge it."""


class TextSpan(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]

    def holds(self, other: "TextSpan") -> bool:
        return self.start <= other.start < self.end


def sentences(text: str, start: int = 0, end: int | None = None) -> Iterator[TextSpan]:
    """A line break ends a sentence too."""
    end = len(text) if end is None else end
    for stop in _SENTENCE_END.finditer(text, start, end):
        if text[start : stop.start()].strip():
            yield TextSpan(start, stop.end())
        start = stop.end()
    if text[start:end].strip():
        yield TextSpan(start, end)


def without_lead_in(text: str) -> str:
    return _LEAD_IN.sub("", text)


def without_sign_offs(text: str) -> str:
    return _SIGN_OFF.sub("", _SIGNATURE.sub("", text))


def without_questions(text: str) -> str:
    """A question states nothing. One that starts with "or" is kept, since it hedges what came before."""
    if "?" not in text:
        return text
    kept, start = [], 0
    for sentence in sentences(text):
        if _QUESTION.fullmatch(text, *sentence):
            kept.append(text[start : sentence.start])
            start = sentence.end
    return "".join(kept) + text[start:]


def precedes(pattern: re.Pattern[str], text: str, start: int) -> bool:
    """Whether `pattern`, which ends with `\\Z`, matches just before `start`."""
    return pattern.search(text, max(0, start - _REACH), start) is not None


def is_denied(text: str, mention: TextSpan) -> bool:
    return precedes(_DENIAL_BEFORE, text, mention.start) or _DENIAL_AFTER.match(text, mention.end) is not None


def is_doubted(text: str, mention: TextSpan) -> bool:
    return precedes(_HEDGE_BEFORE, text, mention.start) or _HEDGE_AFTER.match(text, mention.end) is not None


def follows_or(text: str, mention: TextSpan) -> bool:
    return precedes(_OR_BEFORE, text, mention.start)


def is_followed_by_or(text: str, mention: TextSpan) -> bool:
    return _OR_AFTER.match(text, mention.end) is not None
