"""Says what Transformers makes of some sounds: transcripts by real models, and logits by any.

Usage: speech.py FOLDER. It reads FOLDER/cases.json, and the answers go to FOLDER/expected.json.
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from transformers.models.whisper.tokenization_whisper import _collate_word_timestamps


@cache
def load(name):
    return tf.WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)


def features_of(model, path):
    samples = np.fromfile(path, np.int16) / 32768
    extractor = tf.WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    whole = {"truncation": False, "padding": "longest"} if len(samples) > extractor.n_samples else {}
    return extractor(samples, sampling_rate=16000, return_tensors="pt", return_attention_mask=True, **whole)


def words_of(tokenizer, segment):
    """As the pipeline times them, but a word runs from space to space."""
    tokens, ends = segment["tokens"].tolist(), segment["token_timestamps"].tolist()
    text = [at for at, token in enumerate(tokens) if token < tokenizer.eos_token_id]
    spans = [(ends[at - 1], ends[at]) for at in text]
    words = []
    for part in _collate_word_timestamps(tokenizer, [tokens[at] for at in text], spans, "english", False):
        if part["text"].startswith(" ") or not words:
            words.append({"word": "", "start": part["timestamp"][0]})
        words[-1].update(word=(words[-1]["word"] + part["text"]).strip(), end=part["timestamp"][1])
    return words


def transcript(case):
    model, tokenizer = load(case["model"]), tf.AutoTokenizer.from_pretrained(case["model"])
    inputs = features_of(model, case["path"])
    prompt = tokenizer.get_prompt_ids(case["prompt"], return_tensors="pt") if "prompt" in case else None
    is_multilingual = model.generation_config.is_multilingual
    asked = {"task": case.get("task", "transcribe"), "language": case.get("language")} if is_multilingual else {}
    times = {"return_timestamps": True, "return_segments": True, "return_token_timestamps": True}
    segments = model.generate(**inputs, **asked, **times, prompt_ids=prompt)["segments"][0]
    opening = segments[0]["result"]["sequences"][0 if prompt is None else len(prompt) :]
    return {
        "language": tokenizer.decode(opening[1]).strip("<|>") if is_multilingual else "en",
        "segments": [
            {
                "text": tokenizer.decode(
                    [token for token in each["tokens"].tolist() if token < tokenizer.eos_token_id]
                ),
                "start": float(each["start"]),
                "end": float(each["end"]),
                "words": words_of(tokenizer, each),
            }
            for each in segments
        ],
    }


def logits(case):
    model = load(case["model"])
    features = features_of(model, case["path"]).input_features[0]
    window = features[:, case["seek"] : case["seek"] + 3000]
    window = torch.nn.functional.pad(window, (0, 3000 - window.shape[1]))
    window.T.contiguous().numpy().tofile(case["path"] + ".features")
    return model(window[None], decoder_input_ids=torch.tensor([case["tokens"]])).logits[0].tolist()


def main(folder):
    tf.logging.set_verbosity_error()
    cases = json.loads((folder / "cases.json").read_text())
    with torch.no_grad():
        answers = {name: (logits if "tokens" in case else transcript)(case) for name, case in cases.items()}
    (folder / "expected.json").write_text(json.dumps(answers))


main(Path(sys.argv[1]))
