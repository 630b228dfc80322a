"""Casts models' folders to `bf16` and `f16`, and holds them to their loaders' own casts.

Usage: halved_models.py NDCAST [CHECK | TYPE]...

Without a name it runs each of `CHECKS`, and then takes a tiny model of each type that keeps
anything in `f32`. Loading what ndcast wrote must give exactly the tensors that loading the
original as that dtype gives.
"""

import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import diffusers
import lightning_checkpoint
import safetensors.torch
import torch
import transformers
from command import ndcast
from hub import download
from tiny_models import tiny_models, tiny_version

TABLE = Path(__file__).parents[2] / "crates/ndcast-model/src/architecture/loading.tsv"
DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16}

# The share of a model's values that may stay wide, beyond those that its loader keeps so.
SLACK = 0.02

# The types that keep something in `f32`, but of which there is no model to try.
UNTRIED = {
    "inkling_audio": "transformers loads it only as a part of inkling_mm_model",
}

# Tried though it keeps nothing: a diffusers class whose config has a `model_type`, and which
# does not load if that config is given a `dtype`.
ALSO_TRIED = ["Cosmos3AVAEAudioTokenizer"]

# A class, and the tensors of its `state_dict` that need not be in a file. BART's decoder keeps
# its embedding, which is where `BartForCausalLM` takes it from.
TIED = {
    "LlamaForCausalLM": {"lm_head.weight"},
    "GPT2LMHeadModel": {"lm_head.weight"},
    "T5ForConditionalGeneration": {
        "encoder.embed_tokens.weight",
        "decoder.embed_tokens.weight",
        "lm_head.weight",
    },
    "BertForMaskedLM": {
        "cls.predictions.decoder.weight",
        "cls.predictions.decoder.bias",
    },
    "BartForConditionalGeneration": {
        "model.encoder.embed_tokens.weight",
        "lm_head.weight",
    },
}


def load(kind: Any, folder: Path, dtype: Any = None) -> dict[str, Any]:
    """The tensors of a model whose folder has none too few or too many."""
    option = "torch_dtype" if issubclass(kind, diffusers.ModelMixin) else "dtype"
    options = {option: dtype} if dtype else {}
    # Omni's own `from_pretrained` cannot give the loading info; `speakers` tries that one.
    is_omni = kind is transformers.Qwen2_5OmniForConditionalGeneration
    loader: Any = super(kind, kind) if is_omni else kind
    model, info = loader.from_pretrained(folder, output_loading_info=True, **options)
    assert not any(info.values()), info
    return dict(model.state_dict())


def stored(folder: Path) -> dict[str, Any]:
    files = map(safetensors.torch.load_file, folder.glob("*.safetensors"))
    return {name: tensor for file in files for name, tensor in file.items()}


def assert_same(found: dict[str, Any], expected: dict[str, Any]) -> None:
    def content(tensor: Any) -> Any:
        bits = tensor.contiguous().flatten().view(torch.uint8).numpy().tobytes()
        return tensor.dtype, tensor.shape, bits

    assert found.keys() == expected.keys(), found.keys() ^ expected.keys()
    wrong = [name for name in found if content(found[name]) != content(expected[name])]
    assert not wrong, f"{len(wrong)} tensors differ, such as {wrong[:4]}"


def wide_share(tensors: Iterable[Any]) -> float:
    """The share of the float values that have over 16 bits. Tied tensors count once."""
    floats = {t.data_ptr(): t for t in tensors if t.is_floating_point()}.values()
    wide: int = sum(tensor.numel() for tensor in floats if tensor.itemsize > 2)
    total: int = sum(tensor.numel() for tensor in floats)
    return wide / total


def assert_halves(kind: Any, source: Path, output: Path, to: str) -> None:
    ndcast("convert", source, output, "--to", to)
    expected = load(kind, source, DTYPES[to])
    # diffusers does not take the dtype from the folder.
    told = DTYPES[to] if issubclass(kind, diffusers.ModelMixin) else None
    assert_same(load(kind, output, told), expected)
    ours, theirs = wide_share(stored(output).values()), wide_share(expected.values())
    assert ours <= theirs + SLACK, f"{ours:.0%} stays wide under {to}, not {theirs:.0%}"


def smollm2(work: Path) -> None:
    source = download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")
    for to in DTYPES:
        assert_halves(transformers.LlamaForCausalLM, source, work / to, to)


def t5_small(work: Path) -> None:
    source = download("google-t5/t5-small", "model.safetensors")
    assert_halves(transformers.T5ForConditionalGeneration, source, work / "out", "f16")


def tiny(name: str, work: Path) -> None:
    models = tiny_models(name)
    assert models, f"no model of {name} builds"
    for index, model in enumerate(models):
        sources = [work / f"{index}-original"]
        model.save_pretrained(sources[0])
        if isinstance(model, transformers.PreTrainedModel):
            renamed = work / f"{index}-renamed"
            model.save_pretrained(renamed, save_original_format=False)
            if stored(renamed).keys() != stored(sources[0]).keys():
                sources.append(renamed)
        for source in sources:
            for to in DTYPES:
                assert_halves(type(model), source, work / f"{source.name}-{to}", to)


def dequantized(work: Path) -> None:
    source, quantized, output = work / "in", work / "quantized", work / "out"
    model = tiny_version(transformers.DeepseekV3ForCausalLM)
    model.save_pretrained(source)
    ndcast(
        "convert", source, quantized, "--quantize", "fp8-block", "--group-size", "16"
    )
    ndcast("convert", quantized, output, "--dequantize", "--to", "bf16")

    def biases(tensors: dict[str, Any]) -> dict[str, Any]:
        return {
            n: t for n, t in tensors.items() if n.endswith("e_score_correction_bias")
        }

    found = load(type(model), output)
    assert found["model.layers.0.mlp.up_proj.weight"].dtype == torch.bfloat16
    assert biases(found)
    assert_same(biases(found), biases(model.state_dict()))


def tied(work: Path) -> None:
    for name, copies in TIED.items():
        kind, source = getattr(transformers, name), work / name
        model = tiny_version(kind, tie_word_embeddings=True)
        model.config.save_pretrained(source)
        torch.save(model.state_dict(), source / "pytorch_model.bin")
        for to in DTYPES:
            output = work / f"{name}-{to}"
            assert_halves(kind, source, output, to)
            left_out = model.state_dict().keys() - stored(output).keys()
            assert left_out == copies, (name, left_out)


def speakers(work: Path) -> None:
    """Qwen2.5-Omni does not load without a pickle that lies beside its checkpoint."""
    source, output, voice = work / "in", work / "out", {"cond": torch.randn(1, 8)}
    (model,) = tiny_models("qwen2_5_omni")
    model.save_pretrained(source)
    torch.save({"Chelsie": voice}, source / "spk_dict.pt")
    ndcast("convert", source, output, "--to", "bf16")
    assert_same(type(model).from_pretrained(output).speaker_map["Chelsie"], voice)


def lightning(work: Path) -> None:
    trained, fresh = lightning_checkpoint.train(work), lightning_checkpoint.Network()
    ndcast("convert", work / "last.ckpt", work / "out.safetensors")
    fresh.load_state_dict(stored(work), strict=True)
    assert_same(stored(work), trained.state_dict())


def table(work: Path) -> None:
    generator, fresh = Path(__file__).with_name("model_types.py"), work / TABLE.name
    subprocess.run([sys.executable, generator, fresh], check=True)
    assert fresh.read_bytes() == TABLE.read_bytes(), "run `cargo xtask model-types`"


CHECKS = {
    c.__name__: c
    for c in (smollm2, t5_small, dequantized, tied, speakers, lightning, table)
}


def keeping_types() -> list[str]:
    _, *lines = TABLE.read_text(encoding="utf-8").splitlines()
    return [row[0] for line in lines if any((row := line.split("\t"))[1:3])]


def main() -> None:
    torch.set_grad_enabled(False)
    for library in (transformers, diffusers):
        library.logging.set_verbosity_error()
        library.logging.disable_progress_bar()
    names, failed = sys.argv[2:] or [*CHECKS, *keeping_types(), *ALSO_TRIED], []
    for name in names:
        if name in UNTRIED:
            print(f"{name}: not tried, since {UNTRIED[name]}")
            continue
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            try:
                CHECKS.get(name, partial(tiny, name))(Path(folder))
            except Exception:  # noqa: BLE001 (one run lists every failure)
                failed.append(name)
                print(f"{name}: FAILED\n{traceback.format_exc()}", flush=True)
            else:
                print(f"{name}: ok", flush=True)
    if failed:
        sys.exit(f"{len(failed)} of {len(names)} failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
