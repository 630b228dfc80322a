"""Times the Python package beside NumPy, ml_dtypes, PyTorch and safetensors."""

import argparse
import math
import sys
import timeit
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import ndcast
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

Job = Callable[[], object]

# The common pairs of the Rust benchmark.
TARGETS = {
    "bool": "float32 int32",
    "uint8": "float32",
    "int32": "float32 int64",
    "int64": "int32",
    "float8_e4m3fn": "float32 bfloat16",
    "float16": "float32 bfloat16",
    "bfloat16": "float32 float16 float8_e4m3fn",
    "float32": "float16 bfloat16 float8_e4m3fn float8_e5m2 float4_e2m1fn "
    "uint8 int16 int32 int64",
    "float64": "float32 float16",
}
PAIRS = [(source, to) for source, targets in TARGETS.items() for to in targets.split()]
SIZES = {"16": 16, "128Ki": 128 << 10, "2Mi": 2 << 20, "32Mi": 32 << 20}


def race(jobs: Mapping[str, Job], turns: int) -> dict[str, float]:
    """Each job's best time in seconds. They take turns of about 2 ms, or one call."""
    once = {
        name: min(timeit.repeat(job, number=1, repeat=2)) for name, job in jobs.items()
    }
    best = dict.fromkeys(jobs, math.inf)
    for turn in range(turns):
        # A job gains from following one that has the same input, so the order alternates.
        for name, job in list(jobs.items())[:: -1 if turn % 2 else 1]:
            calls = math.ceil(2e-3 / once[name])
            job()  # The job before has put other arrays in the caches.
            best[name] = min(best[name], timeit.timeit(job, number=calls) / calls)
    return best


def values(source: str, target: str, count: int) -> Any:
    """Values that both dtypes have room for, of the size that weights have."""
    rng = np.random.default_rng(1)
    normal: Any = rng.standard_normal(min(count, 1 << 20), np.float32)
    both = source + target
    if "bool" in both:
        normal = normal > 0
    elif "uint8" in both:
        normal = (abs(normal) * 64).clip(0, 255)
    else:
        sigmas = {"int": 1000, "float8": 64, "float4": 1.5, "float": 0.02}
        normal *= next(sigma for word, sigma in sigmas.items() if word in both)
    return np.resize(normal.astype(source), count)


def cast_jobs(source: str, target: str, count: int) -> dict[str, Job]:
    """Every way to make a new array of the target dtype, each checked against NumPy's."""
    x, dtype = values(source, target, count), np.dtype(target)
    expected = x.astype(dtype)
    assert ndcast.cast(x, dtype).tobytes() == expected.tobytes()
    jobs: dict[str, Job] = {
        "array": partial(ndcast.cast, x, dtype),
        "NumPy": partial(x.astype, dtype),
        "copy": max(x, expected, key=lambda array: array.nbytes).copy,
    }
    if hasattr(torch, target):
        tensor = torch.from_numpy(x.view(np.uint8)).view(getattr(torch, source)).clone()
        to = getattr(torch, target)
        assert (
            ndcast.cast(tensor, to).view(torch.uint8).numpy().tobytes()
            == expected.tobytes()
        )
        jobs["tensor"] = partial(ndcast.cast, tensor, to)
        jobs["PyTorch"] = partial(tensor.to, to)
    return jobs


def casts(size: str) -> None:
    count = SIZES[size]
    print(f"\n{size} elements\n")
    print("| Pair | Array, µs | × NumPy | × copy | Tensor, µs | × PyTorch |")
    print("|---|--:|--:|--:|--:|--:|")
    for source, target in PAIRS:
        best = race(cast_jobs(source, target, count), 16 if count < 1 << 24 else 4)
        ours = best["array"]
        cells = [ours * 1e6, best["NumPy"] / ours, best["copy"] / ours]
        if "tensor" in best:
            cells += [best["tensor"] * 1e6, best["PyTorch"] / best["tensor"]]
        print(f"| {source} → {target} |", " | ".join(f"{it:.2f}" for it in cells), "|")


def loading() -> None:
    path = Path(hf_hub_download("openai-community/gpt2", "model.safetensors"))
    ours, theirs = dict(ndcast.open(path)), load_file(path)
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name]) for name in theirs)
    del ours, theirs
    jobs: dict[str, Job] = {
        "`dict(ndcast.open(path))`": lambda: dict(ndcast.open(path)),
        "`safetensors.numpy.load_file`": partial(load_file, path),
        "`numpy.fromfile`, a plain copy": partial(np.fromfile, path, np.uint8),
    }
    print("\n| All of GPT-2 | Seconds |\n|---|--:|")
    for name, seconds in race(jobs, 7).items():
        print(f"| {name} | {seconds:.3f} |")


def main() -> None:
    parts = {size: partial(casts, size) for size in SIZES} | {"load": partial(loading)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}")
    chosen = parser.parse_args().parts or list(parts)
    if not set(chosen) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    torch.set_num_threads(1)
    versions = [f"{it.__name__} {it.__version__}" for it in [np, ml_dtypes, torch]]
    print(f"Python {sys.version.split()[0]},", ", ".join(versions))
    for part in chosen:
        parts[part]()


if __name__ == "__main__":
    main()
