"""Every pair of dtypes against NumPy and ml_dtypes, but for what the manual lists."""

import ml_dtypes
import ndcast
import numpy as np
import pytest
from support import REAL, assert_same

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def is_float(name):
    return "f" in name


def samples(name):
    """Every value of up to 16 bits. Of wider ones, ties and their neighbours, and noise."""
    dtype = np.dtype(REAL[name])
    if dtype.itemsize <= 2:
        count = {"bool": 2, "u4": 16, "i4": 16, "f4e2m1": 16}.get(name)
        bits = np.arange(count or 256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
        return bits.view(dtype)
    rng = np.random.default_rng(2)
    noise = np.frombuffer(rng.bytes(4096 * dtype.itemsize), dtype)
    if is_float(name):
        ties = np.concatenate(
            [samples("f16").astype(dtype), samples("bf16").astype(dtype)]
        )
        ties = np.concatenate(
            [ties, ties * dtype.type(1 + 2**-8), ties * dtype.type(1 + 2**-11)]
        )
        ties = np.concatenate([ties[::4], ties[1::8]])
        return np.concatenate(
            [noise, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)]
        )
    shifts = np.arange(8 * dtype.itemsize - 1)
    ties = np.outer(1 << shifts, np.arange(-520, 520)).ravel().astype(dtype)
    return np.concatenate([noise, ties, ties + 1, ties - 1])


def reference(x, target):
    try:
        return x.astype(REAL[target])
    except TypeError:
        # ml_dtypes lacks some casts between its own types, whose values f64 holds.
        return x.astype(np.float64).astype(REAL[target])


def expected(x, source, target):
    result, exact = reference(x, target), x.astype(np.float64)
    if is_float(source) and target[0] in "iu":
        limits = ml_dtypes.iinfo(REAL[target])
        wide = np.uint64 if target == "u64" else np.int64
        result[exact <= limits.min] = np.array(limits.min, wide).astype(result.dtype)
        result[exact >= limits.max] = np.array(limits.max, wide).astype(result.dtype)
        result[np.isnan(exact)] = 0
    if target == "f4e2m1":
        result[np.isnan(exact)] = 0
    return result


@pytest.mark.parametrize("source", REAL)
def test_every_pair_agrees_with_ml_dtypes(source):
    x, faults = samples(source), {}
    for target in REAL:
        found, wanted = ndcast.cast(x, target), expected(x, source, target)
        assert found.dtype == wanted.dtype
        bits = f"u{found.itemsize}"
        differs = found.view(bits) != wanted.view(bits)
        if is_float(target):
            differs &= ~(np.isnan(found) & np.isnan(wanted))
        if differs.any():
            faults[target] = (
                differs.sum(),
                x[differs][:3],
                found[differs][:3],
                wanted[differs][:3],
            )
    assert not faults, "\n".join(map(str, faults.items()))


def test_complex_dtypes_cast_only_to_each_other():
    x = np.array([1 + 0.1j, -3e40 + 1e-50j])
    assert_same(ndcast.cast(x, "c64"), x.astype(np.complex64))
    assert_same(ndcast.cast(x.astype(">c8"), "c128"), x.astype("c8").astype("c16"))
    with pytest.raises(ndcast.ArgumentTypeError, match="complex"):
        ndcast.cast(x, "f32")
