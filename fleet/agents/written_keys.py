"""Finding a key in the parts of a profile that results and reports store.

A false alarm stops a run, so only what is plainly a key counts: `--max-tokens 100` and "the password is secret" do not.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from agent_runner.secrets import forms, is_guessable

_ISSUED = re.compile(
    r"(?<![\w-])(?:sk-(?=[\w-]{0,200}\d)[\w-]{16,}|(?:gh[pousr]|github_pat|hf|gsk)_\w{30,}|(?:glpat|xox[abprs])-[\w-]{20,}"
    r"|AKIA[0-9A-Z]{16}|AIza[\w-]{35}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.)|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
)
_VALUE = r"""\\?["']?(?P<value>[^\s"'\\&;|,<>@]{1,500})"""
_NAMED = re.compile(
    rf"""(?<![\w-])(?=(?:(?P<flag>--[\w-]{{1,64}})(?:=|\s{{1,20}})|(?P<name>[\w-]{{1,64}})\\?["']? ?(?P<by>[=:]) ?)"""
    rf"{_VALUE})"
)
_HEADER = re.compile(rf"(?i)(?P<header>authorization\W{{1,6}})?\b(?(header)(?:bearer|basic|token)|bearer) {_VALUE}")
_URL_LOGIN = re.compile(r"""://(?P<user>[^\s/:@"']{0,200})(?::(?P<password>[^\s/@"']{1,500}))?@""")
_QUOTES = r"""["'\\]{0,6}"""
_PASSWORD = rf"""{_QUOTES}(?P<password>[^\s"'\\]{{1,500}})"""
_USER = rf"""[ =]?{_QUOTES}[^\s:"']{{1,100}}:"""
_ARGUMENTS = r"(?=\s)(?:\\\n|[^\n|;&]){0,300}?\s"
# What stands before a password, in programs where it can be nothing else.
_PASSWORD_OPTIONS = [
    re.compile(before + _PASSWORD)
    for before in (
        rf"\bcurl{_ARGUMENTS}(?:-[sSfLkvi]{{0,6}}[uU]|--(?:proxy-)?user){_USER}",
        rf"(?<![\w-])https?{_ARGUMENTS}(?:-a|--auth){_USER}",
        r"\bsshpass(?: -v)? -p ?",
        r"\b(?:SSHPASS|MYSQL_PWD|REDISCLI_AUTH)=",
        # Not a port that a container publishes, nor an option of `find`.
        rf"\b(?:mysql|mariadb)(?:-?dump|-?admin)?{_ARGUMENTS}-p(?![\d.]+:\d|(?:rint[0f]?|rune|ath|erm)\b)",
        rf"\b(?:docker|podman|registry) login{_ARGUMENTS}-p[ =]?",
        rf"\bredis-cli{_ARGUMENTS}(?:-a|--pass) ",
    )
]
# In other programs this may be a user and a group, or a host and a port.
_PERHAPS_A_LOGIN = re.compile(rf"\s(?:-u|--(?:proxy-)?user|--auth|--login){_USER}{_PASSWORD}")
_SURELY_A_KEY = re.compile(r"(?i)(?:api[_-]?key|(?:access|secret|master)[_-]?key|passw(?:or)?d|secret|token)$")
_PERHAPS_A_KEY = re.compile(r"(?i)(?:^|[_-])(?:key|auth|pass|pat|credentials?)$")
_NOT_A_KEY = re.compile(
    r"(?i)^-*(?:no|ask|with|use|show|print|disabled)-"
    r"|(?:stop|eos|bos|pad|unk|sep|mask|start|end|max|per|cache|sort|ssh|host|public|gpg|recv)[_-](?:token|key)$"
)
# A shell's substitution, a placeholder in braces, a path, another option, a call or a variable's name.
_REFERENCE = re.compile(r"[$`{%/~.*-]|.*[(\[]|[A-Z]+(?:_[A-Z]+)+$")
_PLACEHOLDER = re.compile(r"(?i)(?:sk-)?(?:x+|none|null|true|false|empty|dummy|fake|test|local|no-key-required)")


def has_key(text: str, keys: Collection[str], is_prose: bool = False) -> bool:
    """Whether the text holds one of `keys`, or anything else that is plainly a key."""
    if _ISSUED.search(text) or has_one_of(text, keys, is_prose):
        return True
    return any(
        not _REFERENCE.match(value) and (_is_random(value) or (is_sure and not is_prose and _could_be_real(value)))
        for value, is_sure in _candidates(text)
    )


def has_one_of(text: str, keys: Collection[str], is_prose: bool = False) -> bool:
    """A key that is an ordinary word, such as `password`, counts only where a key is due."""
    for form in forms(keys):
        if form.isalpha() and len(form) < 16:
            if not is_prose and any(value == form for value, _ in _candidates(text)):
                return True
        elif re.search(rf"(?<![A-Za-z0-9]){re.escape(form)}(?![A-Za-z0-9])", text) or (
            len(form) >= 16 and form in text
        ):
            return True
    return False


def keys_in_environment() -> list[str]:
    """The values of the variables that are named like keys. A lookup in the inventory could bring one in."""
    return [
        value.strip()
        for name, value in os.environ.items()
        if (_SURELY_A_KEY.search(name) or _PERHAPS_A_KEY.search(name)) and not _NOT_A_KEY.search(name)
        if _is_random(value.strip()) and not _REFERENCE.match(value)
    ]


def as_options(value: Any, name: str = "") -> Iterator[str]:
    """Request parameters as `--name value`, so that the rules for a command apply to them."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from as_options(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from as_options(item, name)
    elif isinstance(value, str):
        yield f"--{name} {value} ;"


def _candidates(text: str) -> Iterator[tuple[str, bool]]:
    """Each value that stands where a key would, and whether nothing but a key would stand there."""
    for found in _NAMED.finditer(text):
        name = found["flag"] or found["name"]
        if _NOT_A_KEY.search(name):
            continue
        if _SURELY_A_KEY.search(name):
            yield found["value"], bool(found["flag"]) or (name.isupper() and found["by"] == "=") or "-" in name
        elif _PERHAPS_A_KEY.search(name):
            yield found["value"], False
    for found in _HEADER.finditer(text):
        yield found["value"], bool(found["header"])
    for option in _PASSWORD_OPTIONS:
        for found in option.finditer(text):
            yield found["password"], True
    for found in _PERHAPS_A_LOGIN.finditer(text):
        password = found["password"]
        if not is_guessable(password) and any(map(_is_random, re.split(r"[/:._-]", password))):
            yield password, False
    for found in _URL_LOGIN.finditer(text):
        if password := found["password"]:
            yield password, True
        elif len(found["user"]) >= 20:  # A token in place of a user's name.
            yield found["user"], False


def _is_random(value: str) -> bool:
    has_both = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return (len(value) >= 8 and has_both) or (value.startswith("sk-") and _could_be_real(value))


def _could_be_real(value: str) -> bool:
    is_placeholder = _PLACEHOLDER.fullmatch(value) or (len(value) >= 6 and not forms([value]))
    return len(value) >= 4 and not is_placeholder
