"""Whisper and piper behind OpenAI's audio routes. Runs in the `models` environment.

Usage: audio_server.py PORT stt WHISPER_FOLDER | audio_server.py PORT tts VOICES_FOLDER
"""

import io
import sys
import wave
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException, Response, UploadFile
from pydantic import BaseModel

VOICES = {"alloy": "en_US-ljspeech-medium", "onyx": "en_US-john-medium"}
WHISPER_RATE = 16000


class SpeechRequest(BaseModel):
    input: str
    voice: str


def add_transcription(app: FastAPI, folder: Path) -> None:
    import soundfile
    from scipy.signal import resample_poly
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained(folder)
    model = WhisperForConditionalGeneration.from_pretrained(folder)

    @app.post("/v1/audio/transcriptions")
    async def transcribe(file: UploadFile) -> dict[str, str]:
        try:
            samples, rate = soundfile.read(file.file, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise HTTPException(400, f"Unreadable audio: {error}") from error
        mono = resample_poly(samples.mean(axis=1), WHISPER_RATE, rate)
        long = len(mono) > 30 * WHISPER_RATE  # Whisper hears 30 s at a time, and needs timestamps to move on.
        padding = "longest" if long else "max_length"
        heard = processor(
            mono,
            sampling_rate=WHISPER_RATE,
            return_tensors="pt",
            truncation=False,
            padding=padding,
            return_attention_mask=True,
        )
        tokens = model.generate(**heard, language="en", return_timestamps=long)
        return {"text": processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()}


def add_speech(app: FastAPI, folder: Path) -> None:
    from piper import PiperVoice

    voices = {name: PiperVoice.load(next(folder.rglob(f"{stem}.onnx"))) for name, stem in VOICES.items()}

    @app.post("/v1/audio/speech")
    async def speak(request: SpeechRequest) -> Response:
        if request.voice not in voices:
            raise HTTPException(400, f"Unknown voice; choose from {', '.join(voices)}")
        audio = io.BytesIO()
        with wave.open(audio, "wb") as writer:
            voices[request.voice].synthesize_wav(request.input, writer)
        return Response(audio.getvalue(), media_type="audio/wav")


def main() -> None:
    port, kind, folder = sys.argv[1:]
    app = FastAPI(docs_url=None, redoc_url=None)
    {"stt": add_transcription, "tts": add_speech}[kind](app, Path(folder))
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")


if __name__ == "__main__":
    main()
