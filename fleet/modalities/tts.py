"""Text to speech."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from fleet.errors import InputError
from fleet.modalities import transcripts
from fleet.modalities.base import Grade, Metrics
from fleet.modalities.from_file import FileModality, grade_of, graded, mean, refuse_a_page
from fleet.results.config import ModalityName, Profile, Settings
from fleet.results.rows import CheckOutcome, Row, TtsRow
from fleet.suite import audio
from fleet.suite.model import Suite
from fleet.suite.raw import FileCase, Options, RawSuite
from fleet.suite.scalars import Amount, NonEmptyStr, Texts
from fleet.wire.evidence import Evidence
from fleet.wire.requests import HttpRequest

_SHORTEST_SPEECH_S = 0.1


class TtsCase(FileCase):
    prompt: NonEmptyStr
    voice: NonEmptyStr | None = None
    voices: Texts = ()
    language: NonEmptyStr | None = None
    max_wer: Amount | None = None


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
        self.listener = settings.stt_model or self.options.stt_model
        if not self.listener and (case := next((c for c in suite.cases if c.max_wer is not None), None)):
            raise InputError(f'{suite.path}, case {case.id}: "max_wer" needs the suite\'s "stt_model" or --stt-model.')

    @classmethod
    def complete(cls, draft: RawSuite, cases: list[TtsCase], options: TtsOptions) -> Sequence[TtsCase]:
        crossed: dict[str, TtsCase] = {}
        for case in cases:
            voices = (case.voice,) if case.voice else case.voices or options.voices
            if not voices:
                raise InputError(f'{draft.path}, case {case.id}: it has no voice. List one in "voices".')
            for voice in voices:
                name = f"{case.id}/{voice}" if len(voices) > 1 else case.id
                if name in crossed:
                    raise InputError(f"{draft.path}: {name} occurs twice. Remove the repeated voice or id.")
                crossed[name] = case.model_copy(update={"id": name, "voice": voice, "voices": ()})
        return list(crossed.values())

    @classmethod
    def verifiers(cls, suite: Suite[TtsCase], settings: Settings) -> list[str]:
        model = settings.stt_model or suite.options.stt_model
        return [f"transcriber {model}"] if model else []

    def _speak(self, text: str, voice: str | None) -> HttpRequest:
        return HttpRequest("audio/speech", self.with_params(input=text, voice=voice, response_format="wav"), save=True)

    def warm_up(self) -> HttpRequest:
        return self._speak("This is a warm-up.", self.suite.cases[0].voice)

    def requests(self, case: TtsCase) -> Sequence[HttpRequest]:
        return (self._speak(case.prompt, case.voice),)

    def graders(self) -> Sequence[HttpRequest]:
        if not self.listener:
            return ()
        return (transcripts.transcription(transcripts.sample_wav(self.scratch), {}, self.listener),)

    def describe(self, case: TtsCase) -> Mapping[str, Any]:
        words = len(transcripts.words_of(case.prompt, case.language)) if self.listener else None
        return {
            "prompt": case.prompt,
            "voice": self.with_params(voice=case.voice).get("voice"),
            "reference_words": words,
        }

    def grade(self, case: TtsCase, evidence: Evidence) -> Grade:
        reply = evidence.replies[0]
        content = audio.with_true_length(evidence.saved(reply).read_bytes())
        refuse_a_page(content)
        try:
            sound = audio.measure(content)
        except ValueError as error:
            return grade_of([CheckOutcome(check="audio", passed=False, detail=f"the reply {error}")], {})
        audible = sound.audible_seconds >= _SHORTEST_SPEECH_S
        checks = [CheckOutcome(check="audio", passed=audible, detail=None if audible else "the audio is silent")]
        fields: dict[str, Any] = {
            "audio_s": sound.seconds,
            "rtf": transcripts.real_time_factor([(reply.wall_s, sound.seconds)]),
            "silence_share": 1 - sound.audible_seconds / sound.seconds if sound.seconds else None,
            "artifact": evidence.keep(content, f".{sound.format}"),
        }
        if not (audible and self.listener):
            return grade_of(checks, fields)

        wav = transcripts.stored_wav(next(audio.wav_pieces(content, None)), self.scratch)
        (heard,) = evidence.ask(transcripts.transcription(wav, {"language": case.language}, self.listener))
        text = transcripts.read_transcript(heard, "judge")
        count = transcripts.word_errors(case.prompt, text, case.language)
        if case.max_wer is not None:
            detail = f"{count.errors} word errors in {count.words} words"
            checks.append(CheckOutcome(check="max_wer", passed=count.rate <= case.max_wer, detail=detail))
        return grade_of(checks, fields | {"wer": count.rate, "word_errors": count.errors}, text)

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        done = graded(rows, TtsRow)
        metrics: Metrics = {
            "rtf": transcripts.real_time_factor((row.wall_s, row.audio_s) for row in done),
            "silence_share": mean(row.silence_share for row in done),
        }
        if self.listener:
            metrics |= {"wer": transcripts.pooled_rate(done), "stt_model": self.listener}
        return metrics
