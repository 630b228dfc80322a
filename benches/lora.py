"""Times `ndcast convert --lora` beside PEFT's `merge_and_unload` and `cp`, and prints a table.

Usage: lora.py NDCAST

It needs GNU time, torch, transformers and peft. NDCAST is a release build.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import peft
import torch
import transformers

ROUNDS = 5
# Each model's width, the width of its MLP, its layers and its tokens.
MODELS = {"576 wide": (576, 1536, 30, 49152), "4096 wide": (4096, 14336, 2, 32000)}
ADAPTERS = {"r16": (16, False), "r64": (64, False), "dora16": (16, True)}


def make(folder: Path, width: int, inner: int, layers: int, tokens: int) -> None:
    """A Llama of `bf16`, and adapters on all its linear layers."""
    config = transformers.AutoConfig.for_model(
        "llama",
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=layers,
        vocab_size=tokens,
        num_attention_heads=width // 64,
        num_key_value_heads=width // 192 if width % 192 == 0 else width // 256,
        tie_word_embeddings=True,
    )
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder / "base")
    for name, (rank, is_dora) in ADAPTERS.items():
        settings = peft.LoraConfig(
            r=rank,
            target_modules="all-linear",
            use_dora=is_dora,
            init_lora_weights=False,
        )
        adapted = peft.get_peft_model(model, settings)
        adapted.save_pretrained(folder / name)
        model = adapted.unload()


def merge_with_peft(adapter: str) -> None:
    """Prints the seconds that loading, merging and saving take, without Python's start."""
    start = time.perf_counter()
    base = transformers.AutoModelForCausalLM.from_pretrained("base")
    merged = peft.PeftModel.from_pretrained(base, adapter).merge_and_unload()
    merged.save_pretrained("out")
    print(time.perf_counter() - start)


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """The seconds, and the peak memory in MiB, of a command that writes `out`."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    start = time.perf_counter()
    timed = ["/usr/bin/time", "--format", "%M", *command]
    done = subprocess.run(timed, cwd=folder, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - start
    own = float(done.stdout) if "--peft" in command else seconds
    return own, int(done.stderr.split()[-1]) / 1024


def race(title: str, ndcast: str, folder: Path) -> None:
    size = sum(file.stat().st_size for file in (folder / "base").iterdir())
    for name in ADAPTERS:
        ours = [ndcast, "convert", "base", "out", "--lora", name]
        theirs = [sys.executable, str(Path(__file__).resolve()), "--peft", name]
        their_seconds, their_peak = measure(theirs, folder)
        shutil.move(folder / "out", folder / "theirs")
        measure(ours, folder)
        # Two roundings to bf16 differ by less than this.
        check = [ndcast, "compare", "out", "theirs", "--rms", "0.005"]
        subprocess.run(check, cwd=folder, capture_output=True, check=True)
        shutil.rmtree(folder / "theirs")
        os.sync()

        jobs = [["cp", "-r", "base", "out"], ours, [*ours, "--threads", "1"]]
        rounds = [[measure(job, folder) for job in jobs] for _ in range(ROUNDS)]
        (copy, _), (seconds, peak), (serial, _) = map(min, zip(*rounds))
        cells = [
            f"{title}, {size / 1e6:.0f} MB",
            name,
            *(f"{it:.2f}" for it in (seconds, seconds / copy, serial / copy)),
            f"{peak:.0f}",
            f"{their_seconds:.2f}",
            f"{their_peak:.0f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    transformers.logging.disable_progress_bar()
    if sys.argv[1] == "--peft":
        return merge_with_peft(sys.argv[2])
    print("| Base | Adapter | Seconds | × the time of `cp` | On one thread | Peak memory, MiB | PEFT, s | PEFT's memory |")  # fmt: skip
    print("|---|---|" + "--:|" * 6)
    for title, sizes in MODELS.items():
        with tempfile.TemporaryDirectory() as folder:
            make(Path(folder), *sizes)
            race(title, str(Path(sys.argv[1]).resolve()), Path(folder))


if __name__ == "__main__":
    main()
