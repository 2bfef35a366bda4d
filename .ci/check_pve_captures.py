"""Hold the Proxmox stand-in to answers that were recorded from real nodes.

Usage: check_pve_captures.py DATA_FOLDER. Each recording in captures/proxmox/ is replayed, in order, against a stand-in
that starts with the same version, guests and rights. Statuses, reasons, bodies, task outcomes and task logs must be
equal. Values that differ between any two nodes, such as digests and addresses, must have the same type or form.
"""

import json
import re
import sys
from pathlib import Path

import requests

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.support.proxmox import StandIn, Storage, Timing  # noqa: E402
from tests.support.proxmox.client import connect, outcome  # noqa: E402

NODE = "pve1"
# fleet reads no usage figure, so the stand-in need not give them.
USAGE = re.compile(r"cpus?|disk(read|write)?|max(disk|swap|cpu|mem)|mem(host)?|net(in|out)|uptime|pressure\w+")
SAME_TYPE = {"digest", "pid", "pstart", "repoid", "snaptime", "starttime", "version"}
SAME_FORM = {
    r"(?<=^UPID:pve1)(:[0-9A-F]{8}){3}": ":PROCESS",
    r"\b[0-9A-F]{2}(:[0-9A-F]{2}){5}\b": "UPPER-CASE-MAC",
    r"\b[0-9a-f]{2}(:[0-9a-f]{2}){5}\b": "lower-case-mac",
    r"\b(?!127\.)\d+(\.\d+){3}\b": "IPV4",
    r"\bfe80::[0-9a-f:]+": "LINK-LOCAL",
    r"(\d+/)?(vm|subvol|base)-(\d+)-disk-0(\.\w+)?": r"DISK-OF-\3",
    r"size=\d+[GT]": "SIZE",
}
NOT_SERVED = re.compile(r"/firewall/|oci-")  # fleet calls none of these. The stand-in must say so, with 501.
# This recording's rights on its source container were widened between requests: the request's index, and the right.
LATER_RIGHTS = {"pve-9.2-clone-running.json": {2: "VM.Clone", 5: "VM.Audit", 6: "VM.Snapshot"}}
SOURCE = 321


def comparable(value, key=None):
    if key in SAME_TYPE:
        return type(value).__name__
    if isinstance(value, dict):
        ignored = {"swap"} if "ha" in value else set()  # A usage figure in a status, and a setting in a configuration.
        ignored |= {"status"} if value.get("type") == "node" else set()  # The recorded nodes reported no statistics.
        return {k: comparable(v, k) for k, v in value.items() if k not in ignored and not USAGE.fullmatch(k)}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if isinstance(value, str):
        for pattern, form in SAME_FORM.items():
            value = re.sub(pattern, form, value)
    return value


def differences(real, ours, where):
    if isinstance(real, dict) and isinstance(ours, dict):
        for key in sorted(real.keys() | ours.keys()):
            yield from differences(real.get(key, "(absent)"), ours.get(key, "(absent)"), f"{where}.{key}")
    elif isinstance(real, list) and isinstance(ours, list) and len(real) == len(ours):
        for index, pair in enumerate(zip(real, ours, strict=True)):
            yield from differences(*pair, f"{where}[{index}]")
    elif real != ours or type(real) is not type(ours):
        yield f"{where}: Proxmox gave {real!r}, the stand-in {ours!r}"


def data_of(recording, label):
    return next(call["body"]["data"] for call in recording if call.get("label") == label)


def set_up(pve, recording):
    """Give the stand-in the version, rights and guests that the recording's first answers show."""
    pve.audited = False
    pve.nodes = {NODE: True}
    pve.storages["local-lvm"] = Storage("btrfs")  # What the recorded nodes had under that name.
    pve.version = tuple(map(int, data_of(recording, "version")["release"].split(".")))
    granted = data_of(recording, "permissions")
    pve.acl = {path: set(rights) for path, rights in granted.items() if all(rights.values())}
    for row in data_of(recording, "resources vm"):
        state = {"running": row["status"] == "running", "pool": row.get("pool"), "tags": row.get("tags", "")}
        add_container(pve, row["vmid"], row["name"], template=row["template"] or None, **state)


def add_container(pve, vmid, name, **options):
    pve.add_container(vmid, name, node=NODE, memory=1024, docker=False, **options)


def replay(pve, call):
    """The stand-in's answer, with the fields that the recorded call has."""
    path = call["path"] if "label" in call else f"nodes/{NODE}/{call['path']}"
    secret = "wrong" if call.get("label") == "bad token" else pve.secret
    with requests.Session() as session:
        session.trust_env = False
        answer = session.request(
            call["method"],
            f"https://{pve.host}:{pve.port}/api2/json/{path}",
            headers={"Authorization": f"PVEAPIToken={pve.authid}={secret}"},
            verify=str(pve.ca_path),
            timeout=30,
            **{"data" if call["method"] in ("POST", "PUT") else "params": call["params"]},
        )
    body = answer.json() if answer.content else ""
    ours = {"status": answer.status_code, "reason": answer.reason, "body": body, "exitstatus": None}
    if body and str(upid := body["data"]).startswith("UPID:"):
        api = connect(pve.env)
        ours["exitstatus"] = outcome(api, upid)
        task = api.nodes(NODE).tasks(upid)
        ours |= {"task": task.status.get(), "task_log": [line["t"] for line in task.log.get()]}
    return {field: value for field, value in ours.items() if field in call}


def digest_in(answer):
    data = answer["body"] and answer["body"]["data"]
    return data.get("digest") if isinstance(data, dict) else None


def check(path):
    """Yields, for each recorded call, how the stand-in's answer differs; None for a route that it does not serve."""
    recording = json.loads(path.read_text())
    later_rights = LATER_RIGHTS.get(path.name, {})
    digests = {}  # A write quotes the digest that an earlier read gave, so the stand-in must get its own back.
    with StandIn(timing=Timing(task=0, sample=3600)) as pve:
        if later_rights:
            set_up(pve, json.loads(path.with_name("pve-9.2.json").read_text()))
            add_container(pve, SOURCE, "tmpl", tags="agent", onboot=1)
            pve.acl[f"/vms/{SOURCE}"] = set()
        else:
            set_up(pve, recording)
        for index, call in enumerate(recording):
            if index in later_rights:
                pve.acl[f"/vms/{SOURCE}"].add(later_rights[index])
            params = {key: digests[value] if key == "digest" else value for key, value in call["params"].items()}
            ours = replay(pve, call | {"params": params})
            digests[digest_in(call)] = digest_in(ours)
            if NOT_SERVED.search(call["path"]) and ours["status"] == 501:
                yield None
                continue
            real = {field: value for field, value in call.items() if field not in ("label", "method", "path", "params")}
            where = f"{path.name} #{index} {call['method']} {call['path']}: answer"
            yield list(differences(comparable(real), comparable(ours), where))


def main(data):
    paths = sorted(Path(data, "captures/proxmox").glob("*.json"))
    if not paths:
        sys.exit(f"{data}/captures/proxmox holds no recording, so nothing was checked.")
    results = [result for path in paths for result in check(path)]
    compared = [result for result in results if result is not None]
    for result in filter(None, compared):
        print(*result, sep="\n")
    differing = sum(map(bool, compared))
    print(
        f"{len(compared)} recorded Proxmox answers compared, {differing} differ; "
        f"{len(results) - len(compared)} more are of routes that the stand-in does not serve"
    )
    sys.exit(bool(differing))


if __name__ == "__main__":
    main(*sys.argv[1:])
