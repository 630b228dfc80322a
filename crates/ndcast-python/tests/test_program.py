"""The `ndcast` command that the package installs."""

import signal
import subprocess
import sys
import time

import ndcast
import numpy as np
import pytest
from support import COMMAND, WEIGHTS, assert_same, files, sparse_file

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX")


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, check=False)


def test_the_version():
    for program in [[COMMAND], [sys.executable, "-m", "ndcast"]]:
        assert run(*program, "--version").stdout == f"ndcast {ndcast.__version__}\n"


def test_the_exit_codes(small):
    assert run(COMMAND, "convert", small, "out.npz", "--to", "f16").returncode == 0
    assert_same(np.load("out.npz")["cube"], WEIGHTS["cube"].astype(np.float16))
    assert run(COMMAND, "compare", small, "out.npz").returncode == 1
    failed = run(COMMAND, "inspect", "absent")
    assert failed.returncode == 1 and failed.stderr.startswith("error: ")
    unparsed = run(COMMAND, "convert")
    assert unparsed.returncode == 2 and "Usage: ndcast convert" in unparsed.stderr


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_nothing_behind(name):
    path = sparse_file("zeros.safetensors", [1 << 15, 1 << 15])
    words = [
        COMMAND,
        "convert",
        path,
        "out.safetensors",
        "--to",
        "f8e5m2",
        "--cast",
        "*",
    ]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as child:
        while files() == [path.name] and child.poll() is None:
            time.sleep(0.001)
        child.send_signal(getattr(signal, name))
        said = child.communicate()[1]
    assert child.returncode == 130 and files() == [path.name]
    assert said.endswith("interrupted: nothing was written\n")


@posix_only
def test_closed_streams_do_no_harm(small):
    script = '"$0" convert "$1" out.npz <&- >&- 2>&-'
    assert run("sh", "-c", script, COMMAND, small).returncode == 0
    assert_same(np.load("out.npz")["cube"], WEIGHTS["cube"])
