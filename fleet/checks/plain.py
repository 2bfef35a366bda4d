"""Removing what only changes how text looks: typographic forms, Markdown emphasis and LaTeX styling."""

import re
import unicodedata

_PLAIN_FORMS = str.maketrans(
    {
        **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'"),
        **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"'),
        **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
        **dict.fromkeys("\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000", " "),
        **dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufe0e\ufe0f\ufeff"),
        "\u2014": "--",
        "\u2026": "...",
    }
)
# Full-width and half-width forms, and Latin ligatures. NFKC on the whole text would also turn 10² into 102.
_COMPATIBILITY_FORMS = re.compile("[\uff01-\uffee\ufb00-\ufb06]+")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))")
_EMPHASIS = re.compile(
    r"""
    (?=[*_`])
    (?P<kept> (?<=[A-Za-z0-9)%])\*++(?=[-$.(]?\d|\()  # 3*4 and 2**3
            | (?<=[A-Za-z0-9])\*(?=[A-Za-z])          # a*b
            | (?<=[ ])\*++(?=[ ])                     # 3 * 4
            | (?<=[A-Za-z0-9])_++(?=[A-Za-z0-9{])     # snake_case and x_{1}
    ) | \*+ | _+ | `+
    """,
    re.VERBOSE,
)
_LATEX_STYLE = re.compile(r"\\(?:text[a-z]*|math[a-z]+|mbox|boxed|fbox) ?\{([^{}]*+)\}")
_LATEX_SPACING = re.compile(r"\\(?:[()\[\],;! ]|q?quad\b|left\b|right\b|displaystyle\b)")
_LATEX_ESCAPE = re.compile(r"\\(?=[$%&#_])")


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def fold_case(text: str) -> str:
    return text.lower() if text.isascii() else nfc(text.casefold())


def fold_typography(text: str) -> str:
    """Give curly quotes, special spaces and hyphens, and zero-width and full-width characters their plain form."""
    if text.isascii():
        return text
    text = _THOUSANDS_SPACE.sub(",", text).translate(_PLAIN_FORMS)
    return nfc(_COMPATIBILITY_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), text))


def has_emphasis_marks(text: str) -> bool:
    return "*" in text or "_" in text or "`" in text


def strip_emphasis(text: str) -> str:
    return _EMPHASIS.sub(lambda marks: marks["kept"] or "", text) if has_emphasis_marks(text) else text


def plain(text: str) -> str:
    return strip_emphasis(fold_typography(text))


def strip_latex_style(text: str) -> str:
    if "\\" not in text:
        return text
    for _ in range(3):  # One pass for each level of \boxed{\textbf{\text{…}}}.
        text = _LATEX_STYLE.sub(r"\1", text)
    return _LATEX_ESCAPE.sub("", _LATEX_SPACING.sub(" ", text))
