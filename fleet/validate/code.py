"""Proving that `code` checks measure something: the reference answer passes, and code that does nothing fails."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from fleet.checks.code import code_request, problem_with
from fleet.engine.ledger import reap
from fleet.engine.options import unheard
from fleet.engine.plan import pin
from fleet.engine.session import start_ansible
from fleet.engine.site import Site
from fleet.errors import OutageError
from fleet.modalities.chat_case import InferenceCase
from fleet.results.config import Selection
from fleet.results.journal import is_outage
from fleet.sandbox.code import require_languages, run_code
from fleet.suite.model import Case, Suite
from fleet.validate.cases import SuiteProblem
from fleet.wire.chat import split_reasoning
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest


def validate_code(suite: Suite[Case], selection: Selection) -> Iterator[SuiteProblem]:
    """Of `selection`, the inventory and the sandboxes are used."""
    checks = [(case, case.code) for case in suite.cases if isinstance(case, InferenceCase) and case.code]
    requests: dict[str, CodeRequest] = {}
    for place, (case, check) in enumerate(checks):
        if request := code_request(check, split_reasoning(case.reference_answer or "")[0]):
            requests[f"reference {place}"] = request
        if check.test:
            requests[f"idle {place}"] = CodeRequest(check.language, "", check.test, check.timeout_s)
    replies = _run(requests, pin(selection)) if requests else {}
    for place, (case, check) in enumerate(checks):
        if case.reference_answer is not None and (problem := problem_with(check, replies.get(f"reference {place}"))):
            cause = " ".join(problem.split())
            yield SuiteProblem(case=case.id, problem=f"Its reference_answer fails code ({cause}). Mend one of the two.")
        if check.test and not problem_with(check, replies[f"idle {place}"]):
            yield SuiteProblem(
                case=case.id, problem="Code that does nothing passes its test. Make the test call the answer."
            )


def _run(requests: Mapping[str, CodeRequest], selection: Selection) -> dict[str, Reply]:
    with start_ansible(selection) as ansible, closing(Site(ansible, selection, (), unheard)) as site:
        site.connect((), sandboxes=True)
        reap(site)  # The first reset would destroy what a killed run left uncollected.
        with site.pool.fresh("checking a suite") as sandbox:
            require_languages(sandbox, {request.language for request in requests.values()})
            replies = {reply.key: reply for reply in run_code(sandbox, "suite-check", requests)}
    for reply in replies.values():
        if reply.fault and is_outage(reply):
            raise OutageError(f"{sandbox.name} could not run the suite's code: {reply.fault.message}. Try again.")
    return replies
