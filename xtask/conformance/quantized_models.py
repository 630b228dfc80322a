"""Quantises models in every scheme, and runs the results in transformers.

Usage: quantized_models.py NDCAST [MODEL_TYPE]...

Without a model type it takes SmolLM2-135M-Instruct, and then a tiny model of each type that
ndcast will quantise. The logits must be those of the same weights as ndcast decodes them.
"""

import math
import pydoc_data.topics
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import hub
import torch
import transformers
from command import ndcast, recipe, refusal

TYPES = "crates/ndcast-model/src/architecture/traits.txt"
SCHEMES = ["fp8-tensor", "fp8-channel", "fp8-block", "int8-channel", "int4-group"]
SCHEMES += ["mxfp8", "mxfp4", "nvfp4"]
PACKED = ["int4-group", "mxfp4", "nvfp4"]

# A config takes those of these that it has.
TINY = {
    64: "hidden_size intermediate_size moe_intermediate_size d_model d_ff ffn_dim "
    "shared_expert_intermediate_size encoder_ffn_dim decoder_ffn_dim word_embed_proj_dim "
    "hidden_dim ffn_hidden_size vocab_size max_position_embeddings",
    32: "kv_lora_rank q_lora_rank",
    16: "head_dim d_kv qk_rope_head_dim qk_nope_head_dim v_head_dim",
    4: "num_attention_heads num_key_value_heads decoder_attention_heads num_local_experts "
    "num_experts n_routed_experts",
    8: "rotary_dim",
    2: "num_hidden_layers decoder_layers num_decoder_layers num_experts_per_tok",
    1: "n_group topk_group first_k_dense_replace pad_token_id bos_token_id eos_token_id",
}


def kind_of(config: Any) -> Any:
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if "bert" in config.model_type:
        return transformers.AutoModelForMaskedLM
    return transformers.AutoModelForCausalLM


def load(folder: Path) -> Any:
    kind = kind_of(transformers.AutoConfig.from_pretrained(folder))
    model, info = kind.from_pretrained(folder, output_loading_info=True)
    assert not info["missing_keys"] and not info["unexpected_keys"], info
    return model


def logits(model: Any) -> Any:
    tokens = torch.tensor([[3, 14, 15, 9, 26, 5, 35, 8]])
    more = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    return model(tokens, **more).logits


def check(source: Path, work: Path, scheme: str, group: int) -> tuple[Any, Any]:
    """The quantised model and ndcast's summary, once its logits are seen to be right."""
    quantized, decoded = work / "quantized", work / "decoded"
    for folder in (quantized, decoded):
        shutil.rmtree(folder, ignore_errors=True)
    sized = ["--group-size", str(group)] * (scheme in ("int4-group", "fp8-block"))
    summary = ndcast("convert", source, quantized, "--quantize", scheme, *sized)
    model = load(quantized)
    ndcast("convert", quantized, decoded, "--dequantize")
    found, expected = logits(model), logits(load(decoded))
    assert torch.equal(found, expected), (scheme, (found - expected).abs().max())
    return model, summary


def perplexity(model: Any, tokens: Any) -> float:
    model = model.float()
    windows = tokens[:4096].view(-1, 1, 512)
    losses = [model(window, labels=window).loss.item() for window in windows]
    return math.exp(sum(losses) / len(losses))


def smollm2(work: Path) -> None:
    source = hub.smollm2("135M")
    recipe("Quantise a model", work, {"model": source})
    recipe("Undo quantisation", work, {})
    assert "NaNs: 0" in recipe("Find what a conversion broke", work, {})
    assert torch.equal(
        logits(load(work / "model-fp8")), logits(load(work / "model-bf16"))
    )

    text = pydoc_data.topics.topics["types"]
    tokens = transformers.AutoTokenizer.from_pretrained(source)(text)["input_ids"]
    tokens = torch.tensor(tokens)
    size = (source / "model.safetensors").stat().st_size
    print(f"| none | {size / 1e6:.0f} | 0 | {perplexity(load(source), tokens):.2f} |")
    for scheme in SCHEMES:
        _, summary = check(source, work, scheme, 64)
        size = (work / "quantized/model.safetensors").stat().st_size
        error = summary["relative_rms_error"]
        score = perplexity(load(work / "decoded"), tokens)
        print(f"| `{scheme}` | {size / 1e6:.0f} | {error:.4f} | {score:.2f} |")


def tiny(model_type: str, work: Path, dtype: Any = torch.bfloat16) -> None:
    usual = transformers.AutoConfig.for_model(model_type)
    sizes = {key: size for size, keys in TINY.items() for key in keys.split()}
    stated = usual.to_dict()
    aliases = {key: usual.attribute_map.get(key, key) for key in sizes}
    changes: dict[str, Any] = {
        alias: sizes[key] for key, alias in aliases.items() if alias in stated
    }
    if model_type == "gpt_neo":
        changes["attention_types"] = [[["global", "local"], 1]]
    config = transformers.AutoConfig.for_model(model_type, **changes)
    model = kind_of(config).from_config(config, dtype=dtype)
    # Weights of the usual size would leave a missing scale little to change.
    for parameter in model.parameters():
        if parameter.ndim >= 2:
            parameter.normal_(std=0.1)
    model.save_pretrained(work / model_type)
    refused = PACKED if model_type in ("falcon", "gpt_bigcode", "t5") else []
    stored = ndcast("inspect", work / model_type)["tensors"]
    if any(".experts.0." in tensor["key"] for tensor in stored):
        refused = ["int8-channel", "nvfp4"]
    for scheme in SCHEMES:
        if scheme in refused:
            assert "transformers" in refusal(
                "convert", work / model_type, work / "refused", "--quantize", scheme
            )
        else:
            check(work / model_type, work, scheme, 16)
    print(f"{model_type}: gives the logits of our decoding; refused: {refused}")


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    rows = (Path(__file__).parents[2] / TYPES).read_text().splitlines()
    listed = [row.split()[0] for row in rows if "quantizes" in row.split()]
    with tempfile.TemporaryDirectory() as folder:
        if not sys.argv[2:]:
            smollm2(Path(folder))
            for dtype in (torch.float16, torch.float32):
                tiny("llama", Path(folder), dtype)
        for model_type in sys.argv[2:] or listed:
            tiny(model_type, Path(folder))


if __name__ == "__main__":
    main()
