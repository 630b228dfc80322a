"""The tests that need torch. `cargo xtask conformance python-torch` runs them."""

import ndcast
import numpy as np
import pytest
import torch
from support import DTYPES, WEIGHTS, assert_same
from torch._subclasses.fake_tensor import FakeTensorMode

NAMES = {name: np.dtype(scalar).name for name, scalar in DTYPES.items()}
SHARED = [name for name in DTYPES if name not in ["u4", "i4", "f4e2m1", "f8e3m4"]]


def assert_same_tensor(found, expected):
    assert type(found) is torch.Tensor and found.dtype == expected.dtype
    assert found.shape == expected.shape
    assert bytes_of(found) == bytes_of(expected)


def bytes_of(tensor):
    dense = tensor.detach().clone(memory_format=torch.contiguous_format)
    return dense.view(-1).view(torch.uint8).numpy().tobytes()


@pytest.mark.parametrize("rows", [1, 11_000])
@pytest.mark.parametrize("name", SHARED)
def test_each_dtype_both_ways(name, rows):
    dtype = getattr(torch, NAMES[name])
    wide = torch.complex128 if dtype.is_complex else torch.float32
    x = (torch.arange(1, 400) / 4).to(wide).repeat(rows, 1)
    for spelling in [name, dtype, DTYPES[name]]:
        assert_same_tensor(ndcast.cast(x, spelling), x.to(dtype))
    assert_same_tensor(ndcast.cast(x.to(dtype), wide), x.to(dtype).to(wide))
    assert ndcast.cast(x.numpy(), dtype).tobytes() == bytes_of(x.to(dtype))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.permute(2, 0, 1),
        lambda x: x[1:, ::2, 3:],
        lambda x: x[2],
        lambda x: x[1, 2, 3],
        lambda x: x[3:, :0],
    ],
)
def test_any_strides_on_either_side(view):
    x = view(torch.randn(4, 50, 70, generator=torch.manual_seed(1)))
    assert_same_tensor(ndcast.cast(x, "bf16"), x.bfloat16())
    whole, expected = torch.ones(4, 50, 70).half(), torch.ones(4, 50, 70).half()
    out = view(whole)
    assert ndcast.cast(x, out=out) is out
    view(expected).copy_(x)
    assert_same_tensor(whole, expected)


def test_out_may_be_of_the_other_framework():
    x = torch.arange(3.0).expand(2, 3)
    assert ndcast.cast(x, out=np.zeros((2, 3), np.int8)).tolist() == x.tolist()
    assert ndcast.cast(x.numpy(), out=torch.zeros(2, 3).half()).tolist() == x.tolist()


def test_a_parameter_gives_a_plain_tensor_on_the_cpu():
    x = torch.nn.Parameter(torch.ones(3))
    with torch.device("meta"):
        result = ndcast.cast(x, "f16")
    assert_same_tensor(result, torch.ones(3).half())
    assert not result.requires_grad


def test_a_large_result_can_be_trained_and_saved():
    result = ndcast.cast(torch.ones(1 << 22), "bf16")
    torch.save(result, "w.pt")
    assert_same_tensor(torch.load("w.pt"), result)
    w = result.share_memory_().detach_().requires_grad_()
    w.sum().backward()
    assert w.grad.min() == 1


def test_autograd_sees_a_write():
    w, saved = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (w * saved).sum()
    ndcast.cast(torch.zeros(3), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(ndcast.ArgumentError, match="gradient"):
        ndcast.cast(saved, out=w)
    with torch.inference_mode():
        assert ndcast.cast(saved, out=torch.ones(3)).tolist() == [0, 0, 0]


def shrunk(size):
    x = torch.ones(4)
    x.untyped_storage().resize_(size)
    return x


def fake(device):
    with FakeTensorMode():
        return torch.empty(4, device=device)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: fake("cuda"), "on cuda"),
        (lambda: fake("cpu"), "no memory"),
        (lambda: torch.ones(4, device="meta"), "on meta"),
        (lambda: torch.ones(4).to_sparse(), "sparse"),
        (lambda: torch.ones(4).to_mkldnn(), "mkldnn"),
        (lambda: torch.nested.nested_tensor([torch.ones(4)]), "no memory"),
        (lambda: torch.ones(4, dtype=torch.complex64).conj(), "resolve_conj"),
        (lambda: torch.ones(4, dtype=torch.complex64).conj().imag, "resolve_neg"),
        (lambda: torch.quantize_per_tensor(torch.ones(4), 1, 0, torch.qint8), "qint8"),
        (lambda: torch.empty(4, dtype=torch.float4_e2m1fn_x2), "float4_e2m1fn_x2"),
        (lambda: shrunk(0), "not all in its memory"),
        (lambda: shrunk(12), "not all in its memory"),
    ],
)
def test_a_tensor_that_is_not_plain_memory_is_refused(make, words):
    with pytest.raises(ndcast.Error, match=words):
        ndcast.cast(make(), "f16")
    with pytest.raises(ndcast.Error, match=words):
        ndcast.cast(torch.ones(4), out=make())


def test_a_bad_target_is_refused():
    x = torch.ones(4)
    with pytest.raises(ndcast.ArgumentError, match="overlaps"):
        ndcast.cast(x, out=x.numpy())
    with pytest.raises(ndcast.ArgumentError, match="two elements"):
        ndcast.cast(x, out=torch.ones(1).expand(4))
    with pytest.raises(ndcast.ArgumentTypeError, match="no tensor of i4"):
        ndcast.cast(x, "i4")
    with pytest.raises(MemoryError):
        ndcast.cast(x[0].expand(1 << 30, 1 << 29), "f16")


def test_open_gives_what_torch_saved():
    saved = {"w": torch.randn(5, 7).bfloat16().T, "n": torch.tensor(3)}
    torch.save(saved, "model.pth")
    weights = ndcast.open("model.pth", framework="pt")
    for name, tensor in saved.items():
        assert_same_tensor(weights[name], tensor)
    assert weights.lazy("w").dtype is torch.bfloat16
    assert_same_tensor(weights.lazy("w")[1::2, -1], saved["w"][1::2, -1])


def test_convert_takes_torchs_dtype(small):
    ndcast.convert(small, "out.npz", to=torch.float16)
    assert_same(np.load("out.npz")["cube"], WEIGHTS["cube"].astype(np.float16))
