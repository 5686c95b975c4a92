"""Small configs of the architectures that are close to Llama, and the older spellings of their real configs."""

import transformers as tf

from architectures import EXPERTS, GEMMA, SHARED_EXPERT, YARN, text

NO_PAD = {"pad_token_id": None, "bos_token_id": 1, "eos_token_id": 2}
GEMMA2 = {key: value for key, value in GEMMA.items() if key not in ("layer_types", "rope_parameters")}
GRANITE = {"embedding_multiplier": 6, "logits_scaling": 0.7, "residual_multiplier": 0.6, "attention_multiplier": 0.3}
ROUTED = {"num_local_experts": 4, "num_experts_per_tok": EXPERTS["num_experts_per_tok"], "intermediate_size": 64}
GRANITE4 = {**GRANITE, "shared_intermediate_size": 256, "mamba_n_heads": 8, "mamba_d_state": 16}
LFM2 = {"num_hidden_layers": 3, "full_attn_idxs": [1], "intermediate_size": 300, "block_multiple_of": 64}


def phi4_mini(original):
    """The server's context is 256 tokens, and the prompt has 160. So 64 picks the long factors, and 256 the short."""
    factors = {"short_factor": [1 + at / 10 for at in range(12)], "long_factor": [1.0 + at for at in range(12)]}
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "partial_rotary_factor": 0.75, **factors}
    settings = {"max_position_embeddings": 2048, "sliding_window": 4096, "tie_word_embeddings": True}
    return text(
        tf.Phi3ForCausalLM, **NO_PAD, **settings, original_max_position_embeddings=original, rope_parameters=rope
    )


LLAMA_KIN = {
    "gemma2": text(tf.Gemma2ForCausalLM, **GEMMA2, attn_logit_softcapping=2.0, final_logit_softcapping=4.0),
    "glm": text(tf.GlmForCausalLM, **NO_PAD, head_dim=32),
    "glm4": text(tf.Glm4ForCausalLM, **NO_PAD, head_dim=64),
    "phi3": text(tf.Phi3ForCausalLM, **NO_PAD, sliding_window=31),
    "phi4": text(tf.Phi3ForCausalLM, **NO_PAD),
    "phi4-mini": phi4_mini(64),
    "phi4-mini-short": phi4_mini(256),
    "granite": text(tf.GraniteForCausalLM, **GRANITE, attention_bias=True, mlp_bias=True),
    "granite-moe": text(tf.GraniteMoeForCausalLM, **GRANITE, **ROUTED),
    "granite-moe-shared": text(tf.GraniteMoeSharedForCausalLM, **GRANITE, **ROUTED, shared_intermediate_size=128),
    "granite4": text(
        tf.GraniteMoeHybridForCausalLM,
        **GRANITE4,
        num_local_experts=0,
        layer_types=["attention"] * 2,
        position_embedding_type="rope",
    ),
    "granite4-hybrid": text(
        tf.GraniteMoeHybridForCausalLM,
        **GRANITE4,
        **ROUTED,
        layer_types=["mamba", "attention"],
        position_embedding_type="nope",
    ),
    "mixtral": text(tf.MixtralForCausalLM, **ROUTED),
    "smollm3": text(tf.SmolLM3ForCausalLM, **NO_PAD, num_hidden_layers=5),
    "olmo2": text(tf.Olmo2ForCausalLM, **NO_PAD, tie_word_embeddings=True),
    "olmo3": text(
        tf.Olmo3ForCausalLM,
        **NO_PAD,
        num_hidden_layers=4,
        sliding_window=16,
        rope_scaling={**YARN, "attention_factor": 1.3},
    ),
    "qwen2-moe": text(tf.Qwen2MoeForCausalLM, **SHARED_EXPERT),
    "lfm2": text(tf.Lfm2ForCausalLM, **LFM2),
    "gpt2": lambda: tf.GPT2LMHeadModel(
        tf.GPT2Config(vocab_size=1024, n_positions=256, n_embd=128, n_layer=2, n_head=4)
    ),
}


def as_published(settings):
    """config.json as the publisher wrote it, before Transformers 5 gathered the rope's keys and listed the layers."""
    settings = dict(settings)
    rope = dict(settings.pop("rope_parameters"))
    rope = dict(rope.get("full_attention", rope))
    settings |= {key: rope.pop(key) for key in ("rope_theta", "partial_rotary_factor") if key in rope}
    settings["rope_scaling"] = None if rope["rope_type"] == "default" else rope
    match settings["model_type"]:
        case "gemma2":
            del settings["layer_types"]
            settings["hidden_act"] = settings["hidden_activation"]
        case "phi3" if settings["rope_scaling"]:
            settings["rope_scaling"] = {"type": "su"} | {key: rope[key] for key in ("short_factor", "long_factor")}
        case "lfm2":
            del settings["layer_types"], settings["tie_word_embeddings"]
            settings["block_ff_dim"] = settings.pop("intermediate_size")
        case "granitemoehybrid":
            kinds = {"linear_attention": "mamba", "full_attention": "attention"}
            settings["layer_types"] = [kinds.get(kind, kind) for kind in settings["layer_types"]]
        case "qwen2_moe":
            del settings["layer_types"]
            settings["sliding_window"] = 32
    return settings
