"""Writes tokenizers, and the tokens that the tokenizers library gives with each, for tokens.test.ts.

Usage: tokens.py FOLDER SEED COUNT NAME... Each goes to FOLDER/NAME, with its answers in expected.json.
"""

import base64
import json
import random
import sys
import zipfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor
from tokenizers import Regex, Tokenizer, models, normalizers
from tokenizers import pre_tokenizers as pre
from transformers import LlamaTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.tokenization_utils_base import generate_merges

from corpus import awkward_texts, every_character
from more_patterns import SPLITS, save_as_kimi, with_splits
from vocabularies import PATTERNS, make_tokenizer

BYTES = bytes_to_unicode()
WHEELS = Path(__file__).parents[2] / ".build/vocabularies"
SWEEPS = {
    "pairs/o200k": "a{}A{}1{}.",
    "pairs/smollm": " {}{} ",
    "pairs/qwen2": "a\u0345{}\u0334",
    "pairs/nfkc": "{}\u0301",
    "hub/sentence-transformers/all-MiniLM-L6-v2": "a{}b ",
    "unigram/split": "e\u0301{} {}\u0301 {}e\u0301",
    "hub/google-bert/bert-base-multilingual-cased": "a{}b ",
}
# Only for runs of more than the usual 2,000 texts.
LONG_SWEEPS = {"pairs/kimi": "a{}A{}1{}.", "pairs/deepseek-v3": "a{}.{}1{}a"}


def byte_level(kind, vocab, merges):
    tokenizer = Tokenizer(models.BPE(vocab, merges, ignore_merges=kind in ("llama3", "tekken", "o200k")))
    pattern = PATTERNS.get({"dbrx": "llama3", "nfkc": "qwen2"}.get(kind, kind))
    first = [pre.Split(Regex(pattern), "isolated")] if pattern else [pre.Digits(True)] if kind == "smollm" else []
    tokenizer.pre_tokenizer = pre.Sequence([*first, pre.ByteLevel(add_prefix_space=False, use_regex=not pattern)])
    if kind.startswith("qwen") or kind == "nfkc":
        tokenizer.normalizer = normalizers.NFKC() if kind == "nfkc" else normalizers.NFC()
    return tokenizer


def pairs(kind):
    """Any two bytes merge, so a wrong word boundary shows. So do some longer tokens, in no sensible order."""
    dice = random.Random(1)
    singles = list(BYTES.values())
    merges = [(left, right) for left in singles for right in singles]
    common = [BYTES[byte] for byte in b"abAC \t-="]
    for _ in range(600):
        merges.append((dice.choice(common), dice.choice(common)))
        common += ["".join(merges[-1])] * (len("".join(merges[-1])) < 5)
    merges = list(dict.fromkeys(merges))
    dice.shuffle(merges)
    spellings = dict.fromkeys([*singles, *map("".join, merges)])
    tokenizer = byte_level(kind, {spelling: token for token, spelling in enumerate(spellings)}, merges)
    tokenizer.add_tokens(["=>...", "...//", "=>...//!"])
    return tokenizer


def ranked(kind, encoded):
    """A tiktoken vocabulary has no merges: any two tokens that spell a third join, in the order of the third."""
    vocab = {"".join(BYTES[byte] for byte in base64.b64decode(text)): rank for rank, text in enumerate(encoded)}
    cuts = ((token[:at], token[at:]) for token in vocab for at in range(1, len(token)))
    return byte_level(kind, vocab, [(left, right) for left, right in cuts if left in vocab and right in vocab])


def published(kind):
    def read(package, path):
        return zipfile.ZipFile(next(WHEELS.glob(f"{package}-*.whl"))).read(f"{package}/{path}")

    if kind == "tekken":
        file = json.loads(read("mistral_common", "data/tekken_240718.json"))
        assert file["config"]["pattern"] == PATTERNS[kind]
        size = file["config"]["default_vocab_size"] - file["config"]["default_num_special_tokens"]
        return ranked(kind, [entry["token_bytes"] for entry in file["vocab"][:size]])
    if kind == "mistral":
        pieces = SentencePieceProcessor(model_proto=read("mistral_common", "data/tokenizer.model.v1"))
        vocab = {pieces.id_to_piece(token): token for token in range(len(pieces))}
        merges = generate_merges(vocab, {piece: pieces.get_score(token) for piece, token in vocab.items()})
        return LlamaTokenizer(vocab=vocab, merges=merges).backend_tokenizer
    lines = read("llama_models", {"llama3": "llama3", "o200k": "llama4"}[kind] + "/tokenizer.model").splitlines()
    return ranked(kind, [line.split()[0] for line in lines])


def unigram(kind):
    """XLM-R's vocabulary, with each of the ways in which its descendants treat white space."""
    tokenizer = Tokenizer.from_file(hf_hub_download("FacebookAI/xlm-roberta-base", "tokenizer.json"))
    steps = {
        "keep": [],
        "collapse": [normalizers.Replace(Regex(" {2,}"), " ")],
        "trim": [normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), "▁")],
    }
    if kind != "split":
        tokenizer.normalizer = normalizers.Sequence([tokenizer.normalizer, *steps[kind]])
        tokenizer.pre_tokenizer = pre.Metaspace()
    return tokenizer


def load(name):
    source, kind = name.split("/", 1)
    if kind in SPLITS:
        return with_splits(load(f"{source}/o200k"), kind)
    if source == "hub":
        return Tokenizer.from_file(hf_hub_download(kind, "tokenizer.json"))
    if source == "unigram":
        return unigram(kind)
    if source == "trained":
        return make_tokenizer(kind).backend_tokenizer
    return pairs(kind) if source == "pairs" else published(kind)


def main(root, seed, count, names):
    corpus = awkward_texts(seed, count)
    sweeps = SWEEPS | (LONG_SWEEPS if count > 2000 else {})
    for name in names:
        folder = root / name
        folder.mkdir(parents=True)
        tokenizer = load(name)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        if name == "published/kimi":
            save_as_kimi(folder, tokenizer, BYTES)
        texts = corpus + (every_character(sweeps[name]) if name in sweeps else [])
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
        answers = {"size": tokenizer.get_vocab_size(), "texts": texts, "tokens": tokens}
        (folder / "expected.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
