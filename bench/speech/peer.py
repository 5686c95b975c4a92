"""Runs faster-whisper for ../speech.ts.

`prepare MODEL RECORDING TEXT FOLDER` converts the model and writes the sounds. `time FOLDER PRECISION THREADS SOUND...`
prints each sound's text and seconds as JSON.
"""

import json
import subprocess
import sys
import time
import wave

import numpy as np
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel, decode_audio

RATE = 16000


def prepare(model, recording, text, folder):
    TransformersConverter(model, copy_files=["tokenizer.json", "preprocessor_config.json"]).convert(f"{folder}/model")
    # The recording, repeated, would look like a loop, and one side might then decode a window six times.
    subprocess.run(["espeak-ng", "-v", "en-us", "-w", f"{folder}/read.wav", text], check=True)
    sounds = {"short": decode_audio(recording), "long": decode_audio(f"{folder}/read.wav")[: 120 * RATE]}
    for name, samples in sounds.items():
        with wave.open(f"{folder}/{name}.wav", "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes((samples * 32767).astype(np.int16).tobytes())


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
