"""The splitting steps of DeepSeek's and Kimi's tokenizers, and the files that Kimi has in place of tokenizer.json."""

import base64
import json

from tokenizers import Regex
from tokenizers import pre_tokenizers as pre

from vocabularies import CONTRACTIONS, SPACES

UPPER, LOWER = (rf"[{cases}\p{{Lm}}\p{{Lo}}\p{{M}}&&[^\p{{Han}}]]" for cases in (r"\p{Lu}\p{Lt}", r"\p{Ll}"))
LEAD = r"[^\r\n\p{L}\p{N}]?"
KIMI_WORDS = f"{LEAD}{UPPER}*{LOWER}+{CONTRACTIONS}?|{LEAD}{UPPER}+{LOWER}*{CONTRACTIONS}?"
DEEPSEEK_WORDS = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+"
)
SPLITS = {
    "kimi": [r"[\p{Han}]+|" + KIMI_WORDS + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES],
    "deepseek-v3": [
        r"\p{N}{1,3}",
        "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
        DEEPSEEK_WORDS,
    ],
}


def with_splits(tokenizer, kind):
    splits = [pre.Split(Regex(pattern), "isolated") for pattern in SPLITS[kind]]
    tokenizer.pre_tokenizer = pre.Sequence([*splits, pre.ByteLevel(add_prefix_space=False, use_regex=False)])
    tokenizer.model.ignore_merges = kind == "kimi"
    return tokenizer


def save_as_kimi(folder, tokenizer, spellings):
    """`spellings` has the character for each byte."""
    byte_of = {spelling: byte for byte, spelling in spellings.items()}
    vocab = sorted(tokenizer.get_vocab(with_added_tokens=False).items(), key=lambda entry: entry[1])
    lines = (f"{base64.b64encode(bytes(map(byte_of.get, token))).decode()} {rank}\n" for token, rank in vocab)
    (folder / "tiktoken.model").write_text("".join(lines))
    config = {"auto_map": {"AutoTokenizer": ["tokenization_kimi.TikTokenTokenizer", None]}}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").unlink()
