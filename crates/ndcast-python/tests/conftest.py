from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import WEIGHTS, sparse_file


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small():
    """`WEIGHTS`, as the safetensors library writes them."""
    path = Path("small.safetensors")
    save_file(WEIGHTS, path)
    return path


@pytest.fixture
def huge():
    """A terabyte of zeros that takes no space, and that no test can wait for."""
    return sparse_file("huge.safetensors", [1 << 19, 1 << 19])


@pytest.fixture
def overflowing():
    path = Path("overflowing.safetensors")
    save_file({"w": np.array([1, 2, 1e6, 4], np.float32)}, path)
    return path
