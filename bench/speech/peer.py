"""Runs faster-whisper for ../speech.ts.

`prepare MODEL RECORDING FOLDER` converts the model and writes the sounds. `time FOLDER PRECISION THREADS SOUND...`
prints each sound's text and seconds as JSON.
"""

import json
import sys
import time
import wave

import numpy as np
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel, decode_audio

# At other speeds the recording is another voice, so the model has no window to repeat.
SPEEDS = {"short": [1], "long": [1, 1.08, 0.92, 1.04, 0.96, 1.12, 0.88]}


def prepare(model, recording, folder):
    TransformersConverter(model, copy_files=["tokenizer.json", "preprocessor_config.json"]).convert(f"{folder}/model")
    samples = decode_audio(recording)
    places = np.arange(len(samples))
    for name, speeds in SPEEDS.items():
        whole = np.concatenate([np.interp(np.arange(0, len(samples), speed), places, samples) for speed in speeds])
        with wave.open(f"{folder}/{name}.wav", "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes((whole * 32767).astype(np.int16).tobytes())


def measure(folder, precision, threads, *sounds):
    model = WhisperModel(f"{folder}/model", device="cpu", compute_type=precision, cpu_threads=int(threads))
    results = []
    for sound in sounds:
        began = time.perf_counter()
        # The same work as ours. Its defaults, a beam of 5 and a second encoder pass for the language, are slower.
        segments, _ = model.transcribe(sound, language="en", beam_size=1, best_of=1, condition_on_previous_text=False)
        text = "".join(segment.text for segment in segments)
        results.append({"text": text, "seconds": time.perf_counter() - began})
    print(json.dumps(results))


{"prepare": prepare, "time": measure}[sys.argv[1]](*sys.argv[2:])
