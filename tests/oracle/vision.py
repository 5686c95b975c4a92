"""Writes vision checkpoints, and what Transformers makes of chats with pictures, for vision.test.ts.

Usage: vision.py FOLDER CASES, where CASES is a JSON list. The answers go to FOLDER/expected.json.
"""

import base64
import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from PIL import Image, ImageDraw

from vision_models import write_family

FLOATS = {"f32": torch.float32, "bf16": torch.bfloat16}
TOWER = r"vis(ual|ion)|connector|multi_modal_projector"
# The last layer's queries: of all the mistakes that a converter could make, one in these does the least.
QUERIES = r"(q_proj(\.linear)?|qkv|patch_dense)\.weight$"
STEPS, TOP = 4, 20


def picture(width, height):
    """Blotches, so that patches differ, under a fine grain, so that the way of resizing matters."""
    random = np.random.default_rng(width * height)
    blotches = Image.fromarray(random.integers(0, 256, (7, 9, 3), np.uint8)).resize((width, height))
    pixels = np.asarray(blotches) + random.integers(-60, 60, (height, width, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def drawing(width, height):
    """Something that a real model can name."""
    image = Image.new("RGB", (width, height), "white")
    ImageDraw.Draw(image).circle((width / 2, height / 2), min(width, height) / 3, fill="red")
    return image


def data_url(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def encode(processor, chat, draw):
    """A chat's `parts` are texts and pictures' sizes. Gives the model's inputs, and the content for the server."""
    parts = [part if isinstance(part, str) else draw(*part) for part in chat["parts"]]

    def content(of_image):
        return [{"type": "text", "text": part} if isinstance(part, str) else of_image(part) for part in parts]

    messages = [{"role": "user", "content": content(lambda _: {"type": "image"})}]
    prompt = processor.apply_chat_template(messages, add_generation_prompt=True)
    images = [[part for part in parts if not isinstance(part, str)]]
    options = {"add_special_tokens": False, "return_tensors": "pt", **chat.get("settings", {})}
    sent = content(lambda image: {"type": "image_url", "image_url": {"url": data_url(image)}})
    return processor(text=[prompt], images=images, **options), sent


@torch.no_grad()
def reply_to(model, inputs, steps, forced):
    """The best logprobs of each step, and the tokens. A random model is made to repeat one token that is plain text."""
    only = {} if forced is None else {"prefix_allowed_tokens_fn": lambda *_: [forced]}
    options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True, **only}
    result = model.generate(**inputs, max_new_tokens=steps, **options)
    return [logits[0].log_softmax(-1).topk(TOP).values.tolist() for logits in result.logits], result.sequences[0]


@torch.no_grad()
def with_wrong_queries(model, inputs):
    """The first step's logprobs, had the rows of those queries been put in the order that Llama's rope wants."""
    named = [each for name, each in model.named_parameters() if re.search(TOWER, name) and re.search(QUERIES, name)]
    queries = named[-1][: named[-1].shape[1]]
    right = queries.clone()
    queries.copy_(right.view(2, 2, -1, right.shape[1]).transpose(1, 2).reshape(right.shape))
    logprobs, _ = reply_to(model, inputs, 1, None)
    queries.copy_(right)
    return logprobs


def answer(root, case):
    is_real = "repository" in case
    source = case["repository"] if is_real else root / case["name"]
    if not is_real:
        write_family(source, case["family"], FLOATS[case["precision"]])
    model = tf.AutoModelForImageTextToText.from_pretrained(source, dtype=torch.float32)
    # As tokenizer.json defines it. AutoTokenizer would put its class's usual steps in place of the file's.
    processor = tf.AutoProcessor.from_pretrained(source)
    processor.tokenizer = tf.PreTrainedTokenizerFast.from_pretrained(source)
    forced = None if is_real else processor.tokenizer.convert_tokens_to_ids("a")
    for at, chat in enumerate(case["chats"]):
        inputs, content = encode(processor, chat, drawing if is_real else picture)
        logprobs, reply = reply_to(model, inputs, chat.get("steps", STEPS), forced)
        yield {
            "content": content,
            "tokens": inputs.input_ids[0].tolist(),
            "logprobs": logprobs,
            "reply": processor.tokenizer.decode(reply[inputs.input_ids.shape[1] :], skip_special_tokens=True),
            "forced": forced,
            "wrong": None if is_real or at > 0 else with_wrong_queries(model, inputs),
        }


if __name__ == "__main__":
    tf.logging.set_verbosity_error()
    tf.logging.disable_progress_bar()
    root = Path(sys.argv[1])
    answers = {case["name"]: list(answer(root, case)) for case in json.loads(sys.argv[2])}
    (root / "expected.json").write_text(json.dumps(answers))
