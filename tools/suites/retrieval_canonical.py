"""Retrieval among near twins. Frozen: a test holds its hash, so that scores stay comparable between releases."""

from tools.answers import Json, suite
from tools.assets import Assets

# Each pair is two documents that share most of their words, each with the query that only it answers.
TWINS = {
    "direction": [
        (
            "To move a container from local disk to shared storage, stop it and choose the shared pool as target.",
            "put a locally stored container on the shared pool",
            "To move a container from shared storage to local disk, stop it and choose the local pool as target.",
            "take a container off the shared pool",
        ),
        (
            "Convert a CSV file to JSON by reading each row into an object keyed by the header.",
            "I have comma-separated data and need JSON",
            "Convert a JSON file to CSV by writing each object as a row under a common header.",
            "I have JSON and need comma-separated data",
        ),
        (
            "A forward DNS lookup takes a host name and returns its address.",
            "I know the machine's name and want its IP",
            "A reverse DNS lookup takes an address and returns its host name.",
            "I know the machine's IP and want its name",
        ),
        (
            "Inbound firewall rules decide which outside hosts may open connections to the server.",
            "stop strangers from reaching my server",
            "Outbound firewall rules decide which outside hosts the server may open connections to.",
            "stop my server from reaching the internet",
        ),
        (
            "Promoting a replica makes it the primary database, which accepts writes.",
            "turn the standby into the leader",
            "Demoting the primary makes it a replica database, which refuses writes.",
            "turn the leader into a standby",
        ),
        (
            "When we owe a supplier money, the amount is recorded under accounts payable.",
            "bills that we still have to settle",
            "When a customer owes us money, the amount is recorded under accounts receivable.",
            "bills that clients still have to settle",
        ),
        (
            "Growing a volume: extend the partition first, then the file system.",
            "steps to make a disk bigger",
            "Shrinking a volume: reduce the file system first, then the partition.",
            "steps to make a disk smaller",
        ),
        (
            "A message encrypted with the recipient's public key can be read only by that recipient.",
            "keep a message secret from everyone else",
            "A message signed with the sender's private key can have come only from that sender.",
            "prove who wrote a message",
        ),
    ],
    "negation": [
        (
            "Upgrading with a restart: install the package, then reboot during the maintenance window.",
            "upgrade when downtime is acceptable",
            "Upgrading without a restart: install the package, then apply the live patch.",
            "upgrade when I cannot reboot",
        ),
        (
            "Returns with a receipt are refunded to the original card.",
            "bringing goods back, I kept the proof of purchase",
            "Returns without a receipt are refunded as store credit.",
            "bringing goods back, I lost the proof of purchase",
        ),
        (
            "The warranty covers failed fans, power supplies and drives.",
            "which repairs are free",
            "The warranty excludes spilled liquids, drops and lightning.",
            "which repairs must I pay for",
        ),
        (
            "If the host answers ping but the site is down, check the web service.",
            "machine is reachable, page does not load",
            "If the host does not answer ping and the site is down, check power and cabling.",
            "machine is unreachable, page does not load",
        ),
        (
            "Removing a user while keeping their files: disable the account and archive the home folder.",
            "offboard someone but do not delete their data",
            "Removing a user along with their files: disable the account and erase the home folder.",
            "offboard someone and do not keep their data",
        ),
        (
            "Staff with administrator rights install software from the vendor's site.",
            "add a program as a privileged user",
            "Staff without administrator rights install software from the self-service catalogue.",
            "add a program as an unprivileged user",
        ),
        (
            "A request that is safe to repeat, such as a read, is retried automatically.",
            "what happens when an idempotent call fails",
            "A request that is not safe to repeat, such as a payment, is reported to the caller.",
            "what happens when a non-idempotent call fails",
        ),
        (
            "Devices enrolled in management connect to the corporate network.",
            "which Wi-Fi for a company-controlled phone",
            "Devices not enrolled in management connect to the visitor network.",
            "which Wi-Fi for an unmanaged phone",
        ),
    ],
    "condition": [
        (
            "Purchases under 500 euros are approved by the team lead.",
            "who signs off a 120 euro order",
            "Purchases over 500 euros are approved by the finance director.",
            "who signs off a 9,000 euro order",
        ),
        (
            "From Monday to Friday, report outages to the service desk.",
            "the system broke on Wednesday",
            "On Saturday and Sunday, report outages to the on-call engineer.",
            "the system broke at the weekend",
        ),
        (
            "Before a migration, lower the DNS lifetime and take a full backup.",
            "how to prepare for the move",
            "After a migration, raise the DNS lifetime and take a full backup.",
            "what to do once the move is finished",
        ),
        (
            "An incremental backup copies what changed since the last backup of any kind.",
            "backup type that needs the whole chain to restore",
            "A differential backup copies what changed since the last full backup.",
            "backup type that grows daily until the next full one",
        ),
        (
            "Status 401 means that the server does not know who the caller is.",
            "error for missing credentials",
            "Status 403 means that the server knows who the caller is and refuses.",
            "error for a logged-in user who lacks permission",
        ),
        (
            "The recovery point objective limits how much recent data an outage may lose.",
            "how many minutes of writes can we afford to drop",
            "The recovery time objective limits how long an outage may last.",
            "how quickly must we be running again",
        ),
        (
            "Scaling up gives one server more processors and memory.",
            "handle load with a bigger machine",
            "Scaling out gives the service more servers with the same processors and memory.",
            "handle load with additional machines",
        ),
        (
            "A false positive is an alert that fires although nothing is wrong.",
            "we were paged for no reason",
            "A false negative is an alert that stays silent although something is wrong.",
            "it broke and nobody was paged",
        ),
    ],
}
SERVICES = (
    "billing",
    "search",
    "mail",
    "payroll",
    "wiki",
    "chat",
    "inventory",
    "analytics",
    "checkout",
    "calendar",
    "telephony",
    "recruiting",
)
STAGES = {"production": "live", "staging": "pre-release", "development": "dev"}
# A fact, the values that it may take, and a question about it in other words.
FACTS = {
    "backup": (
        "The {stage} {service} service is backed up every {value} hours.",
        (2, 4, 6, 12),
        "how often do we save a copy of {service} in the {stage} environment",
    ),
    "owner": (
        "The {stage} {service} service is maintained by the {value} team.",
        ("platform", "core", "edge"),
        "who is responsible for {service} in the {stage} environment",
    ),
    "logs": (
        "The {stage} {service} service keeps its logs for {value} days.",
        (7, 14, 30, 90),
        "log retention of {service} in the {stage} environment",
    ),
    "site": (
        "The {stage} {service} service runs in the {value} data centre.",
        ("Dublin", "Oslo", "Madrid"),
        "where is {service} hosted in the {stage} environment",
    ),
    "window": (
        "The {stage} {service} service is patched on {value} nights.",
        ("Monday", "Tuesday", "Thursday"),
        "when does {service} get its updates in the {stage} environment",
    ),
    "memory": (
        "The {stage} {service} service is limited to {value} GiB of memory.",
        (2, 8, 16, 32),
        "how much RAM may {service} use in the {stage} environment",
    ),
}


def build(assets: Assets) -> Json:
    rng, corpus, cases = assets.random, list[Json](), list[Json]()

    def add(category: str, text: str, query: str | None, **fields: str) -> None:
        name = f"doc-{len(corpus) + 1:03}"
        corpus.append({"id": name, "text": text})
        if query:
            cases.append(
                {"id": f"query-{len(cases) + 1:03}", "category": category, **fields, "query": query, "relevant": [name]}
            )

    for category, pairs in TWINS.items():
        for first, first_query, second, second_query in pairs:
            add(category, first, first_query)
            add(category, second, second_query)
    for service in SERVICES:
        for fact, (text, values, question) in FACTS.items():
            asked, reworded = rng.choice(list(STAGES)), fact in ("owner", "site", "memory")
            for stage, synonym in STAGES.items():
                query = (
                    question.format(service=service, stage=synonym if reworded else stage) if stage == asked else None
                )
                priority = {"priority": "P0"} if fact == "logs" and service in SERVICES[:2] else {}
                add(
                    "entity-reworded" if reworded else "entity",
                    text.format(stage=stage, service=service, value=rng.choice(values)),
                    query,
                    **priority,
                )
    rng.shuffle(corpus)
    return suite("Frozen retrieval set in which every answer has a near twin", "embeddings", cases, k=1, corpus=corpus)
