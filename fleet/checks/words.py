"""Where a word or a number begins and ends."""

import re
import unicodedata

# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese and Japanese have no spaces, and Korean joins particles to its words.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
_INSIDE_NUMBER = re.compile(r"(?<=\d)|(?<=\d\.)|(?<=\d,)(?=\d{3}(?!\d))|(?<=(?<![\w.)])\.)|(?<=(?<![\w)\]%°-])-)")
_NUMBER_GOES_ON = re.compile(r"\d|\.0*+[1-9]|\.0++\.\d|,\d{3}(?!\d)")
_CONTRACTION_ENDING = re.compile(r"(?<=[^\W\d_]')(?:[stdm]|re|ve|ll)\b", re.IGNORECASE)
_NEGATIVE_ENDING = re.compile(r"(?<=n)'t\b", re.IGNORECASE)
_JOINED_BEFORE = re.compile(r"(?<=[A-Za-z\d°\\])|(?<=[A-Za-z\d][-_.])|(?<=\d:)(?=\d)")
_JOINED_AFTER = re.compile(r"[A-Za-z\d_#]|\+\+|-(?!shaped|colou?red|based)[A-Za-z\d]|\.[a-z\d]|(?<=\d):(?!00\b)\d")
_AFTER_ESCAPE = re.compile(r"(?<=\\[abfnrtv0])|(?<=%[\dA-Fa-f]{2})|(?<=\\x[\dA-Fa-f]{2})|(?<=\\u[\dA-Fa-f]{4})")
_LINKS = r"(?:is|was|or|and|nor|seems|looks|fits|because|since|as|would be|has the)\b"
_ARTICLE_OR_PRONOUN = re.compile(rf"(?:a|(?<![a-z,] )A|I)(?= (?!{_LINKS})[a-z])|a(?= [A-Z\d])|I(?='[a-z])")
_DETERMINER_NO = re.compile(rf"[Nn]o (?!{_LINKS}|(?:it|the|there|th[ia][st]|s?he|they|we|you)\b)[a-z]")


def is_letter(character: str) -> bool:
    """Whether this is a letter, or an accent, of a script that puts spaces between words. False for ""."""
    if character.isascii():
        return character.isalpha()
    return unicodedata.category(character)[0] in "LM" and not _UNSPACED.match(character)


def begins_at(text: str, start: int) -> bool:
    """False if `start` is in the middle of a word or a number."""
    if text[start].isdecimal():
        return not _INSIDE_NUMBER.match(text, start)
    if is_letter(text[start]):
        return not (is_letter(text[start - 1 : start]) or _CONTRACTION_ENDING.match(text, start))
    return True


def ends_at(text: str, end: int) -> bool:
    """False if `end` is in the middle of a word or a number."""
    if text[end - 1].isdecimal():
        return not _NUMBER_GOES_ON.match(text, end)
    if is_letter(text[end - 1]):
        return not (is_letter(text[end : end + 1]) or _NEGATIVE_ENDING.match(text, end))
    return True


def follows_escape(text: str, start: int) -> bool:
    r"""Whether an escape such as `\n`, `\x20` or `%20` ends at `start`."""
    return _AFTER_ESCAPE.match(text, start) is not None


def case_changes_at(text: str, index: int) -> bool:
    """Whether a capital there begins a new word in a name, as in `adminPassword` and `DBPassword`."""
    before, after = text[index - 1 : index], text[index + 1 : index + 2]
    return text[index : index + 1].isupper() and (before.islower() or (before.isupper() and after.islower()))


def is_whole_term(text: str, start: int, end: int) -> bool:
    """Stricter than the edges of words: `db-1` is not in `db-1a`, nor `Guinea` in `Guinea-Bissau`, nor `C` in `C++`."""
    if not (begins_at(text, start) and ends_at(text, end)):
        return False
    joined_before = text[start].isalnum() and not _UNSPACED.match(text, start) and _JOINED_BEFORE.match(text, start)
    joined_after = text[end - 1].isalnum() and not _UNSPACED.match(text, end - 1) and _JOINED_AFTER.match(text, end)
    return not (joined_before or joined_after)


def is_choice_letter(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text.isalpha()


def is_determiner_no(text: str, start: int) -> bool:
    """Whether the "no" at `start` belongs to a noun, as in "no idea", and so is not the opposite of "yes"."""
    return _DETERMINER_NO.match(text, start) is not None


def is_article_or_pronoun(text: str, start: int) -> bool:
    """Whether the lone letter at `start` is the English word "a" or "I", and so not the label of a choice."""
    return _ARTICLE_OR_PRONOUN.match(text, start) is not None
