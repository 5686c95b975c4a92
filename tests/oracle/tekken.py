"""Writes tekken.json in each version, and the tokens that mistral-common gives with it, for tekken.test.ts.

Usage: tekken.py FOLDER SEED EFFORT CHATS, where CHATS is a JSON list of requests in OpenAI's form.
"""

import json
import sys
from pathlib import Path

import mistral_common
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

from corpus import awkward_texts

PUBLISHED = Path(mistral_common.__file__).parent / "data/tekken_240718.json"
LATER = ["[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]", "[MODEL_SETTINGS]", "[/MODEL_SETTINGS]"]
EFFORTS = {"type": "enum", "accepts_none": True, "default": "none", "values": ["none", "high"]}


def in_version(file, version):
    """The package has only version 3's file. This makes a small one of any version from its commonest tokens."""
    config = file["config"] | {"version": f"v{version}", "default_vocab_size": 4000}
    made = {"config": config, "vocab": file["vocab"][:3100]}
    if version > 7:
        names = [token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
        names += LATER[: {11: 2, 13: 4, 15: 6}[version]]
        made["special_tokens"] = [{"rank": at, "token_str": name, "is_control": True} for at, name in enumerate(names)]
    return made | ({"model_settings_builder": {"reasoning_effort": EFFORTS}} if version == 15 else {})


def main(root, seed, effort, chats):
    file = json.loads(PUBLISHED.read_text())
    for version in (3, 7, 11, 13, 15):
        folder = root / f"v{version}"
        folder.mkdir(parents=True)
        (folder / "tekken.json").write_text(
            json.dumps(file if version == 3 and effort > 1 else in_version(file, version))
        )
        tokenizer = MistralTokenizer.from_file(folder / "tekken.json")
        plain = tokenizer.instruct_tokenizer.tokenizer
        texts = awkward_texts(seed, int(500 * effort)) if version == 3 else []
        answers = {
            "size": plain.n_words,
            "texts": [{"text": text, "tokens": plain.encode(text, bos=False, eos=False)} for text in texts],
            "chats": [
                chat
                | {"tokens": tokenizer.encode_chat_completion(ChatCompletionRequest.from_openai(**chat["body"])).tokens}
                for chat in chats
                if version >= chat.get("since", 0)
            ],
        }
        (folder / "expected.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), json.loads(sys.argv[4]))
