"""Quantises a tiny model of each type in every scheme, and loads the results where they are served.

Usage: quantized_models.py NDCAST [NAME]...

A name is a model's type, or that of a check below.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import hub
import torch
import transformers
from command import ndcast, recipe, refusal, run_checks
from loaders import check_for_gpu, check_on_cpu, in_vllm, load, logits
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer

TYPES = "crates/ndcast-model/src/architecture/traits.txt"
FP8 = ["fp8-tensor", "fp8-channel", "fp8-block"]
PACKED = ["int4-group", "int4-asymmetric", "mxfp4", "nvfp4"]
SCHEMES = [*FP8, "int8-channel", "mxfp8", *PACKED]

# The schemes that each type is refused.
REFUSED = {
    "falcon": [*PACKED, "fp8-block"],
    "gpt_bigcode": PACKED,
    "t5": PACKED,
    "gpt_oss": [it for it in SCHEMES if it != "mxfp4"],
    "granitemoe": SCHEMES,
    "llama4": ["fp8-block"],
    "llama4_text": ["fp8-block"],
    "qwen3_vl_moe": ["fp8-block"],
    "gemma4_text experts": ["fp8-block"],
}
# vLLM has no code of its own for these.
NOT_IN_VLLM = ["bart", "gpt_neo", "mpt", "t5"]

# A config takes those of these that it has.
TINY = {
    256: "hidden_size intermediate_size moe_intermediate_size d_model d_ff ffn_dim n_embd "
    "shared_expert_intermediate_size encoder_ffn_dim decoder_ffn_dim word_embed_proj_dim "
    "hidden_dim ffn_hidden_size vocab_size max_position_embeddings intermediate_size_mlp "
    "vocab_size_per_layer_input out_hidden_size vision_output_dim projector_input_dim "
    "projector_output_dim",
    128: "kv_lora_rank q_lora_rank qk_nope_head_dim v_head_dim hidden_size_per_layer_input",
    64: "head_dim d_kv qk_rope_head_dim",
    32: "rotary_dim",
    4: "num_attention_heads num_key_value_heads decoder_attention_heads num_local_experts "
    "num_experts n_routed_experts num_heads linear_num_value_heads",
    2: "num_hidden_layers decoder_layers num_decoder_layers num_experts_per_tok depth "
    "linear_num_key_heads",
    1: "n_group topk_group first_k_dense_replace pad_token_id bos_token_id eos_token_id "
    "decoder_start_token_id",
}
HYBRID = {"layer_types": ["linear_attention", "full_attention"], "head_dim": 256}
GEMMA4 = {
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "num_hidden_layers": 4,
    "global_head_dim": 128,
}
SECTIONS = {
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e4,
        "mrope_section": [12, 10, 10],
    }
}
SETTINGS: dict[str, dict[str, Any]] = {
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "gemma4": {**GEMMA4, "num_kv_shared_layers": 2},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "falcon": {"ffn_hidden_size": 1024},
    "glm4_moe": {"head_dim": 64},
    "gpt_bigcode": {"n_head": 2, "num_key_value_heads": 1},
    "deepseek_v3": {"topk_method": "noaux_tc"},
    "gemma4_text": GEMMA4,
    "gemma4_text experts": {
        **GEMMA4,
        "enable_moe_block": True,
        "num_experts": 4,
        "moe_intermediate_size": 256,
        "top_k_experts": 2,
        "attention_k_eq_v": True,
        "num_global_key_value_heads": 2,
    },
    **dict.fromkeys(["qwen2_5_vl", "qwen3_vl"], SECTIONS),
    "qwen3_vl_moe": {**SECTIONS, "norm_topk_prob": True, "moe_intermediate_size": 384},
    **dict.fromkeys(
        ["qwen3_next", "qwen3_5", "qwen3_5_text", "qwen3_5_moe", "qwen3_5_moe_text"],
        HYBRID,
    ),
}


def sizes_for(config: Any) -> dict[str, Any]:
    sizes = {key: size for size, keys in TINY.items() for key in keys.split()}
    aliases = {key: config.attribute_map.get(key, key) for key in sizes}
    has = config.to_dict()
    # A dense model may say that it has no experts.
    return {
        it: sizes[key]
        for key, it in aliases.items()
        if it in has and (has[it] is not None or "experts" not in it)
    }


def kind_of(config: Any) -> Any:
    if config.model_type == "whisper":
        return transformers.AutoModelForSpeechSeq2Seq
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if "vision_config" in config.sub_configs:
        return transformers.AutoModelForImageTextToText
    if "bert" in config.model_type:
        return transformers.AutoModelForMaskedLM
    return transformers.AutoModelForCausalLM


def build(name: str, folder: Path, dtype: Any = torch.bfloat16, **options: Any) -> Path:
    usual = transformers.AutoConfig.for_model(name.split()[0])
    changes = sizes_for(
        usual.get_text_config() if "vision_config" in usual.sub_configs else usual
    ) | SETTINGS.get(name, {})
    if "vision_config" in usual.sub_configs:
        eyes = usual.vision_config or transformers.Gemma4VisionConfig()
        changes = {"text_config": changes, "vision_config": sizes_for(eyes)}
    config = transformers.AutoConfig.for_model(usual.model_type, **changes)
    model = kind_of(config).from_config(config, dtype=dtype)
    # Weights of the usual size would leave a missing scale little to change.
    for parameter in model.parameters():
        if parameter.ndim >= 2:
            parameter.normal_(std=0.05)
    model.save_pretrained(folder, **options)
    if name in ("gemma3", "qwen3_vl_moe"):
        tensors = load_file(file := folder / "model.safetensors")
        save_file(dict(map(as_published, tensors, tensors.values())), file)
    return folder


def as_published(name: str, tensor: Any) -> tuple[str, Any]:
    """transformers saves two types otherwise than their makers do, and vLLM takes only the makers' form."""
    name = name.replace("vision_tower.", "vision_tower.vision_model.")
    return name, tensor.mT.contiguous() if ".experts." in name else tensor


def check(source: Path, scheme: str, *flags: str, is_served: bool = True) -> Any:
    """The config of the result, once each loader has been seen to take that rightly or to refuse it."""
    quantized, decoded = source.with_name("quantized"), source.with_name("decoded")
    for folder in (quantized, decoded):
        shutil.rmtree(folder, ignore_errors=True)
    summary = ndcast("convert", source, quantized, "--quantize", scheme, *flags)
    ndcast("convert", quantized, decoded, "--dequantize")
    if any("for transformers" in it for it in summary["warnings"]):
        assert isinstance(in_vllm(quantized), str)
    elif is_served:
        size, whole = in_vllm(quantized), in_vllm(source)
        assert isinstance(size, int) and isinstance(whole, int) and size < whole, (
            size,
            whole,
        )
    model = load(decoded)
    assert (logits(model) - logits(load(source))).norm() < logits(model).norm()
    if any("for vLLM" in it for it in summary["warnings"]):
        try:
            load(quantized)
        except ValueError as error:
            assert is_served and "would misread these experts" in str(error)
        else:
            raise AssertionError("transformers loads what it should refuse")
    else:
        check_on_cpu(quantized, model)
        if scheme in FP8:
            check_for_gpu(quantized, model)
    return json.loads((quantized / "config.json").read_text())["quantization_config"]


def tiny(name: str, work: Path) -> None:
    source, refused = build(name, work / "source"), REFUSED.get(name, [])
    for scheme in SCHEMES:
        if scheme in refused:
            refusal("convert", source, work / "refused", "--quantize", scheme)
        else:
            check(source, scheme, is_served=name not in NOT_IN_VLLM)
    print(f"{name}: ok; refused: {refused}; in vLLM: {name not in NOT_IN_VLLM}")


def dtypes(work: Path) -> None:
    for dtype in (torch.float16, torch.float32):
        source = build("llama", work / "source", dtype)
        for scheme in SCHEMES:
            check(source, scheme, is_served=dtype == torch.float16)


def choices(work: Path) -> None:
    """What servers join is kept together, and experts share their patterns."""
    for scheme in ("fp8-channel", "fp8-block", "int4-group"):
        check(
            build("llama", work / "source"), scheme, "--keep", "*.0.self_attn.k_proj*"
        )
        check(
            build("qwen3_moe", work / "source"),
            scheme,
            "--keep",
            "*.1.mlp.experts.2.up*",
        )
        check(
            build("whisper", work / "source"),
            scheme,
            "--keep",
            "*.1.fc1*",
            "--keep",
            "*.0.encoder_attn.k_proj*",
        )
        stacked = build("qwen3_5_moe", work / "source", save_original_format=False)
        check(stacked, scheme)
        check(stacked, scheme, "--keep", "*.experts.*")
    groups = check(build("mixtral", work / "source"), "fp8")["config_groups"].values()
    assert sum(len(group["targets"]) for group in groups) == 7


def sentences(work: Path) -> None:
    source = hub.minilm()
    texts = ["A cat sits on the mat.", "Tensors have shapes."]
    for scheme in SCHEMES:
        quantized, decoded = work / scheme, work / f"{scheme}-decoded"
        ndcast("convert", source, quantized, "--quantize", scheme)
        ndcast("convert", quantized, decoded, "--dequantize")
        found, expected = (
            SentenceTransformer(str(it)).encode(texts) for it in (quantized, decoded)
        )
        assert (found * expected).sum(-1).min() > 0.99, scheme


def recipes(work: Path) -> None:
    recipe("Quantise a model for vLLM", work, {"model": hub.smollm2("135M")})
    recipe("Undo quantisation", work, {})
    assert "NaNs: 0" in recipe("Find what a conversion broke", work, {})
    check_on_cpu(work / "model-fp8", load(work / "model-bf16"))
    for scheme in SCHEMES:
        check(work / "model", scheme)


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    rows = (Path(__file__).parents[2] / TYPES).read_text().splitlines()
    listed = [row.split()[0] for row in rows if "quantizes" in row.split()]
    models = [*listed, "gemma4_text experts"]
    run_checks([recipes, dtypes, choices, sentences, *models], tiny)


if __name__ == "__main__":
    main()
