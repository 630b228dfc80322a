"""Converts files of 200 MB and of 5 GiB in under 64 MiB, and has NumPy read the Zip64 result.

Usage: large_files.py NDCAST FOLDER. It needs GNU time, 11 GB of disk and 6 GB of memory.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

LIMIT_MIB = 64
MARKS = 1000


def convert(source: Path, target: Path, *flags: str) -> None:
    # A child of this process would inherit its peak, so a small program starts and measures it.
    command = [
        "time",
        "-f",
        "%M",
        sys.argv[1],
        "convert",
        str(source),
        str(target),
        *flags,
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    peak = int(run.stderr.split()[-1]) / 1024
    print(
        f"{source.stat().st_size} bytes, {source.suffix} to {target.suffix}: {peak:.1f} MiB"
    )
    assert peak < LIMIT_MIB


def check(folder: Path, size: int) -> None:
    count = size // 4
    places = np.linspace(0, count - 1, MARKS, dtype=np.int64)
    marks = 1 + np.arange(MARKS, dtype=np.float32) % 255
    array = np.lib.format.open_memmap(folder / "w.npy", "w+", np.float32, (count,))
    array[places] = marks
    array.flush()
    del array

    convert(folder / "w.npy", folder / "w.safetensors", "--to", "bf16")
    convert(folder / "w.safetensors", folder / "w.npz", "--to", "f32")
    convert(folder / "w.npz", folder / "again.safetensors", "--to", "bf16")
    pair = [str(folder / name) for name in ("w.safetensors", "again.safetensors")]
    subprocess.run([sys.argv[1], "compare", *pair], check=True)
    with np.load(folder / "w.npz") as archive:
        found = archive["w"]
    assert found.shape == (count,) and np.count_nonzero(found) == MARKS
    assert np.array_equal(found[places], marks)
    print(f"NumPy reads the member of {found.nbytes} bytes")


def check_late_member(folder: Path) -> None:
    """The third member of 2 GiB starts past the offsets that plain zip can state."""
    size = 2 << 30
    header = {
        name: {
            "dtype": "U8",
            "shape": [size],
            "data_offsets": [at * size, (at + 1) * size],
        }
        for at, name in enumerate("abc")
    }
    text = json.dumps(header).encode()
    source, target = folder / "three.safetensors", folder / "three.npz"
    with source.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.seek(3 * size - 1, 1)
        file.write(b"\x07")

    dry_run = [sys.argv[1], "convert", str(source), str(target), "--dry-run", "--json"]
    planned = json.loads(subprocess.check_output(dry_run))["bytes"]
    convert(source, target)
    assert target.stat().st_size == planned
    with np.load(target) as archive:
        assert archive.files == ["a", "b", "c"]
        last = archive["c"]
    assert last.shape == (size,) and last[-1] == 7 and np.count_nonzero(last) == 1
    print("NumPy reads the last of three members of 2 GiB")


def main() -> None:
    for size in (200_000_000, 5 << 30):
        with tempfile.TemporaryDirectory(dir=sys.argv[2]) as folder:
            check(Path(folder), size)
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as folder:
        check_late_member(Path(folder))


if __name__ == "__main__":
    main()
