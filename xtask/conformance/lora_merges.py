"""Merges LoRA adapters, and holds the results to PEFT's own merge and to the adapted models.

Usage: lora_merges.py NDCAST [NAME]...

A name is that of a check below, or of a case.
"""

import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import OrderedDict
from pathlib import Path
from typing import Any

import llama_cpp
import peft
import tiny_tokenizers
import torch
import transformers
from command import ndcast, recipe, refusal
from hub import download, smollm2
from packages import beside
from safetensors.torch import load_file, save_file
from tiny_tokenizers import SIZE, TEXT
from tiny_transformers import Settings, build, load, randomised
from torch import nn

TOKENS = torch.arange(3, 900, 37)[None]
ALL: Settings = {"target_modules": "all-linear"}
DORA: Settings = {"use_dora": True}
TIED: Settings = {"tie_word_embeddings": True}
BIASED: Settings = {"attention_bias": True}
KEEP_TIED: Settings = {"ensure_weight_tying": True}


def on(*modules: str, save: list[str] | None = None) -> Settings:
    return {"target_modules": list(modules), "modules_to_save": save}


# A name that starts with the model's type; its settings; the adapter's; and whether the result is tied.
# A name that ends in "grown" adds tokens.
CASES: list[tuple[str, Settings, Settings, bool]] = [
    ("llama", {}, ALL, False),
    ("llama rslora", {}, {**ALL, "use_rslora": True}, False),
    ("llama dora", {}, {**ALL, **DORA}, False),
    ("llama patterns", {}, {**ALL, "rank_pattern": {"q_proj": 2, r"layers\.1\..*up_proj": 3, "proj": 9}, "alpha_pattern": {"^model.layers.0.mlp.down_proj": 1.5, "[kv]_proj": 30}}, False),
    ("llama biases", BIASED, {**on("q_proj", "k_proj", save=["o_proj"]), "bias": "all", "lora_bias": True}, False),
    ("llama own biases", BIASED, {**on("v_proj"), "bias": "lora_only"}, False),
    ("llama embedding", {}, on("embed_tokens", "lm_head"), False),
    ("llama dora embedding", {}, {**on("embed_tokens", "lm_head"), **DORA}, False),
    ("llama saved", {}, on("q_proj", save=["norm", "lm_head"]), False),
    ("llama grown", {}, on("q_proj", save=["embed_tokens", "lm_head"]), False),
    ("llama tied", TIED, ALL, True),
    ("llama tied embedding", TIED, on("embed_tokens"), False),
    ("llama tied head", TIED, on("lm_head"), False),
    ("llama tied pair", TIED, {**on("embed_tokens"), **KEEP_TIED}, True),
    ("llama tied copies", TIED, on("q_proj", save=["embed_tokens", "lm_head"]), False),
    ("llama tied copy", TIED, {**on("q_proj", save=["embed_tokens"]), **KEEP_TIED}, True),
    ("llama tied grown", TIED, on("q_proj"), True),
    ("llama tied head grown", TIED, on("q_proj", save=["lm_head"]), False),
    ("llama tied embedding grown", TIED, on("embed_tokens"), False),
    ("gpt2", TIED, on("c_attn", "c_proj", "c_fc"), True),
    ("gpt2 dora", TIED, {**on("c_attn", "c_proj"), **DORA}, True),
    ("gpt2 head", TIED, on("attn.c_proj", "lm_head"), False),
    ("gpt_bigcode", TIED, on("c_attn", "c_proj"), True),
    *((f"llama {start}", {}, {**ALL, "init_lora_weights": start}, False) for start in ("gaussian", "orthogonal", "nora", "mica")),
]  # fmt: skip


def trained(base: Any, settings: Settings, folder: Path, spread: float = 0.1) -> Any:
    """The base under an adapter whose every tensor matters, which is saved in `folder`."""
    config = peft.LoraConfig(**({"r": 4, "lora_alpha": 6} | settings))
    model = peft.get_peft_model(base, config)
    for tensor in model.parameters():
        if tensor.requires_grad:
            tensor.data.add_(torch.randn_like(tensor), alpha=spread)
    model.save_pretrained(folder)
    return model.eval()


def saved(model: Any, folder: Path, **options: Any) -> Path:
    model.save_pretrained(folder, **options)
    tiny_tokenizers.save("llama2", folder)
    return folder


def check_close(found: Any, expected: Any, within: float = 2e-6) -> None:
    torch.testing.assert_close(found, expected, rtol=within, atol=within)


def check_loads_as(folder: Path, adapted: Any, tokens: Any = TOKENS) -> Any:
    """The folder has the adapted model's logits, and the weights of PEFT's merge."""
    ours = load(folder)
    check_close(ours(tokens).logits, adapted(tokens).logits, 2e-3)
    # PEFT adds to a tied tensor in place, which changes both its uses. Apart, each gets its own.
    head = adapted.get_output_embeddings()
    head = getattr(head, "base_layer", head)
    if isinstance(head, nn.Linear):
        head.weight = nn.Parameter(head.weight.clone())
    check_close(ours.state_dict(), adapted.merge_and_unload().state_dict())
    return ours


def case(name: str, work: Path) -> None:
    _, own, settings, is_tied = next(it for it in CASES if it[0] == name)
    base = saved(build(name, own), work / "base", max_shard_size="300KB")
    model, adapter, merged = load(base), work / "adapter", work / "merged"
    if name.endswith("grown"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(base)
        tokenizer.add_tokens([f"<{at}>" for at in range(SIZE + 3 - len(tokenizer))])
        tokenizer.save_pretrained(adapter)
        model.resize_token_embeddings(SIZE + 3)
    adapted = trained(model, settings, adapter)

    if name.startswith("llama"):
        ndcast("convert", base, work / "m.gguf", "--lora", adapter, "--to", "f32")
        assert llama_cpp.divergence(work / "m.gguf", adapted, TEXT) < 5e-4
    ndcast("convert", base, merged, "--lora", adapter)
    assert check_loads_as(merged, adapted).config.tie_word_embeddings == is_tied
    if name.endswith("grown"):
        last = tokenizer.convert_ids_to_tokens(SIZE + 2)
        assert (
            transformers.AutoTokenizer.from_pretrained(merged).encode(last)[-1]
            == SIZE + 2
        )
        assert llama_cpp.tokenize(work / "m.gguf", last)[-1] == SIZE + 2


def several(work: Path) -> None:
    """Three adapters, each at its own strength."""
    base = saved(build("llama", {}), work / "base")
    strengths = {"a": 0.5, "b": -1.5, "c": 1.0}
    for name, settings in zip(strengths, [ALL, on("q_proj"), {**ALL, **DORA}]):
        trained(load(base), settings, work / name)
    model = peft.PeftModel.from_pretrained(load(base), work / "a", "a")
    for name, strength in strengths.items():
        if name != "a":
            model.load_adapter(work / name, name)
        for layer in model.modules():
            if isinstance(layer, peft.tuners.lora.LoraLayer):
                layer.set_scale(name, strength)
    flags = [f"--lora={work / name}:{it}" for name, it in strengths.items()]
    ndcast("convert", base, work / "merged", *flags)
    theirs = model.merge_and_unload(adapter_names=list(strengths))
    check_close(load(work / "merged").state_dict(), theirs.state_dict())


def other_layers(work: Path) -> None:
    """Convolutions and PyTorch's own attention, in a model that has no config."""
    for settings in [{}, DORA, {"lora_bias": True}]:
        layers = OrderedDict[str, nn.Module](
            line=nn.Conv1d(3, 5, 4),
            image=nn.Conv2d(3, 6, (3, 2)),
            point=nn.Conv2d(6, 6, 1),
            volume=nn.Conv3d(2, 5, 3),
        )
        if not settings:
            layers["attention"] = nn.MultiheadAttention(8, 2)
        model, base, out = nn.Sequential(layers), work / "base.pt", work / "out.safetensors"  # fmt: skip
        torch.save({"state_dict": model.state_dict(), "epoch": 1}, base)
        adapted = trained(model, on(*layers) | settings, work / "adapter")
        ndcast("convert", base, out, "--lora", work / "adapter", "--force")
        check_close(load_file(out), dict(adapted.merge_and_unload().state_dict()))


def rounding(work: Path) -> None:
    """A 16-bit model gets the exact sum, rounded once, but for a few that `f32` puts across a tie."""
    base = saved(build("llama", {}).bfloat16(), work / "base")
    exact = trained(load(base), ALL, work / "adapter").double().merge_and_unload()
    ndcast("convert", base, work / "merged", "--lora", work / "adapter")
    ours, wrong, count = load_file(work / "merged/model.safetensors"), 0, 0
    for name, values in exact.state_dict().items():
        assert ours[name].dtype == torch.bfloat16
        wrong += int((ours[name] != values.bfloat16()).sum())
        count += values.numel() if "proj" in name else 0
    print(f"rounding: {wrong} of {count} sums are not the nearest bf16")
    assert wrong < count / 2000


def quantised(work: Path) -> None:
    """QLoRA's base, which bitsandbytes itself quantises and decodes."""
    if not importlib.util.find_spec("bitsandbytes"):
        variables = beside("bitsandbytes", "bitsandbytes==0.51.0") | {
            "HF_HUB_OFFLINE": "1"
        }
        subprocess.run(
            [sys.executable, __file__, sys.argv[1], "quantised"],
            env=variables,
            check=True,
        )
        return
    plain = saved(build("llama", TIED), work / "plain")
    config = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(
        plain, quantization_config=config, dtype=torch.float32, device_map="cpu"
    )
    base, expected = saved(model, work / "base"), load(plain).state_dict()
    adapted = trained(model, ALL, work / "adapter")
    for name, layer in adapted.base_model.model.named_modules():
        if isinstance(layer, peft.tuners.lora.LoraLayer):
            own = peft.utils.integrations.dequantize_module_weight(layer.base_layer)
            expected[f"{name}.weight"] = own + layer.get_delta_weight("default")
    ndcast("convert", base, work / "merged", "--lora", work / "adapter")
    assert "quantization_config" not in (work / "merged/config.json").read_text()
    check_close(load(work / "merged").state_dict(), expected)

    scheme = ["--quantize", "fp8-channel"]
    ndcast("convert", base, work / "at once", "--lora", work / "adapter", *scheme)
    ndcast("convert", work / "merged", work / "in turn", *scheme)
    ndcast("compare", work / "at once", work / "in turn")


def other_names(work: Path) -> None:
    """Models whose files name their tensors otherwise than they do once loaded."""
    base = download("openai-community/gpt2", "model.safetensors")
    kind = transformers.AutoModelForCausalLM
    adapted = trained(kind.from_pretrained(base), on("c_proj", "lm_head"), work / "a", 0.02)  # fmt: skip
    ndcast("convert", base, work / "gpt2", "--lora", work / "a")
    check_loads_as(work / "gpt2", adapted)

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}  # fmt: skip
    text = {**sizes, "vocab_size": SIZE, "num_key_value_heads": 2}
    config = transformers.Gemma3Config(text_config=text, vision_config=sizes)
    kind = transformers.AutoModelForImageTextToText
    base = saved(randomised(kind.from_config(config)), work / "seeing")
    adapted = trained(kind.from_pretrained(base), on("q_proj", "lm_head"), work / "b")
    ndcast("convert", base, work / "gemma", "--lora", work / "b")
    ours = kind.from_pretrained(work / "gemma")
    check_close(ours(TOKENS).logits, adapted(TOKENS).logits, 1e-3)
    eyes = [it.model.vision_tower.state_dict() for it in (ours, adapted.merge_and_unload())]  # fmt: skip
    check_close(*eyes)

    config = transformers.BertConfig(**sizes, vocab_size=SIZE)
    base = saved(randomised(transformers.BertForPreTraining(config)), work / "bert")
    kind = transformers.AutoModelForSequenceClassification
    settings = on("query", "word_embeddings") | {"task_type": "SEQ_CLS"}
    adapted = trained(kind.from_pretrained(base), settings, work / "c")
    ndcast("convert", base, work / "classifier", "--lora", work / "c")
    ours = kind.from_pretrained(work / "classifier")
    check_close(ours.state_dict(), adapted.merge_and_unload().state_dict())


def refused(work: Path) -> None:
    base, adapter = saved(build("llama", {}), work / "base"), work / "adapter"

    def check(named: str) -> None:
        said = refusal("convert", base, work / "out", "--lora", adapter)
        assert named in said and not (work / "out").exists(), said
        shutil.rmtree(adapter)

    unknown: dict[str, Settings] = {
        "pissa": {"init_lora_weights": "pissa"},
        "trainable_token_indices": {"trainable_token_indices": [1]},
        "layer_replication": {"layer_replication": [[0, 2], [0, 1]]},
        "alora_invocation_tokens": {"alora_invocation_tokens": [5], "task_type": "CAUSAL_LM"},
    }  # fmt: skip
    for named, settings in unknown.items():
        trained(load(base), ALL | settings, adapter)
        check(named)
    config = peft.LoHaConfig(target_modules=["q_proj"])
    peft.get_peft_model(load(base), config).save_pretrained(adapter)
    check("LOHA")
    trained(build("llama", {"num_hidden_layers": 3}), ALL, adapter)
    check("layers.2.")
    trained(build("llama", {"intermediate_size": 64}), ALL, adapter)
    check("down_proj")
    trained(load(base), ALL, adapter)
    file = adapter / "adapter_model.safetensors"
    save_file(load_file(file) | {"stray": torch.ones(1)}, file)
    check("stray")

    # Untying T5's head would untie its encoder and its decoder too.
    config = transformers.T5Config(d_model=16, d_ff=16, num_layers=1, vocab_size=SIZE)
    base = saved(transformers.T5ForConditionalGeneration(config), work / "t5")
    kind = transformers.AutoModelForSeq2SeqLM
    trained(kind.from_pretrained(base), on("lm_head"), adapter)
    check("cannot untie")


def real(work: Path) -> None:
    """The manual's recipe on SmolLM2."""
    source, adapter = smollm2("135M"), work / "trained"
    adapted = trained(load(source), ALL | {"r": 16, "lora_alpha": 16}, adapter, 0.07)
    ndcast("convert", source, work / "f32.gguf", "--lora", adapter, "--to", "f32")
    recipe("Merge a LoRA", work, {"base": source, "adapter": adapter})
    found = {
        name: llama_cpp.divergence(work / f"{name}.gguf", adapted, TEXT, 256)
        for name in ("f32", "tuned")
    }
    found["base"] = llama_cpp.divergence(work / "f32.gguf", load(source), TEXT, 256)
    print("SmolLM2: KL divergence", json.dumps(found))
    assert found["f32"] < 5e-4 and found["tuned"] < found["base"] / 3
    assert load(work / "tuned").config.tie_word_embeddings


def main() -> None:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    named = [several, other_layers, rounding, quantised, other_names, refused, real]
    checks = {it.__name__: it for it in named}
    for name in sys.argv[2:] or [*(it[0] for it in CASES), *checks]:
        with tempfile.TemporaryDirectory() as work, torch.no_grad():
            torch.manual_seed(0)
            if name in checks:
                checks[name](Path(work))
            else:
                case(name, Path(work))
        print(f"{name}: ok", flush=True)


if __name__ == "__main__":
    main()
