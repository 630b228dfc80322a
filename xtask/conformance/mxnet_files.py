"""Answers the `checkpoints` binary with MXNet."""

import sys
from typing import Any

import mxnet as mx
import numpy as np


def type_name(dtype: Any) -> str:
    """MXNet shows bfloat16 as a record with one field of that name."""
    dtype = np.dtype(dtype)
    return str(dtype.names[0] if dtype.names else dtype.name)


def describe(name: str, array: Any) -> str:
    shape = ",".join(map(str, array.shape))
    elements = array.asnumpy().tobytes().hex()
    return f"{name.encode().hex()} {type_name(array.dtype)} {shape} {elements}"


def resave(source: str, target: str, numpy_mode: bool) -> list[str]:
    with mx.util.np_shape(numpy_mode):
        arrays = mx.nd.load(source)
        mx.nd.save(target, arrays)
        if isinstance(arrays, dict):
            return [describe(name, array) for name, array in arrays.items()]
        return [describe("", array) for array in arrays]


def main() -> None:
    for line in sys.stdin:
        job, *paths = line.rstrip("\n").split("\t")
        if job == "dtypes":
            table = mx.nd.ndarray._DTYPE_MX_TO_NP.items()
            answer = [f"{type_name(dtype)} {code}" for code, dtype in table if dtype]
        else:
            answer = resave(paths[0], paths[1], job == "resave-special-shapes")
        print("\t".join(answer))


if __name__ == "__main__":
    main()
