"""What follows an answer can retract it, replace it or hedge it. Numbers, text, choices and JSON share these rules."""

import re
from collections import deque

from fleet.checks.prose import precedes

_CLAUSE_END = r"(?=[ ]*+(?:[,;:!?)\n]|\.(?!\d)|--|\Z))"
_NAME = r"(?-i:[A-Z][\w-]*+(?:[ ][A-Z][\w-]*+){0,3}|\([A-Z]\))"
# A name or a number that is all the rest of its sentence.
_VALUE = rf"(?:{_NAME}|[-$€£]?\d(?:[.,/]?\d)*+(?:%|[ ][a-z]++)?)(?:[ ]instead)?(?=[ ]*+(?:[!?\n]|\.(?!\d)|\Z))"
_IT = r"(?:it|that|this|(?:the|my)[ ](?:answer|result|total))"
_IS = r"(?:'s|[ ]is|[ ]was|[ ]should[ ]be)"
_IS_WRONG = rf"{_IT}(?:{_IS}[ ](?:wrong|incorrect|a[ ]mistake)|(?:{_IS}[ ]not|[ ]isn't)[ ](?:right|correct))\b"
_PAUSE = r"[,.:!\s-]++"
_STOP = r"(?:wait|oops|sorry|correction|on[ ]second[ ]thoughts?)"
_TURN = rf"(?:(?:but[ ]|oh,?[ ]|no,?[ ])?(?:{_STOP}|actually|hmm++){_PAUSE}){{1,3}}"
_NEW_SENTENCE = r"(?:\n|[.!?;][ ]|\.\.\.|--|[ ]\()[ (>#-]{0,8}+"

# "That is wrong" needs a word such as "wait" before it: alone, it is usually about a rival or the question's claim.
_RETRACTION = re.compile(
    rf"""{_NEW_SENTENCE}(?:
        {_TURN}(?:no{_PAUSE})?{_IS_WRONG}
      | (?:{_TURN})?(?:no{_PAUSE})?
        (?: i[ ]was[ ](?:wrong|mistaken) | i[ ]made[ ](?:a[ ]mistake|an[ ]error) | i[ ]take[ ](?:that|it)[ ]back
          | my[ ]mistake | (?:scratch|ignore|disregard)[ ]that | my[ ]answer{_IS}[ ](?:wrong|incorrect) ){_CLAUSE_END}
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_REPLACEMENT = re.compile(
    rf"""{_NEW_SENTENCE}(?:
        correction: | no,?[ ]wait\b | no,[ ](?={_IS_WRONG})
      | {_STOP}{_PAUSE}(?=i[ ]meant?\b|it{_IS}[ ]\w++{_CLAUSE_END})
      | {_TURN}(?=no{_CLAUSE_END}|(?:{_IT}{_IS}[ ]|make[ ]that[ ])?{_VALUE})
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# In "False. Correction: the capital is Lima", it is the question's claim that is corrected.
_NO_BEFORE = re.compile(r"\b(?:no|false|incorrect)\W*+\Z", re.IGNORECASE)
_YES_AFTER = re.compile(r"[^\n.]{0,20}\b(?:yes|true)\b", re.IGNORECASE)
_NO_THEN_YES = re.compile(rf"\b(?:no|false){_PAUSE}{_TURN}(?=(?:yes|true){_CLAUSE_END})", re.IGNORECASE)
_COULD_BE = rf"{_IT}[ ](?:could|might|may)(?:[ ](?:also|well))?[ ]be"
_HEDGE = re.compile(
    rf"""(?:{_NEW_SENTENCE}|,[ ])(?:(?:but|(?:al)?though|however|actually|then[ ]again),?[ ])?(?:
        or,?[ ](?:(?:maybe|perhaps|possibly)\b(?![ ]you)|is[ ]it\b|{_COULD_BE}\b(?![ ]\w+(?:ed|en)\b))
      | (?<!,[ ])(?:or|alternatively),?[ ](?={_NAME}[.?]?(?:\n|\Z))
      | (?:(?:alternatively,[ ])?{_COULD_BE}|(?<!,[ ])(?:maybe|perhaps|possibly)(?:[ ]it{_IS})?)[ ]
        (?:{_VALUE}|something[ ]else|wrong{_CLAUSE_END})
      | (?: i(?:'m|[ ]am)[ ](?:(?:just|only|really)[ ])?(?:guessing|unsure|not[ ](?:sure|certain))
          | i[ ](?:really[ ])?(?:can(?:no|')t[ ](?:tell|be[ ]sure)|do(?:[ ]no|n')t[ ]know)
          | i[ ](?:could|might|may)[ ]be[ ]wrong | {_IT}{_IS}[ ](?:just|only)[ ]a[ ]guess )(?:[ ]though)?{_CLAUSE_END}
    )""",
    re.VERBOSE | re.IGNORECASE,
)


def retracted_length(text: str) -> int:
    """How much of the text's beginning a later sentence takes back. Only the rest can state an answer."""
    ends = [found.end() for pattern in (_RETRACTION, _NO_THEN_YES) for found in pattern.finditer(text)]
    for found in _REPLACEMENT.finditer(text):
        if not precedes(_NO_BEFORE, text, found.start()) or _YES_AFTER.match(text, found.end()):
            ends.append(found.start() + 1)
    return max(ends, default=0)


def hedged_length(text: str) -> int:
    """How much of the text's beginning a later sentence puts in doubt. An answer that starts there is hedged."""
    return next((found.start() for found in deque(_HEDGE.finditer(text), 1)), 0)
