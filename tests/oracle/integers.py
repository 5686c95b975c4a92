"""Stores a weight as integers. Each storing function returns the entries by suffix, and what they stand for."""

import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
from compressed_tensors.quantization.utils import calculate_qparams


def in_groups(weight, bits, size, symmetric, shuffled=False):
    """Unsigned codes, each group's zero point and F16 scale, each column's group, and the dequantised weight."""
    columns = weight.shape[1]
    order = torch.randperm(columns) if shuffled else torch.arange(columns)
    group_of = (order.argsort() // (size or columns)).int()
    groups = weight[:, order].split(size or columns, 1)
    low, high = (torch.stack([pick(group, 1) for group in groups], 1) for pick in (torch.amin, torch.amax))
    top = 2**bits - 1
    scales = ((2 * torch.maximum(-low, high) if symmetric else high - low) / top).half()
    zeros = torch.full_like(low, 2 ** (bits - 1)) if symmetric else (-low / scales).round().clamp(0, top)
    step, zero = scales.float()[:, group_of], zeros[:, group_of]
    codes = ((weight / step).round() + zero).clamp(0, top)
    return codes.long(), zeros.long(), scales, group_of, (codes - zero) * step


def words(codes, bits, order=None):
    """Packs along the last dimension. `order` lists the codes of a word from its lowest bits up."""
    fields = codes.unflatten(-1, (-1, 32 // bits))[..., order or slice(None)]
    return (fields << torch.arange(0, 32, bits)).sum(-1).to(torch.int32)


def gptq(bits, size, symmetric=True, shuffled=False, version=1):
    def store(weight):
        codes, zeros, scales, group_of, values = in_groups(weight, bits, size, symmetric, shuffled)
        stored_zeros = words((zeros.T - int(version == 1)) % 2**bits, bits)
        return {
            ".qweight": words(codes, bits).T,
            ".qzeros": stored_zeros,
            ".scales": scales.T,
            ".g_idx": group_of,
        }, values

    config = {"quant_method": "gptq", "bits": bits, "group_size": size or -1, "sym": symmetric, "desc_act": shuffled}
    return config | {"checkpoint_format": "gptq" if version == 1 else "gptq_v2"}, store


def awq(size):
    def store(weight):
        codes, zeros, scales, _, values = in_groups(weight, 4, size, symmetric=False)
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        return {".qweight": words(codes.T, 4, order), ".qzeros": words(zeros.T, 4, order), ".scales": scales.T}, values

    return {"quant_method": "awq", "bits": 4, "group_size": size, "zero_point": True, "version": "gemm"}, store


def by_library(layout, **arguments):
    """A group for config_groups, and a function that packs and unpacks with the compressed-tensors package."""
    args = QuantizationArgs(**arguments)
    scheme = QuantizationScheme(targets=["Linear"], weights=args, format=layout)
    compressor = BaseCompressor.get_value_from_registry(layout)

    def store(weight):
        rows, columns = args.block_structure or (1, args.group_size or weight.shape[1])
        tiles = weight.unflatten(1, (-1, columns)).unflatten(0, (-1, rows))
        over = (0, 1, 2, 3) if args.strategy == "tensor" else (1, 3)
        scale, zero = calculate_qparams(tiles.amin(over), tiles.amax(over), args)
        state = {"weight": weight, "weight_scale": scale.bfloat16(), "weight_zero_point": zero}
        stored = compressor.compress(state, scheme)
        values = compressor.decompress(stored | {"weight_scale": stored["weight_scale"].float()}, scheme)["weight"]
        return {name.removeprefix("weight"): entry for name, entry in stored.items()}, values.float()

    return scheme.model_dump(mode="json"), store
