"""The kinds of job. Each names a module with `perform(job, context)`, which returns the journal's record."""

KINDS = {
    "http": "agent_runner.context",
    "command": "agent_runner.jobs.command",
    "trial": "agent_runner.jobs.trial",
    "code": "agent_runner.jobs.code",
}
