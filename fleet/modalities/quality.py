"""Refusing to take a count of valid output for a measure of quality."""

from fleet.errors import InputError
from fleet.results.config import ModalityName
from fleet.results.summary import Measure

GRADER_OPTIONS = {"tts": "--stt-model", "imagegen": "--vision-model"}
"""For each modality that needs a second model to check its content, the option that names one."""


def require_quality(suite: str, modality: ModalityName, measures: Measure) -> None:
    """Raise `InputError` unless the suite's pass rate is one that `--fail-under` can hold to a threshold."""
    if measures == "valid_output":
        raise InputError(
            f"--fail-under needs a pass rate, but nothing checks the content of {suite}, so it would only count "
            f"valid output. Name a model to check it with {GRADER_OPTIONS[modality]}, or leave --fail-under out."
        )
