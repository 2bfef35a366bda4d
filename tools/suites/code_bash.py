"""Bash tasks, easiest first: name, task, solution, tests. They need only bash and coreutils."""


def _expect(*checks: tuple[str, str]) -> str:
    """Each command must print its text. Every line exits by itself, so that no test relies on `set -e`."""
    return "\n".join(f"[[ \"$({command})\" == $'{output}' ]] || exit 1" for command, output in checks)


TASKS = [
    (
        "greet",
        "function `greet` that prints 'Hello, NAME!', where NAME is its first argument.",
        'greet() { echo "Hello, $1!"; }',
        _expect(("greet world", "Hello, world!"), ("greet 'night shift'", "Hello, night shift!")),
    ),
    (
        "sum",
        "function `total` that prints the sum of its integer arguments, and 0 when there are none.",
        'total() {\n  local sum=0 n\n  for n in "$@"; do sum=$((sum + n)); done\n  echo "$sum"\n}',
        _expect(("total 1 2 39", "42"), ("total", "0"), ("total -5 2", "-3")),
    ),
    (
        "upper",
        "function `upper` that prints its first argument in upper case.",
        "upper() { printf '%s\\n' \"${1^^}\"; }",
        _expect(("upper web-01", "WEB-01"), ("upper 'a  b'", "A  B")),
    ),
    (
        "extension",
        "function `extension` that prints what follows the last dot in the file name of the path given as its "
        "argument, and nothing if the file name has no dot.",
        'extension() {\n  local name=${1##*/}\n  if [[ $name == *.* ]]; then echo "${name##*.}"; fi\n}',
        _expect(
            ("extension a/b.tar.gz", "gz"), ("extension /etc/conf.d/hosts", ""), ("extension 'my file.txt'", "txt")
        ),
    ),
    (
        "join",
        "function `join_by` that prints its second and later arguments joined by its first, which may be several "
        "characters long.",
        'join_by() {\n  local glue=$1 out=${2-} item\n  for item in "${@:3}"; do out+=$glue$item; done\n'
        "  printf '%s\\n' \"$out\"\n}",
        _expect(("join_by ', ' a 'b c' d", "a, b c, d"), ("join_by - x", "x"), ("join_by %s a '' b", "a%s%sb")),
    ),
    (
        "commonest",
        "function `commonest` that reads one word per line from standard input and prints the most frequent word "
        "alone. On a tie it prints the alphabetically first.",
        'commonest() {\n  sort | uniq -c | sort -k1,1nr -k2,2 | { read -r _ word; echo "$word"; }\n}',
        _expect((r"printf '%s\n' b a c b | commonest", "b"), (r"printf '%s\n' z m z m a | commonest", "m")),
    ),
    (
        "clock",
        "function `to_seconds` that prints the number of seconds in a time given as HH:MM:SS, each part having "
        "two digits.",
        'to_seconds() {\n  local h m s\n  IFS=: read -r h m s <<< "$1"\n'
        "  echo $((10#$h * 3600 + 10#$m * 60 + 10#$s))\n}",
        _expect(("to_seconds 01:00:30", "3630"), ("to_seconds 08:09:08", "29348"), ("to_seconds 00:00:00", "0")),
    ),
    (
        "retry",
        "function `retry`. Its first argument is the greatest number of tries and the rest are a command. It runs the "
        "command, without sleeping or printing anything of its own, until it succeeds, and returns the status of the "
        "last try.",
        'retry() {\n  local tries=$1 status=0\n  shift\n  while ((tries-- > 0)); do\n    "$@" && return 0\n'
        '    status=$?\n  done\n  return "$status"\n}',
        '_fails() { echo "$1"; return 7; }\n'
        + _expect(
            ("retry 3 _fails 'a  b' || echo $?", r"a  b\na  b\na  b\n7"), ("retry 3 echo ok && echo $?", r"ok\n0")
        ),
    ),
    (
        "valid-address",
        "function `is_ipv4` that prints nothing and returns 0 only if its argument is four decimal numbers from 0 to "
        "255, without leading zeros, joined by dots.",
        "is_ipv4() {\n  local n='(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])'\n  [[ $1 =~ ^$n\\.$n\\.$n\\.$n$ ]]\n}",
        'for _good in 192.0.2.255 0.0.0.0 203.0.113.10; do is_ipv4 "$_good" || exit 1; done\n'
        'for _bad in 192.0.2.256 192.0.2 192.0.2.1. 192.0.02.1 192.0.2.1.5 192x0.2.1 ""; do\n'
        '  if is_ipv4 "$_bad"; then exit 1; fi\ndone',
    ),
    (
        "ini-value",
        "function `ini_get SECTION KEY` that reads an INI file from standard input and prints that key's value in "
        "that section. Lines are [section], key=value with no spaces around the first '=', or comments starting with "
        "';'. Values may hold '=' and backslashes, and the last line may lack a newline. Use only shell built-ins.",
        r"""
        ini_get() {
          local line section=
          while IFS= read -r line || [[ -n $line ]]; do
            if [[ $line == \[*\] ]]; then section=${line:1:-1}
            elif [[ $section == "$1" && $line == "$2="* ]]; then printf '%s\n' "${line#*=}"; fi
          done
        }
     """,
        r"_ini=$'[a]\nport=1\n[b]\n;port=2\nexport=3\nport=x=y\ndir=C:\\tmp'"
        + "\n"
        + _expect(
            ('printf %s "$_ini" | ini_get b port', "x=y"),
            ('printf %s "$_ini" | ini_get b dir', r"C:\\tmp"),
            ('printf %s "$_ini" | ini_get a dir', ""),
        ),
    ),
]
