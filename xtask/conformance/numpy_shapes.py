"""Holds ndcast-shape to NumPy on generated chains of views. Usage: numpy_shapes.py DRIVER

Each array starts as `arange`, so that an element's value is its position in the buffer.
"""

import json
import math
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

CASES = 20_000
ORDERS: list[Literal["C", "F"]] = ["C", "F"]
Array = NDArray[np.int64]
# What the driver is told, and how NumPy does the same.
Step = tuple[Any, Callable[[], Array]]

rng = random.Random(1)


def fresh(shape: tuple[int, ...], order: Literal["C", "F"] = "C") -> Array:
    return np.arange(math.prod(shape)).reshape(shape, order=order)


def any_extent() -> int:
    return rng.choices([0, 1, 2, 3, 4, 6], [1, 5, 6, 5, 4, 2])[0]


def any_axis(rank: int) -> int:
    """Mostly an axis that exists, counted from either end."""
    if rank == 0 or rng.random() < 0.05:
        return rng.choice([rank, -rank - 1])
    return rng.randrange(-rank, rank)


def relative(a: Array) -> list[int]:
    """A shape that often broadcasts with this array's."""
    tail = a.shape[rng.choice([0, 0, 0, 1]) :]
    changed = [rng.choices([n, 1, any_extent()], [7 * (n != 1), 1, 1])[0] for n in tail]
    return [any_extent() for _ in range(rng.randrange(2))] + changed


def index(a: Array, axis: int, key: int | slice) -> Array:
    before = (slice(None),) * normalize_axis_index(axis, a.ndim)
    view: Array = a[(*before, key, ...)]
    return view


def broadcast(a: Array) -> Step:
    other = relative(a)
    return other, lambda: fresh(np.broadcast_shapes(a.shape, other))


def broadcast_to(a: Array) -> Step:
    shape = relative(a)
    return shape, lambda: np.broadcast_to(a, shape)


def matmul(a: Array) -> Step:
    inner = list(a.shape[-1:]) if rng.random() < 0.9 else [any_extent()]
    other = inner if rng.random() < 0.3 else [*relative(a)[:-2], *inner, any_extent()]
    return other, lambda: fresh(np.matmul(a, fresh(tuple(other))).shape)


def concat(a: Array) -> Step:
    axis = any_axis(a.ndim)
    along = (axis, axis + a.ndim)
    other = [
        any_extent() if i in along or rng.random() < 0.05 else n
        for i, n in enumerate(a.shape)
    ]
    return [other, axis], lambda: fresh(np.concat([a, fresh(tuple(other))], axis).shape)


def reshape(a: Array) -> Step:
    extents, left = [], a.size
    for _ in range(rng.randrange(4)):
        extents.append(rng.choice([n for n in range(1, 13) if left % n == 0]))
        left //= extents[-1]
    extents.append(left)
    for wrong in rng.choices(
        [[], [-1], [any_extent()], [-1, -1], [0, -1]], [8, 8, 1, 1, 1]
    )[0]:
        extents[rng.randrange(len(extents))] = wrong
    order = rng.choice(ORDERS)
    return [extents, order], lambda: np.reshape(a, extents, order=order, copy=False)


def slice_(a: Array) -> Step:
    axis = any_axis(a.ndim)
    start, stop = (rng.choice([None, rng.randint(-7, 7)]) for _ in range(2))
    step = rng.choice([1, 1, 1, 1, 2, 2, 3, -1, -1, -2, -3, 9, 0])
    return [axis, start, stop, step], lambda: index(a, axis, slice(start, stop, step))


def select(a: Array) -> Step:
    axis, at = any_axis(a.ndim), rng.randint(-3, 2)
    return [axis, at], lambda: index(a, axis, at)


def permute(a: Array) -> Step:
    axes = [i - rng.choice([0, a.ndim]) for i in rng.sample(range(a.ndim), a.ndim)]
    if rng.random() < 0.1:
        axes[:1] = [any_axis(a.ndim)]
    return axes, lambda: a.transpose(axes)


def flip(a: Array) -> Step:
    axis = any_axis(a.ndim)
    return axis, lambda: np.flip(a, axis)


def squeeze(a: Array) -> Step:
    axis = any_axis(a.ndim)
    # NumPy alone lets a scalar be squeezed along axis 0 or -1.
    return axis, lambda: a.squeeze(normalize_axis_index(axis, a.ndim))


def unsqueeze(a: Array) -> Step:
    axis = any_axis(a.ndim + 1)
    return axis, lambda: np.expand_dims(a, axis)


STEPS = [broadcast, broadcast_to, reshape, slice_] * 3
STEPS += [matmul, concat, select, permute, permute, flip, squeeze, unsqueeze]


def case(tally: Counter[tuple[str, bool]]) -> tuple[str, dict[str, Any] | None]:
    """A question for the driver, and NumPy's answer."""
    shape = tuple(any_extent() for _ in range(rng.randrange(5)))
    order = rng.choice(ORDERS)
    a, steps = fresh(shape, order), []
    for make in rng.choices(STEPS, k=rng.randint(1, 4)):
        name = make.__name__.rstrip("_")
        argument, apply = make(a)
        steps.append([name, argument])
        question = json.dumps([repr(shape), order, steps])
        try:
            a = apply()
        except (ValueError, IndexError):
            tally[name, False] += 1
            return question, None
        tally[name, True] += 1
    return question, {
        "shape": repr(a.shape),
        "positions": a.ravel().tolist(),
        "c": a.flags.c_contiguous,
        "f": a.flags.f_contiguous,
    }


def main(driver: str) -> int:
    tally: Counter[tuple[str, bool]] = Counter()
    cases = [case(tally) for _ in range(CASES)]
    questions = "\n".join(question for question, _ in cases)
    answers = subprocess.check_output([driver], input=questions, text=True).splitlines()
    wrong = [
        f"{question}\n  NumPy:  {json.dumps(expected)}\n  ndcast: {answer}"
        for (question, expected), answer in zip(cases, answers, strict=True)
        if json.loads(answer) != expected
    ]
    for name in sorted({name for name, _ in tally}):
        print(f"{name:<13}{tally[name, True]:>6} done{tally[name, False]:>6} refused")
    print(
        *wrong[:10],
        f"{CASES - len(wrong)} of {CASES} cases agree with NumPy {np.__version__}",
        sep="\n",
    )
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
