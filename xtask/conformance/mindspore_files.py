"""Answers the `checkpoints` binary with MindSpore."""

import sys
from typing import Any

import mindspore as ms
from mindspore._c_expression import typing as ms_typing


def type_name(dtype: Any) -> str:
    return f"kNumberType{dtype}"


def describe(name: str, tensor: Any) -> str:
    shape = ",".join(map(str, tensor.shape))
    elements = tensor.get_bytes().hex()
    return f"{name.encode().hex()} {type_name(tensor.dtype)} {shape} {elements}"


def resave(source: str, target: str) -> list[str]:
    tensors = ms.load_checkpoint(source)
    ms.save_checkpoint(tensors, target, crc_check=True)
    return [describe(name, tensor) for name, tensor in tensors.items()]


def dtypes() -> list[str]:
    numbers = [t for t in vars(ms.dtype).values() if isinstance(t, ms_typing.Number)]
    return [f"{type_name(t)} {int(ms_typing.type_to_type_id(t))}" for t in numbers]


def main() -> None:
    for line in sys.stdin:
        job, *paths = line.rstrip("\n").split("\t")
        print("\t".join(dtypes() if job == "dtypes" else resave(*paths)))


if __name__ == "__main__":
    main()
