"""Writes Transformers' logprobs in f32, one row of the whole vocabulary for each token of a text.

Usage: reference.py MODEL TOKENS OUTPUT, where TOKENS is a JSON list.
"""

import json
import sys

import torch
from transformers import AutoModelForCausalLM

name, tokens, output = sys.argv[1:]
model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
with torch.no_grad():
    logits = model(input_ids=torch.tensor([json.loads(tokens)])).logits[0]
logits.log_softmax(-1).numpy().tofile(output)
