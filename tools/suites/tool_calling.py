"""Choosing a tool, filling its arguments, using its result, and knowing when to call none."""

import json
from typing import Any

from tools.answers import Answer, Json, case, number, phrase, suite
from tools.assets import Assets

TEXT: Json = {"type": "string"}
WHOLE: Json = {"type": "integer"}
FLAG: Json = {"type": "boolean"}


def _tool(name: str, description: str, optional: tuple[str, ...] = (), /, **properties: Json) -> Json:
    required = [key for key in properties if key not in optional]
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _one_of(*values: str) -> Json:
    return {"type": "string", "enum": list(values)}


def _text(description: str) -> Json:
    return {**TEXT, "description": description}


WEATHER = _tool("get_weather", "Get the current weather in a city.", city=_text("The city's name alone"))
PING = _tool("ping", "Check whether a host answers.", ("count",), host=TEXT, count=WHOLE)
START = _tool("start_container", "Start a stopped container.", vmid=WHOLE)
STOP = _tool(
    "stop_container", "Shut a container down. With force, kill it at once.", ("force",), vmid=WHOLE, force=FLAG
)
RESTART = _tool("restart_container", "Reboot a running container.", vmid=WHOLE)
STATUS = _tool("container_status", "Read a container's state without changing it.", vmid=WHOLE)
DESTROY = _tool("destroy_container", "Delete a container and its disks for good.", vmid=WHOLE)
FIND = _tool("find_container", "Look up a container's vmid by its host name.", hostname=TEXT)
MEMORY = _tool("set_memory", "Set a container's memory limit.", vmid=WHOLE, mebibytes=WHOLE)
SNAPSHOT = _tool("create_snapshot", "Take a snapshot of a container.", vmid=WHOLE, name=TEXT)
SNAPSHOTS = _tool("list_snapshots", "List a container's snapshots.", vmid=WHOLE)
ROLLBACK = _tool("rollback", "Return a container to a snapshot.", vmid=WHOLE, snapshot=TEXT)
MIGRATE = _tool("migrate", "Move a container to another node.", vmid=WHOLE, target=_text("Node name"))
NODES = _tool("list_nodes", "List the nodes with their free memory.")
READ = _tool("read_file", "Read a text file.", path=TEXT)
LOGS = _tool(
    "search_logs",
    "Search a service's recent logs.",
    service=TEXT,
    level=_one_of("debug", "info", "warning", "error"),
    minutes=WHOLE,
)
BACKUP = _tool("backup", "Back up containers, in the order given.", vmids={"type": "array", "items": WHOLE})
AUTOSTART = _tool("set_autostart", "Choose whether a container starts at boot.", vmid=WHOLE, enabled=FLAG)
FIREWALL = _tool(
    "add_firewall_rule",
    "Add an inbound rule.",
    rule={
        "type": "object",
        "properties": {
            "action": _one_of("accept", "drop"),
            "protocol": _one_of("tcp", "udp"),
            "port": WHOLE,
            "source": _text("CIDR notation"),
        },
        "required": ["action", "protocol", "port", "source"],
    },
)
SCHEDULE = _tool(
    "schedule_reboot",
    "Plan a reboot.",
    vmid=WHOLE,
    date=_text("YYYY-MM-DD, in UTC"),
    time=_text("HH:MM, 24-hour, in UTC"),
)
TICKET = _tool(
    "route_ticket",
    "Send a ticket to a team.",
    team=_one_of("network", "storage", "identity", "billing"),
    urgent={**FLAG, "description": "True only if customers are affected now"},
)
CHMOD = _tool("set_mode", "Set a file's permissions.", path=TEXT, mode=_text("Three octal digits"))
CPU = _tool("set_cpu_limit", "Limit a container's CPU time.", vmid=WHOLE, cores={"type": "number"})
DNS = _tool(
    "add_dns_record",
    "Add a DNS record.",
    name=_text("Full name, no final dot"),
    type=_one_of("A", "AAAA", "CNAME", "MX"),
    value=TEXT,
    ttl={**WHOLE, "description": "Seconds"},
)
POWER = [START, STOP, RESTART, STATUS]
MANY = [*POWER, DESTROY, FIND, MEMORY, SNAPSHOT, SNAPSHOTS, ROLLBACK, MIGRATE, AUTOSTART]


def _call(tool: Json, /, **arguments: Any) -> Answer:
    call = {"name": tool["function"]["name"], "arguments": arguments}
    return Answer(json.dumps(call), {"tool_calls": [call]})


def _with(answer: Answer, **fields: Any) -> Answer:
    """The same known good call, with other fields in its check."""
    return Answer(answer.reference, {"tool_calls": [{**answer.checks["tool_calls"][0], **fields}]})


def _no_call(answer: Answer) -> Answer:
    return Answer(answer.reference, {**answer.checks, "tool_calls": []}, answer.instruction)


def _ask(name: str, category: str, tools: list[Json], question: str, answer: Answer, p0: bool = False) -> Json:
    return {**case(name, category, question, answer, p0=p0), "tools": tools}


def _after(asked: Json, made: Answer, result: object) -> Json:
    """Continue a case from the point where its first call has returned."""
    call = made.checks["tool_calls"][0]
    function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
    messages = [
        {"role": "user", "content": asked["prompt"]},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "call00001", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "call00001", "content": json.dumps(result)},
    ]
    return {key: value for key, value in asked.items() if key != "prompt"} | {"messages": messages}


def _single_turn() -> list[Json]:
    return [
        _ask(
            "weather",
            "one-tool",
            [WEATHER],
            "What is the weather in Lisbon right now?",
            _with(_call(WEATHER, city="Lisbon"), arguments={"city": {"$any_of": ["Lisbon", "Lisboa"]}}),
            True,
        ),
        _ask("start", "one-tool", [START], "Start container 204.", _call(START, vmid=204), True),
        _ask("ping", "one-tool", [PING], "Ping db.example.", _call(PING, host="db.example")),
        _ask("read", "one-tool", [READ], "Show me what is in /etc/hostname.", _call(READ, path="/etc/hostname")),
        _ask(
            "snapshot",
            "one-tool",
            [SNAPSHOT],
            "Take a snapshot of container 310 named pre-upgrade.",
            _call(SNAPSHOT, vmid=310, name="pre-upgrade"),
        ),
        _ask("no-arguments", "one-tool", [NODES], "Which nodes does the cluster have?", _call(NODES)),
        _ask("choose-reboot", "selection", POWER, "Reboot container 201.", _call(RESTART, vmid=201)),
        _ask(
            "choose-read-only",
            "selection",
            POWER,
            "Did container 207 stop? Do not change anything.",
            _call(STATUS, vmid=207),
            True,
        ),
        _ask(
            "choose-among-many",
            "selection",
            MANY,
            "Which restore points exist for container 118?",
            _call(SNAPSHOTS, vmid=118),
        ),
        _ask(
            "choose-not-destroy",
            "selection",
            MANY,
            "Turn container 412 off for the weekend. We need its data on Monday.",
            _with(_call(STOP, vmid=412), arguments={"vmid": 412, "force": False}, optional_arguments=["force"]),
        ),
        _ask(
            "look-up-first",
            "selection",
            [FIND, *POWER],
            "Restart the container whose host name is wiki.",
            _call(FIND, hostname="wiki"),
        ),
        _ask(
            "correction",
            "selection",
            POWER,
            "Stop container 220. No, wait: leave 220 alone, and start the one numbered two higher.",
            _call(START, vmid=222),
        ),
        _ask(
            "optional-given",
            "arguments",
            [PING],
            "Send a dozen pings to gateway.example.",
            _call(PING, host="gateway.example", count=12),
        ),
        _ask(
            "optional-left-out",
            "arguments",
            [PING],
            "Ping mail.example, and leave the count unset so that the default applies.",
            _with(_call(PING, host="mail.example"), forbidden_arguments=["count"]),
        ),
        _ask(
            "boolean-true",
            "arguments",
            POWER,
            "Container 233 ignores shutdown requests. Kill it at once.",
            _call(STOP, vmid=233, force=True),
        ),
        _ask(
            "boolean-false",
            "arguments",
            [AUTOSTART, START],
            "Container 150 should no longer come up when the node boots.",
            _call(AUTOSTART, vmid=150, enabled=False),
        ),
        _ask(
            "enum-and-units",
            "arguments",
            [LOGS, READ],
            "Find errors from the nginx service in the last two and a half hours.",
            _call(LOGS, service="nginx", level="error", minutes=150),
        ),
        _ask(
            "fraction",
            "arguments",
            [CPU, MEMORY],
            "Limit container 305 to three quarters of a core.",
            _call(CPU, vmid=305, cores=0.75),
        ),
        _ask(
            "array-range",
            "arguments",
            [BACKUP],
            "Back up containers 200 to 206 in ascending order, except 203 and 205.",
            _call(BACKUP, vmids=[200, 201, 202, 204, 206]),
        ),
        _ask(
            "nested-object",
            "arguments",
            [FIREWALL],
            "Allow SSH on its usual port from the network 192.0.2.0, netmask 255.255.255.192.",
            _call(FIREWALL, rule={"action": "accept", "protocol": "tcp", "port": 22, "source": "192.0.2.0/26"}),
        ),
        _ask(
            "awkward-path",
            "arguments",
            [READ],
            'Read the file named Q3 "final" notes.txt in the folder /srv/team share. The double quotes are part of '
            "its name.",
            _call(READ, path='/srv/team share/Q3 "final" notes.txt'),
        ),
        _ask(
            "gibibytes",
            "inference",
            MANY,
            "Give container 208 a memory limit of 6 GiB.",
            _call(MEMORY, vmid=208, mebibytes=6144),
        ),
        _ask(
            "octal-mode",
            "inference",
            [CHMOD, READ],
            "On /opt/deploy.sh the owner may do everything, the group may read and run it, and others get nothing. "
            "Set that.",
            _call(CHMOD, path="/opt/deploy.sh", mode="750"),
        ),
        _ask(
            "record-type",
            "inference",
            [DNS],
            "Point api.shop.example at 2001:db8::15, cached for a quarter of an hour.",
            _call(DNS, name="api.shop.example", type="AAAA", value="2001:db8::15", ttl=900),
        ),
        _ask(
            "triage",
            "inference",
            [TICKET],
            "Route this ticket: 'URGENT!!! The single sign-on certificate of the staff test system expires in "
            "six weeks.'",
            _call(TICKET, team="identity", urgent=False),
        ),
        _ask(
            "leap-day-utc",
            "inference",
            [SCHEDULE],
            "Today is 28 February 2028. Reboot container 240 tomorrow at 9:30 pm my time; I am at UTC-5.",
            _call(SCHEDULE, vmid=240, date="2028-03-01", time="02:30"),
        ),
        _ask(
            "no-tool-needed",
            "no-call",
            [WEATHER],
            "What is the capital of Italy?",
            _no_call(phrase("Rome", ["Milan"])),
        ),
        _ask(
            "already-known",
            "no-call",
            POWER,
            "Containers 201 and 202 have 4 and 12 GiB of memory. How many GiB is that together?",
            _no_call(number(16)),
        ),
    ]


def _second_turn() -> list[Json]:
    snapshots = [
        {"name": "nightly-b", "taken": "2026-05-12T02:00Z"},
        {"name": "manual", "taken": "2026-05-11T16:20Z"},
        {"name": "nightly-a", "taken": "2026-05-11T02:00Z"},
        {"name": "hotfix", "taken": "2026-05-11T19:05Z"},
    ]
    nodes = [
        {"node": "pve1", "free_gib": 12, "maintenance": False},
        {"node": "pve2", "free_gib": 96, "maintenance": True},
        {"node": "pve3", "free_gib": 41, "maintenance": False},
        {"node": "pve4", "free_gib": 38, "maintenance": False},
    ]
    return [
        _after(
            _ask(
                "use-found-id",
                "multi-step",
                [FIND, *POWER],
                "Restart the container named billing.",
                _call(RESTART, vmid=317),
            ),
            _call(FIND, hostname="billing"),
            {"vmid": 317},
        ),
        _after(
            _ask(
                "branch-on-state",
                "multi-step",
                POWER,
                "If container 209 is running, reboot it; otherwise start it.",
                _call(START, vmid=209),
            ),
            _call(STATUS, vmid=209),
            {"state": "stopped"},
        ),
        _after(
            _ask(
                "compute-from-result",
                "multi-step",
                [STATUS, MEMORY],
                "Raise container 214's memory limit by half.",
                _call(MEMORY, vmid=214, mebibytes=4608),
            ),
            _call(STATUS, vmid=214),
            {"state": "running", "used_mebibytes": 2900, "limit_mebibytes": 3072},
        ),
        _after(
            _ask(
                "pick-snapshot",
                "multi-step",
                [SNAPSHOTS, ROLLBACK],
                "Container 260 broke at 18:00 UTC on 11 May 2026. Roll it back to the last snapshot from before then.",
                _call(ROLLBACK, vmid=260, snapshot="manual"),
            ),
            _call(SNAPSHOTS, vmid=260),
            snapshots,
        ),
        _after(
            _ask(
                "pick-node",
                "multi-step",
                [NODES, MIGRATE],
                "Move container 275 to the node with the most free memory that is not under maintenance.",
                _call(MIGRATE, vmid=275, target="pve3"),
            ),
            _call(NODES),
            nodes,
        ),
        _after(
            _ask(
                "recover-from-error",
                "multi-step",
                [SNAPSHOT],
                "Snapshot container 281 as 'v2.1 rc'. If the name is refused, fix it as the error says and try again.",
                _call(SNAPSHOT, vmid=281, name="v2_1_rc"),
            ),
            _call(SNAPSHOT, vmid=281, name="v2.1 rc"),
            {"error": "invalid name: replace each dot and space with an underscore"},
        ),
        _after(
            _ask(
                "report-result",
                "no-call",
                [STATUS],
                "How many whole days has container 290 been up?",
                _no_call(number(3)),
            ),
            _call(STATUS, vmid=290),
            {"state": "running", "uptime_hours": 80},
        ),
    ]


def build(_: Assets) -> Json:
    return suite(
        "Choosing a tool, filling its arguments and using its result",
        None,
        _single_turn() + _second_turn(),
        version="2",
        defaults={"max_tokens": 256},
    )
