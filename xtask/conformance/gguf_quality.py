"""Compares what our mixes cost a model with what those of `llama-quantize` do.

Usage: gguf_quality.py NDCAST

The cost is the KL divergence from the 16-bit model. One run of it is too noisy to rank two
encoders, so this takes the geometric mean of their ratio over three texts and two models.
"""

import inspect
import pydoc_data.topics
import re
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import llama_cpp
import transformers
from command import ndcast
from hub import smollm2

MIXES = ["q5_k_m", "q4_k_m", "iq4_xs", "q3_k_m", "q2_k"]
MAX_RATIO = 1.05
TOPICS = pydoc_data.topics.topics
CALIBRATION = TOPICS["specialnames"][:12000] + inspect.getsource(tempfile)[:12000]
TEXTS = [
    TOPICS["compound"],
    inspect.getsource(statistics),
    inspect.getsource(transformers.GenerationConfig),
]


def divergence(file: Path, base: Path) -> float:
    flags: list[str | Path] = ["--kl-divergence", "--kl-divergence-base", base]
    said = llama_cpp.run("perplexity", "-m", file, "-c", 512, "-b", 512, *flags)
    return float(re.findall(r"Mean\s+KLD:\s+(\S+)", said)[0])


def measure(size: str, work: Path) -> dict[tuple[str, str], list[list[float]]]:
    """For each mix and imatrix, our divergence and theirs on each text."""
    whole, text = work / "whole.gguf", work / "text"
    ndcast("convert", smollm2(size), whole, "--to", "f16")
    bases = [work / f"base{number}" for number in range(len(TEXTS))]
    for content, base in zip(TEXTS, bases, strict=True):
        text.write_text(content)
        flags: list[str | int | Path] = ["--chunks", 6, "--kl-divergence-base", base]
        llama_cpp.run("perplexity", "-m", whole, "-f", text, "-c", 512, *flags)
    text.write_text(CALIBRATION)
    imatrix, older = work / "imatrix.gguf", work / "imatrix.dat"
    llama_cpp.run("imatrix", "-m", whole, "-f", text, "-o", imatrix)
    llama_cpp.run("imatrix", "-m", whole, "--in-file", imatrix, "-o", older, "--output-format", "dat")  # fmt: skip

    results = {}
    guides: dict[str, list[str | Path]] = {"no": [], "yes": ["--imatrix", imatrix]}
    ours, theirs = work / "ours.gguf", work / "theirs.gguf"
    for mix in MIXES:
        for name, guide in guides.items():
            ndcast("convert", whole, ours, "--quantize", mix, *guide, "--force")
            llama_cpp.run("quantize", *guide, whole, theirs, mix)
            pairs = [[divergence(it, base) for it in (ours, theirs)] for base in bases]
            results[mix, name] = pairs

    # The older format differs by a rounding.
    ndcast("convert", whole, theirs, "--quantize", mix, "--imatrix", older, "--force")
    ndcast("compare", ours, theirs, "--dequantize", "--rms", "0.02")
    return results


def main() -> None:
    results: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for size in ("135M", "360M"):
        with tempfile.TemporaryDirectory() as work:
            for key, pairs in measure(size, Path(work)).items():
                results[key] += pairs
    ratios = []
    for (mix, has_imatrix), pairs in results.items():
        ours, theirs = map(statistics.geometric_mean, zip(*pairs, strict=True))
        ratios.append(ours / theirs)
        print(f"| `{mix}` | {has_imatrix} | {ours:.4f} | {theirs:.4f} | {ratios[-1]:.3f} |")  # fmt: skip
    assert max(ratios) <= MAX_RATIO


if __name__ == "__main__":
    main()
