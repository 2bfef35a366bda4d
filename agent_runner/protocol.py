"""The runner's protocol: how it is called, the jobs that it takes, the records that it writes, and its faults.

The controller uploads a plan, `<id>.plan`, with one `Job` on each line, and starts a batch. A detached process does
the jobs and appends one record for each to `<id>.journal`. It holds `<id>.lock` while it lives, and leaves in
`<id>.end` why it stopped early, if it did. A newer runner must still read these files as an older one writes them.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict, get_args

JOB_MODULES = {
    "http": "agent_runner.jobs.request",
    "command": "agent_runner.jobs.command",
    "trial": "agent_runner.jobs.trial",
    "code": "agent_runner.jobs.code",
}
"""For each kind of job, the module whose `perform(job, context)` does it and returns its record."""


class Call(TypedDict, total=False):
    """One line of JSON on standard input, followed by the bytes of `files`. Repeating a call does no harm.

    The runner prints `rpc.MARK`, one line of JSON and a payload. The line has `failure` if the call failed.
    A call that asks for nothing below `start` is answered with `batches` and `python`.
    """

    files: list[tuple[str, int, int, bool]]  # Name, offset, size, and whether zlib packed it.
    start: BatchSettings
    stop: bool  # End every batch, and drop what is in flight.
    clean: bool  # Remove the work folder. Answered with `removed` and `left`.
    fetch: list[tuple[str, int, int]]  # Name, offset and size. The payload is those bytes.
    batch: str  # The payload is this batch's journal, packed. Answered with `more` and, once it has ended, `why`.
    offset: int
    wait: float


class BatchSettings(TypedDict, total=False):
    """These hold keys, so they are never written to a file."""

    id: str
    concurrency: int
    timeout: float | None  # The user's `--timeout`. See `agent_runner.deadline`.
    max_retries: int
    endpoint: EndpointSettings | None
    secrets: list[str]
    probe: Job | None  # A job that is known to work, which tells a broken endpoint from a case that fails alone.
    patience: float  # Seconds after which a batch that nobody collects from stops.


class EndpointSettings(TypedDict, total=False):
    url: str
    authorization: str | None
    query: str
    key: str | None
    public: list[str]  # Secrets that the suite spells out, which are therefore left in answers.
    partly_public: list[str]  # Secrets that hold a word of the suite. A check may look for that word.
    models: list[str]  # What a reply may call the model. Empty until the warm-up has answered.
    deployment: str | None  # The LiteLLM deployment that answered the warm-up.
    fields: dict[str, Any]  # What turns off a proxy's cache and fallbacks, for a command's requests.
    chat_fields: dict[str, Any]  # The same for the server's prompt cache, in chat requests only.
    counts_streams: bool  # Whether the server takes `stream_options`.
    reasoning_tokens: int  # Added to the token limit of a model that reasons.
    reasons: bool  # Whether it reasoned in the warm-up.


class Job(TypedDict, total=False):
    key: str  # Copied to the record.
    kind: Literal["http", "command", "trial", "code"]
    timeout: float  # In place of the batch's.
    answer_s: float  # In place of the timeout, for answering only.
    # http
    route: str  # Below the endpoint's URL.
    url: str  # In place of `route`: fetched without the key.
    query: str
    headers: dict[str, str]
    json: dict[str, Any]  # The body. With `parts` too: the members of it that the runner may read and change.
    parts: list[Any]  # The body in pieces. See `agent_runner.http.body`.
    type: str  # The content type of `parts`.
    save: bool  # Keep the reply's body in a file, as an `artifact`.
    most_bytes: int  # The largest unstreamed reply, if not the usual 2 MiB.
    models: list[str]  # In place of the endpoint's.
    # command
    argv: list[str]
    stdin: str
    env: dict[str, str]
    # trial: each action's `do` names a method in `agent_runner.jobs.trial`
    actions: list[dict[str, Any]]
    # code
    language: str
    code: str
    test: str | None
    timeout_s: float


class JobRecord(TypedDict, total=False):
    """The raw facts about one job. The controller reads it as a `fleet.wire.reply.Reply`."""

    key: str
    id: str  # Unique to the line.
    started: float  # Seconds since the epoch.
    wall_s: float
    ttft_s: float
    fault: dict[str, str]  # A `kind` from below, and a `message`.
    # http. For a trial, `body` has one result for each action, and `artifact` is the archive of its evidence.
    retries: int
    status: int
    headers: dict[str, str]
    body: Any  # Parsed JSON, with a stream folded into the unstreamed form; otherwise the text.
    artifact: dict[str, Any]  # `sha256`, which is also the file's name, and `bytes`.
    last_token_s: float
    reasoning_allowance: int  # Tokens that were added to the request's limit.
    dropped: list[str]  # Parameters that the server refused, and that were left out.
    # command and code
    exit_code: int
    stdout: str
    stderr: str
    reached_end: bool | None


# The model's own failures. They are final, and the attempt is scored as failed.
Limit = Literal[
    "deadline",  # Still answering when its time was up.
    "context_overflow",  # The input is longer than the model can take.
    "truncated",  # It reached its token limit, and the server sent an error in place of the text.
    "loop",  # It repeats itself, or never ends.
    "bad_tool_call",  # The server could not parse the tool call that it wrote.
    "content_filter",  # A content policy blocked the prompt or the answer.
    "refused",  # The server keeps refusing this request, though it answers the probe.
]
# Outages that another try may cure.
TransientOutage = Literal[
    "connection",
    "silence",  # Nothing came in time.
    "cut",  # The reply ended early.
    "stream_error",  # An error inside a reply whose status is 200.
    "garbage",  # Empty, or not what the route returns.
    "rate_limit",
    "server_error",
    "loading",  # The server is still loading its model.
    "other_model",
    "cached",
]
# Outages that last until someone changes something.
LastingOutage = Literal[
    "auth",
    "quota",  # The key's budget is spent.
    "rejected",  # Any other 4xx, or an input that the chat template or the image decoder refuses.
    "unsupported",  # The model or server cannot take this kind of input.
    "redirect",
    "too_large",  # From an endpoint. Code that prints too much has this kind too, and has failed.
    "exit",  # A command ended with an error, which may hide an outage behind it.
    "not_found",  # A command could not be started.
    "sandbox",
    "runner",  # A fault in the runner itself.
]

LIMITS = frozenset(get_args(Limit))
RETRIED = frozenset(get_args(TransientOutage))


def is_outage(kind: str, status: int | None) -> bool:
    """Whether a fault says nothing about the model. `status` is the record's HTTP status, if it has one."""
    return kind not in LIMITS and not (kind == "too_large" and status is None)


def row_kind(kind: str) -> str:
    """The name under which rows store a fault."""
    return "timeout" if kind == "deadline" else kind
