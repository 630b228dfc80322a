"""What is installed: the imports, the exceptions, the stubs and the manual's examples."""

import ast
import errno
import pickle
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import ndcast
import pytest
from support import COMMAND, RELEASED, ROOT, python

PACKAGE = Path(ndcast.__file__).parent


def test_it_is_an_abi3_wheel_that_needs_only_numpy_and_ml_dtypes():
    assert "Tag: cp311-abi3-" in metadata.distribution("ndcast").read_text("WHEEL")
    needed = [line for line in metadata.requires("ndcast") if "extra" not in line]
    assert {line.split(">")[0].replace("-", "_") for line in needed} == {
        "numpy",
        "ml_dtypes",
    }


def test_nothing_is_imported_before_it_is_used(small):
    Path("torch.py").write_text("raise SystemExit('torch was imported')")
    imported = python(f"""
import contextlib, sys, ndcast
ndcast.convert("{small}", "out.npz", to="f16")
print("numpy" in sys.modules)
ndcast.cast(ndcast.open("{small}")["cube"], "torch.bfloat16")
with contextlib.suppress(TypeError):
    ndcast.cast([], "bf16")
""")
    assert imported == "False"


@pytest.mark.parametrize(
    ("ours", "built_in"),
    [
        (ndcast.ArgumentError, ValueError),
        (ndcast.ArgumentTypeError, TypeError),
        (ndcast.CastError, OverflowError),
        (ndcast.CastError, ValueError),
        (ndcast.FormatError, ValueError),
        (ndcast.UnsupportedError, ValueError),
        (ndcast.MissingTensorError, KeyError),
        (ndcast.FileError, OSError),
        (ndcast.MissingFileError, FileNotFoundError),
        (ndcast.OutputExistsError, FileExistsError),
        (ndcast.AccessError, PermissionError),
    ],
)
def test_each_exception_is_under_a_built_in_one(ours, built_in):
    assert issubclass(ours, built_in) and issubclass(ours, ndcast.Error)


def test_an_exception_can_cross_to_another_process():
    with pytest.raises(FileNotFoundError) as caught:
        ndcast.open("absent")
    assert caught.value.errno == errno.ENOENT
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (ndcast.MissingFileError, str(caught.value))
    assert copy.path == str(Path("absent").absolute())


@pytest.mark.parametrize("command", ["convert", "compare"])
def test_the_stubs_have_a_line_for_each_flag(command):
    usage = subprocess.check_output([COMMAND, command, "--help"], text=True)
    flags = re.findall(r"^  (?:-\w,|   ) --([\w-]+)( <)?", usage, re.MULTILINE)
    expected = {name.replace("-", "_"): not value for name, value in flags}
    del expected["json"], expected["help"]

    stubs = ast.parse((PACKAGE / "_commands.pyi").read_text())
    [stub] = [node for node in stubs.body if getattr(node, "name", "") == command]
    is_switch = {
        it.arg: ast.unparse(it.annotation) == "bool" for it in stub.args.kwonlyargs
    }
    del is_switch["progress"]
    assert is_switch == expected, "give each flag its line in _commands.pyi"


def mypy(*words):
    run = subprocess.run(
        [sys.executable, "-m", *words], capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_stubs_match_the_module():
    mypy("mypy.stubtest", "ndcast")


def test_a_type_checker_sees_the_types():
    # Under --strict, an `ignore` that is not needed is an error.
    Path("use.py").write_text("""
from pathlib import Path
from typing import Any, assert_type
import ndcast, numpy as np
from numpy.typing import NDArray

x: NDArray[np.float32] = np.ones(3, np.float32)
assert_type(ndcast.cast(x, np.float16), NDArray[Any])
assert_type(ndcast.cast(x[::-1].copy(), out=x), NDArray[np.float32])
assert_type(ndcast.open(Path("a")).lazy("w").shape, tuple[int, ...])
ndcast.convert("a", Path("b"), keep=["w"], rename={"a": "b"}, progress=print)
ndcast.cast(x, "f16", overflow="wrap")  # type: ignore[call-overload]
ndcast.convert("a", "b", quantise="nvfp4")  # type: ignore[call-arg]
""")
    mypy("mypy", "--strict", "use.py")


@pytest.mark.parametrize("name", ["README.md", "docs/python.md", "docs/recipes.md"])
def test_the_manuals_examples_run(name):
    shutil.copytree(RELEASED / "inputs/model", "model")
    shutil.copytree(ROOT / "samples", "samples")
    page = (ROOT / name).read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    python("\n".join(examples))
