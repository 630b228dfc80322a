"""What several test files share."""

import json
import math
import struct
import subprocess
import sys
import sysconfig
from pathlib import Path

import ml_dtypes
import numpy as np

ROOT = Path(__file__).resolve().parents[3]
RELEASED = ROOT / "crates/ndcast-cli/tests/released"
COMMAND = Path(sysconfig.get_path("scripts"), "ndcast")

REAL = {
    "bool": np.bool_,
    "u4": ml_dtypes.uint4,
    "u8": np.uint8,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "i4": ml_dtypes.int4,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "f8e3m4": ml_dtypes.float8_e3m4,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
DTYPES = REAL | {"c64": np.complex64, "c128": np.complex128}


def normal(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


WEIGHTS = {
    "fc.weight": normal(8, 16),
    "fc.bias": normal(8),
    "cube": normal(3, 4, 5),
    "steps": np.array(7, np.int64),
}


def assert_same(found, expected):
    """Checks the dtype, the shape and every bit."""
    expected = np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes()


def sparse_file(name, shape):
    """A safetensors file whose one tensor, `w`, is a hole."""
    size = 4 * math.prod(shape)
    entry = {"dtype": "F32", "shape": shape, "data_offsets": [0, size]}
    header = json.dumps({"w": entry}).encode()
    with open(name, "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(file.tell() + size)
    return Path(name)


def files():
    return sorted(path.name for path in Path().iterdir())


def python(script):
    """What a script prints in a new interpreter."""
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, text=True, timeout=120).strip()
