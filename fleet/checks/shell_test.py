"""Reading a case's bash or PowerShell test, to find one whose checks would never run."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

_COMMENT = r"(?<![^\s;])#.*"
_TEXT = {
    "bash": re.compile(
        rf"""{_COMMENT}|\\[\s\S]|'[^']*+'|"(?:\\[\s\S]|[^"\\])*+"|(?<!<)<<-?[ ]?['"]?(\w+).*\n(?:.*\n)*?\t*\1$""", re.M
    ),
    "powershell": re.compile(rf"""<#[\s\S]*?#>|{_COMMENT}|`[\s\S]|'[^']*+'|"(?:`[\s\S]|[^"`])*+\""""),
}
_DEFINITION = {
    "bash": re.compile(r"(?<![\w-])(?:function +|(?=[\w-]++ *\(\)))([\w-]++)(?: *\(\))?\s*+([{(])"),
    "powershell": re.compile(r"\bfunction +([\w-]++)[^{]*+(\{)", re.IGNORECASE),
}
_TEST_NAME = re.compile(r"[Tt]est(?![a-z])|.*_test$")
_CALLS_BY_PATTERN = re.compile(
    r"(?:declare|typeset) -f|compgen|shunit|Get-Command|function:|test[_-]?[\"']?\$", re.IGNORECASE
)
# In PowerShell, Test-Path and the like may be defined as stand-ins for the answer to call.
_POWERSHELL_CHECK = re.compile(r"\b(?:throw|exit|Should|Assert|Write-Error)\b|\s-c?(?:eq|ne|[gl][te]|match)\b", re.I)
_POWERSHELL_PARAMETER = re.compile(r"\A[^{]*\(\s*[$\[]|\bparam\s*\(|\$args\b", re.IGNORECASE)


@lru_cache(maxsize=1024)
def problem_in(source: str, language: str) -> str | None:
    """Why the test cannot give a right verdict. It follows the name of the field."""
    if _CALLS_BY_PATTERN.search(source):
        return None
    code = script = _TEXT[language].sub(lambda text: "" if text[0].startswith(("#", "<#")) else "''", source)
    fold = str if language == "bash" else str.lower
    uses = Counter(re.findall(r"[\w-]+", fold(re.sub(r"(?m)^\s*#.*", "", source))))
    uncalled = {}
    for name, definition in _functions(code, language):
        script = script.replace(definition, "", 1)
        if uses[fold(name)] == 1:
            uncalled[name] = definition
    for name, definition in uncalled.items():
        if not script.strip("; \t\r\n") or _is_test(name, definition, language):
            return f"defines {name} but never calls it, so a wrong answer could pass; add the call"
    return None


def _functions(code: str, language: str) -> Iterator[tuple[str, str]]:
    """The name and the whole definition of each outermost function, in code without quoted text or comments."""
    end = 0
    while found := _DEFINITION[language].search(code, end):
        depth = 0
        for bracket in re.compile("[{}]" if found[2] == "{" else "[()]").finditer(code, found.start(2)):
            depth += 1 if bracket[0] == found[2] else -1
            end = bracket.end()
            if not depth:
                break
        yield found[1], code[found.start() : end]


def _is_test(name: str, definition: str, language: str) -> bool:
    may_be_stand_in = language == "powershell" and "-" in name
    if may_be_stand_in and (_POWERSHELL_PARAMETER.search(definition) or not _POWERSHELL_CHECK.search(definition)):
        return False
    return _TEST_NAME.match(name) is not None
