"""Cases that load, but that would tell nothing about a model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fleet.modalities import modality_for
from fleet.modalities.chat_case import InferenceCase
from fleet.modalities.inference import ChatModality
from fleet.record import Record
from fleet.results.config import Profile, Settings
from fleet.suite.model import Suite
from fleet.wire.chat import Answer, split_reasoning


class SuiteProblem(Record):
    case: str
    problem: str


def validate_cases(suite: Suite[Any]) -> list[SuiteProblem]:
    """Found without a model or a sandbox. `fleet.validate.code` tries the `code` checks."""
    modality = modality_for(suite)
    if issubclass(modality, ChatModality):
        grader = modality(suite, Profile(), Settings(judge_model="unused"), Path())
        found = ((case, problem) for case in suite.cases for problem in _chat_problems(grader, case))
    else:
        found = ((case, problem) for case in suite.cases for problem in _other_problems(suite, case))
    return [SuiteProblem(case=case.id, problem=problem) for case, problem in found]


def _chat_problems(grader: ChatModality[Any], case: InferenceCase) -> Iterator[str]:
    # A case that only asks for no tool call is meant to pass whatever the reply says.
    only_no_call = case.tool_calls == () and len(list(case.checks())) == 1
    if not (case.code or case.judge or only_no_call):
        # The checks alone: a run fails an empty answer anyway, but such a case passes any other nonsense.
        if all(finding.passed for finding in grader.findings(case, Answer("")).values()):
            yield "An empty answer satisfies its checks. Add one that only a right answer passes."
        elif grader.grade_answer(case, Answer(case.question().strip()), None).passed:
            yield "An echo of the prompt passes. Check for something that the prompt does not hold."
    if case.reference_answer is not None:
        grade = grader.grade_answer(case, Answer(*split_reasoning(case.reference_answer)), None)
        for check in grade.checks:
            if not check.passed:
                yield f"Its reference_answer fails {check.check} ({check.detail}). Fix one of the two."


def _other_problems(suite: Suite[Any], case: Any) -> Iterator[str]:
    if suite.modality == "stt" and case.max_wer >= 1:
        yield "With a max_wer of 1 or more, a transcript with every word wrong passes. Lower it."
    if suite.modality == "embeddings" and len(suite.options.corpus) - len(case.relevant) < suite.options.k:
        yield "Any ranking has a relevant document in the top k. Add documents, or lower k."
