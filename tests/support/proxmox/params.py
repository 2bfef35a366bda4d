"""Parameter verification. A rule takes the text that was sent and returns its value, or raises ValueError."""

import re

from tests.support.proxmox.model import bad_parameters, properties, split_list

UNKNOWN = "property is not defined in schema and the schema does not allow additional properties"


def boolean(sent):
    if sent not in ("0", "1"):
        raise ValueError(f"type check ('boolean') failed - got '{sent}'")
    return int(sent)


def integer(least=0, most=999999999):
    def rule(sent):
        if not re.fullmatch(r"[+-]?\d+", sent):
            raise ValueError(f"type check ('integer') failed - got '{sent}'")
        if int(sent) < least:
            raise ValueError(f"value must have a minimum value of {least}")
        if int(sent) > most:
            raise ValueError(f"value must have a maximum value of {most}")
        return int(sent)

    return rule


def number(sent):
    if not re.fullmatch(r"\d+(\.\d+)?", sent):
        raise ValueError(f"type check ('number') failed - got '{sent}'")
    return sent


def text(longest=65536, pattern=None, what="value"):
    def rule(sent):
        if len(sent) > longest:
            raise ValueError(f"value may only be {longest} characters long")
        if pattern and not re.fullmatch(pattern, sent, re.ASCII):
            raise ValueError(f"invalid format - invalid {what} '{sent}'")
        return sent

    return rule


def one_of(*choices):
    def rule(sent):
        if sent not in choices:
            raise ValueError(f"value '{sent}' does not have a value in the enumeration '{', '.join(choices)}'")
        return sent

    return rule


def tags(sent):
    if not all(re.fullmatch(r"\w[\w+.-]*", tag, re.ASCII) for tag in split_list(sent)):
        raise ValueError("invalid format - invalid characters in tag")
    return sent


def network(sent):
    values = properties(sent)
    known = {
        "name",
        "bridge",
        "firewall",
        "gw",
        "gw6",
        "hwaddr",
        "ip",
        "ip6",
        "link_down",
        "mtu",
        "rate",
        "tag",
        "type",
    }
    if "name" not in values or not known.issuperset(values):
        raise ValueError("invalid format - format error")
    if not re.fullmatch(r"dhcp|manual|\d+(\.\d+){3}/\d+", values.get("ip", "dhcp")):
        raise ValueError("invalid format - format error\nip: invalid format - unable to parse ipv4 address/mask")
    return sent


vmid = integer(100)
snapname = text(40, r"[A-Za-z][\w-]+", "configuration ID")
hostname = text(255, r"([^\W_]([A-Za-z0-9-]*[^\W_])?\.)*[^\W_]([A-Za-z0-9-]*[^\W_])?", "DNS name")

OPTIONS = {
    **dict.fromkeys(("arch", "features", "mp[n]", "nameserver", "ostype", "rootfs", "searchdomain"), text()),
    **dict.fromkeys(("startup", "timezone", "lock"), text()),
    **dict.fromkeys(("console", "onboot", "protection", "template", "unprivileged"), boolean),
    "cores": integer(1, 8192),
    "cpulimit": number,
    "cpuunits": integer(0, 500000),
    "description": text(8192),
    "hostname": hostname,
    "memory": integer(16),
    "net[n]": network,
    "swap": integer(),
    "tags": tags,
}


def verify(sent, rules, required):
    errors = {key: "property is missing and it is not optional" for key in required if key not in sent}
    values = {}
    for key, value in sent.items():
        rule = rules.get(re.sub(r"\d+$", "[n]", key))
        try:
            if rule is None:
                raise ValueError(UNKNOWN)
            values[key] = rule(value)
        except ValueError as error:
            errors[key] = str(error)
    if errors:
        raise bad_parameters(errors)
    return values
