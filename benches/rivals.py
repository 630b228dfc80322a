"""Times NumPy and PyTorch on the benchmark's own buffers, one request a line."""

import math
import mmap
import sys
import time
from collections.abc import Callable, Mapping

import ml_dtypes
import numpy as np
import scaled_rivals
import torch
import torchao

Job = Callable[[], object]


def prepare(memory: mmap.mmap, offset: int, request: list[str]) -> dict[str, Job]:
    """Each rival's way to cast the source into the target, permuting its axes."""
    start, (source, target) = int(request[0]), request[1:3]
    offset += start
    shape, axes = ([int(n) for n in word.split(",")] for word in request[3:])
    permuted, count = [shape[axis] for axis in axes], math.prod(shape)

    src = np.frombuffer(memory, source, count, start).reshape(shape).transpose(axes)
    dst = np.frombuffer(memory, target, count, offset).reshape(permuted)
    jobs: dict[str, Job] = {"NumPy": lambda: np.copyto(dst, src, casting="unsafe")}
    if not (hasattr(torch, source) and hasattr(torch, target)):
        return jobs

    a = torch.frombuffer(
        memory, dtype=getattr(torch, source), count=count, offset=start
    )
    b = torch.frombuffer(
        memory, dtype=getattr(torch, target), count=count, offset=offset
    )
    a, b = a.reshape(shape).permute(axes), b.reshape(permuted)
    jobs["PyTorch"] = lambda: b.copy_(a)
    if len(shape) > 1 and source != target:
        between = torch.zeros(permuted, dtype=a.dtype)
        jobs["PyTorch, two passes"] = lambda: b.copy_(between.copy_(a))
    return jobs


def seconds(job: Job, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        job()
    return time.perf_counter() - start


def main() -> None:
    torch.set_num_threads(1)
    with open(sys.argv[1], "r+b") as file:
        memory = mmap.mmap(file.fileno(), 0)
    target = int(sys.argv[2])
    jobs: Mapping[str, Job] = {}
    scaled: dict[str, Callable[[], scaled_rivals.Tensors]] = {}
    for line in sys.stdin:
        match line.split():
            case ["versions"]:
                modules = {
                    "NumPy": np,
                    "ml_dtypes": ml_dtypes,
                    "PyTorch": torch,
                    "torchao": torchao,
                }
                answer = ", ".join(
                    f"{name} {m.__version__}" for name, m in modules.items()
                )
            case ["prepare", *request]:
                jobs = prepare(memory, target, request)
                answer = ";".join(jobs)
            case ["scaled", *request]:
                jobs = scaled = scaled_rivals.prepare(memory, request)
                answer = ";".join(jobs)
            case ["store", *name]:
                scaled_rivals.store(memory, target, scaled[" ".join(name)]())
                answer = "stored"
            case ["save", side, names, *path]:
                weight = scaled_rivals.read(memory, torch.bfloat16, [int(side)] * 2)
                weights = {name: weight.clone() for name in names.split(",")}
                torch.save(weights, " ".join(path))
                answer = "saved"
            case ["time", repeats, *name]:
                answer = str(seconds(jobs[" ".join(name)], int(repeats)))
            case _:
                sys.exit(f"unknown request: {line}")
        print(answer, flush=True)


if __name__ == "__main__":
    main()
