"""Writes checkpoints, and what Transformers makes of them, for oracle.test.ts.

Usage: oracle.py FOLDER CASES, where CASES is a JSON list. The answers go to FOLDER/expected.json.
"""

import copy
import json
import re
import sys
import zlib
from pathlib import Path

import torch
import transformers as tf
from safetensors.torch import load_file, save_file

from architectures import ARCHITECTURES, random_model, randomised
from heads import add_head
from llama_kin import LLAMA_KIN, as_published
from mixtures import MIXTURES
from precisions import quantise
from texts import PROSE, TEXTS
from vocabularies import make_tokenizer

ARCHITECTURES.update(LLAMA_KIN)
ARCHITECTURES.update(MIXTURES)
FLOATS = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


@torch.no_grad()
def logprobs(model, tokens):
    """Of each token but the first, given those before it."""
    ids = torch.tensor([tokens])
    return model(input_ids=ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0].tolist()


def load_tokenizer(source):
    """As tokenizer.json defines it. AutoTokenizer would put its class's usual steps in place of the file's."""
    return tf.PreTrainedTokenizerFast.from_pretrained(source)


def tokenised(tokenizer, extra_texts):
    return [{"text": text, "tokens": tokenizer(text).input_ids} for text in TEXTS + extra_texts]


def one_by_one(tensors):
    """Splits stacked experts, as quantisers do."""
    for name, tensor in tensors.items():
        stacked = re.fullmatch(r"(.*experts)\.(gate_up|down)_proj", name)
        if not stacked:
            yield name, tensor
            continue
        parts = stacked[2].split("_")
        for index, expert in enumerate(tensor):
            for part, matrix in zip(parts, expert.chunk(len(parts))):
                yield f"{stacked[1]}.{index}.{part}_proj.weight", matrix.clone()


def restacked(name, tensors):
    experts, kind = re.fullmatch(r"(.*experts)\.(gate_up|down)_proj", name).groups()
    count = sum(each.startswith(f"{experts}.") and each.endswith("down_proj.weight") for each in tensors)
    parts = [[tensors[f"{experts}.{index}.{part}_proj.weight"] for part in kind.split("_")] for index in range(count)]
    return torch.stack([torch.cat(matrices) for matrices in parts])


def merged(base, over):
    both = base | over
    return {key: merged(base[key], over[key]) if is_nested(key, base, over) else both[key] for key in both}


def is_nested(key, *objects):
    return all(isinstance(each.get(key), dict) for each in objects)


def with_floats(fields):
    """Transformers 5 writes infinity as an object."""
    return float(fields["__float__"]) if "__float__" in fields else fields


def random_case(folder, case):
    torch.manual_seed(zlib.crc32(case["name"].encode()))
    precision = case["precision"]
    model = random_model(case["architecture"]).to(FLOATS.get(precision, torch.bfloat16))
    shard_size = "400KB" if case.get("sharded") else "1GB"
    model.save_pretrained(folder, max_shard_size=shard_size, save_original_format=not case.get("newNames"))
    settings = json.loads((folder / "config.json").read_text(), object_hook=with_floats)
    if case.get("published"):
        settings = as_published(settings)
        (folder / "config.json").write_text(json.dumps(settings))
    weights = folder / "model.safetensors"
    if precision not in FLOATS:
        tensors = {name: tensor.clone() for name, tensor in load_file(weights).items()}
        quantization, stored, values = quantise(
            tensors if precision == "mxfp4" else dict(one_by_one(tensors)), precision
        )
        save_file({name: values[name] if name in values else restacked(name, values) for name in tensors}, weights)

    # The reference is loaded from the files, so it shares nothing with the model above but them.
    config = model.config_class.from_dict(copy.deepcopy(merged(settings, case.get("overrides", {}))))
    # Only eager attention caps Gemma 2's scores.
    attention = "eager" if config.model_type == "gemma2" else None
    reference, report = type(model).from_pretrained(
        folder, config=config, dtype=torch.float32, output_loading_info=True, attn_implementation=attention
    )
    assert not report["missing_keys"], report
    prompt = torch.randint(5, 900, (160,)).tolist()
    expected = {"prompt": prompt, "logprobs": logprobs(reference, prompt)}
    if case.get("head"):
        expected |= add_head(folder, reference, prompt, randomised, one_by_one)

    if precision not in FLOATS:
        save_file(stored, weights)
        (folder / "config.json").write_text(json.dumps(settings | {"quantization_config": quantization}))
    make_tokenizer(case["tokenizer"]).save_pretrained(folder)
    marked = [
        "zero<s>one</s> two<s> three</s>four",
        "</s>first",
        "a<think>b <table> c",
        "<|user|>\n a <|end|>\n<|tool|> b",
    ]
    return expected | {"texts": tokenised(load_tokenizer(folder), marked)}


def steered(model, tokenizer, prompt):
    """What trainers and harnesses ask for: ranks, long lists, named tokens, and replies under rules on tokens."""
    ids = torch.tensor([prompt])
    rows = model(input_ids=ids).logits[0].log_softmax(-1)
    top = rows.topk(30)

    def reply(**rules):
        return model.generate(ids, do_sample=False, max_new_tokens=8, **rules)[0, len(prompt) :].tolist()

    words = tokenizer.decode(reply()).split()
    bad_words = [words[0], " ".join(words[2:4]), "the"]
    allowed = list(range(300, 900, 7))
    return {
        "prompt": prompt,
        "ranks": [int((row >= row[token]).sum()) for row, token in zip(rows, prompt[1:])],
        "top": [dict(zip(tokens.tolist(), scores.tolist())) for tokens, scores in zip(top.indices, top.values)],
        "named": {token: float(rows[-1, token]) for token in (0, 77, 31_000)},
        "badWords": bad_words,
        "withoutBadWords": reply(
            bad_words_ids=[tokenizer.encode(lead + word) for word in bad_words for lead in ("", " ")]
        ),
        "allowed": allowed,
        "withAllowed": reply(prefix_allowed_tokens_fn=lambda *_: allowed),
    }


@torch.no_grad()
def real_case(repository, fills_context):
    tokenizer = load_tokenizer(repository)
    model = tf.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    chats = []
    questions = ["What is the capital of France?", "Write a Python function that adds two numbers."]
    for question in questions if tokenizer.chat_template else []:
        messages = [{"role": "user", "content": question}]
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = inputs.input_ids[0].tolist()
        reply = model.generate(**inputs, do_sample=False, max_new_tokens=20)[0, len(tokens) :]
        chats.append(
            {"messages": messages, "tokens": tokens, "reply": tokenizer.decode(reply, skip_special_tokens=True)}
        )
    prompt = tokenizer(PROSE).input_ids
    if fills_context:
        prompt = (prompt * 30)[: model.config.max_position_embeddings - 1]
    texts = tokenised(tokenizer, ["<|im_start|>user\nhi<|im_end|>\n"])
    answer = {"prompt": prompt, "logprobs": logprobs(model, prompt), "texts": texts, "chats": chats}
    return answer if chats else answer | {"steered": steered(model, tokenizer, prompt[:24])}


def main(root, cases):
    tf.logging.set_verbosity_error()
    tf.logging.disable_progress_bar()
    answers = {
        case["name"]: real_case(case["repository"], case.get("fillsContext"))
        if "repository" in case
        else random_case(root / case["name"], case)
        for case in cases
    }
    (root / "expected.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
