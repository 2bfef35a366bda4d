import io
import random
import struct

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.errors import InputError
from fleet.modalities.speech_length import plausible_length
from fleet.modalities.transcripts import word_errors
from fleet.results.config import Profile
from fleet.suite import audio
from fleet.wire.evidence import Ungraded
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.grading import make_modality, rows_from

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
        # Punctuation.
        ("Please wait.", "Please wait…", "en", 0),
        ("Well, I have five. Go.", "...Well... I have 5... Go....", "en", 0),
        ("Yes, it is", "“Yes” — it is?!", "en", 0),
        # Numbers beside each other.
        ("Gates twenty, five and six", "Gates 20, 5 and 6", "en", 0),
        ("Gates twenty, five and six", "Gates 25 and 6", "en", 2 / 5),
        ("He is forty. Two are older.", "He is 40. 2 are older.", "en", 0),
        ("rooms twelve fourteen and twenty", "Rooms 12, 14 and 20.", "en", 0),
        ("Rooms twelve, fourteen and twenty.", "rooms twelve fourteen and twenty", "en", 0),
        ("Rooms twelve, fourteen and twenty.", "Rooms 12,14 and 20.", "en", 0),
        ("Rooms twelve, fourteen and twenty.", "Rooms 1214 and 20.", "en", 2 / 5),
        ("The code is four, eight, two, one.", "The code is 4821.", "en", 0),
        ("two thousand, five hundred", "2,500", "en", 0),
        ("We met at 9:45.", "We met at 945.", "en", 0),
        pytest.param("one", "7" * 5000, "en", 50, id="a runaway number"),
        ("three point five", "3.5", "en", 0),
        ("It is 3.400", "It is 3400", "en", 1 / 3),
        # Marks that writers may leave out, and marks that they may not.
        ("שָׁלוֹם עוֹלָם", "שלום עולם", "he", 0),
        ("كَتَبَ الـولد", "كتب البنت", None, 0.5),
        ("Она́ ещё до́ма", "она еще дома", "ru", 0),
        ("İyi günler", "iyi günler", "tr", 0),
        ("ข้าว", "ข่าว", "th", 0.25),
        # Scripts without spaces.
        ("ສະບາຍດີ", "ສະບາຍ ດີ", "lo", 0),
        ("សួស្តី\u200bពិភពលោក", "សួស្តី ពិភព លោក", None, 0),
        ("မင်္ဂလာပါ", "မင်္ဂလာ ပါ", "my", 0),
        # Thousands and decimals.
        ("Il y a 1\u202f203\u00a0400 caisses", "il y a 1203400 caisses", "fr", 0),
        ("Es sind 3'400 Kisten", "es sind 3.400 Kisten", "de-CH", 0),
        ("Es sind 3,5 Liter", "es sind 3.5 Liter", "de", 0),
        ("Es sind 3,5 Liter", "es sind 35 Liter", "de", 0.25),
        ("Es sind 3,400 Liter", "es sind 3400 Liter", "de", 0.25),
        ("कुल १,००,००० लोग", "कुल 100000 लोग", "hi", 0),
        # Round brackets, spoken or not.
        ("Call me (after noon) today", "Call me after noon today", None, 0),
        ("Call me (laughs) today", "Call me today", None, 0),
    ],
)
def test_word_error_rate(reference, heard, language, rate):
    assert word_errors(reference, heard, language).rate == pytest.approx(rate)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("0123456789.,() ")), st.sampled_from([None, "en", "de"]))
def test_any_characters_can_be_scored_and_timed(text, language):
    assert word_errors(text, text, language).errors == 0
    unheard = word_errors(text, "", language)
    assert unheard.errors == unheard.words
    assert 0 < plausible_length(text, 1).shortest_s < plausible_length(text, 1).longest_s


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
    modality = make_modality(tmp_path, cases)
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
        make_modality(tmp_path, [{"audio": "a.wav", "reference": "x"}])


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
    modality = make_modality(tmp_path, suite)
    with ScriptedEndpoint(["scripted", "ear"]) as server:
        rows = rows_from(server.script("Good hay", model="ear", times=1), modality)
    assert [(r.id, r.voice, r.wer, r.passed) for r in rows] == [("a/ann", "ann", 0.5, False), ("a/bob", "bob", 0, True)]
    assert soundfile.info(tmp_path / rows[0].artifact).duration == rows[0].audio_s == pytest.approx(0.4, abs=0.01)
    assert modality.metrics(rows)["wer"] == 0.25


@pytest.mark.parametrize("body", [encoded(TONE * 0), encoded(TONE * 0 + 0.5), b"RIFFoops", bytes(900)], ids=len)
def test_silent_or_broken_speech_fails(tmp_path, body):
    with ScriptedEndpoint().script(Say(body=body)) as server:
        assert not rows_from(server, make_modality(tmp_path, [{"prompt": "Hello", "voice": "ann"}]))[0].passed


@pytest.mark.parametrize("case", [{"prompt": "Hello", "voice": "ann"}, {"audio": "a.wav", "reference": "Hello"}])
def test_a_reply_of_another_kind_is_no_verdict(tmp_path, case):
    (tmp_path / "a.wav").write_bytes(encoded(TONE))
    with ScriptedEndpoint().script(Say(body={"status": "queued"})) as server, pytest.raises(Ungraded, match="queued"):
        rows_from(server, make_modality(tmp_path, [case]))


def test_a_format_that_cannot_be_read_is_refused_and_not_scored(tmp_path):
    with pytest.raises(InputError, match="response_format"):
        make_modality(
            tmp_path, [{"prompt": "Hello", "voice": "ann"}], Profile(model="m", params={"response_format": "pcm"})
        )


def tone(seconds):
    return np.resize(TONE, int(seconds * RATE))


def failed_checks(tmp_path, suite, samples, speed=None, heard=None):
    profile = Profile(model="scripted", params={"speed": speed} if speed else {})
    modality = make_modality(tmp_path, suite, profile, stt_model=heard and "ear")
    with ScriptedEndpoint(["scripted", "ear"]).script(heard or "", model="ear") as server:
        rows = rows_from(server.script(Say(body=encoded(samples)), route="audio/speech"), modality)
    assert modality.measures() == ("quality" if heard else "valid_output")
    return [[check.check for check in row.checks if not check.passed] for row in rows]


@pytest.mark.parametrize("body", [b"", encoded(TONE[:0])], ids=len)
def test_empty_speech_is_an_outage(tmp_path, body):
    with ScriptedEndpoint().script(Say(body=body)) as server, pytest.raises(Ungraded, match="no audio"):
        rows_from(server, make_modality(tmp_path, [{"prompt": "Hello", "voice": "ann"}]))


@pytest.mark.parametrize("samples", [tone(0.2), np.concatenate([tone(0.2), np.zeros(2 * RATE)])], ids=len)
def test_a_beep_fails_every_shipped_case(tmp_path, samples):
    assert failed_checks(tmp_path, "tts-basic", samples) == [["duration"]] * 28


@pytest.mark.parametrize(
    ("text", "seconds", "speed", "plausible"),
    [
        ("All systems are running normally.", 2, None, True),
        ("All systems are running normally.", 0.45, None, False),
        ("All systems are running normally.", 0.45, 4, True),
        ("All systems are running normally.", 2, 4, True),
        ("All systems are running normally.", 30, None, False),
        ("All systems are running normally.", 20, "0.25", True),
        ("Hi", 0.06, 4, True),
        ("今天天气很好。", 1.6, None, True),
        ("今天天气很好。", 0.2, None, False),
        ("안녕하세요 여러분", 0.2, None, False),
        ("วันนี้อากาศดีมาก", 0.2, None, False),
        ("$777,777,777", 9, None, True),
        ('<speak><prosody rate="medium" volume="loud">Yes</prosody></speak>', 0.3, None, True),
    ],
)
def test_speech_must_be_plausibly_long(tmp_path, text, seconds, speed, plausible):
    found = failed_checks(tmp_path, [{"prompt": text, "voice": "ann"}], tone(seconds), speed)
    assert found == [[] if plausible else ["duration"]]


def test_a_case_may_set_the_speed(tmp_path):
    suite = [{"prompt": "All systems are running normally.", "voice": "ann", "speed": 4}]
    modality = make_modality(tmp_path, suite)
    assert modality.requests(modality.suite.cases[0])[0].json["speed"] == 4
    assert failed_checks(tmp_path, suite, tone(0.45)) == [[]]
    with pytest.raises(InputError, match="above 0"):
        make_modality(tmp_path, suite, Profile(model="m", params={"speed": 0}))


@pytest.mark.parametrize(
    ("heard", "case", "failed"),
    [
        ("All systems are running normally", {}, []),
        ("All sisters are running normally", {}, []),
        ("All sisters are running normally", {"max_wer": 0}, ["max_wer"]),
        ("Thanks for watching!", {}, ["max_wer"]),
        ("[BEEP]", {"max_wer": 1}, ["max_wer"]),
    ],
)
def test_a_transcriber_decides_a_plain_case(tmp_path, heard, case, failed):
    suite = [{"prompt": "All systems are running normally.", "voice": "ann", **case}]
    assert failed_checks(tmp_path, suite, tone(2), heard=heard) == [failed]


def test_speech_too_large_for_one_upload_is_transcribed_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("fleet.modalities.tts._LARGEST_UPLOAD", 3 * RATE)
    suite = [{"prompt": "Hello there. Hello there.", "voice": "ann"}]
    samples = np.concatenate([tone(1), np.zeros(RATE // 4), tone(1)])
    assert failed_checks(tmp_path, suite, samples, heard="Hello there.") == [[]]
