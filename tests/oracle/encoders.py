"""Small random encoders, and what Transformers makes of them and of real ones, for pooling.py."""

import json
from pathlib import Path

import torch
import transformers as tf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from texts import PROSE, TEXTS

SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 3, "num_attention_heads": 2}
COMMON = {"initializer_range": 0.15, "pad_token_id": 1, "max_position_embeddings": 514}
DISTILLED = {"dim": 64, "hidden_dim": 96, "n_layers": 2, "n_heads": 2}
MODERN = SIZES | {"local_attention": 16, "cls_token_id": 0, "sep_token_id": 2, "bos_token_id": 0, "eos_token_id": 2}
GEMMA = SIZES | {
    "num_key_value_heads": 1,
    "head_dim": 64,
    "query_pre_attn_scalar": 48,
    "sliding_window": 32,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    "use_bidirectional_attention": True,
}
ONE, THREE = {"num_labels": 1}, {"id2label": {0: "low", 1: "middle", 2: "high"}}
MULTIPLE = {"problem_type": "multi_label_classification", "classifier_activation": "silu"}
# The class, its config, its tokenizer, and its Dense modules as (outputs, whether they have a bias and a tanh).
SMALL = {
    "xlmr_embedder": ("XLMRobertaForMaskedLM", SIZES | {"type_vocab_size": 1}, "unigram", [(48, True)]),
    "roberta_reranker": ("RobertaForSequenceClassification", SIZES | ONE, "roberta", []),
    "xlmr_reranker": ("XLMRobertaForSequenceClassification", SIZES | ONE, "unigram", []),
    "distilbert_classifier": ("DistilBertForSequenceClassification", DISTILLED | THREE, "bert", []),
    "bert_tagger": ("BertForTokenClassification", SIZES | THREE, "bert", []),
    "modern_reranker": (
        "ModernBertForSequenceClassification",
        MODERN | ONE | {"classifier_pooling": "mean"},
        "bpe",
        [],
    ),
    "modern_classifier": ("ModernBertForSequenceClassification", MODERN | THREE | MULTIPLE, "bpe", []),
    "modern_tagger": ("ModernBertForTokenClassification", MODERN | THREE, "bpe", []),
    "nomic_embedder": ("NomicBertModel", SIZES, "bert", []),
    "gemma_embedder": ("Gemma3TextModel", GEMMA, "bpe", [(128, False), (64, False)]),
    "qwen3_labeller": ("Qwen3ForSequenceClassification", SIZES | {"num_key_value_heads": 2, "head_dim": 64}, "bpe", []),
}
PAIRS = [("How many stairs does the lighthouse have?", text) for text in TEXTS[::2]]


def train_tokenizer(kind):
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    options = {"vocab_size": 500, "special_tokens": specials, "show_progress": False}
    if kind == "unigram":
        tokenizer, trainer = Tokenizer(models.Unigram()), trainers.UnigramTrainer(unk_token="<unk>", **options)
        tokenizer.pre_tokenizer = pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()])
    elif kind == "bert":
        tokenizer, trainer = Tokenizer(models.WordPiece(unk_token="<unk>")), trainers.WordPieceTrainer(**options)
        tokenizer.normalizer, tokenizer.pre_tokenizer = norm.BertNormalizer(), pre.BertPreTokenizer()
    else:
        tokenizer = Tokenizer(models.BPE())
        trainer = trainers.BpeTrainer(initial_alphabet=pre.ByteLevel.alphabet(), **options)
        tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False)
    tokenizer.train_from_iterator(TEXTS[:14], trainer)
    pair = f"<s> $A {'</s> ' * (1 + (kind == 'unigram'))}$B </s>"
    tokenizer.post_processor = (
        processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
        if kind == "roberta"
        else processors.TemplateProcessing("<s> $A </s>", pair, [("<s>", 0), ("</s>", 2)])
    )
    return tf.PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def write_json(path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value))


def write_small(name, folder):
    kind, settings, vocabulary, layers = SMALL[name]
    tokenizer, kind = train_tokenizer(vocabulary), getattr(tf, kind)
    model = kind(kind.config_class(vocab_size=len(tokenizer), **COMMON, **settings))
    for parameter in model.parameters():
        parameter += torch.randn_like(parameter) * 0.1 * (parameter.dim() == 1)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if name == "gemma_embedder":
        # Transformers halves the window each time that it reads this config.
        write_json(folder / "config.json", json.loads((folder / "config.json").read_text()) | GEMMA)
    if not name.endswith("embedder"):
        return
    kinds, width = ["Transformer", "Pooling", *["Dense"] * len(layers)], 64
    write_json(
        folder / "modules.json", [{"path": f"{at}_{each}" * (at > 0), "type": each} for at, each in enumerate(kinds)]
    )
    write_json(folder / "1_Pooling/config.json", {"pooling_mode_mean_tokens": True})
    for at, (outputs, bent) in enumerate(layers, 2):
        activation = "torch.nn.modules." + ("activation.Tanh" if bent else "linear.Identity")
        config = {"in_features": width, "out_features": outputs, "bias": bent, "activation_function": activation}
        write_json(folder / f"{at}_Dense/config.json", config)
        weights = torch.nn.Linear(width, outputs, bent).state_dict(prefix="linear.")
        save_file(weights, folder / f"{at}_Dense/model.safetensors")
        width = outputs


def project(folder, states):
    for module in sorted(folder.glob("*_Dense")):
        weights = load_file(module / "model.safetensors")
        states = torch.nn.functional.linear(states, weights["linear.weight"], weights.get("linear.bias"))
        states = states.tanh() if "Tanh" in (module / "config.json").read_text() else states
    return states


def answers(folder):
    """For each input, its tokens, and what /pooling or /score should give with no activation."""
    config = tf.AutoConfig.from_pretrained(folder)
    scores = "Classification" in config.architectures[0]
    kind = getattr(tf, config.architectures[0]) if scores else tf.AutoModel
    model = kind.from_pretrained(folder, dtype=torch.float32)
    loader = tf.PreTrainedTokenizerFast if (folder / "tokenizer.json").exists() else tf.AutoTokenizer
    tokenizer = loader.from_pretrained(folder)

    def run(*texts):
        ids = tokenizer(*texts, return_tensors="pt").input_ids
        output = model(ids)
        return ids[0].tolist(), (output.logits if scores else output.last_hidden_state)[0]

    if scores and config.num_labels == 1:
        return [{"query": query, "document": text, "logit": run(query, text)[1].item()} for query, text in PAIRS]
    cases = [(text, *run(text)) for text in [*TEXTS, PROSE * 2]]
    if scores:
        squash = torch.sigmoid if config.problem_type == "multi_label_classification" else lambda x: x.softmax(-1)
        return [
            {"text": text, "tokens": ids, "logits": logits.tolist(), "probs": squash(logits).tolist()}
            | ({"label": config.id2label[logits.argmax().item()]} if logits.dim() == 1 else {})
            for text, ids, logits in cases
        ]
    pooling = folder / "1_Pooling/config.json"
    averages = pooling.exists() and json.loads(pooling.read_text())["pooling_mode_mean_tokens"]
    return [
        {"text": text, "tokens": ids, "vector": project(folder, states.mean(0) if averages else states[0]).tolist()}
        | ({"rows": project(folder, states).tolist()} if text == TEXTS[1] else {})
        for text, ids, states in cases
    ]


def encoder_answers(name, root):
    if name in SMALL:
        write_small(name, root / name)
        return answers(root / name)
    files = ["*.json", "vocab.txt", "model.safetensors", "*_Dense/model.safetensors"]
    return answers(Path(snapshot_download(name, allow_patterns=files, ignore_patterns=["onnx/*", "openvino/*"])))
