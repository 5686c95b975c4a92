"""Writes checkpoints and LoRA adapters, and what PEFT makes of them, for lora.test.ts.

Usage: lora.py FOLDER CASES, where CASES is a JSON list. The answers go to FOLDER/expected.json.
"""

import copy
import json
import sys
import warnings
import zlib
from pathlib import Path

import peft
import torch
import transformers as tf

from architectures import random_model
from oracle import logprobs
from texts import PROSE
from vocabularies import make_tokenizer


def linear_modules(model):
    """Those of the language model's layers."""
    kinds = (torch.nn.Linear, tf.pytorch_utils.Conv1D)
    names = [name for name, module in model.named_modules() if isinstance(module, kinds)]
    return [name for name in names if not any(part in name for part in ("lm_head", "vis", "proje", "connector"))]


def adapted(model, folder, settings, prompt):
    settings = {"r": 8, "lora_alpha": 16, "target_modules": linear_modules(model)} | settings
    if skipped := settings.pop("but", None):
        settings["target_modules"] = [name for name in settings["target_modules"] if not name.endswith(tuple(skipped))]
    tuned = peft.get_peft_model(copy.deepcopy(model), peft.LoraConfig(**settings)).eval()
    for name, weight in tuned.named_parameters():
        if "lora_B" in name or "lora_embedding_A" in name:
            torch.nn.init.normal_(weight, std=0.05)
    tuned.save_pretrained(folder)
    return logprobs(tuned, prompt)


def run(root, case):
    torch.manual_seed(zlib.crc32(case["name"].encode()))
    folder = root / case["name"]
    if repository := case.get("repository"):
        model = tf.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
        prompt = tf.AutoTokenizer.from_pretrained(repository)(PROSE).input_ids
    else:
        model = random_model(case["name"]).eval()
        model.save_pretrained(folder)
        make_tokenizer(case["tokenizer"]).save_pretrained(folder)
        model = type(model).from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
        prompt = torch.randint(5, 900, (48,)).tolist()
    answers = {name: adapted(model, folder / name, own, prompt) for name, own in case["adapters"].items()}
    return {"prompt": prompt, "base": logprobs(model, prompt), "adapters": answers}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tf.logging.set_verbosity_error()
    tf.logging.disable_progress_bar()
    root = Path(sys.argv[1])
    (root / "expected.json").write_text(json.dumps({case["name"]: run(root, case) for case in json.loads(sys.argv[2])}))
