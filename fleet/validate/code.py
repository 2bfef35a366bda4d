"""Checking that `code` checks measure something: the reference answer passes, and code that does nothing fails."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from fleet.checks.code import code_request, empty_answer_request, problem_with
from fleet.core import ignore_event
from fleet.engine.plan import with_absolute_paths
from fleet.engine.recovery import recover
from fleet.engine.session import Session, start_ansible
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
    for index, (case, check) in enumerate(checks):
        if request := code_request(check, split_reasoning(case.reference_answer or "")[0], case.question()):
            requests[f"reference {index}"] = request
        if check.test:
            requests[f"idle {index}"] = empty_answer_request(check, case.question())
        if probe := case.code_probe():
            requests[f"imports {index}"] = probe
    replies = _run(requests, with_absolute_paths(selection)) if requests else {}
    for index, (case, check) in enumerate(checks):
        if (imports := replies.get(f"imports {index}")) and imports.exit_code:
            cause = (imports.stderr or "").strip().rpartition("\n")[2]
            yield SuiteProblem(case=case.id, problem=f"Its test cannot run, whatever the answer is ({cause}).")
            continue
        if case.reference_answer is not None and (problem := problem_with(check, replies.get(f"reference {index}"))):
            cause = " ".join(problem.split())
            yield SuiteProblem(
                case=case.id, problem=f"Its reference_answer fails code ({cause}). Correct one of the two."
            )
        if check.test and not problem_with(check, replies[f"idle {index}"]):
            yield SuiteProblem(
                case=case.id, problem="Code that does nothing passes its test. Make the test call the answer."
            )


def _run(requests: Mapping[str, CodeRequest], selection: Selection) -> dict[str, Reply]:
    with start_ansible(selection) as ansible, closing(Session(ansible, selection, (), ignore_event)) as session:
        session.connect((), with_pool=True)
        recover(session)  # The first reset would destroy what a killed run left uncollected.
        with session.pool.fresh("checking a suite") as sandbox:
            require_languages(sandbox, {request.language for request in requests.values()})
            replies = {reply.key: reply for reply in run_code(sandbox, "suite-check", requests)}
    for reply in replies.values():
        if reply.fault and is_outage(reply):
            raise OutageError(f"{sandbox.name} could not run the suite's code: {reply.fault.message}. Try again.")
    return replies
