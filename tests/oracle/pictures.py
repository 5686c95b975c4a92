"""Answers with what Transformers' processors make of images and of chats that hold them.

Usage: pictures.py FOLDER. It reads FOLDER/questions.json, and writes FOLDER/answers.json and the tokenizers.
"""

import json
import sys
from pathlib import Path

import torch
import transformers as tf
from PIL import Image
from tokenizers import AddedToken

from picture_files import scene, write_files, write_resizings
from vocabularies import make_tokenizer


def tokenizer_with(kind, spellings=(), **named):
    """The tokens are not special, as in some checkpoints. They must be markers all the same."""
    tokenizer = make_tokenizer(kind)
    tokenizer.add_tokens([AddedToken(each, normalized=False) for each in [*spellings, *named.values()]])
    tokenizer._set_model_specific_special_tokens(named)
    return tokenizer


def idefics3(images, rest):
    places = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    tokenizer = tokenizer_with("gpt2", ["<global-img>", *places])
    return tf.Idefics3Processor(tf.Idefics3ImageProcessor(**images), tokenizer, **rest)


def qwen(images, _):
    tokenizer = tokenizer_with("qwen3.5", ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"])
    return tf.Qwen3VLProcessor(tf.Qwen2VLImageProcessor(**images), tokenizer, tf.Qwen3VLVideoProcessor())


def gemma3(images, rest):
    named = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    return tf.Gemma3Processor(tf.Gemma3ImageProcessor(**images), tokenizer_with("gemma", ["\n\n\n"], **named), **rest)


def gemma4(images, _):
    named = {"boi_token": "<|image>", "eoi_token": "<image|>", "image_token": "<|image|>"}
    tokenizer = tokenizer_with("gemma", boa_token="<|audio>", eoa_token="<audio|>", audio_token="<|audio|>", **named)
    sound, video = tf.Gemma4AudioFeatureExtractor(), tf.Gemma4VideoProcessor()
    return tf.Gemma4Processor(sound, tf.Gemma4ImageProcessor(**images), tokenizer, video)


def pixtral(images, rest):
    tokenizer = tokenizer_with("tekken", ["[IMG]", "[IMG_BREAK]", "[IMG_END]"])
    return tf.PixtralProcessor(tf.PixtralImageProcessor(**images), tokenizer, **rest)


def tiles_of(kind, processor, out, size):
    """One image's tiles, each as channels of rows. Patches are put back together."""
    values = out["pixel_values"]
    if kind == "qwen":
        patch, (_, rows, columns) = processor.image_processor.patch_size, out["image_grid_thw"][0].tolist()
        patches = values.reshape(rows // 2, columns // 2, 2, 2, 3, 2, patch, patch)[:, :, :, :, :, 0]
        return [patches.permute(4, 0, 2, 5, 1, 3, 6).reshape(3, rows * patch, columns * patch)]
    if kind == "gemma4":
        height, width = size
        patches = values[0, : height * width // 256].reshape(height // 16, width // 16, 16, 16, 3)
        return [patches.permute(4, 0, 2, 1, 3).reshape(3, height, width)]
    return list(values.reshape(-1, *values.shape[-3:]))


def gemma4_size(processor, image, arguments):
    """Its output has the size only in values, which a tensor without data lacks."""
    budget = arguments.get("max_soft_tokens", processor.image_processor.max_soft_tokens)
    return processor.image_processor.aspect_ratio_preserving_resize(image, 16, 9 * budget, 3, "bicubic").shape[1:]


def answer_image(kind, processor, size, arguments, file):
    """With no file to write, the image has a size and no pixels, so that a large one costs nothing."""
    shape = torch.empty(3, *size[::-1], dtype=torch.uint8, device="meta")
    image = Image.fromarray(scene(*size)) if file else shape
    plain = {"do_rescale": False, "do_normalize": False, "input_data_format": "channels_first"}
    try:
        out = processor(images=[image], text=processor.image_token, add_special_tokens=False, **plain, **arguments)
    except (ValueError, RuntimeError) as error:
        return {"error": str(error)}
    out["pixel_values"] = (
        out["pixel_values"] if torch.is_tensor(out["pixel_values"]) else torch.stack(out["pixel_values"])
    )
    tiles = tiles_of(kind, processor, out, kind == "gemma4" and gemma4_size(processor, shape, arguments))
    if file:
        image.save(file.with_suffix(".png"), compress_level=0)
        file.write_bytes(b"".join(tile.byte().movedim(0, -1).numpy().tobytes() for tile in tiles))
    return {"tokens": torch.as_tensor(out["input_ids"])[0].tolist(), "sizes": [tile.shape[:0:-1] for tile in tiles]}


def answer_chat(processor, template, messages, sizes, ending, arguments, **_):
    text = processor.tokenizer.apply_chat_template(
        messages,
        chat_template=template or processor.chat_template,
        tokenize=False,
        add_generation_prompt=ending == "open",
        continue_final_message=ending == "continue",
    )
    images = [torch.empty(3, *size[::-1], dtype=torch.uint8, device="meta") for size in sizes]
    plain = {"do_rescale": False, "do_normalize": False, "input_data_format": "channels_first"}
    out = processor(images=[images], text=text, add_special_tokens=False, **plain, **arguments)
    return torch.as_tensor(out["input_ids"])[0].tolist()


def answer_model(folder, model):
    kind = model["processor"]
    if "hub" in model:
        processor = tf.AutoProcessor.from_pretrained(model["hub"])
        settings = {**processor.image_processor.to_dict(), "image_seq_len": processor.image_seq_len}
    else:
        settings = {**model["settings"], **model["outer"]}
        processor = globals()[kind](model["settings"], model["outer"])
    processor.tokenizer.save_pretrained(folder)
    return {
        "settings": settings,
        "template": processor.chat_template,
        "size": len(processor.tokenizer),
        "eos": processor.tokenizer.eos_token_id,
        "images": [
            answer_image(kind, processor, case["size"], case["arguments"], case.get("pixels") and folder / f"{at}.rgb")
            for at, case in enumerate(model["images"])
        ],
        "chats": [answer_chat(processor, **chat) for chat in model["chats"]],
    }


if __name__ == "__main__":
    tf.logging.set_verbosity_error()
    root = Path(sys.argv[1])
    questions = json.loads((root / "questions.json").read_text())
    answers = {
        "files": write_files(root),
        "cuts": write_resizings(root, **questions["resizings"]),
        "models": {name: answer_model(root / name, model) for name, model in questions["models"].items()},
    }
    (root / "answers.json").write_text(json.dumps(answers))
