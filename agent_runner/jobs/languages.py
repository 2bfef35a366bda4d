"""How each language runs an answer, and then a test in the same process.

The driver creates `@PROOF@`, a file with a random name, only when the test has reached its end. That name and the test
are erased from disk before the answer runs. Neither an exit code nor anything printed can replace that file.
"""

from __future__ import annotations

import re
import shlex
from typing import Callable, NamedTuple

_PYTHON = """
from agent_runner.harness.main import main
main("@FOLDER@/job")
"""

# One block, so that bash has read all of it before the answer can define an alias. `set -e` would also change how the
# answer's functions behave; the trap applies the same rules to the test's lines alone. A failure is forgiven
# when the very next command reads `$?`, since the test then expects it. The test's file empties itself once bash has
# read it. `exit` is defined only for a test that may use it, since `declare -f` shows the proof's name.
_BASH = r"""{
: > "$0"
"$BASH" -O extglob -n @ANSWER@ || exit
source @ANSWER@ || :
POSIXLY_CORRECT=1
unset -f builtin command enable exit return trap set unset source eval exec test [ true false : echo printf read shopt \
    cd declare local diff cmp grep
unset POSIXLY_CORRECT
enable builtin exit trap test [ false source
shopt -u inherit_errexit expand_aliases
set +e -E
trap - EXIT DEBUG RETURN
printf '%s%s\n' ': > @FOLDER@/test.sh; ' @TEST@ > @FOLDER@/test.sh
exec {__out}>&1
__failed=
__next='if [[ $? != 0 && $BASH_COMMAND == *\$\?* && ${BASH_SOURCE[0]} == @FOLDER@/test.sh ]]
then __failed=; trap - DEBUG
else echo "$__failed" >&2; builtin exit 1; fi'
[[ @TEST@ == *exit* ]] && exit() {
    local __status=${1:-$?}
    if [[ $__status$__failed$BASH_SUBSHELL == 00 && ${BASH_SOURCE[1]} == @FOLDER@/test.sh ]]; then : > @PROOF@; fi
    builtin exit "$__status"
}
trap 'if [[ ${BASH_SOURCE[0]} == @FOLDER@/test.sh && ( $BASH_SUBSHELL == 0 || /dev/fd/1 -ef /dev/fd/$__out ) ]]; then
    __failed="test line $((LINENO - 1)) failed: $BASH_COMMAND"
    trap "$__next" DEBUG
fi' ERR
source @FOLDER@/test.sh
__status=$?
if [[ $__failed ]]; then echo "$__failed" >&2; builtin exit 1; fi
if [[ $__status == 0 ]]; then : > @PROOF@; fi
builtin exit $__status
}
"""

# As a script block, unlike a file, the answer's `exit` ends the driver too.
_POWERSHELL = r"""
[IO.File]::Delete($PSCommandPath)
try {
    . ([scriptblock]::Create([IO.File]::ReadAllText('@ANSWER@')))
    $__test = @TEST@
    $__exits = [scriptblock]::Create($__test).Ast.FindAll(
        { $args[0] -is [Management.Automation.Language.ExitStatementAst] }, $true)
    foreach ($__exit in [Linq.Enumerable]::Reverse([object[]]@($__exits))) {
        $__test = $__test.Remove($__exit.Extent.StartOffset, $__exit.Extent.Text.Length).Insert(
            $__exit.Extent.StartOffset, 'exit $(if ($__code = [int]$(' + $__exit.Pipeline.Extent.Text +
            ')) { $__code } else { [IO.File]::WriteAllText(''@PROOF@'', ''''); 0 })')
    }
    $ErrorActionPreference = 'Stop'
    $PSNativeCommandUseErrorActionPreference = $true
    . ([scriptblock]::Create($__test)) | & { process {
        if ($_ -is [bool] -and -not $_) { throw 'A line of the test gave False.' }
        $_
    } }
    [IO.File]::WriteAllText('@PROOF@', '')
} catch {
    [Console]::Error.WriteLine($_.ToString() + "`n" + $_.InvocationInfo.PositionMessage)
    exit 1
}
exit 0
"""

# Alone, PowerShell exits 0 after most errors, even after a command that does not exist.
_POWERSHELL_ALONE = r"""
try { & '@ANSWER@' } catch { [Console]::Error.WriteLine($_.ToString()); exit 1 }
if (-not $?) { exit $(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 }) }
"""


_QUOTED = r"""\\[\s\S]|'[^']*'?|"(?:\\[\s\S]|\$\((?:[^()'"]|'[^']*'|"[^"]*")*\)|[^"\\])*"?"""
_HERE_DOCUMENT = r"""(?<!<)<<-?[ \t]*['"\\]?(\w+).*\n(?:.*\n)*?\t*\1$"""
_COMMAND = rf"(?m)#.*|(?:{_HERE_DOCUMENT}|{_QUOTED}|(?:&&|\|)\s*|[^\s;#][^\s;'\"\\<&|]*|(?<=\S)#|[ \t]+(?=[^\s;#]))+"
_ASSERTION = (
    r"\s*(?:(?:then|do|else) +)?! (?!(?:if|for|while|until|case) )(?:[^&]|>&|&>)*$"
    r"|[\s\S]*&&\s*(?:! )?(?:\(\((?=.*(?:[=!]=|[<>]))|(?:\[\[?|test|grep|diff|cmp) )(?:[^&|]|>&|&>)*$"
)


def _bash_literal(test: str) -> str:
    """Bash never counts `! command` as failing, nor `a` in `a && [ b ]`, though a test means just that by them.

    A list that ends in anything but a check is left alone: in `[ wrong ] && exit 1` the failure is what is hoped for.
    """

    def strict(command: re.Match[str]) -> str:
        bare = re.sub(_QUOTED, "q", command[0])
        whole = all(bare.count(a) == bare.count(b) for a, b in ("()", "[]", "{}")) and bare.rstrip()[-1:] not in "&|"
        asserts = whole and not command[1] and not bare.startswith("#") and re.match(_ASSERTION, bare)
        return command[0] + " || false" if asserts else command[0]

    return shlex.quote(re.sub(_COMMAND, strict, test))


def _powershell_literal(test: str) -> str:
    """PowerShell ends a string at typographic quotes too."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", test) + "'"


class Language(NamedTuple):
    argv: tuple[str, ...]
    suffix: str
    driver: str
    literal: Callable[[str], str]
    start_s: float
    """Allowed for the interpreter's own start, beyond the case's time."""
    alone: str | None = None
    """The driver for an answer without a test, if it needs one."""


LANGUAGES = {
    "python": Language(("python3", "-B"), ".py", _PYTHON, repr, 0.25),
    "bash": Language(("bash",), ".sh", _BASH, _bash_literal, 0.25),
    "powershell": Language(
        ("pwsh", "-NoProfile", "-NonInteractive", "-File"),
        ".ps1",
        _POWERSHELL,
        _powershell_literal,
        3,
        _POWERSHELL_ALONE,
    ),
}
