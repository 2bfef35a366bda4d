"""One row for each planned attempt, and what each modality adds to it."""

from typing import Any, Literal

from pydantic import Field

from fleet.record import Record
from fleet.results.config import ModalityName

Status = Literal["passed", "failed", "error"]


class RowError(Record):
    """Why a row was never graded, or, on a failed row, what kept the model from giving a usable answer."""

    kind: str
    """On failed rows `timeout`, `context_overflow`, `loop`, `truncated`, `format` or `exit`; others name an outage."""
    message: str


class CheckOutcome(Record):
    check: str
    """The case's field, such as `expected_contains`."""
    passed: bool
    detail: str | None = None


class Row(Record):
    agent: str
    host: str
    model: str | None
    id: str
    attempt: int = Field(ge=1)
    status: Status
    passed: bool
    reward: float | None
    """Null when the row was never graded."""
    category: str | None = None
    priority: str | None = None
    prompt: str | None = None
    response: str | None = None
    failure_category: str | None = None
    error: RowError | None = None
    checks: tuple[CheckOutcome, ...] = ()
    inputs: tuple[str, ...] = ()
    """The case's images or audio, relative to the run folder."""
    evidence_complete: bool = True
    metadata: dict[str, Any] = Field(default_factory=dict)

    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    cached_tokens: int | None = None
    wall_s: float | None = None
    tps: float | None = None
    ttft_s: float | None = None
    decode_tps: float | None = None
    cost_usd: float | None = None
    retries: int | None = None


class InferenceRow(Row):
    reasoning: str | None = None
    tool_calls: tuple[dict[str, Any], ...] = ()

    reference_answer: str | None = None
    answer: tuple[str, ...] = ()
    """The accepted answers. What the agent said is in `response` and `stated_answer`."""
    choices: tuple[str, ...] = ()
    expected_contains: tuple[str, ...] = ()
    expected_all_contains: tuple[str, ...] = ()
    forbidden_contains: tuple[str, ...] = ()
    exact_match: str | None = None
    regex_match: str | None = None
    expected_number: float | None = None
    json_schema: Any = None
    tool_call: dict[str, Any] | None = None
    expected_tool_calls: tuple[dict[str, Any], ...] | None = None
    """The case's `tool_calls`. An empty list means that no call may be made."""
    ordered: bool | None = None
    code: dict[str, Any] | None = None
    judge: dict[str, Any] | None = None

    stated_answer: str | None = None
    """What the reply was read to state, for `answer` and `expected_number`."""
    matched_strings: tuple[str, ...] = ()
    matched_all_strings: tuple[str, ...] = ()
    forbidden_found: tuple[str, ...] = ()
    exact_match_passed: bool | None = None
    regex_match_passed: bool | None = None
    tool_call_passed: bool | None = None
    tool_call_error: str | None = None
    code_validation_passed: bool | None = None
    code_validation_error: str | None = None
    judge_score: float | None = None
    judge_reasoning: str | None = None


class VisionRow(InferenceRow):
    reference: str | None = None
    cer: float | None = None


class EmbeddingsRow(Row):
    relevant: tuple[str, ...] = ()
    retrieved: tuple[str, ...] = ()
    reciprocal_rank: float | None = None
    ndcg_at_10: float | None = None
    recall_at_k: float | None = None


class SttRow(Row):
    reference: str | None = None
    wer: float | None = None
    word_accuracy: float | None = None
    word_errors: int | None = None
    reference_words: int | None = None
    chunks: int | None = None
    audio_s: float | None = None
    rtf: float | None = None


class TtsRow(Row):
    voice: str | None = None
    audio_s: float | None = None
    rtf: float | None = None
    artifact: str | None = None
    """The saved audio, relative to the run folder."""
    silence_share: float | None = None
    wer: float | None = None
    """Of the transcript in `response`, against the prompt."""
    word_errors: int | None = None
    reference_words: int | None = None


class ImagegenRow(Row):
    width: int | None = None
    height: int | None = None
    artifact: str | None = None
    """The saved PNG, relative to the run folder."""
    adherence: float | None = None
    """The share of the case's questions that the vision model answered as expected."""
    answers: tuple[dict[str, Any], ...] = ()


class TaskRow(Row):
    rewards: dict[str, float] | None = None
    trial: str | None = None
    """The trial's folder in Harbor's layout, relative to the run folder."""
    trajectories: tuple[str, ...] = ()
    """ATIF files, relative to the run folder."""
    reward_details: Any = None
    base_image: str | None = None
    """The image that the task names, and the system that stood in for it."""
    notes: tuple[str, ...] = ()
    """Settings of the task that had no effect."""


ROW_TYPES: dict[ModalityName, type[Row]] = {
    "inference": InferenceRow,
    "vision": VisionRow,
    "embeddings": EmbeddingsRow,
    "stt": SttRow,
    "tts": TtsRow,
    "imagegen": ImagegenRow,
    "task": TaskRow,
}
