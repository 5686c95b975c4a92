"""Times OpenVINO GenAI's continuous batching, and prints the seconds that each burst of requests took, as JSON.

The order comes as JSON on stdin; see `Order` in ../openvino.ts.
"""

import json
import os
import sys
import time

# Importing openvino reports to Google Analytics unless this is set.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import openvino as ov
import openvino_genai as genai


def run(pipeline, sampling, prompts, tokens):
    inputs = [ov.Tensor(np.array([prompt], dtype=np.int64)) for prompt in prompts]
    configs = [
        genai.GenerationConfig(do_sample=True, max_new_tokens=tokens, ignore_eos=True, rng_seed=seed, **sampling)
        for seed in range(len(prompts))
    ]
    began = time.perf_counter()
    results = pipeline.generate(inputs, configs)
    seconds = time.perf_counter() - began
    lengths = [len(result.m_generation_ids[0]) for result in results]
    if lengths != [tokens] * len(prompts):
        sys.exit(f"Asked for {tokens} tokens each, and got {lengths}")
    return seconds


order = json.load(sys.stdin)
scheduler = genai.SchedulerConfig()
for key, value in order["scheduler"].items():
    setattr(scheduler, key, value)
pipeline = genai.ContinuousBatchingPipeline(order["path"], scheduler, "CPU", order["properties"])
print(json.dumps([run(pipeline, order["sampling"], **burst) for burst in order["bursts"]]))
