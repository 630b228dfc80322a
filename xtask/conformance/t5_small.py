"""Converts google-t5/t5-small, and holds every tensor's bits to NumPy and ml_dtypes.

Usage: t5_small.py NDCAST
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import huggingface_hub
import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy

TARGETS = [
    ("bf16", "BF16", np.dtype(ml_dtypes.bfloat16), "error"),
    ("f16", "F16", np.dtype(np.float16), "error"),
    ("f8e4m3fn", "F8_E4M3", np.dtype(ml_dtypes.float8_e4m3fn), "saturate"),
    ("f8e4m3fn", "F8_E4M3", np.dtype(ml_dtypes.float8_e4m3fn), "native"),
]

# These have no type annotations.
finfo: Any = ml_dtypes.finfo
deserialize: Any = safetensors.deserialize


def metadata(path: str | Path) -> dict[str, str] | None:
    with safetensors.safe_open(path, "np") as file:
        found: dict[str, str] | None = file.metadata()
    return found


def main() -> None:
    model = huggingface_hub.hf_hub_download("google-t5/t5-small", "model.safetensors")
    weights = safetensors.numpy.load_file(model)
    for dtype, type_name, theirs, overflow in TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "out.safetensors")
            flags = ["--to", dtype, "--all-floats", "--overflow", overflow, "--json"]
            command = [sys.argv[1], "convert", model, str(output), *flags]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            assert run.returncode == 0, run.stderr
            assert metadata(output) == metadata(model)
            written = dict(deserialize(output.read_bytes()))

        summary = json.loads(run.stdout)
        reported = {tensor["key"]: tensor for tensor in summary["tensors"]}
        assert written.keys() == reported.keys() == weights.keys()
        for name, weight in weights.items():
            expected = weight.astype(theirs)
            overflowed = np.count_nonzero(~np.isfinite(expected))
            if overflow == "saturate":
                limit = float(finfo(theirs).max)
                expected = weight.clip(-limit, limit).astype(theirs)
            vanished = np.count_nonzero((expected == 0) & (weight != 0))
            found, told = written[name], reported[name]
            assert (found["dtype"], tuple(found["shape"])) == (
                type_name,
                weight.shape,
            ), name
            assert found["data"] == expected.tobytes(), f"{name} as {dtype}"
            assert (told["overflowed"], told["vanished"]) == (overflowed, vanished), (
                name
            )
        count = sum(weight.size for weight in weights.values())
        print(
            f"{dtype}, {overflow}, on {summary['backend']}: all {count} values have their bits"
        )


if __name__ == "__main__":
    main()
