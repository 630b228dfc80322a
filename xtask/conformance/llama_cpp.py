"""Runs the programs of llama.cpp, which are in the folder that `NDCAST_LLAMA_CPP` names."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

# Nothing is rounded to 16 bits on the way.
EXACT = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]


def run(program: str, *words: str | int | Path) -> str:
    """What a program prints on standard output. It must succeed."""
    command = [f"{os.environ['NDCAST_LLAMA_CPP']}/llama-{program}", *map(str, words)]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-3000:]
    return done.stdout.decode(errors="replace")


def tokenize(model: Path, text: str) -> list[int]:
    with tempfile.TemporaryDirectory() as work:
        (file := Path(work, "text")).write_bytes(text.encode())
        said = run("tokenize", "-m", model, "-f", file, "--ids", "--no-escape")
    return list(json.loads(said.splitlines()[-1]))


def predictions(
    model: Path, text: str, context: int, chunks: int = 2
) -> tuple[Any, Any]:
    """Chunks of a text's tokens, and the log-probabilities after each of their second halves."""
    with tempfile.TemporaryDirectory() as work:
        (file := Path(work, "text")).write_bytes(text.encode())
        saved = Path(work, "logits")
        sizes: list[str | int] = ["-c", context, "-b", context, "--chunks", chunks]
        logits: list[str | Path] = ["--kl-divergence-base", saved]
        run("perplexity", "-m", model, "-f", file, *sizes, *logits, *EXACT)
        data = saved.read_bytes()
    context, vocabulary, chunks = np.frombuffer(data, np.int32, 3, 8).tolist()
    tokens = np.frombuffer(data, np.int32, chunks * context, 20).reshape(chunks, -1)
    steps = ("steps", "u2", vocabulary + vocabulary % 2)
    rows = np.frombuffer(
        data,
        np.dtype([("scale", "f4"), ("least", "f4"), steps]),
        -1,
        20 + tokens.nbytes,
    )
    values = rows["steps"] * rows["scale"][:, None] + rows["least"][:, None]
    # Whatever is far less likely than the best is stored as the least.
    values = np.where(rows["steps"] > 0, values, -1e3)[:, :vocabulary]
    tokens = tokens.astype(np.int64)
    if first := tokenize(model, ""):
        tokens[:, 0] = first[0]
    return torch.tensor(tokens), torch.tensor(values).view(chunks, -1, vocabulary)


def divergence(file: Path, model: Any, text: str, context: int = 64) -> float:
    """The mean KL divergence of a transformers model from llama.cpp on a file."""
    tokens, theirs = predictions(file, text, context)
    with torch.no_grad():
        logits = model(tokens).logits[:, context // 2 : -1]
    ours, theirs = logits.double().log_softmax(-1), theirs.double().log_softmax(-1)
    return float((theirs.exp() * (theirs - ours)).sum(-1).mean())
