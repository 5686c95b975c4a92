"""Small configs of the architectures whose real checkpoints are too large to run, with the real ones' settings."""

import torch
import transformers as tf

from architectures import YARN, text

ROUTED = {"n_routed_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 64, "routed_scaling_factor": 2.5}
GROUPED = {**ROUTED, "n_group": 4, "topk_group": 2, "num_experts_per_tok": 3}
LATENT = {
    "num_key_value_heads": 4,
    "kv_lora_rank": 128,
    "q_lora_rank": 64,
    "qk_nope_head_dim": 32,
    "qk_rope_head_dim": 16,
    "v_head_dim": 64,
}
DEEPSEEK = {**LATENT, "first_k_dense_replace": 1, "max_position_embeddings": 128 * 40}
NEMOTRON = {
    "head_dim": 64,
    "mamba_num_heads": 8,
    "mamba_head_dim": 32,
    "n_groups": 2,
    "ssm_state_size": 16,
    "chunk_size": 32,
    "num_hidden_layers": 4,
}
NEMOTRON_MOE = {**NEMOTRON, **GROUPED, "hybrid_override_pattern": "M*ME", "moe_shared_expert_intermediate_size": 128}


def yarn(**settings):
    return {**YARN, "rope_theta": 1e4, "factor": 40.0, **settings}


def biased(model, **settings):
    """A router's bias is a buffer, which starts as zeros."""

    @torch.no_grad()
    def make():
        made = text(model, **settings)()
        for name, buffer in made.named_buffers():
            if name.endswith("e_score_correction_bias"):
                buffer.normal_(0, 0.2)
        return made

    return make


MIXTURES = {
    "deepseek-v2-lite": text(
        tf.DeepseekV2ForCausalLM,
        **{**DEEPSEEK, **ROUTED, "q_lora_rank": None},
        rope_parameters=yarn(mscale=0.707, mscale_all_dim=0.707),
    ),
    "deepseek-v3": biased(
        tf.DeepseekV3ForCausalLM, **DEEPSEEK, **GROUPED, rope_parameters=yarn(mscale=1.0, mscale_all_dim=1.0)
    ),
    # YaRN sharpens attention, and with it the error of rounding to 8 bits.
    "deepseek-v3-unscaled": biased(tf.DeepseekV3ForCausalLM, **DEEPSEEK, **GROUPED),
    "deepseek-v3-uneven": biased(
        tf.DeepseekV3ForCausalLM, **DEEPSEEK, **GROUPED, rope_parameters=yarn(mscale=1.0, mscale_all_dim=0.5)
    ),
    "deepseek-v3-plain-yarn": biased(tf.DeepseekV3ForCausalLM, **DEEPSEEK, **GROUPED, rope_parameters=yarn()),
    "kimi-k2": biased(
        tf.DeepseekV3ForCausalLM,
        **DEEPSEEK,
        **ROUTED,
        n_group=1,
        topk_group=1,
        rope_parameters=yarn(mscale=1.0, mscale_all_dim=1.0, beta_fast=1.0, beta_slow=1.0),
    ),
    "glm4-moe": biased(tf.Glm4MoeForCausalLM, **ROUTED, head_dim=64, attention_bias=True, use_qk_norm=True),
    "glm4-moe-air": biased(tf.Glm4MoeForCausalLM, **ROUTED, head_dim=64, attention_bias=True),
    "glm4-moe-lite": biased(tf.Glm4MoeLiteForCausalLM, **LATENT, **ROUTED),
    "minimax-m2": biased(
        tf.MiniMaxM2ForCausalLM,
        head_dim=64,
        rotary_dim=32,
        num_local_experts=8,
        num_experts_per_tok=2,
        bos_token_id=1,
        eos_token_id=2,
    ),
    "nemotron-h": text(tf.NemotronHForCausalLM, **NEMOTRON, hybrid_override_pattern="M*M-"),
    "nemotron-h-moe": biased(tf.NemotronHForCausalLM, **NEMOTRON_MOE),
    "nemotron-h-latent": biased(tf.NemotronHForCausalLM, **NEMOTRON_MOE, moe_latent_size=64),
}
