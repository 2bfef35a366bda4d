"""Check every request that the tests sent to the Proxmox stand-in against the real API's schema.

Usage: check_pve_requests.py DATA_FOLDER [LOG]. The log defaults to $PVE_REQUEST_LOG. Nothing is shared with the
stand-in's own verification, so a mistake made in both the client and the stand-in shows here.
"""

import ipaddress
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

TYPES = {"boolean": r"[01]", "integer": r"-?\d+", "number": r"-?\d+(\.\d+)?"}
LABEL = r"[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?"
FORMATS = {
    "dns-name": rf"({LABEL}\.)*{LABEL}",
    "mac-addr": r"[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}",
    "pve-configid": r"[a-zA-Z][\w-]+",
    "pve-configid-list": r"([a-zA-Z][\w-]+[,; ]*)*",
    "pve-node": LABEL,
    "pve-poolid": r"[\w.-]+(/[\w.-]+){0,2}",
    "pve-storage-id": r"[a-zA-Z][\w.-]*[a-zA-Z0-9]",
    "pve-tag-list": r"[,; ]*(\w[\w+.-]*([,; ]+|$))*",
}


def value_faults(value, rule):
    if not re.fullmatch(TYPES.get(rule.get("type"), r"(?s).*"), value):
        yield f"is not of type {rule['type']}"
    elif rule.get("type") in ("integer", "number"):
        if not float(rule.get("minimum", "-inf")) <= float(value) <= float(rule.get("maximum", "inf")):
            yield "is out of range"
    elif not rule.get("minLength", 0) <= len(value) <= rule.get("maxLength", len(value)):
        yield "has a bad length"
    if value not in rule.get("enum", [value]):
        yield f"is not one of {rule['enum']}"
    if "pattern" in rule and not re.fullmatch(rule["pattern"].replace("(?^:", "(?:"), value):
        yield "does not match its pattern"
    form = rule.get("format")
    if isinstance(form, dict):
        default = next((key for key, part in form.items() if part.get("default_key")), "")
        parts = dict(part.split("=", 1) if "=" in part else (default, part) for part in value.split(",") if part)
        yield from parameter_faults(parts, form)
    elif form in FORMATS and not re.fullmatch(FORMATS[form], value, re.ASCII):
        yield f"is not a {form}"
    elif form == "ipv4" or (form == "pve-ipv4-config" and value not in ("dhcp", "manual")):
        try:
            ipaddress.IPv4Interface(value)
        except ValueError:
            yield f"is not a {form}"


def parameter_faults(sent, rules):
    for name, rule in rules.items():
        if not rule.get("optional") and name not in sent:
            yield f"{name} is missing"
    for name, value in sent.items():
        rule = rules.get(name) or rules.get(re.sub(r"\d+$", "[n]", name))
        if rule is None:
            yield f"{name} is not a parameter"
            continue
        if rule.get("requires", name) not in sent:
            yield f"{name} needs {rule['requires']}"
        yield from (f"{name}={value[:60]!r} {fault}" for fault in value_faults(value, rule))


def check(request, schema):
    """The route that the request took, and what is wrong with it."""
    method = request["method"]
    for path, methods in schema.items():
        found = re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", path), request["path"])
        if found and method in methods:
            rules = methods[method]["parameters"].get("properties", {})
            return f"{method} {path}", list(parameter_faults(request["params"] | found.groupdict(), rules))
    return f"{method} {request['path']}", ["no such route"]


def main(data, log=None):
    schema = json.loads(Path(data, "pve-api-subset.json").read_text())
    lines = Path(log or os.environ["PVE_REQUEST_LOG"]).read_text().splitlines()
    if not lines:
        sys.exit("The log of Proxmox requests is empty, so nothing was checked.")
    results = [check(json.loads(line), schema) for line in lines]
    faults = Counter(f"{route}: {fault}" for route, found in results for fault in found)
    for fault, count in faults.most_common():
        print(f"{count} x {fault}")
    print(f"{len(lines)} Proxmox requests on {len({route for route, _ in results})} routes, {faults.total()} faults")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(*sys.argv[1:])
