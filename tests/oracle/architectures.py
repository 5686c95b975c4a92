"""Small configs of each architecture, and random weights that make every tensor matter."""

import torch
import transformers as tf

BASE = {
    "vocab_size": 1024,  # More than any of the tokenizers has, as in real models.
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
SHARED_EXPERT = {**EXPERTS, "shared_expert_intermediate_size": 128}
HYBRID = {
    "head_dim": 64,
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_key_head_dim": 64,
    "linear_value_head_dim": 64,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
}
MROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_interleaved": True, "mrope_section": [3, 3, 2]}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
LLAMA3 = {**YARN, "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
GEMMA = {
    **BASE,
    "head_dim": 64,
    "query_pre_attn_scalar": 24,
    "sliding_window": 16,
    "num_hidden_layers": 3,
    "layer_types": ["sliding_attention", "sliding_attention", "full_attention"],
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6},
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e3},
    },
}
MINISTRAL = {
    "model_type": "ministral3",
    "head_dim": 64,
    "rope_parameters": {
        **YARN,
        "factor": 16.0,
        "original_max_position_embeddings": 32,
        "rope_theta": 1e6,
        "mscale": 1.0,
        "mscale_all_dim": 1.0,
        "llama_4_scaling_beta": 0.1,
    },
}
TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
QWEN_TOWER = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 128}

# Each is the real models' rope, in proportion.
VL_ROPE = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [4, 6, 6]}
VL3_ROPE = {"rope_type": "default", "rope_theta": 5e6, "mrope_interleaved": True, "mrope_section": [12, 10, 10]}
GEMMA4 = {
    **BASE,
    "head_dim": 32,
    "global_head_dim": 64,
    "sliding_window": 16,
    "num_hidden_layers": 3,
    "layer_types": ["sliding_attention", "sliding_attention", "full_attention"],
    "final_logit_softcapping": 30.0,
}
# As 31B and 26B-A4B, and as E2B.
GEMMA4_DENSE = {
    **GEMMA4,
    "hidden_size_per_layer_input": 0,
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
    "use_bidirectional_attention": "vision",
}
GEMMA4_MOE = {
    **GEMMA4_DENSE,
    "enable_moe_block": True,
    "num_experts": 4,
    "top_k_experts": 2,
    "moe_intermediate_size": 64,
}
GEMMA4_EDGE = {
    **GEMMA4,
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "hidden_size_per_layer_input": 64,
    "vocab_size_per_layer_input": BASE["vocab_size"],
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
}
AUDIO_TOWER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "output_proj_dims": 32}


def text(model, **settings):
    return lambda: model(model.config_class(**{**BASE, **settings}))


def wrapped(model, settings, tower, **outer):
    return lambda: model(model.config_class(text_config={**BASE, **settings}, vision_config=tower, **outer))


ARCHITECTURES = {
    "llama": text(tf.LlamaForCausalLM, attention_bias=True, mlp_bias=True, head_dim=64),
    "llama3": text(tf.LlamaForCausalLM, rope_parameters={**LLAMA3, "rope_theta": 5e5}, tie_word_embeddings=True),
    "llama-linear": text(
        tf.LlamaForCausalLM, rope_parameters={"rope_type": "linear", "factor": 2.0, "rope_theta": 1e4}
    ),
    "mistral": text(tf.MistralForCausalLM, sliding_window=256),
    "mistral-wrapped": wrapped(
        tf.Mistral3ForConditionalGeneration,
        {"model_type": "mistral", "sliding_window": None},
        {**TOWER, "model_type": "pixtral", "head_dim": 16},
        tie_word_embeddings=False,
    ),
    "ministral3-wrapped": wrapped(
        tf.Mistral3ForConditionalGeneration, MINISTRAL, {**TOWER, "model_type": "pixtral", "head_dim": 16}
    ),
    "qwen2": text(tf.Qwen2ForCausalLM),
    "qwen2-yarn": text(tf.Qwen2ForCausalLM, rope_parameters={**YARN, "rope_theta": 1e4, "attention_factor": 1.4}),
    "qwen3": text(tf.Qwen3ForCausalLM, head_dim=64, tie_word_embeddings=True),
    "qwen3-moe": text(tf.Qwen3MoeForCausalLM, head_dim=64, norm_topk_prob=True, **EXPERTS),
    "qwen3-next": text(tf.Qwen3NextForCausalLM, **HYBRID, **SHARED_EXPERT),
    "qwen3.6": text(tf.Qwen3_5ForCausalLM, **HYBRID, rope_parameters=MROPE),
    "qwen3.6-wrapped": wrapped(tf.Qwen3_5ForConditionalGeneration, {**HYBRID, "rope_parameters": MROPE}, QWEN_TOWER),
    "qwen3.6-moe": text(tf.Qwen3_5MoeForCausalLM, **HYBRID, **SHARED_EXPERT, rope_parameters=MROPE),
    "qwen3.6-moe-wrapped": wrapped(
        tf.Qwen3_5MoeForConditionalGeneration, {**HYBRID, **SHARED_EXPERT, "rope_parameters": MROPE}, QWEN_TOWER
    ),
    # Its rope is the real model's, by default.
    "gpt-oss": text(
        tf.GptOssForCausalLM,
        num_local_experts=4,
        num_experts_per_tok=2,
        sliding_window=16,
        max_position_embeddings=131072,
    ),
    "gemma3": text(tf.Gemma3ForCausalLM, **GEMMA, final_logit_softcapping=4.0),
    "gemma3-wrapped": wrapped(tf.Gemma3ForConditionalGeneration, GEMMA, {**TOWER, "image_size": 32, "patch_size": 2}),
    "gemma4": text(tf.Gemma4ForCausalLM, **GEMMA4_DENSE),
    "gemma4-moe": text(tf.Gemma4ForCausalLM, **GEMMA4_MOE),
    "gemma4-edge": wrapped(tf.Gemma4ForConditionalGeneration, GEMMA4_EDGE, TOWER, audio_config=AUDIO_TOWER),
    "idefics3": wrapped(tf.Idefics3ForConditionalGeneration, {"model_type": "llama"}, TOWER),
    "qwen2.5-vl": wrapped(
        tf.Qwen2_5_VLForConditionalGeneration, {"rope_parameters": VL_ROPE, "rms_norm_eps": 1e-3}, QWEN_TOWER
    ),
    "qwen3-vl": wrapped(
        tf.Qwen3VLForConditionalGeneration,
        {"head_dim": 64, "rope_parameters": VL3_ROPE},
        {**QWEN_TOWER, "deepstack_visual_indexes": [0]},
    ),
    "qwen3-vl-moe": wrapped(
        tf.Qwen3VLMoeForConditionalGeneration,
        {"head_dim": 64, "rope_parameters": VL3_ROPE, **EXPERTS, "moe_intermediate_size": 96},
        {**QWEN_TOWER, "deepstack_visual_indexes": [0]},
    ),
}


def random_model(architecture):
    return randomised(ARCHITECTURES[architecture]())


@torch.no_grad()
def randomised(model):
    """Transformers' own initial weights are too small, and its norms and biases too even, to reveal a mistake."""
    for name, parameter in model.named_parameters():
        if name.endswith("A_log"):
            parameter.uniform_(-4, 0)
        elif name.endswith(("sinks", "dt_bias")):
            parameter.normal_(0, 1)
        elif parameter.ndim == 1 or name.endswith("bias"):
            parameter.add_(0.2 * torch.randn_like(parameter))
            # Gemma 4 does not scale its attention scores, and learns to in this norm.
            if name.endswith("k_norm.weight") and model.config.model_type.startswith("gemma4"):
                parameter.mul_(len(parameter) ** -0.5)
        else:
            is_input_first = model.config.model_type == "gpt_oss" and "experts" in name
            parameter.normal_(0, parameter.shape[-2 if is_input_first else -1] ** -0.5)
    for name, buffer in model.named_buffers():
        if name.endswith("layer_scalar"):
            buffer.uniform_(0.5, 1.5)
    return model
