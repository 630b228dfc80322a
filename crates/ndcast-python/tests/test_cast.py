import gc
import os
import sys
import threading
import tracemalloc

import ml_dtypes
import ndcast
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import DTYPES, assert_same, normal, python

BF16 = ml_dtypes.bfloat16


def field_of(x):
    """The same values, at strides that are no multiple of their size."""
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def misaligned(x):
    return np.frombuffer(bytearray(b"\0" + x.tobytes()), x.dtype, offset=1).reshape(
        x.shape
    )


def swapped(x):
    # ml_dtypes' own casts and swaps are not to be relied on in the other byte order.
    return x.view(f"u{x.itemsize}").byteswap().view(x.dtype.newbyteorder())


VIEWS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.T,
    "permuted": lambda x: x.transpose(1, 0, 2),
    "reversed": lambda x: x[::-1, :, ::-1],
    "stepped": lambda x: x[1::2, ::3, 1:],
    "scalar": lambda x: x[1, 2, 3, ...],
    "empty": lambda x: x[:, :0],
    "new axis": lambda x: x[:, None, 0],
    "field": field_of,
    "reversed field": lambda x: field_of(x)[::-1].T,
    "misaligned": misaligned,
}
PAIRS = [
    ("f32", "bf16"),
    ("f64", "f16"),
    ("bf16", "f32"),
    ("f32", "f4e2m1"),
    ("i4", "i16"),
]


@pytest.mark.parametrize(("source", "target"), PAIRS)
@pytest.mark.parametrize("view", VIEWS)
def test_any_strides_on_either_side(view, source, target):
    values = normal(5, 131, 127).clip(-6, 6).astype(DTYPES[source])
    x = VIEWS[view](values)
    result = ndcast.cast(x, target)
    assert_same(result, x.astype(DTYPES[target]))
    assert result.flags.c_contiguous and result.flags.writeable

    whole, expected = (np.ones(values.shape, DTYPES[target]) for _ in range(2))
    out = VIEWS[view](whole)
    assert ndcast.cast(x, out=out) is out
    assert_same(out, result)
    VIEWS[view](expected)[...] = result
    assert_same(whole, expected)


@pytest.mark.parametrize(("source", "target"), PAIRS[:4])
def test_either_byte_order(source, target):
    x = normal(300, 201).astype(DTYPES[source])
    expected = x.astype(DTYPES[target])
    assert_same(ndcast.cast(swapped(x), target), expected)
    assert_same(ndcast.cast(swapped(x).T, target), expected.T)
    out = swapped(np.zeros_like(expected))
    assert ndcast.cast(x, out=out).tobytes() == swapped(expected).tobytes()


def test_a_broadcast_is_read():
    x = np.broadcast_to(normal(3), (4, 3))
    assert_same(ndcast.cast(x, "f16"), x.astype(np.float16))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    "x",
    [
        "np.ones((4096, 4096), 'f4').T",
        "np.ones((4096, 4096), '>f4')",
        "np.ones(1 << 24, 'u1,f4')['f1']",
        "np.ones(1 << 24, 'u1').view(ml_dtypes.int4)",
    ],
)
def test_the_input_is_not_copied(x):
    growth = python(f"""
import pathlib, ml_dtypes, ndcast, numpy as np
x = {x}
out = np.ones(x.shape, np.float16)
peak = lambda: int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
ndcast.cast(x[:2], out=out[:2])
before = peak()
ndcast.cast(x, out=out)
print(peak() - before)
""")
    assert int(growth) < 4096


@pytest.mark.parametrize("name", DTYPES)
def test_each_way_to_name_a_dtype(name):
    scalar = DTYPES[name]
    x = np.ones(3, np.complex64 if name[0] == "c" else np.float32)
    for dtype in [name, scalar, np.dtype(scalar), np.dtype(scalar).name]:
        assert_same(ndcast.cast(x, dtype), np.ones(3, scalar))


def test_other_names():
    x = np.ones(2, np.longlong)
    for dtype, scalar in [
        ("torch.bfloat16", BF16),
        ("<i4", np.int32),
        (np.longlong, np.int64),
    ]:
        assert_same(ndcast.cast(x, dtype), np.ones(2, scalar))


def test_overflow_policies():
    x = np.array([464, 465, -1e6], np.float32)
    assert np.isnan(ndcast.cast(x, "f8e4m3fn")).tolist() == [False, True, True]
    assert ndcast.cast(x, "f8e4m3fn", overflow="saturate").tolist() == [448, 448, -448]
    with pytest.raises(OverflowError, match="465") as caught:
        ndcast.cast(x, "f8e4m3fn", overflow="error")
    assert isinstance(caught.value, ndcast.CastError) and caught.value.index == 1


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, field_of])
@pytest.mark.parametrize("target", ["f16", "i4"])
def test_the_first_value_that_is_refused_is_named(target, view, threads):
    x = np.zeros((700, 500), np.float32)
    x[600, 1] = x[333, 499] = 1e9
    with pytest.raises(ndcast.CastError) as caught:
        ndcast.cast(view(x), target, overflow="error", threads=threads)
    assert caught.value.index == 333 * 500 + 499


def test_rounding():
    x = np.array([0.5, 1.5, -2.7], np.float32)
    assert ndcast.cast(x, "i8").tolist() == [0, 1, -2]
    assert ndcast.cast(x, "i8", rounding="nearest-even").tolist() == [0, 2, -3]


@pytest.mark.parametrize("threads", [0, 2, np.int8(3), 1 << 60])
def test_threads_change_nothing(threads):
    x = normal(1001, 777)
    assert_same(ndcast.cast(x, "bf16", threads=threads), x.astype(BF16))
    assert_same(ndcast.cast(x.T, "bf16", threads=threads), x.T.astype(BF16))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_threads_work_after_a_fork():
    status = python("""
import os, signal, warnings, ndcast, numpy as np
warnings.simplefilter("ignore")
x = np.ones(1 << 20, np.float32)
ndcast.cast(x, "f16", threads=2)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int(ndcast.cast(x, "f16", threads=2).min()) + 6)
print(os.waitstatus_to_exitcode(os.wait()[1]))
""")
    assert status == "7"


def test_the_gil_is_released():
    x, out = np.ones(1 << 22, np.float32), np.zeros(1 << 22, np.float16)
    may_run, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: may_run.wait() and has_run.set())
    interval = sys.getswitchinterval()
    # The other thread can now run only if this one lets it.
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        assert any(
            ndcast.cast(x, out=out) is out and has_run.is_set() for _ in range(500)
        )
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_no_reference_or_memory_is_leaked():
    x, out = normal(16), np.zeros(16, BF16)
    counts = sys.getrefcount(x), sys.getrefcount(out)
    tracemalloc.start()
    for _ in range(2000):
        ndcast.cast(x, "bf16")
        ndcast.cast(x, out=out)
        with pytest.raises(ValueError):
            ndcast.cast(x, "f16", out=out)
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (sys.getrefcount(x), sys.getrefcount(out)) == counts
    assert held < 100_000


X = np.ones(4, np.float32)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"x": [1.0]}, "not list"),
        ({"x": None}, "not NoneType"),
        ({"x": np.array(["a"])}, "<U1"),
        ({"x": np.array([None])}, "object"),
        ({"x": np.zeros(2, "V2")}, "V2"),
        ({"x": np.zeros(2, "M8[s]")}, "datetime"),
        ({"x": np.zeros(2, ml_dtypes.float8_e4m3)}, "float8_e4m3"),
        ({"x": np.ma.array([1.0], mask=[True])}, "mask"),
        ({"dtype": None}, "needs a dtype"),
        ({"dtype": float}, "a dtype must be"),
        ({"dtype": np.floating}, "floating"),
        ({"out": bytearray(8)}, "out must be"),
        ({"overflow": True}, "overflow must be"),
        ({"threads": 1.5}, "threads must be"),
    ],
)
def test_an_argument_of_the_wrong_type(arguments, words):
    with pytest.raises(ndcast.ArgumentTypeError, match=words):
        ndcast.cast(**{"x": X, "dtype": "f16"} | arguments)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"dtype": "bf61"}, "bf61"),
        ({"dtype": "\ud800"}, "dtype"),
        ({"dtype": "f8"}, "ambiguous"),
        ({"dtype": ">f2"}, "byte order"),
        ({"dtype": np.dtype(">f2")}, "byte order"),
        ({"overflow": "wrap"}, "wrap"),
        ({"rounding": "toward-zero"}, "rounding"),
        ({"threads": -1}, "threads"),
        ({"out": np.zeros(5, np.float16)}, "shape"),
        ({"out": np.zeros((2, 2), np.float16)}, "shape"),
        ({"out": np.zeros(4, np.int16)}, "holds i16"),
        ({"out": np.frombuffer(bytes(8), np.float16)}, "read-only"),
        ({"out": X.view(np.float16)[4:]}, "overlaps"),
        ({"out": X, "dtype": "f32"}, "overlaps"),
        ({"out": as_strided(np.zeros(4, np.float16), (4,), (0,))}, "two elements"),
        ({"out": as_strided(np.zeros(4, np.float16), (4,), (1,))}, "two elements"),
        ({"x": as_strided(X, (4,), (-(1 << 62),))}, "not all in its memory"),
    ],
)
def test_an_argument_with_a_bad_value(arguments, words):
    with pytest.raises(ndcast.ArgumentError, match=words):
        ndcast.cast(**{"x": X, "dtype": "f16"} | arguments)
    assert X.tolist() == [1] * 4


def test_neighbours_in_one_buffer_do_not_overlap():
    both = np.array([1, 2, 0], np.float32)
    assert ndcast.cast(both[:2], out=both[2:].view(np.float16)).tolist() == [1, 2]


def test_a_result_that_is_too_large():
    with pytest.raises(MemoryError):
        ndcast.cast(np.broadcast_to(X[0], (1 << 30, 1 << 29)), "f16")
