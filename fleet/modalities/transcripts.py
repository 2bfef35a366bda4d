"""Asking for a transcript, and counting its word errors."""

import hashlib
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from fleet.checks.base import brief
from fleet.files import write_atomic
from fleet.results.rows import SttRow, TtsRow
from fleet.wire.evidence import Ungraded
from fleet.wire.reply import Reply
from fleet.wire.requests import HttpRequest, Media

# Chinese and Japanese put no spaces between words, so each character counts as one.
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


class WordErrors(NamedTuple):
    errors: int
    words: int
    heard: int

    @property
    def rate(self) -> float:
        """Against an empty reference, each word heard adds 1."""
        return self.errors / max(self.words, 1)


@cache
def _normaliser(english: bool) -> Callable[[str], str]:
    from whisper_normalizer.basic import BasicTextNormalizer
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser: Callable[[str], str] = EnglishTextNormalizer() if english else BasicTextNormalizer(preserve_marks=True)
    return normaliser


def _language(reference: str, given: str | None) -> str:
    """The English normaliser strips marks, and in many other scripts those are the vowels."""
    latin = [letter <= "\u024f" for letter in reference if letter.isalpha()]
    return given or ("en" if 2 * sum(latin) >= len(latin) else "other")


def words_of(text: str, language: str | None) -> list[str]:
    english = re.split("[-_]", _language(text, language).lower())[0] in ("en", "english")
    text = unicodedata.normalize("NFC", text).replace("’", "'")
    return _IDEOGRAPH.sub(r" \g<0> ", _normaliser(english)(text)).split()


def word_errors(reference: str, transcript: str, language: str | None) -> WordErrors:
    import jiwer

    language = _language(reference, language)
    wanted, heard = words_of(reference, language), words_of(transcript, language)
    counts = jiwer.process_words(" ".join(wanted), " ".join(heard))
    return WordErrors(counts.substitutions + counts.deletions + counts.insertions, len(wanted), len(heard))


def pooled_rate(rows: Sequence[SttRow] | Sequence[TtsRow]) -> float | None:
    """Over all words, so a long text weighs more than a short one. A row with no transcript missed all of its own."""
    errors = sum((row.reference_words or 0) if row.word_errors is None else row.word_errors for row in rows)
    return errors / max(sum(row.reference_words or 0 for row in rows), 1) if rows else None


def real_time_factor(timings: Iterable[tuple[float | None, float | None]]) -> float | None:
    """Of (seconds of work, seconds of audio) pairs."""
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


def read_transcript(reply: Reply, kind: str) -> str:
    text = reply.body.get("text") if isinstance(reply.body, dict) else None
    if not isinstance(text, str):
        raise Ungraded(kind, f"The reply is not a transcript: {brief(str(reply.body))}")
    return text.strip()
