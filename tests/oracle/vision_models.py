"""A small random checkpoint of each vision family, with its real processor class.

Usage: vision_models.py FOLDER [FAMILY...], which writes FOLDER/FAMILY. By default it writes all of them.
"""

import sys
import zlib
from pathlib import Path

import torch
import transformers as tf
from tokenizers import AddedToken
from transformers.models.smolvlm import processing_smolvlm

import architectures as text
from vocabularies import make_tokenizer

# SmolVLM's processor insists on this package, and uses it only for video.
processing_smolvlm.num2words = str

BASE = {**text.BASE, "vocab_size": 1088, "max_position_embeddings": 4096}
TOWER = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
QWEN_TOWER = {"depth": 2, "hidden_size": 64, "intermediate_size": 96, "num_heads": 2, "out_hidden_size": 128}
QWEN3_TOWER = {**QWEN_TOWER, "num_position_embeddings": 36}
QWEN_TOKENS = ["<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
# Not the usual halves, so that a channel in the wrong place shows.
COLOURS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.3, 0.25, 0.2]}


def template(start, opening, image, closing, reply):
    """`opening` is Jinja, and the rest are text."""
    return (
        f"{start}{{% for message in messages %}}{opening}"
        "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
        f"{{% if part.type == 'image' %}}{{{{ {image!r} }}}}{{% else %}}{{{{ part.text }}}}{{% endif %}}"
        f"{{% endfor %}}{{% endif %}}{{{{ {closing!r} }}}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{{{{ {reply!r} }}}}{{% endif %}}"
    )


def tokenizer_with(kind, spellings=(), **named):
    """Gives the tokenizer, and a function from a spelling to its id."""
    tokenizer = make_tokenizer(kind)
    added = [*spellings, *named.values()]
    tokenizer.add_tokens([AddedToken(each, normalized=False, special=True) for each in added], special_tokens=True)
    tokenizer._set_model_specific_special_tokens(named)
    return tokenizer, tokenizer.convert_tokens_to_ids


def build(model, settings, tower, **outer):
    return model(model.config_class(text_config={**BASE, **settings}, vision_config=tower, **outer))


def idefics3(model=tf.Idefics3ForConditionalGeneration, is_smol=False):
    places = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    marks = ["<fake_token_around_image>", "<image>", "<global-img>", "<end_of_utterance>"]
    tokenizer, id_of = tokenizer_with("gpt2", [*marks, *places])
    sizes = {"size": {"longest_edge": 96}, "max_image_size": {"longest_edge": 32}, **COLOURS}
    chat = template("<s>", "{{ message.role | capitalize }}: ", "<image>", "<end_of_utterance>\n", "Assistant:")
    shared = {"tokenizer": tokenizer, "image_seq_len": 4, "chat_template": chat}
    if is_smol:
        videos = tf.SmolVLMVideoProcessor()
        processor = tf.SmolVLMProcessor(tf.SmolVLMImageProcessor(**sizes), video_processor=videos, **shared)
    else:
        processor = tf.Idefics3Processor(tf.Idefics3ImageProcessor(**sizes), **shared)
    tower = {**TOWER, "image_size": 32, "patch_size": 8}
    return build(model, {"model_type": "llama"}, tower, scale_factor=2, image_token_id=id_of("<image>")), processor


def qwen(model, settings, tower, vocabulary="qwen2"):
    tokenizer, id_of = tokenizer_with(vocabulary, QWEN_TOKENS)
    is_older = model is tf.Qwen2_5_VLForConditionalGeneration
    patch = 14 if is_older else 16
    size = {"shortest_edge": 4 * (2 * patch) ** 2, "longest_edge": 64 * (2 * patch) ** 2}
    images = tf.Qwen2VLImageProcessor(patch_size=patch, size=size, **({} if is_older else COLOURS))
    image = "<|vision_start|><|image_pad|><|vision_end|>"
    chat = template("", "{{ '<|im_start|>' + message.role + '\\n' }}", image, "<|im_end|>\n", "<|im_start|>assistant\n")
    if is_older:
        processor = tf.Qwen2_5_VLProcessor(images, tokenizer, tf.Qwen2VLVideoProcessor(), chat_template=chat)
    else:
        processor = tf.Qwen3VLProcessor(images, tokenizer, tf.Qwen3VLVideoProcessor(), chat_template=chat)
    names = {"image": "image_pad", "video": "video_pad", "vision_start": "vision_start", "vision_end": "vision_end"}
    ids = {f"{name}_token_id": id_of(f"<|{spelling}|>") for name, spelling in names.items()}
    return build(model, settings, tower, **ids), processor


def gemma3():
    named = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    tokenizer, id_of = tokenizer_with("gemma", ["<start_of_turn>", "<end_of_turn>"], **named)
    images = tf.Gemma3ImageProcessor(size={"height": 64, "width": 64}, **COLOURS)
    opening = "{{ '<start_of_turn>' + message.role + '\\n' }}"
    chat = template("{{ bos_token }}", opening, "<start_of_image>", "<end_of_turn>\n", "<start_of_turn>model\n")
    model = build(
        tf.Gemma3ForConditionalGeneration,
        {**text.GEMMA, **BASE, "num_hidden_layers": 3, "sliding_window": 32},
        {**TOWER, "image_size": 64, "patch_size": 8, "vision_use_head": False},
        mm_tokens_per_image=16,
        **{f"{name}_index": id_of(spelling) for name, spelling in named.items()},
    )
    return model, tf.Gemma3Processor(images, tokenizer, chat_template=chat, image_seq_length=16)


def gemma4(settings, tower, is_unified=False):
    named = {"boi_token": "<|image>", "eoi_token": "<image|>", "image_token": "<|image|>"}
    sounds = {"boa_token": "<|audio>", "eoa_token": "<audio|>", "audio_token": "<|audio|>"}
    tokenizer, id_of = tokenizer_with("gemma", ["<|turn>", "<turn|>", "<|video|>"], **named, **sounds)
    opening = "{{ '<|turn>' + message.role + '\\n' }}"
    chat = template("{{ bos_token }}", opening, "<|image|>", "<turn|>\n", "<|turn>model\n")

    def part(name):
        return getattr(tf, f"Gemma4{'Unified' if is_unified else ''}{name}")

    images = part("ImageProcessor")(patch_size=4, max_soft_tokens=70)
    others = {"feature_extractor": part("AudioFeatureExtractor")(), "video_processor": part("VideoProcessor")()}
    processor = part("Processor")(image_processor=images, tokenizer=tokenizer, chat_template=chat, **others)
    sizes = {key: BASE[key] for key in ("vocab_size", "max_position_embeddings")}
    settings = {**settings, **sizes, "vocab_size_per_layer_input": BASE["vocab_size"], "sliding_window": 96}
    ids = {f"{name}_id": id_of(spelling) for name, spelling in named.items()}
    return build(part("ForConditionalGeneration"), settings, {**tower, "patch_size": 4}, **ids), processor


def mistral3():
    tokenizer, id_of = tokenizer_with("tekken", ["[INST]", "[/INST]", "[IMG]", "[IMG_BREAK]", "[IMG_END]"])
    images = tf.PixtralImageProcessor(size={"longest_edge": 196}, patch_size=14)
    chat = template("{{ bos_token }}", "[INST]", "[IMG]", "[/INST]", "")
    model = build(
        tf.Mistral3ForConditionalGeneration,
        {"model_type": "mistral", "sliding_window": None, "rms_norm_eps": 1e-5},
        {**TOWER, "model_type": "pixtral", "image_size": 196, "patch_size": 14, "hidden_act": "silu"},
        image_token_index=id_of("[IMG]"),
    )
    return model, tf.PixtralProcessor(images, tokenizer, patch_size=14, spatial_merge_size=2, chat_template=chat)


# All experts are chosen, since rounding can flip a close choice. oracle.test.ts tests the choosing.
EXPERTS = {**text.EXPERTS, "num_experts_per_tok": 4}
QWEN35 = {**text.HYBRID, "rope_parameters": text.MROPE}
QWEN3_VL = {"head_dim": 64, "rope_parameters": text.VL3_ROPE}
DEEPSTACK = {**QWEN3_TOWER, "depth": 3, "deepstack_visual_indexes": [0, 1]}
GEMMA4_TOWER = {**TOWER, "num_key_value_heads": 2, "head_dim": 32, "position_embedding_size": 256}

FAMILIES = {
    "idefics3": idefics3,
    "smolvlm": lambda: idefics3(tf.SmolVLMForConditionalGeneration, is_smol=True),
    "qwen2.5-vl": lambda: qwen(
        tf.Qwen2_5_VLForConditionalGeneration,
        {"rope_parameters": text.VL_ROPE},
        {**QWEN_TOWER, "fullatt_block_indexes": [1]},
    ),
    "qwen3-vl": lambda: qwen(tf.Qwen3VLForConditionalGeneration, {**QWEN3_VL, "num_hidden_layers": 3}, DEEPSTACK),
    "qwen3-vl-moe": lambda: qwen(
        tf.Qwen3VLMoeForConditionalGeneration, {**QWEN3_VL, **EXPERTS, "num_hidden_layers": 3}, DEEPSTACK
    ),
    "qwen3.5": lambda: qwen(tf.Qwen3_5ForConditionalGeneration, QWEN35, QWEN3_TOWER, "qwen3.5"),
    "qwen3.5-moe": lambda: qwen(
        tf.Qwen3_5MoeForConditionalGeneration, {**QWEN35, **text.SHARED_EXPERT, **EXPERTS}, QWEN3_TOWER, "qwen3.5"
    ),
    "gemma3": gemma3,
    "gemma4": lambda: gemma4(text.GEMMA4_DENSE, {**GEMMA4_TOWER, "standardize": True}),
    "gemma4-edge": lambda: gemma4(text.GEMMA4_EDGE, {**GEMMA4_TOWER, "use_clipped_linears": True}),
    "gemma4-unified": lambda: gemma4(
        text.GEMMA4_DENSE, {"mm_embed_dim": 64, "output_proj_dims": 64, "mm_posemb_size": 80}, is_unified=True
    ),
    "mistral3": mistral3,
}


@torch.no_grad()
def write_family(folder, family, dtype=torch.float32):
    torch.manual_seed(zlib.crc32(family.encode()))
    model, processor = FAMILIES[family]()
    text.randomised(model)
    for name, parameter in model.named_parameters():
        if parameter.ndim > 3:  # A convolution, which has more inputs than its last dimension.
            parameter.normal_(0, parameter[0].numel() ** -0.5)
        elif "pos" in name and "embed" in name and parameter.ndim > 1:
            parameter.normal_(0, 0.5)
    for name, buffer in model.named_buffers():
        if name.endswith(("put_min", "put_max")):
            buffer.uniform_(1, 2).mul_(-1 if name.endswith("min") else 1)
        elif name.endswith(("std_bias", "std_scale")):
            buffer.normal_(1, 0.5)
    model.generation_config.eos_token_id = processor.tokenizer.eos_token_id
    model.to(dtype).save_pretrained(folder)
    processor.save_pretrained(folder)


if __name__ == "__main__":
    tf.logging.set_verbosity_error()
    tf.logging.disable_progress_bar()
    for family in sys.argv[2:] or FAMILIES:
        write_family(Path(sys.argv[1]) / family, family)
