import hashlib
import json
import os
import pickle
import shutil
import struct
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import ndcast
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import DTYPES, RELEASED, WEIGHTS, assert_same, files, normal

INPUTS = RELEASED / "inputs"


def test_it_is_a_read_only_mapping(small):
    weights = ndcast.open(small)
    assert isinstance(weights, Mapping) and weights.keys() == WEIGHTS.keys()
    assert (weights.format, weights.metadata) == ("safetensors", {})
    for name, array in weights.items():
        assert_same(array, WEIGHTS[name])
    weights["fc.bias"][:] = 0
    assert_same(weights["fc.bias"], WEIGHTS["fc.bias"])
    assert weights.get("absent") is None and 3 not in weights
    with pytest.raises(ndcast.MissingTensorError):
        weights["absent"]
    with pytest.raises(TypeError):
        weights["cube"] = 0


def test_only_what_is_asked_for_is_read(huge):
    weights = ndcast.open(huge)
    w = weights.lazy("w")
    assert "w" in weights and weights != ndcast.open(huge)
    assert (w.shape, w.dtype) == ((1 << 19, 1 << 19), np.float32)
    assert_same(w[-2:], np.zeros((2, 1 << 19), np.float32))
    assert_same(w[:: 1 << 15, 5], np.zeros(16, np.float32))


def test_slices_are_numpys(small):
    cube, rng = ndcast.open(small).lazy("cube"), np.random.default_rng(3)

    def part():
        start, stop = rng.choice([None, *range(-7, 8), 10**30], 2)
        step = rng.choice([None, 2, 3, -1, -2, 10**30])
        return [slice(start, stop, step), rng.integers(-3, 3)][rng.integers(2)]

    for _ in range(1000):
        parts = [part() for _ in range(rng.integers(4))]
        for extra in [None, ...]:
            if rng.integers(3) == 0:
                parts.insert(rng.integers(len(parts) + 1), extra)
        assert_same(cube[*parts], WEIGHTS["cube"][*parts])
    assert_same(np.asarray(cube), WEIGHTS["cube"])
    assert_same(ndcast.open(small).lazy("steps")[()], WEIGHTS["steps"])


def test_a_bad_index(small):
    cube = ndcast.open(small).lazy("cube")
    for index in [3, -4, (0, 0, 0, 0), (..., ...)]:
        with pytest.raises(IndexError):
            cube[index]
    for index in [1.0, "a", True, np.True_, [0, 1], np.array([0])]:
        with pytest.raises(ndcast.ArgumentTypeError):
            cube[index]


def summary(array):
    """A tensor as the record of a release describes it."""
    name = next(name for name, dtype in DTYPES.items() if dtype == array.dtype)
    data = array.tobytes()
    if name in ["u4", "i4", "f4e2m1"]:
        halves = np.frombuffer(data + bytes(len(data) % 2), np.uint8)
        data = (halves[::2] | halves[1::2] << 4).tobytes()
    shape = json.dumps(array.shape, separators=(",", ":"))
    return f"{name} {shape} {hashlib.sha256(data).hexdigest()}"


RECORD = json.loads((RELEASED / "0.2.0/contents.json").read_text())


@pytest.mark.filterwarnings("ignore:.*NOOP.*is a guess")
@pytest.mark.parametrize("file", RECORD)
def test_each_format_and_scheme_gives_the_recorded_values(file):
    path = RELEASED / "0.2.0/files" / file
    if (path / "config.json").exists():
        # The record has decoded weights as f32, whatever the config says.
        path = shutil.copytree(path, Path(file))
        config = json.loads((path / "config.json").read_text())
        (path / "config.json").write_text(json.dumps(config | {"dtype": "float32"}))
    record, weights = RECORD[file], ndcast.open(path)
    assert (weights.format, weights.metadata) == (record["format"], record["metadata"])
    expected = record["tensors"] | record["decoded"]
    assert weights.keys() >= (record["decoded"] or expected).keys()
    for name, array in weights.items():
        assert summary(array) == expected[name]


def test_a_quantised_weight_is_decoded_and_sliced():
    codes, scales = normal(6, 8).astype(ml_dtypes.float8_e4m3fn), abs(normal(6, 1))
    save_file({"fc.weight": codes, "fc.weight_scale": scales}, "fp8.safetensors")
    weights, expected = (
        ndcast.open("fp8.safetensors"),
        codes.astype(np.float32) * scales,
    )
    assert list(weights) == ["fc.weight"]
    assert_same(weights["fc.weight"], expected)
    assert_same(weights.lazy("fc.weight")[4:1:-1, 3], expected[4:1:-1, 3])


def test_a_gptq_model_is_decoded():
    stored = load_file(INPUTS / "model-gptq/model.safetensors")
    weights = ndcast.open(INPUTS / "model-gptq")
    layers = [
        name.removesuffix("qweight") for name in stored if name.endswith("qweight")
    ]
    assert layers
    shifts = np.arange(0, 32, 4)
    for layer in layers:
        scales, groups = stored[layer + "scales"], stored[layer + "g_idx"]
        codes = (stored[layer + "qweight"][:, None] >> shifts[:, None]) & 15
        zeros = ((stored[layer + "qzeros"][..., None] >> shifts) & 15) + 1
        steps = codes.reshape(len(groups), -1) - zeros.reshape(scales.shape)[groups]
        found = weights[layer + "weight"]
        assert_same(found, (steps * scales[groups].astype(float)).T.astype(found.dtype))


def test_gguf_metadata_has_its_types():
    def text(string):
        return struct.pack("<Q", len(string)) + string

    tokens = [b"a"] * 500 + [b"\xff"]
    Path("keys.gguf").write_bytes(
        struct.pack("<4sIQQ", b"GGUF", 3, 0, 2)
        + text(b"layers")
        + struct.pack("<II", 4, 30)
        + text(b"tokens")
        + struct.pack("<IIQ", 9, 8, len(tokens))
        + b"".join(map(text, tokens))
    )
    expected = {"layers": 30, "tokens": ["a"] * 500 + [b"\xff"]}
    assert ndcast.open("keys.gguf").metadata == expected


def test_a_pipeline_is_named_by_its_parts(small):
    for part in ["unet", "vae"]:
        os.makedirs(f"pipeline/{part}")
        shutil.copy(small, f"pipeline/{part}/diffusion_pytorch_model.safetensors")
    Path("pipeline/model_index.json").write_text("{}")
    weights = ndcast.open("pipeline")
    os.chdir("pipeline/unet")
    assert set(weights) == {
        f"{part}/{name}" for part in ["unet", "vae"] for name in WEIGHTS
    }
    assert_same(weights["vae/cube"], WEIGHTS["cube"])


def test_nothing_in_a_pickle_is_run():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    with zipfile.ZipFile("odd.pt", "w") as archive:
        archive.writestr("odd/data.pkl", pickle.dumps({"hook": MakesAFolder()}, 2))
        archive.writestr("odd/version", "3\n")
    assert len(ndcast.open("odd.pt")) == 0
    assert files() == ["odd.pt"]


def test_a_warning_points_at_the_caller():
    with pytest.warns(ndcast.CheckpointWarning, match="noop.nd4j: .* guess") as caught:
        ndcast.open(RELEASED / "0.2.0/files/long-noop.nd4j")
    assert caught[0].filename == __file__


def test_an_opaque_npy_needs_its_dtype():
    x = normal(5).astype(ml_dtypes.bfloat16)
    np.save("x.npy", x)
    with pytest.raises(ndcast.UnsupportedError, match="V2"):
        ndcast.open("x.npy")["x"]
    assert_same(ndcast.open("x.npy", assume=ml_dtypes.bfloat16)["x"], x)


def test_a_dl4j_model_by_layer():
    assert "coefficients" in ndcast.open(INPUTS / "net.zip")
    assert "0_W" in ndcast.open(INPUTS / "net.zip", layers=True)


def test_threads_share_a_checkpoint(small):
    weights, names = ndcast.open(small), list(WEIGHTS) * 50
    with ThreadPoolExecutor(4) as pool:
        for name, array in zip(names, pool.map(weights.get, names), strict=True):
            assert_same(array, WEIGHTS[name])


def test_a_closed_checkpoint_is_not_read(small):
    with ndcast.open(small) as weights:
        cube = weights.lazy("cube")
    with pytest.raises(ndcast.ArgumentError, match="closed"):
        cube[0]


def test_a_file_that_is_cut_short(small):
    weights = ndcast.open(small)
    os.truncate(small, 400)
    with pytest.raises(ndcast.FormatError, match="the file ends"):
        weights["fc.weight"]
    with pytest.raises(ndcast.FormatError) as caught:
        ndcast.open(small)
    assert Path(caught.value.path).samefile(small)


def test_bad_arguments(small):
    with pytest.raises(ndcast.MissingFileError, match="absent"):
        ndcast.open("absent")
    with pytest.raises(ndcast.ArgumentTypeError, match="path"):
        ndcast.open(3)
    with pytest.raises(ndcast.ArgumentError, match="character"):
        ndcast.open("a\0")
    with pytest.raises(ndcast.ArgumentError, match="framework"):
        ndcast.open(small, framework="jax")
