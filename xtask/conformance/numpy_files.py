"""Holds ndcast's npy, npz and safetensors files, and its dtype tables, to the real libraries.

Usage: numpy_files.py NDCAST
"""

import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

Array = NDArray[Any]

NUMPY = {"bool": "bool", "c64": "complex64", "c128": "complex128"}
NUMPY |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}
NUMPY |= {f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
NUMPY |= {f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)}
ML_DTYPES = {
    "bf16": "bfloat16",
    "f8e3m4": "float8_e3m4",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2": "float8_e5m2",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn",
    "i4": "int4",
    "u4": "uint4",
}
DTYPES = {ours: np.dtype(theirs) for ours, theirs in (NUMPY | ML_DTYPES).items()}
SHAPES = [(), (0,), (5,), (2, 0, 3), (3, 4, 5), (301, 503)]

# These have no type annotations.
finfo: Any = ml_dtypes.finfo
iinfo: Any = ml_dtypes.iinfo
deserialize: Any = safetensors.deserialize

rng = np.random.default_rng(1)


def ndcast(*arguments: object) -> Any:
    command = [sys.argv[1], *map(str, arguments), "--json"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, f"{command}: {run.stderr}"
    return json.loads(run.stdout)


def convert(source: Path, target: Path, *flags: str) -> Path:
    ndcast("convert", source, target, "--force", *flags)
    return target


def spelling(dtype: str, system: str) -> Any:
    systems = ndcast("dtype", dtype)["systems"]
    return next(row for row in systems if row["system"] == system)


def random_bits(dtype: str, shape: tuple[int, ...]) -> Array:
    """Any bit patterns at all, NaNs among them."""
    theirs = DTYPES[dtype]
    top = {"bool": 2, "f4e2m1": 16, "i4": 16, "u4": 16}.get(dtype, 256)
    raw = rng.integers(top, size=int(np.prod(shape)) * theirs.itemsize, dtype=np.uint8)
    return raw.view(theirs).reshape(shape)


def assert_same(found: dict[str, Array], expected: dict[str, Array]) -> None:
    assert found.keys() == expected.keys(), found.keys() ^ expected.keys()
    for name, array in expected.items():
        other = found[name]
        assert (other.dtype, other.shape) == (array.dtype, array.shape), name
        assert other.tobytes() == array.tobytes(), name


def check_tables() -> None:
    for ours, theirs in DTYPES.items():
        facts = ndcast("dtype", ours)
        row = spelling(ours, "numpy")
        assert (row["name"], row["code"]) == (theirs.name, theirs.str), row
        assert ndcast("dtype", f"np.{theirs.name}")["name"] == ours
        if facts["kind"] in ("float", "complex"):
            info = finfo(theirs)
            expected = [info.min, info.max, info.smallest_subnormal, info.nmant + 1]
            found = [facts[key] for key in ("min", "max", "min_positive", "precision")]
            assert found == np.array(expected, np.float64).tolist(), ours
            assert facts["bits"] == info.bits * (2 if facts["kind"] == "complex" else 1)
        elif ours != "bool":
            limits = iinfo(theirs)
            found = [facts[key] for key in ("min", "max", "bits")]
            assert found == [limits.min, limits.max, limits.bits], ours
    print(
        f"{len(DTYPES)} dtypes have the names, codes and ranges of NumPy and ml_dtypes"
    )


def check_safetensors_names(folder: Path) -> None:
    """The real library names each dtype in a file, or refuses it, as our table says."""
    for ours, theirs in DTYPES.items():
        name = spelling(ours, "safetensors")["name"]
        array = random_bits(ours, (4, 6))
        if ours == "f4e2m1":
            # The library takes this one only as pairs, and counts the values itself.
            pairs = array.view(np.uint8)
            raw, kind = pairs[:, ::2] | pairs[:, 1::2] << 4, "float4_e2m1fn_x2"
        else:
            raw, kind = array, theirs.name
        try:
            spec = safetensors.TensorSpec(
                dtype=kind,
                shape=raw.shape,
                data_ptr=raw.ctypes.data,
                data_len=raw.nbytes,
            )
        except safetensors.SafetensorError:
            assert name is None, ours
            continue
        [(_, expected)] = deserialize(safetensors.serialize({"w": spec}))
        assert expected["dtype"] == name, ours

        np.save(folder / "w.npy", array)
        flags = ["--assume", ours] if ours in ML_DTYPES else []
        written = convert(folder / "w.npy", folder / "w.safetensors", *flags)
        assert deserialize(written.read_bytes()) == [("w", expected)], ours
    print(
        "safetensors has the dtypes that we say it has, and loads each as we write it"
    )


def check_npy(folder: Path) -> None:
    """Any version, byte order and memory order comes out as the file NumPy would write."""
    count = 0
    for ours in NUMPY:
        for shape in SHAPES:
            array = random_bits(ours, shape)
            expected = io.BytesIO()
            np.save(expected, array)
            big = array.byteswap().view(array.dtype.newbyteorder(">"))
            variants = [array, big, array.copy(order="F"), big.copy(order="F")]
            for variant in variants:
                with (folder / "in.npy").open("wb") as file:
                    np.lib.format.write_array(file, variant, version=(1 + count % 3, 0))
                written = convert(folder / "in.npy", folder / "out.npy")
                assert written.read_bytes() == expected.getvalue(), (ours, shape)
                count += 1
    print(f"{count} npy files come out byte for byte as NumPy writes them")


def check_widening(folder: Path) -> None:
    for ours in ML_DTYPES:
        array = random_bits(ours, (4001,))
        np.save(folder / "in.npy", array)
        flags = ["--assume", ours, "--to", "f32"]
        found = np.load(convert(folder / "in.npy", folder / "out.npy", *flags))
        np.testing.assert_array_equal(found, array.astype(np.float32), strict=True)
    print(f"{len(ML_DTYPES)} opaque dtypes widen to the values that ml_dtypes gives")


def check_archives(folder: Path) -> None:
    arrays: dict[str, Any] = {
        f"{ours}/größe {shape}": random_bits(ours, shape)
        for ours in NUMPY
        for shape in SHAPES
        if ours != "c128"
    }
    for save in (np.savez, np.savez_compressed):
        save(folder / "in.npz", **arrays)
        with np.load(convert(folder / "in.npz", folder / "out.npz")) as archive:
            assert archive.files == list(arrays)
            assert_same(dict(archive), arrays)
        written = convert(folder / "in.npz", folder / "out.safetensors")
        assert_same(safetensors.numpy.load_file(written), arrays)

    names = list(arrays)
    shards = {"1.safetensors": names[::2], "2.safetensors": names[1::2]}
    (folder / "in").mkdir()
    for shard, held in shards.items():
        part = {name: arrays[name] for name in held}
        safetensors.numpy.save_file(part, folder / "in" / shard, {"format": "np"})
    weight_map = {name: shard for shard, held in shards.items() for name in held}
    index = "model.safetensors.index.json"
    (folder / "in" / index).write_text(json.dumps({"weight_map": weight_map}))

    with np.load(convert(folder / "in", folder / "merged.npz")) as archive:
        assert_same(dict(archive), arrays)
    written = convert(folder / "in", folder / "out" / index)
    size = sum(array.nbytes for array in arrays.values())
    expected = {"metadata": {"total_size": size}, "weight_map": weight_map}
    assert json.loads(written.read_bytes()) == expected
    for shard, held in shards.items():
        with safetensors.safe_open(folder / "out" / shard, "np") as file:
            assert file.metadata() == {"format": "np"}
            found = {name: file.get_tensor(name) for name in held}
        assert_same(found, {name: arrays[name] for name in held})
    print(f"{len(arrays)} arrays pass unchanged through npz, safetensors and shards")


def main() -> None:
    check_tables()
    with tempfile.TemporaryDirectory() as folder, np.errstate(invalid="ignore"):
        for check in (
            check_safetensors_names,
            check_npy,
            check_widening,
            check_archives,
        ):
            check(Path(folder))


if __name__ == "__main__":
    main()
