"""Stores a weight as quantised checkpoints do. Each function returns the entries by suffix, and what they stand for."""

import re

import torch
from transformers.integrations.mxfp4 import FP4_VALUES, convert_moe_packed_tensors

from integers import awq, by_library, gptq

E2M1 = torch.tensor(FP4_VALUES)
E4M3 = torch.float8_e4m3fn


def fp4_codes(values):
    return (values[..., None] - E2M1).abs().argmin(-1)


def pack(codes):
    return (codes[..., 0::2] | (codes[..., 1::2] << 4)).to(torch.uint8)


def nvfp4(weight):
    groups = weight.unflatten(-1, (-1, 16))
    outer = weight.abs().max() / (6 * 448) * (1 + torch.rand(()))  # Spread, so that two mixed-up scales would show.
    scale = (groups.abs().amax(-1) / 6 / outer).to(E4M3)
    step = scale.float()[..., None] * outer
    codes = fp4_codes(groups / step)
    return pack(codes.flatten(-2)), scale, outer, (E2M1[codes] * step).flatten(-2)


def nvfp4_compressed(weight):
    packed, scale, outer, values = nvfp4(weight)
    return {"_packed": packed, "_scale": scale, "_global_scale": (1 / outer).reshape(1)}, values


def nvfp4_modelopt(weight):
    packed, scale, outer, values = nvfp4(weight)
    return {"": packed, "_scale": scale, "_scale_2": outer}, values


def mxfp4(weight):
    groups = weight.unflatten(-1, (-1, 32))
    exponent = (groups.abs().amax(-1) / 6).log2().ceil()
    codes = fp4_codes(groups / 2 ** exponent[..., None])
    return pack(codes), (exponent + 127).to(torch.uint8), (E2M1[codes] * 2 ** exponent[..., None]).flatten(-2)


def mxfp4_compressed(weight):
    blocks, scales, values = mxfp4(weight)
    return {"_packed": blocks.flatten(-2), "_scale": scales}, values


def mxfp4_gpt_oss(weight):
    blocks, scales, _ = mxfp4(weight.transpose(1, 2).contiguous())
    return {"_blocks": blocks, "_scales": scales}, convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)


def fp8(tile, suffix="_scale", scale_type=torch.float32, shape=None):
    """`tile` is the rows and columns that share a scale; None stands for all of them."""

    def store(weight):
        rows, columns = (size or extent for size, extent in zip(tile, weight.shape))
        largest = torch.nn.functional.max_pool2d(weight.abs()[None], (rows, columns), ceil_mode=True)[0]
        scale = (largest / 448 * (1.01 + torch.rand(largest.shape))).to(scale_type)
        step = scale.float().repeat_interleave(rows, 0).repeat_interleave(columns, 1)
        step = step[: weight.shape[0], : weight.shape[1]]
        codes = (weight / step).to(E4M3)
        return {"": codes, suffix: scale if shape is None else scale.reshape(shape)}, codes.float() * step

    return store


def compressed(bits, **scheme):
    weights = {"type": "float", "num_bits": bits, **scheme}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": {"weights": weights}}}


PROJECTION = r"proj\w*\.weight$"
FP8_TENSOR = fp8((None, None), shape=())


def uniform(config, store):
    """Routers and linear attention's two smallest projections have too few rows to pack, and quantisers skip them."""
    return config, None, [(r"_proj(_qkvz?|_z)?\.weight$", store)]


def library(*rules):
    """Each rule is a pattern and what `by_library` gives."""
    groups = {f"group_{at}": group | {"targets": [f"re:.*{pattern}"]} for at, (pattern, (group, _)) in enumerate(rules)}
    config = {"quant_method": "compressed-tensors", "config_groups": groups, "ignore": ["lm_head"]}
    return config, None, [(pattern, store) for pattern, (_, store) in rules]


W4 = by_library("pack-quantized", num_bits=4, group_size=64)
W4_ZEROS = by_library("pack-quantized", num_bits=4, group_size=32, symmetric=False)
W8 = by_library("pack-quantized", num_bits=8, strategy="channel")
W8A8 = by_library("int-quantized", num_bits=8, strategy="channel")

# Each precision: its quantization_config, the name of its activation scales, and how the matching weights are stored.
PRECISIONS = {
    # As RedHatAI/Qwen3.6-35B-A3B-NVFP4: linear attention stays in BF16.
    "nvfp4-redhat": (compressed(4), "input_global_scale", [(r"(self_attn|mlp)\..*" + PROJECTION, nvfp4_compressed)]),
    "nvfp4": (compressed(4), "input_global_scale", [(PROJECTION, nvfp4_compressed)]),
    "nvfp4-modelopt": (
        {"quant_method": "modelopt", "quant_algo": "NVFP4"},
        "input_scale",
        [(PROJECTION, nvfp4_modelopt)],
    ),
    # As nvidia/Qwen3.6-35B-A3B-NVFP4: FP8 attention, and NVFP4 experts and head.
    "mixed-nvidia": (
        {
            "quant_method": "modelopt",
            "quant_algo": "MIXED_PRECISION",
            "quantized_layers": {"lm_head": {"quant_algo": "W4A16_NVFP4"}},
        },
        "input_scale",
        [
            (r"attn\.(\w+_proj|in_proj_qkv|in_proj_z)\.weight$", FP8_TENSOR),
            (r"mlp\..*" + PROJECTION + "|lm_head", nvfp4_modelopt),
        ],
    ),
    "mxfp4": ({"quant_method": "mxfp4"}, None, [(r"experts\.\w+_proj$", mxfp4_gpt_oss)]),
    "mxfp4-compressed": (compressed(4), None, [(PROJECTION, mxfp4_compressed)]),
    "fp8-tensor": ({"quant_method": "fp8"}, "input_scale", [(PROJECTION, FP8_TENSOR)]),
    "fp8-channel": (compressed(8, strategy="channel"), None, [(PROJECTION, fp8((1, None), scale_type=torch.bfloat16))]),
    # Blocks that do not divide the weights, so that the edge blocks are cut.
    "fp8-block": (
        {"quant_method": "fp8", "weight_block_size": [48, 96]},
        None,
        [(PROJECTION, fp8((48, 96), "_scale_inv", torch.bfloat16))],
    ),
    "awq": uniform(*awq(64)),
    "gptq": uniform(*gptq(4, 64)),
    "gptq-zeros": uniform(*gptq(4, 128, symmetric=False)),  # Some rows end with half a group.
    "gptq-v2": uniform(*gptq(4, 32, symmetric=False, version=2)),
    "gptq-desc-act": uniform(*gptq(4, 32, symmetric=False, shuffled=True)),
    "gptq-8": uniform(*gptq(8, None)),
    "gptq-8-zeros": uniform(*gptq(8, 64, symmetric=False, version=2)),
    "w4a16": library((PROJECTION, W4)),
    "w4a16-zeros": library((PROJECTION, W4_ZEROS)),
    "w8a16": library((PROJECTION, W8)),
    "w8a8": library((PROJECTION, W8A8)),
    "compressed-fp8-block": library(
        (PROJECTION, by_library("float-quantized", type="float", strategy="block", block_structure=[32, 64]))
    ),
    # Every layout at once. The shared expert, and one matrix of one routed expert, are left as they were.
    "compressed-mixed": library(
        (r"experts\.\d\.gate_" + PROJECTION, W4),
        (r"experts\.\d\.up_" + PROJECTION, W4_ZEROS),
        (r"experts\.[^1]\.down_" + PROJECTION, W8),
        (r"in_proj_qkv\.weight$", W8A8),
        (r"in_proj_z\.weight$", by_library("int-quantized", strategy="tensor", symmetric=False)),
        (r"linear_attn\.\w*" + PROJECTION, W4_ZEROS),
        (r"self_attn\.\w*" + PROJECTION, by_library("float-quantized", type="float", strategy="channel")),
    ),
}


def quantise(tensors, precision):
    """Returns the quantization_config, the stored entries, and the dequantised tensors."""
    config, activation_scale, rules = PRECISIONS[precision]
    stored, reference = {}, {}
    for name, tensor in tensors.items():
        store = next(
            (store for pattern, store in rules if re.search(pattern, name) and not re.search("visual|_tower", name)),
            None,
        )
        entries, reference[name] = store(tensor.float()) if store else ({"": tensor}, tensor.float())
        for suffix, entry in entries.items():
            stored[(name.removesuffix(".weight") if suffix.startswith(".") else name) + suffix] = entry.contiguous()
        if store and activation_scale:
            stored[name.removesuffix("weight") + activation_scale] = torch.ones(1)
    assert len(stored) > len(tensors), f"{precision} matched no tensor"
    return config, stored, {name: tensor.contiguous() for name, tensor in reference.items()}
