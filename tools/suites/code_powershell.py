"""PowerShell tasks, easiest first: name, task, solution, tests."""


def _expect(*checks: tuple[str, str]) -> str:
    """Each command's output, joined by `|`, must equal its text."""
    return "\n".join(
        f"if ((@({command}) -join '|') -cne '{output}') {{ throw 'check {index} failed' }}"
        for index, (command, output) in enumerate(checks, 1)
    )


TASKS = [
    (
        "double",
        "function `Get-Double` with an integer parameter `Number` that returns twice that number.",
        "function Get-Double([int]$Number) { $Number * 2 }",
        _expect(("Get-Double -Number 21", "42"), ("Get-Double -Number (-4)", "-8")),
    ),
    (
        "short-name",
        "function `Get-ShortName` with a string parameter `Name` that returns the part before the first dot, in "
        "upper case.",
        "function Get-ShortName([string]$Name) { $Name.Split('.')[0].ToUpper() }",
        _expect(("Get-ShortName -Name web1.corp.example", "WEB1"), ("Get-ShortName -Name db", "DB")),
    ),
    (
        "evens",
        "function `Get-Even` with an integer array parameter `Numbers` that returns the even ones in descending order.",
        "function Get-Even([int[]]$Numbers) { $Numbers | Where-Object { $_ % 2 -eq 0 } | Sort-Object -Descending }",
        _expect(("Get-Even -Numbers 3,10,4,0,7,-2", "10|4|0|-2"), ("Get-Even -Numbers 1,3", "")),
    ),
    (
        "pipeline",
        "function `Select-Long` that takes strings from the pipeline and passes on those with at least `MinLength` "
        "characters, an integer parameter.",
        """
        function Select-Long {
            param([Parameter(ValueFromPipeline)][string]$Text, [int]$MinLength)
            process { if ($Text.Length -ge $MinLength) { $Text } }
        }
     """,
        _expect(("'alpha','ab','abc','x' | Select-Long -MinLength 3", "alpha|abc")),
    ),
    (
        "settings",
        "function `ConvertFrom-Setting` with a string parameter `Text`, such as 'a=1; b=2', that returns a hashtable. "
        "Trim keys and values, skip empty entries, and split each entry at its first '=' only.",
        """
        function ConvertFrom-Setting([string]$Text) {
            $table = @{}
            foreach ($entry in $Text.Split(';')) {
                if (-not $entry.Trim()) { continue }
                $key, $value = $entry -split '=', 2
                $table[$key.Trim()] = $value.Trim()
            }
            $table
        }
     """,
        "$parsed = ConvertFrom-Setting -Text ' host = db ;; token=ab==; '\n"
        + _expect(("$parsed.Count, $parsed['host'], $parsed['token']", "2|db|ab==")),
    ),
    (
        "busiest",
        "function `Get-BusiestNode` with a string parameter `Csv` that holds CSV text with the columns Node and "
        "MemoryGB. It returns the name of the node whose rows have the largest total MemoryGB.",
        """
        function Get-BusiestNode([string]$Csv) {
            $groups = $Csv | ConvertFrom-Csv | Group-Object Node
            ($groups | Sort-Object { ($_.Group | Measure-Object MemoryGB -Sum).Sum })[-1].Name
        }
     """,
        _expect(
            ('Get-BusiestNode -Csv "Node,MemoryGB`na,9`nb,6`nc,2`nb,6"', "b"),
            ('Get-BusiestNode -Csv "MemoryGB,Node`n100,x`n20,y`n30,y"', "x"),
        ),
    ),
    (
        "blocks",
        "function `Get-BlockCount` with the [long] parameters `Bytes` and `BlockSize`. It returns how many whole "
        "blocks are needed to hold the bytes, exactly, even for values near [long]::MaxValue.",
        """
        function Get-BlockCount([long]$Bytes, [long]$BlockSize) {
            $rest = $Bytes % $BlockSize
            [long](([decimal]$Bytes - $rest) / $BlockSize) + [int]($rest -gt 0)
        }
     """,
        _expect(
            ("Get-BlockCount -Bytes 4097 -BlockSize 4096", "2"),
            ("Get-BlockCount -Bytes 0 -BlockSize 512", "0"),
            ("Get-BlockCount -Bytes 9223372036854775805 -BlockSize 2", "4611686018427387903"),
        ),
    ),
    (
        "runs",
        "function `Compress-Run` with a string parameter `Text` that replaces each run of two or more identical "
        "characters by its length and the character, so 'aaab' gives '3ab'. Upper and lower case are different "
        "characters.",
        "function Compress-Run([string]$Text) {\n"
        "    [regex]::Replace($Text, '(.)\\1+', { param($m) \"$($m.Length)$($m.Value[0])\" })\n}",
        _expect(
            ("Compress-Run -Text aaab", "3ab"),
            ("Compress-Run -Text aAAbbB", "a2A2bB"),
            ("Compress-Run -Text ('x' * 12)", "12x"),
        ),
    ),
]
