"""Text to speech."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field, PositiveFloat, TypeAdapter, ValidationError

from fleet.core import Grade, Metrics
from fleet.errors import InputError
from fleet.modalities import transcripts
from fleet.modalities.from_file import FileModality, grade_of, graded, refuse_a_page
from fleet.modalities.speech_length import LengthRange, plausible_length
from fleet.results.config import ModalityName, Profile, Settings
from fleet.results.rows import CheckOutcome, Row, TtsRow
from fleet.results.stats import mean
from fleet.results.summary import Measure
from fleet.suite import audio
from fleet.suite.model import Suite
from fleet.suite.raw import FileCase, Options, RawSuite
from fleet.suite.scalars import Amount, NonEmptyStr, Texts
from fleet.wire.evidence import Evidence, Ungraded
from fleet.wire.requests import HttpRequest

DEFAULT_MAX_WER = 0.3
"""Looser than for speech to text, since the transcriber's own errors count too."""

_LARGEST_UPLOAD = 25_000_000  # OpenAI's limit for a transcription.


class TtsCase(FileCase):
    prompt: NonEmptyStr
    voice: NonEmptyStr | None = None
    voices: Texts = ()
    language: NonEmptyStr | None = None
    max_wer: Amount | None = None
    speed: Annotated[Amount, Field(gt=0)] | None = None


class TtsOptions(Options):
    voices: Texts = ("alloy",)
    stt_model: NonEmptyStr | None = None


class TtsModality(FileModality[TtsCase, TtsOptions]):
    name: ClassVar[ModalityName] = "tts"
    case_type = TtsCase
    options_type = TtsOptions

    def __init__(self, suite: Suite[TtsCase], profile: Profile, settings: Settings, scratch: Path) -> None:
        super().__init__(suite, profile, settings, scratch)
        if (wanted := profile.params.get("response_format")) in ("pcm", "aac"):
            raise InputError(f"fleet cannot read speech as {wanted}. Set response_format to wav, flac, mp3 or opus.")
        self._speed = _read_speed(profile.params.get("speed"))
        self.transcriber = settings.stt_model or self.options.stt_model
        if not self.transcriber and (case := next((c for c in suite.cases if c.max_wer is not None), None)):
            raise InputError(f'{suite.path}, case {case.id}: "max_wer" needs the suite\'s "stt_model" or --stt-model.')

    @classmethod
    def complete(cls, draft: RawSuite, cases: list[TtsCase], options: TtsOptions) -> Sequence[TtsCase]:
        by_id: dict[str, TtsCase] = {}
        for case in cases:
            voices = (case.voice,) if case.voice else case.voices or options.voices
            if not voices:
                raise InputError(f'{draft.path}, case {case.id}: it has no voice. List one in "voices".')
            for voice in voices:
                name = f"{case.id}/{voice}" if len(voices) > 1 else case.id
                if name in by_id:
                    raise InputError(f"{draft.path}: {name} occurs twice. Remove the repeated voice or id.")
                by_id[name] = case.model_copy(update={"id": name, "voice": voice, "voices": ()})
        return list(by_id.values())

    @classmethod
    def verifiers(cls, suite: Suite[TtsCase], settings: Settings) -> list[str]:
        model = settings.stt_model or suite.options.stt_model
        return [f"transcriber {model}"] if model else []

    def _speak(self, text: str, voice: str | None, speed: float | None = None) -> HttpRequest:
        body = self.with_params(input=text, voice=voice, response_format="wav", speed=speed)
        return HttpRequest("audio/speech", body, save=True)

    def warm_up(self) -> HttpRequest:
        return self._speak("This is a warm-up.", self.suite.cases[0].voice)

    def requests(self, case: TtsCase) -> Sequence[HttpRequest]:
        return (self._speak(case.prompt, case.voice, case.speed),)

    def graders(self) -> Sequence[HttpRequest]:
        if not self.transcriber:
            return ()
        return (transcripts.transcription(transcripts.sample_wav(self.scratch), {}, self.transcriber),)

    def describe(self, case: TtsCase) -> Mapping[str, Any]:
        words = transcripts.word_count(case.prompt, case.language) if self.transcriber else None
        return {
            "prompt": case.prompt,
            "voice": self.with_params(voice=case.voice).get("voice"),
            "reference_words": words,
        }

    def measures(self) -> Measure:
        return "quality" if self.transcriber else "valid_output"

    def grade(self, case: TtsCase, evidence: Evidence) -> Grade:
        reply = evidence.replies[0]
        content = audio.with_true_length(evidence.saved(reply).read_bytes())
        if not content.strip():
            raise Ungraded("garbage", "The reply holds no audio: it is empty.")
        refuse_a_page(content)
        try:
            sound = audio.measure(content)
        except ValueError as error:
            return grade_of([CheckOutcome(check="audio", passed=False, detail=f"the reply {error}")], {})
        if not sound.seconds:
            raise Ungraded("garbage", "The reply holds no audio: it has a header and no samples.")
        fields: dict[str, Any] = {
            "audio_s": sound.seconds,
            "rtf": transcripts.real_time_factor([(reply.wall_s, sound.seconds)]),
            "silence_share": 1 - sound.audible_seconds / sound.seconds,
            "artifact": evidence.keep(content, f".{sound.format}"),
        }
        if not sound.audible_seconds:
            return grade_of([CheckOutcome(check="audio", passed=False, detail="the audio is silent")], fields)
        length = _check_length(sound, plausible_length(case.prompt, self._speed or case.speed or 1))
        checks = [CheckOutcome(check="audio", passed=True), length]
        # Transcribers refuse very short and very long audio, and invent words for a beep.
        if not (self.transcriber and length.passed):
            return grade_of(checks, fields)

        text = self._transcribe(content, sound, case, evidence)
        count = transcripts.word_errors(case.prompt, text, case.language)
        checks.append(count.check(DEFAULT_MAX_WER if case.max_wer is None else case.max_wer))
        return grade_of(checks, fields | count.row_fields(), text)

    def _transcribe(self, content: bytes, sound: audio.Sound, case: TtsCase, evidence: Evidence) -> str:
        pieces = list(audio.wav_pieces(content, None))
        if (size := len(pieces[0])) > _LARGEST_UPLOAD:
            pieces = list(audio.wav_pieces(content, sound.seconds * _LARGEST_UPLOAD / size))
        files = (transcripts.stored_wav(piece, self.scratch) for piece in pieces)
        requests = [transcripts.transcription(file, {"language": case.language}, self.transcriber) for file in files]
        return transcripts.read_transcripts(evidence.ask(*requests), "judge")

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        done = graded(rows, TtsRow)
        metrics: Metrics = {
            "rtf": transcripts.real_time_factor((row.wall_s, row.audio_s) for row in done),
            "silence_share": mean(row.silence_share for row in done),
        }
        if self.transcriber:
            metrics |= {"wer": transcripts.pooled_rate(done), "stt_model": self.transcriber}
        return metrics


def _read_speed(given: Any) -> float | None:
    """It may be text in a profile that format 1 stored."""
    try:
        return None if given is None else TypeAdapter(PositiveFloat).validate_python(given)
    except ValidationError:
        raise InputError(f'The parameter "speed" must be a number above 0, not {given!r}.') from None


def _check_length(sound: audio.Sound, plausible: LengthRange) -> CheckOutcome:
    problem = None
    if sound.audible_seconds < plausible.shortest_s:
        problem = f"{sound.audible_seconds:.2f} s are audible; this text takes at least {plausible.shortest_s:.2f} s"
    elif sound.seconds > plausible.longest_s:
        problem = f"it lasts {sound.seconds:.1f} s; this text takes at most {plausible.longest_s:.1f} s"
    return CheckOutcome(check="duration", passed=problem is None, detail=problem)
