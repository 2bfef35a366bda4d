"""Speech to text."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from fleet.core import Grade, Metrics
from fleet.modalities import transcripts
from fleet.modalities.from_file import FileModality, grade_of, graded
from fleet.results.config import ModalityName
from fleet.results.rows import Row, SttRow
from fleet.suite import audio
from fleet.suite.assets import Asset, AudioFile
from fleet.suite.raw import FileCase, Options
from fleet.suite.scalars import Amount, NonEmptyStr, Text
from fleet.wire.evidence import Evidence
from fleet.wire.requests import HttpRequest


class SttCase(FileCase):
    audio: AudioFile
    reference: Text
    max_wer: Amount = 0.2
    language: NonEmptyStr | None = None


class _Upload(NamedTuple):
    seconds: float
    pieces: list[Path]


class SttModality(FileModality[SttCase, Options]):
    name: ClassVar[ModalityName] = "stt"
    case_type = SttCase

    @cached_property
    def _uploads(self) -> dict[str, _Upload]:
        return {}

    def _upload(self, asset: Asset) -> _Upload:
        """Always WAV, the one format that every server takes."""
        if asset.sha256 not in self._uploads:
            content, most = asset.path.read_bytes(), self.settings.chunk_seconds
            sound = audio.measure(content)
            if sound.format == "wav" and sound.seconds <= (most or sound.seconds):
                pieces = [asset.path]
            else:
                pieces = [transcripts.stored_wav(piece, self.scratch) for piece in audio.wav_pieces(content, most)]
            self._uploads[asset.sha256] = _Upload(sound.seconds, pieces)
        return self._uploads[asset.sha256]

    def warm_up(self) -> HttpRequest:
        return transcripts.transcription(transcripts.sample_wav(self.scratch), self.with_params())

    def requests(self, case: SttCase) -> Sequence[HttpRequest]:
        fields = self.with_params(language=case.language)
        return [transcripts.transcription(piece, fields) for piece in self._upload(case.audio).pieces]

    def describe(self, case: SttCase) -> Mapping[str, Any]:
        upload = self._upload(case.audio)
        return {
            "inputs": (case.audio.in_run,),
            "reference": case.reference,
            "reference_words": transcripts.word_count(case.reference, case.language),
            "audio_s": upload.seconds,
            "chunks": len(upload.pieces),
        }

    def grade(self, case: SttCase, evidence: Evidence) -> Grade:
        text = transcripts.read_transcripts(evidence.replies, "garbage")
        count = transcripts.word_errors(case.reference, text, case.language)
        waits = [reply.wall_s for reply in evidence.replies if reply.wall_s is not None]
        fields = {
            **count.row_fields(),
            "word_accuracy": max(0.0, 1 - count.rate),
            "rtf": sum(waits) / self._upload(case.audio).seconds if len(waits) == len(evidence.replies) else None,
        }
        return grade_of([count.check(case.max_wer)], fields, text)

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        done = graded(rows, SttRow)
        wer = transcripts.pooled_rate(done)
        return {
            "wer": wer,
            "word_accuracy": None if wer is None else max(0.0, 1 - wer),
            "rtf": transcripts.real_time_factor((row.wall_s, row.audio_s) for row in done),
        }
