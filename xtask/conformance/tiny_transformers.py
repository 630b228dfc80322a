"""A tiny random model of each architecture that is written as GGUF, and of each way to set it up."""

from pathlib import Path
from typing import Any

import tiny_tokenizers
import torch
import transformers

Settings = dict[str, Any]

USUAL: Settings = {
    "vocab_size": tiny_tokenizers.SIZE,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}


def rope(kind: str, **more: Any) -> Settings:
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 500.0, **more}}


STRETCHED: Settings = {"factor": 8.0, "original_max_position_embeddings": 32}
WIDE: Settings = {"head_dim": 32}
MOE: Settings = {
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
}
SHARED: Settings = {**MOE, "shared_expert_intermediate_size": 128}
LOCAL: Settings = {"num_local_experts": 4, "num_experts_per_tok": 2}
GEMMA: Settings = {**WIDE, "sliding_window": 8, "query_pre_attn_scalar": 32}
GEMMA3: Settings = {**GEMMA, "num_hidden_layers": 6}
GEMMA4: Settings = {
    "head_dim": 16,
    "global_head_dim": 32,
    "sliding_window": 8,
    "num_hidden_layers": 6,
    "layer_types": ["sliding_attention", "full_attention"] * 3,
    "final_logit_softcapping": 5.0,
    "vocab_size_per_layer_input": tiny_tokenizers.SIZE,
}
HYBRID: Settings = {
    "head_dim": 256,
    "num_hidden_layers": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
}
LONG: Settings = {
    "short_factor": [1.0 + at / 10 for at in range(6)],
    "long_factor": [1.0 + at for at in range(6)],
    "partial_rotary_factor": 0.75,
}

# A name that starts with the model's type; its tokenizer; and its settings.
CASES: list[tuple[str, str, Settings]] = [
    ("llama", "sentencepiece", {}),
    ("llama tied", "llama2", {**WIDE, "tie_word_embeddings": True}),
    ("llama biases", "smollm", {"attention_bias": True, "mlp_bias": True}),
    ("llama linear", "gpt-2", rope("linear", factor=4.0)),
    ("llama yarn", "dbrx", rope("yarn", **STRETCHED)),
    ("llama 3", "llama-bpe", rope("llama3", **STRETCHED, low_freq_factor=1.0, high_freq_factor=4.0)),
    ("mistral", "tekken", WIDE),
    ("mixtral", "llama2", LOCAL),
    ("qwen2", "qwen2", {}),
    ("qwen2 yarn", "qwen2", rope("yarn", **STRETCHED, attention_factor=1.6)),
    ("qwen2_moe", "qwen2", SHARED),
    ("qwen2_moe tied", "qwen2", {**SHARED, "tie_word_embeddings": True}),
    ("qwen3", "qwen2", WIDE),
    ("qwen3_moe", "qwen2", {**WIDE, **MOE, "norm_topk_prob": True}),
    ("qwen3_5_text", "qwen35", HYBRID),
    ("qwen3_5_moe_text", "qwen35", {**HYBRID, **SHARED}),
    ("gemma2", "gemma", {**GEMMA, "attn_logit_softcapping": 3.0, "final_logit_softcapping": 5.0}),
    ("gemma2 scaled", "gemma", {**GEMMA, "query_pre_attn_scalar": 9}),
    ("gemma3_text", "gemma", GEMMA3),
    ("gemma3_text scaled", "gemma", {**GEMMA3, "query_pre_attn_scalar": 9, "sliding_window_pattern": 3}),
    ("gemma3_text linear", "gemma", {**GEMMA3, "rope_scaling": {"rope_type": "linear", "factor": 8.0}}),
    ("gemma4_text", "gemma", {**GEMMA4, "hidden_size_per_layer_input": 32, "num_kv_shared_layers": 2, "use_double_wide_mlp": True}),
    ("gemma4_text experts", "gemma", {**GEMMA4, "final_logit_softcapping": None, "hidden_size_per_layer_input": 0, "enable_moe_block": True, "num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 32, "attention_k_eq_v": True, "num_global_key_value_heads": 1}),
    ("phi3", "llama2", {"original_max_position_embeddings": 256}),
    ("phi3 long", "gpt-4o", {**rope("longrope", **LONG), "original_max_position_embeddings": 32}),
    ("phi3 short", "gpt-4o", {**rope("longrope", **LONG), "original_max_position_embeddings": 512, "max_position_embeddings": 4096}),
    ("gpt_oss", "gpt-4o", {**WIDE, **LOCAL, "sliding_window": 8, **rope("yarn", **STRETCHED)}),
]  # fmt: skip


def randomised(model: Any) -> Any:
    """Every tensor comes to matter, and the probabilities are far from even."""
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.dim() == 1:
            tensor.add_(torch.randn_like(tensor), alpha=0.3)
        else:
            tensor.normal_(
                std=0.3 if "embed_tokens" in name or "lm_head" in name else 0.15
            )
    return model.eval()


def build(name: str, settings: Settings) -> Any:
    config = transformers.AutoConfig.for_model(name.split()[0], **(USUAL | settings))
    kind = transformers.AutoModelForCausalLM
    return randomised(kind.from_config(config, attn_implementation="eager"))


def load(folder: Path) -> Any:
    model, info = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation="eager",
        output_loading_info=True,
    )
    assert not any(info.values()), info
    return model
