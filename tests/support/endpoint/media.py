"""Vectors, sounds and pictures that stand in for a model's."""

import io
import math
import re
import struct
import wave
import zlib

DIMENSIONS = 256
_MARK = b"\x01\x02said"
_TONE = b"".join(struct.pack("<h", int(9000 * math.sin(i * math.tau / 40))) for i in range(800))


def vector(text):
    values = [0.0] * DIMENSIONS
    for word in re.findall(r"\w+", text.lower()) or [""]:
        values[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    return values


def speech(text):
    """A twentieth of a second of tone for each byte of the text, then the text. Like OpenAI's, it has no length."""
    said = text.encode()
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(_TONE * max(len(said), 3) + _MARK + said + b"\0" * (2 + len(said) % 2))
    content = file.getvalue()
    return content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:]


def spoken_text(audio):
    return audio.partition(_MARK)[2].partition(b"\0")[0].decode(errors="replace") if _MARK in audio else None


def sound_key(audio):
    """The same for a recording in any container: its length and its loudness."""
    import soundfile

    samples, rate = soundfile.read(io.BytesIO(audio), always_2d=True)
    return round(len(samples) / rate, 2), round(float(abs(samples.mean(axis=1)).mean()), 3)


def picture(prompt, size):
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    notes = PngInfo()
    notes.add_text("prompt", prompt)
    file = io.BytesIO()
    Image.radial_gradient("L").resize(size).save(file, "PNG", pnginfo=notes, compress_level=1)
    return file.getvalue()


def pictured_prompt(content):
    from PIL import Image

    return Image.open(io.BytesIO(content)).info.get("prompt")
