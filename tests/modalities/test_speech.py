import io
import random
import struct

import numpy as np
import pytest
import soundfile

from fleet.errors import InputError
from fleet.modalities.transcripts import word_errors
from fleet.results.config import Profile
from fleet.suite import audio
from fleet.wire.evidence import Ungraded
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.grading import rows_from, sit

RATE = 16000
TONE = 0.3 * np.sin(np.arange(RATE) / 5)


def encoded(samples, kind="WAV"):
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, format=kind)
    return file.getvalue()


def decoded(content):
    return soundfile.read(io.BytesIO(content))[0]


@pytest.mark.parametrize(
    ("reference", "heard", "language", "rate"),
    [
        ("forty boxes", " 40 Boxes.", None, 0),
        ("It costs twenty five dollars", "It costs $25", None, 0),
        ("I don’t know the colour", "I do not know the color", None, 0),
        ("the red door is shut", "the bed door shut", None, 0.4),
        ("red door", "", None, 1),
        ("", "[BLANK_AUDIO]", None, 0),
        ("", "thank you", None, 2),
        ("你好世界", "你好世间。", "zh", 0.25),
        ("किताब", "कातिब", None, 1),
        ("Er ist schön", "er ist schon", "de", 1 / 3),
    ],
)
def test_word_error_rate(reference, heard, language, rate):
    assert word_errors(reference, heard, language).rate == pytest.approx(rate)


def test_any_text_equals_itself():
    rng = random.Random(6)
    words = ["one", "hundred", "and", "point", "minus", "$", "5", "0.5", "percent", "double", "oh", "cents", "1st", "½"]
    for _ in range(500):
        text = " ".join(rng.choices(words, k=5))
        assert word_errors(text, text, None).errors == 0


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "OGG"])
def test_each_format_is_sent_as_wav_and_errors_are_pooled(tmp_path, kind):
    (tmp_path / "a.bin").write_bytes(encoded(TONE, kind))
    cases = [{"audio": "a.bin", "reference": text} for text in ("we saw the red barn", "barn")]
    modality = sit(tmp_path, cases)
    with ScriptedEndpoint(default="We saw the red barn.") as server:
        rows = rows_from(server, modality)
    assert server.requests[0].json["file"].startswith(b"RIFF")
    assert [(row.passed, row.wer, row.word_accuracy, row.rtf) for row in rows] == [
        (True, 0, 1, 0.5),
        (False, 4, 0, 0.5),
    ]
    assert modality.metrics(rows)["wer"] == pytest.approx(4 / 6)


@pytest.mark.parametrize(
    "content", [b"", b"text", encoded(TONE)[:9000], encoded(TONE, "FLAC")[:5000], encoded(TONE[:0])], ids=len
)
def test_broken_audio_is_refused_by_name(tmp_path, content):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.wav"):
        sit(tmp_path, [{"audio": "a.wav", "reference": "x"}])


def test_chunks_are_cut_in_pauses_and_lose_no_sample():
    rng = random.Random(7)
    for _ in range(10):
        words = [(TONE[: rng.randint(4000, 12000)], np.zeros(rng.randint(3600, 6000))) for _ in range(20)]
        content = encoded(np.concatenate([part for word in words for part in word]))
        seconds = rng.uniform(2, 6)
        pieces = [decoded(piece) for piece in audio.wav_pieces(content, seconds)]
        assert np.array_equal(np.concatenate(pieces), decoded(content))
        assert all(RATE / 4 <= len(piece) <= seconds * RATE for piece in pieces)
        assert not any(piece[-400:].any() for piece in pieces)


def test_an_mp3_read_in_pieces_is_the_same_sound(capfd):
    content = encoded(np.random.default_rng(8).uniform(-0.3, 0.3, 5 * RATE), "MP3")
    pieces = np.concatenate([decoded(piece) for piece in audio.wav_pieces(content, 1)])
    assert abs(pieces - decoded(content)).max() < 1e-3
    assert not capfd.readouterr().err


@pytest.mark.parametrize("declared", [0, 4800, 2 * RATE, 2_000_000_000, 0xFFFFFFFF])
def test_duration_comes_from_the_bytes(declared):
    content = encoded(TONE)
    assert audio.measure(content[:40] + struct.pack("<I", declared) + content[44:]).seconds == 1


def test_a_trailing_chunk_is_not_sound():
    assert audio.measure(encoded(TONE) + b"LIST" + struct.pack("<I", 800) + b"a" * 800).seconds == 1


def test_speech_is_crossed_with_voices_saved_and_transcribed(tmp_path):
    suite = {"voices": ["ann", "bob"], "stt_model": "ear", "cases": [{"id": "a", "prompt": "Good day", "max_wer": 0}]}
    modality = sit(tmp_path, suite)
    with ScriptedEndpoint(["scripted", "ear"]) as server:
        rows = rows_from(server.script("Good hay", model="ear", times=1), modality)
    assert [(r.id, r.voice, r.wer, r.passed) for r in rows] == [("a/ann", "ann", 0.5, False), ("a/bob", "bob", 0, True)]
    assert soundfile.info(tmp_path / rows[0].artifact).duration == rows[0].audio_s == pytest.approx(0.4, abs=0.01)
    assert modality.metrics(rows)["wer"] == 0.25


@pytest.mark.parametrize(
    "body", [encoded(TONE * 0), encoded(TONE * 0 + 0.5), encoded(TONE[:0]), b"RIFFoops", bytes(900), b""], ids=len
)
def test_silent_or_broken_speech_fails(tmp_path, body):
    with ScriptedEndpoint().script(Say(body=body)) as server:
        assert not rows_from(server, sit(tmp_path, [{"prompt": "Hello", "voice": "ann"}]))[0].passed


@pytest.mark.parametrize("case", [{"prompt": "Hello", "voice": "ann"}, {"audio": "a.wav", "reference": "Hello"}])
def test_a_reply_of_another_kind_is_no_verdict(tmp_path, case):
    (tmp_path / "a.wav").write_bytes(encoded(TONE))
    with ScriptedEndpoint().script(Say(body={"status": "queued"})) as server, pytest.raises(Ungraded, match="queued"):
        rows_from(server, sit(tmp_path, [case]))


def test_a_format_that_cannot_be_read_is_refused_and_not_scored(tmp_path):
    with pytest.raises(InputError, match="response_format"):
        sit(tmp_path, [{"prompt": "Hello", "voice": "ann"}], Profile(model="m", params={"response_format": "pcm"}))
