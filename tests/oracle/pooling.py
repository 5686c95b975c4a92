"""Writes small decoders as embedders and rerankers, and what Transformers makes of them and of real models.

Usage: pooling.py FOLDER ENCODERS [EMBEDDER RERANKER]. ENCODERS are names for encoders.py, with commas.
The answers go to FOLDER/expected.json.
"""

import json
import sys
from pathlib import Path

import torch
import transformers as tf
from tokenizers import processors

from encoders import encoder_answers
from texts import PROSE, TEXTS
from vocabularies import make_tokenizer

QUERIES = ["How many stairs does the lighthouse have?", "greeting"]
PAIRS = [(query, text) for query in QUERIES for text in TEXTS[:: len(QUERIES)]]
INPUTS = [*TEXTS, "0123456789abcdef" * 8]


def embedded(model, tokenizer, pool, texts):
    encoded = [tokenizer(text, return_tensors="pt").input_ids for text in texts]
    return [
        {"text": text, "tokens": ids[0].tolist(), "vector": pool(model(ids).last_hidden_state[0]).tolist()}
        for text, ids in zip(texts, encoded)
    ]


def scored(logit):
    return [{"query": query, "document": document, "logit": logit(query, document).item()} for query, document in PAIRS]


def small_decoder(kind, tokenizer, folder):
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "head_dim": 64}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    if kind is tf.Qwen2ForCausalLM:
        sizes["hidden_size"] = 256  # Its heads always divide it.
    model = kind(kind.config_class(vocab_size=len(tokenizer), num_labels=1, initializer_range=0.15, **sizes, **heads))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval()


def qwen3_embedder(folder):
    tokenizer = make_tokenizer("qwen2")
    closer = [("<s>", tokenizer.bos_token_id)]
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing("$A <s>", special_tokens=closer)
    model = small_decoder(tf.Qwen3Model, tokenizer, folder)
    return embedded(model, tokenizer, lambda states: states[-1], [*INPUTS, PROSE * 10])


def qwen3_classifier(folder):
    tokenizer = make_tokenizer("qwen2")
    model = small_decoder(tf.Qwen3ForSequenceClassification, tokenizer, folder)
    return scored(lambda query, document: model(torch.tensor([tokenizer.encode(query + document)])).logits)


def converted(kind, pool):
    """A language model that --convert embed serves."""

    def answer(folder):
        tokenizer = make_tokenizer("qwen2")
        return embedded(small_decoder(kind, tokenizer, folder).model, tokenizer, pool, [*INPUTS, PROSE * 4])

    return answer


CONVERTED = {
    "llama_last": converted(tf.LlamaForCausalLM, lambda states: states[-1]),
    "qwen2_mean": converted(tf.Qwen2ForCausalLM, lambda states: states.mean(0)),
}


def real_embedder(name):
    model, tokenizer = tf.AutoModel.from_pretrained(name), tf.AutoTokenizer.from_pretrained(name)
    return embedded(model, tokenizer, lambda states: states.mean(0), [*INPUTS, "", PROSE * 4])


def real_reranker(name):
    model = tf.AutoModelForSequenceClassification.from_pretrained(name)
    tokenizer = tf.AutoTokenizer.from_pretrained(name)
    return scored(lambda query, document: model(**tokenizer(query, document, return_tensors="pt")).logits)


@torch.no_grad()
def main(folder, encoders, *real):
    torch.manual_seed(0)
    root = Path(folder)
    answers = {make.__name__: make(root / make.__name__) for make in (qwen3_embedder, qwen3_classifier)}
    answers |= {name: answer(root / name) for name, answer in CONVERTED.items()}
    answers |= {name: answer(name) for name, answer in zip(real, (real_embedder, real_reranker))}
    answers |= {name: encoder_answers(name, root) for name in encoders.split(",")}
    (root / "expected.json").write_text(json.dumps(answers))


main(*sys.argv[1:])
