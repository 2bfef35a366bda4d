"""Clips to transcribe, from clean to noisy, and sentences to speak.

Making the clips needs piper-tts, soundfile, scipy and huggingface_hub.
"""

import os
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.answers import Json, suite
from tools.assets import Assets

Samples = NDArray[np.float64]
RATE = 16000
VOICES = (
    "en_US/ljspeech/medium/en_US-ljspeech-medium",
    "en_US/john/medium/en_US-john-medium",
    "en_GB/cori/high/en_GB-cori-high",
)
CHATTER = (
    "We thought about taking the early train, but the weather turned and everybody wanted to stay for lunch, so "
    "we sat by the window and talked about the garden until it was nearly dark."
)
HANDOVER = (
    "Good morning, this is the report from the night shift. Shortly after midnight the storage array warned "
    "that one of its drives was failing. We replaced the drive and the rebuild finished before dawn. The mail server "
    "was slow for about an hour, because a large newsletter went out while the backup was running. No messages were "
    "lost. A delivery of new switches arrived at the loading bay, and the boxes are now in the locked cage. The "
    "cooling unit in the second room is making a strange noise, so an engineer will visit this afternoon. Please keep "
    "the door closed until then. Finally, remember that the payroll system must not be restarted today, "
    "since the finance team is closing the month."
)
# File name, category and words. The category also names what is done to the sound.
CLIPS = [
    ("backup.wav", "clean", "The backup finished early this morning."),
    ("door.wav", "clean", "Please close the door when you leave the room."),
    ("meeting.flac", "clean", "Our next meeting will be held in the library on Thursday."),
    ("parcel.mp3", "clean", "A parcel is waiting for you at the front desk."),
    ("question.ogg", "clean", "Could you tell me which train goes to the airport?"),
    ("boxes.wav", "numbers", "We ordered forty boxes but only twelve of them arrived."),
    ("percent.flac", "numbers", "The disk is ninety percent full and will last about sixteen days."),
    ("hypervisor.wav", "jargon", "The hypervisor migrated the container after the kernel reported a parity error."),
    ("cache.flac", "jargon", "Flush the cache, rotate the certificates and restart the reverse proxy."),
    ("fast.wav", "fast", "If the first attempt fails, wait a moment and then try the other address instead."),
    ("call.wav", "telephone", "I am calling because my password stopped working after the update."),
    ("hall.flac", "echo", "The last bus to the city leaves from the north gate in a few minutes."),
    ("fans.flac", "noise", "The spare cables are on the top shelf behind the printer."),
    ("storm.flac", "loud-noise", "Water is leaking through the ceiling near the main switch."),
    ("canteen.flac", "second-speaker", "Send the signed forms to the finance office before Friday."),
    ("handover.ogg", "long", HANDOVER),
]
SENTENCES = [
    ("greeting", "plain", "Good morning, and welcome to the office."),
    ("status", "plain", "All systems are running normally."),
    ("directions", "plain", "Take the stairs to the top floor and turn left at the kitchen."),
    ("short", "plain", "Thank you very much."),
    ("question", "prosody", "Would you like me to restart the server now, or wait until tonight?"),
    ("warning", "prosody", "Stop! Do not unplug that cable while the light is flashing."),
    ("list", "prosody", "Bring a laptop, a charger, two pens, and something to drink."),
    ("count", "numbers", "There are 48 open tickets, and 7 of them are urgent."),
    ("percent", "numbers", "Traffic rose by 35% in 2024."),
    ("jargon", "hard-words", "The asynchronous scheduler throttles requests when latency exceeds the threshold."),
    ("spelling", "hard-words", "The colonel thought the rough draught was thorough enough."),
    ("twister", "hard-words", "Six thrifty chefs shift fresh fish through the thick fog."),
    ("paragraph", "long", CHATTER),
    ("report", "long", HANDOVER),
]


@cache
def _voice(index: int) -> Any:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    return PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", f"en/{VOICES[index]}{end}") for end in (".onnx", ".onnx.json"))
    )


def _speak(text: str, voice: int, length_scale: float = 1.0) -> Samples:
    from piper import SynthesisConfig
    from scipy.signal import resample_poly

    # Piper's own noise cannot be seeded, so it is turned off.
    settings = SynthesisConfig(length_scale=length_scale, noise_scale=0, noise_w_scale=0)
    pause = np.zeros(RATE // 3)
    parts = [pause]
    for sentence in _voice(voice).synthesize(text, settings):
        parts += [resample_poly(sentence.audio_float_array, RATE, sentence.sample_rate), pause]
    return np.concatenate(parts)


def _mix(speech: Samples, noise: Samples, snr_db: float) -> Samples:
    return np.asarray(speech + noise * speech.std() / noise.std() / 10 ** (snr_db / 20))


def _record(text: str, category: str, voice: int, rng: np.random.Generator) -> tuple[Samples, int]:
    from scipy import signal

    speech = _speak(text, voice, 0.62 if category == "fast" else 1.0)
    hum = signal.lfilter([1], [1, -0.7], rng.normal(size=len(speech)))
    match category:
        case "noise" | "loud-noise":
            speech = _mix(speech, hum, 8 if category == "noise" else -1)
        case "second-speaker":
            speech = _mix(speech, _speak(CHATTER, (voice + 2) % len(VOICES))[: len(speech)], 6)
        case "echo":
            room = 0.05 * rng.normal(size=RATE) * np.exp(-7 * np.arange(RATE) / RATE)
            room[0] = 1
            speech = signal.fftconvolve(speech, room)
        case "telephone":
            band = signal.butter(4, (300, 3400), "bandpass", fs=RATE, output="sos")
            return signal.sosfilt(band, _mix(speech, hum, 20))[::2], RATE // 2
    return speech, RATE


def _priority(index: int) -> Json:
    return {"priority": "P0"} if index < 2 else {}


def build_stt(assets: Assets) -> Json:
    import soundfile

    rng, cases = np.random.default_rng(assets.random.getrandbits(32)), []
    for index, (file_name, category, text) in enumerate(CLIPS):
        samples, rate = _record(text, category, index % len(VOICES), rng)
        path, relative = assets.place(file_name)
        soundfile.write(path, 0.8 * samples / np.abs(samples).max(), rate)
        cases.append({"id": path.stem, "category": category, **_priority(index), "audio": relative, "reference": text})
    return suite("Transcribing three synthetic voices: clean, fast, noisy and long", "stt", cases)


def build_tts(_: Assets) -> Json:
    cases = [
        {"id": name, "category": category, **_priority(index), "prompt": text}
        for index, (name, category, text) in enumerate(SENTENCES)
    ]
    return suite(
        "Speaking plain sentences, numbers, hard words and long passages", "tts", cases, voices=["alloy", "onyx"]
    )
