"""Asking for a transcript, and counting its word errors."""

import hashlib
import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from fleet.checks.base import brief
from fleet.files import write_atomic
from fleet.modalities.spoken_words import language_of, spoken_words
from fleet.results.rows import CheckOutcome, SttRow, TtsRow
from fleet.wire.evidence import Ungraded
from fleet.wire.reply import Reply
from fleet.wire.requests import HttpRequest, Media

_ROUND_BRACKETS = str.maketrans("()", ",,")


class WordErrors(NamedTuple):
    errors: int
    words: int
    heard: int

    @property
    def rate(self) -> float:
        """Against an empty reference, each word heard adds 1."""
        return self.errors / max(self.words, 1)

    def check(self, max_wer: float) -> CheckOutcome:
        """Hearing nothing of a text fails, whatever rate is allowed."""
        passed = self.rate <= max_wer and (self.heard > 0 or self.words == 0)
        return CheckOutcome(check="max_wer", passed=passed, detail=f"{self.errors} word errors in {self.words} words")

    def row_fields(self) -> dict[str, float]:
        return {"wer": self.rate, "word_errors": self.errors, "reference_words": self.words}


def word_count(reference: str, language: str | None) -> int:
    return len(spoken_words(reference, language_of(reference, language)))


def word_errors(reference: str, transcript: str, language: str | None) -> WordErrors:
    """Words in round brackets may be a stage direction or may be spoken, so the better of the two readings counts."""
    language = language_of(reference, language)
    readings = [(reference, transcript)]
    if "(" in reference:
        readings.append((reference.translate(_ROUND_BRACKETS), transcript.translate(_ROUND_BRACKETS)))
    return min((_align(*texts, language) for texts in readings), key=lambda count: count.rate)


def _align(reference: str, transcript: str, language: str) -> WordErrors:
    import jiwer

    wanted, heard = spoken_words(reference, language), spoken_words(transcript, language)
    numbers = re.findall(r"\d+(?:[-:]\d+)*", f"{reference} {transcript}")
    in_digits = set(numbers) - {re.sub("[-:]", "", number) for number in numbers if not number.isdecimal()}
    (chunks,) = jiwer.process_words(" ".join(wanted), " ".join(heard)).alignments
    errors = 0
    for equal, group in groupby(chunks, lambda chunk: chunk.type == "equal"):
        run = list(group)
        ours, theirs = (
            wanted[run[0].ref_start_idx : run[-1].ref_end_idx],
            heard[run[0].hyp_start_idx : run[-1].hyp_end_idx],
        )
        if not (equal or _same_digits(ours, theirs, in_digits)):
            errors += sum(max(c.ref_end_idx - c.ref_start_idx, c.hyp_end_idx - c.hyp_start_idx) for c in run)
    return WordErrors(errors, len(wanted), len(heard))


def _same_digits(ours: Sequence[str], theirs: Sequence[str], in_digits: Collection[str]) -> bool:
    """Whether two runs of numbers differ only in grouping that speech does not show.

    "Twelve fourteen" is normalised to 1214, and still matches "12, 14". "Four, eight" matches "48", and "9:45" "945".
    Any other number that was written in digits is in `in_digits`, and is not split to make a match.
    """
    joined, split = sorted((["1" if word == "one" else word for word in words] for words in (ours, theirs)), key=len)
    digits = "".join(joined)
    if not digits.isdecimal() or digits != "".join(split):
        return False
    return len(split) == len(digits) or not any(number in in_digits for number in joined)


def pooled_rate(rows: Sequence[SttRow] | Sequence[TtsRow]) -> float | None:
    """All errors over all words, so a long text weighs more. A row with no transcript missed every word."""
    errors = sum((row.reference_words or 0) if row.word_errors is None else row.word_errors for row in rows)
    return errors / max(sum(row.reference_words or 0 for row in rows), 1) if rows else None


def real_time_factor(timings: Iterable[tuple[float | None, float | None]]) -> float | None:
    """Total seconds of work over total seconds of audio, from pairs of the two."""
    known = [(work, audio) for work, audio in timings if work is not None and audio]
    return sum(work for work, _ in known) / sum(audio for _, audio in known) if known else None


def stored_wav(content: bytes, scratch: Path) -> Path:
    path = scratch / f"{hashlib.sha256(content).hexdigest()}.wav"
    if not path.exists():
        write_atomic(path, content)
    return path


def sample_wav(scratch: Path) -> Path:
    """A second of tone that belongs to no case."""
    file = io.BytesIO()
    soundfile.write(file, 0.1 * np.sin(np.arange(16000) / 8), 16000, "PCM_16", format="WAV")
    return stored_wav(file.getvalue(), scratch)


def transcription(wav: Path, fields: Mapping[str, object], model: str | None = None) -> HttpRequest:
    form = {name: str(v).lower() if isinstance(v, bool) else str(v) for name, v in fields.items() if v is not None}
    return HttpRequest("audio/transcriptions", form={**form, "file": Media(wav, "audio/wav", nonce=True)}, model=model)


def read_transcripts(replies: Iterable[Reply], kind: str) -> str:
    """The transcripts of a recording's pieces, joined. Raises `Ungraded` with that `kind` for any other reply."""
    return " ".join(filter(None, (_read_transcript(reply, kind) for reply in replies)))


def _read_transcript(reply: Reply, kind: str) -> str:
    text = reply.body.get("text") if isinstance(reply.body, dict) else None
    if not isinstance(text, str):
        raise Ungraded(kind, f"The reply is not a transcript: {brief(str(reply.body))}")
    return text.strip()
