"""Small tokenizers with the pipelines of the real ones, trained on the test texts."""

import json

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre
from transformers import GemmaTokenizer, LlamaTokenizer, PreTrainedTokenizerFast
from transformers.tokenization_utils_base import generate_merges

from texts import TEXTS

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
LOWER_WORD = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
UPPER_WORD = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
SYMBOLS = r"| ?[^\s\p{L}\p{N}]+[\r\n/]*"
PATTERNS = {
    "llama3": CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES,
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    + r"|\s*[\r\n]|\s+(?!\S)|\s",
    "qwen2": CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES,
    "qwen3.5": CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + SPACES,
    "tekken": LOWER_WORD + "|" + UPPER_WORD + r"|\p{N}" + SYMBOLS + SPACES,
    "o200k": f"{LOWER_WORD}{CONTRACTIONS}?|{UPPER_WORD}{CONTRACTIONS}?" + r"|\p{N}{1,3}" + SYMBOLS + SPACES,
}


def train(pre_tokenizer, size, **options):
    """Trains on whole texts, so that merges cross word boundaries and a wrong boundary changes the tokens."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.BpeTrainer(vocab_size=size, max_token_length=8, show_progress=False, **options)
    tokenizer.train_from_iterator(TEXTS, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [tuple(merge) for merge in model["merges"]]


def byte_level(kind):
    as_bytes = pre.ByteLevel(add_prefix_space=False, use_regex=kind == "gpt2")
    vocab, merges = train(pre.ByteLevel(False, use_regex=False), 1000, initial_alphabet=pre.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE(vocab, merges, ignore_merges=kind in ("llama3", "tekken", "o200k")))
    split = [pre.Split(Regex(PATTERNS[kind]), "isolated")] if kind in PATTERNS else []
    tokenizer.pre_tokenizer = pre.Sequence([*split, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    if kind.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()
    if kind in ("llama3", "tekken"):
        bos = [("<s>", tokenizer.token_to_id("<s>"))]
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=bos)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")


def sentence_piece(kind):
    """The alphabet is cut short, so that some characters fall back to bytes."""
    pieces, _ = train(pre.Metaspace(split=False), 700, limit_alphabet=90)
    markers = ["<unk>", "<s>", "</s>", "<pad>", "<mask>"]
    spellings = [*markers, *(f"<0x{byte:02X}>" for byte in range(256)), *sorted(pieces, key=pieces.get)]
    vocab = {spelling: index for index, spelling in enumerate(spellings)}
    merges = generate_merges(vocab, {spelling: -index for spelling, index in vocab.items()})
    options = {"vocab": vocab, "merges": merges, "bos_token": "<s>", "eos_token": "</s>", "add_bos_token": True}
    if kind != "gemma":
        tokenizer = LlamaTokenizer(legacy=kind == "metaspace", **options)
        if kind == "llama2":
            backend = tokenizer.backend_tokenizer
            backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
            backend.pre_tokenizer = None
        return tokenizer
    tokenizer = GemmaTokenizer(**options)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("\n", "\n\n", "▁▁", "<table>")])
    return tokenizer


def phi(base, **stripping):
    """Phi's added tokens take in the whitespace beside them."""
    backend = make_tokenizer(base).backend_tokenizer
    backend.add_special_tokens([AddedToken(text, normalized=False, **stripping) for text in ("<|user|>", "<|end|>")])
    backend.add_tokens([AddedToken("<|tool|>", normalized=False, **stripping)])
    return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")


def make_tokenizer(kind):
    if kind == "phi3":
        return phi("llama2", rstrip=True)
    if kind == "phi4":
        return phi("o200k", lstrip=True, rstrip=True)
    return sentence_piece(kind) if kind in ("llama2", "mistral", "metaspace", "gemma") else byte_level(kind)
