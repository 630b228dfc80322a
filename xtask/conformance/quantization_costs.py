"""Prints the manual's table of what each scheme costs SmolLM2-135M, beside llama.cpp's mixes.

Usage: quantization_costs.py NDCAST

Each result is decoded to `f32` and run by transformers, so all are measured in the same way.
"""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import torch
import transformers
from command import ndcast
from gguf_quality import CALIBRATION, TEXTS
from hub import smollm2
from safetensors.torch import load_file

PLAIN = ["fp8-tensor", "fp8-channel", "fp8-block", "int8-channel", "mxfp8", "mxfp4"]
# The greatest relative RMS error that each may have after its search.
SEARCHED = {"int4-group": 0.101, "int4-asymmetric": 0.092, "nvfp4": 0.083}
MIXES = ["q4_0", "iq4_nl"]
CONTEXT, WINDOWS = 512, 2


@dataclass
class Cost:
    bits: float
    error: float
    divergence: float


def load(folder: Path) -> Any:
    kind = transformers.AutoModelForCausalLM
    return kind.from_pretrained(folder, dtype=torch.float32)


class Original:
    """The model before it is quantised, and the start of each text."""

    def __init__(self, folder: Path) -> None:
        self.model = load(folder)
        encode = transformers.AutoTokenizer.from_pretrained(folder).encode
        tokens = torch.tensor([encode(text)[: CONTEXT * WINDOWS] for text in TEXTS])
        self.windows = tokens.view(-1, 1, CONTEXT)
        self.states = [self.model.model(it).last_hidden_state for it in self.windows]

    def cost(self, quantized: Path, size: int) -> Cost:
        """`size` is the bytes of the linear layers, which are all that may have changed."""
        decoded = quantized.with_name("decoded")
        shutil.rmtree(decoded, ignore_errors=True)
        ndcast("convert", quantized, decoded, "--dequantize", "--to", "f32")
        model, count, errors, squares = load(decoded), 0, 0.0, 0.0
        for name, weight in self.model.named_parameters():
            difference = model.get_parameter(name) - weight
            if name.endswith("_proj.weight"):
                count += weight.numel()
                errors += float(difference.double().square().sum())
                squares += float(weight.double().square().sum())
            else:
                assert not difference.any(), name
        total = 0.0
        for window, state in zip(self.windows, self.states, strict=True):
            expected = self.model.lm_head(state).log_softmax(-1)
            found = model(window).logits.log_softmax(-1)
            total += float((expected.exp() * (expected - found)).sum(-1).mean())
        divergence = total / len(self.windows)
        return Cost(8 * size / count, (errors / squares) ** 0.5, divergence)


def show(name: str, how: str, cost: Cost) -> Cost:
    figures = f"{cost.bits:.2f} | {cost.error:.4f} | {cost.divergence:.4f}"
    print(f"| {name} | {how} | {figures} |", flush=True)
    return cost


def main(work: Path) -> None:
    source, whole, imatrix = smollm2("135M"), work / "whole.gguf", work / "imatrix.gguf"
    original = Original(source)
    ndcast("convert", source, whole)
    (work / "text").write_text(CALIBRATION)
    llama_cpp.run("imatrix", "-m", whole, "-f", work / "text", "-o", imatrix)

    def scheme(name: str, how: str, *flags: str | Path) -> Cost:
        shutil.rmtree(folder := work / "quantized", ignore_errors=True)
        ndcast("convert", source, folder, "--quantize", name, *flags)
        tensors = load_file(folder / "model.safetensors")
        size = sum(it.nbytes for key, it in tensors.items() if "_proj." in key)
        return show(f"`{name}`", how, original.cost(folder, size))

    def mix(name: str, how: str, *flags: str | Path) -> None:
        file = work / "quantized.gguf"
        llama_cpp.run("quantize", *flags, "--token-embedding-type", "bf16", whole, file, name)  # fmt: skip
        tensors = gguf.GGUFReader(file).tensors
        matrices = [it for it in tensors if it.name[:4] == "blk." and len(it.shape) > 1]
        size = sum(int(it.n_bytes) for it in matrices)
        show(f"llama.cpp's `{name}`", how, original.cost(file, size))

    for name in PLAIN:
        scheme(name, "plain")
    for name, most in SEARCHED.items():
        plain = scheme(name, "plain", "--plain-scales")
        searched = scheme(name, "searched")
        guided = scheme(name, "with an imatrix", "--imatrix", imatrix)
        assert searched.error <= most and searched.error < plain.error
        assert guided.divergence < min(searched.divergence, plain.divergence)
    mix("q8_0", "its own")
    for name in MIXES:
        mix(name, "its own")
        mix(name, "with an imatrix", "--imatrix", imatrix)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
