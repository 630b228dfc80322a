"""`convert` and `compare`."""

import json
import math
import os
import signal
import subprocess
import threading
from pathlib import Path

import ndcast
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import COMMAND, RELEASED, WEIGHTS, assert_same, files, sparse_file

OUT = "out.safetensors"


def test_each_kind_of_keyword(small, capfd):
    Path(OUT).touch()
    report = ndcast.convert(
        small,
        OUT.encode(),
        to=np.float16,
        keep="*.bias",
        drop=("steps", "cube"),
        rename=[(r"^fc\.", "-"), ("weight", "w")],
        metadata={"a": "b=c"},
        threads=2,
        force=True,
        exact=False,
        quantize=None,
    )
    written = load_file(OUT)
    assert written.keys() == {"-w", "-bias"}
    assert_same(written["-w"], WEIGHTS["fc.weight"].astype(np.float16))
    assert_same(written["-bias"], WEIGHTS["fc.bias"])
    assert safe_open(OUT, "np").metadata()["a"] == "b=c"
    assert report["bytes"] == os.path.getsize(OUT)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("rename", [("cube", "--"), [["cube", "--"]], {"cube": "--"}])
def test_the_forms_of_a_pair(small, rename):
    ndcast.convert(small, "-out.npz", rename=rename)
    assert_same(np.load("-out.npz")["--"], WEIGHTS["cube"])


def test_the_reports_are_the_commands():
    model = RELEASED / "inputs/model"

    def printed(*words):
        run = subprocess.run(
            [COMMAND, *words, "--json"], capture_output=True, check=False
        )
        return json.loads(run.stdout)

    expected = printed("convert", model, "fp8/", "--quantize", "fp8-channel")
    written = Path("fp8/model.safetensors").read_bytes()
    assert ndcast.convert(model, "fp8/", quantize="fp8-channel", force=True) == expected
    assert Path("fp8/model.safetensors").read_bytes() == written
    assert ndcast.compare(model, "fp8") == printed("compare", model, "fp8")


def test_a_dry_run_writes_nothing(small):
    assert ndcast.convert(small, OUT, dry_run=True)["dry_run"]
    assert files() == [small.name]


def test_a_difference_is_a_false_report(small):
    ndcast.convert(small, OUT, to="bf16")
    report = ndcast.compare(small, OUT)
    assert not report and report["equal"] is False
    assert ndcast.compare(small, OUT, exact_cast=True)
    assert ndcast.compare(small, OUT, rtol=np.float32(2**-8))


def test_an_infinite_error_is_a_float():
    save_file({"inf": np.array([1.0])}, "a.safetensors")
    save_file({"inf": np.array([math.nan])}, "b.safetensors")
    report = ndcast.compare("a.safetensors", "b.safetensors")
    assert report["max_absolute_error"] == math.inf
    assert report["tensors"][0]["key"] == "inf"


def test_a_refusal_has_its_facts(overflowing):
    with pytest.raises(ndcast.CastError) as caught:
        ndcast.convert(overflowing, OUT, to="f16")
    assert (caught.value.tensor, caught.value.index) == ("w", 2)
    assert "--overflow saturate" in caught.value.hint
    assert files() == [overflowing.name]


def test_warnings_point_at_the_caller(overflowing):
    with pytest.warns(ndcast.CheckpointWarning, match="1 value overflowed") as caught:
        ndcast.convert(overflowing, OUT, to="f16", overflow="saturate")
    assert caught[0].filename == __file__
    assert load_file(OUT)["w"].tolist() == [1, 2, 65504, 4]


@pytest.mark.filterwarnings("error")
def test_a_warning_about_the_plan_can_stop_it(small):
    with pytest.raises(ndcast.CheckpointWarning):
        ndcast.convert(small, OUT, to="f8e4m3fn")
    assert files() == [small.name]


@pytest.mark.parametrize("command", [ndcast.convert, ndcast.compare])
def test_progress_rises_to_its_total_on_the_callers_thread(command):
    path, calls = sparse_file("zeros.safetensors", [2048, 2048]), []

    def progress(done, total):
        calls.append((done, total, threading.get_ident()))

    other = OUT if command is ndcast.convert else path
    command(path, other, progress=progress)
    assert calls == sorted(calls) and calls[0][0] < 1 << 24
    assert calls[-1][0] == 1 << 24
    assert {call[1:] for call in calls} == {(1 << 24, threading.get_ident())}


@pytest.mark.parametrize("at_the_end", [False, True])
def test_an_exception_from_progress_leaves_the_old_output(small, at_the_end):
    def progress(done, total):
        if (done == total) == at_the_end:
            raise LookupError("stop")

    Path(OUT).write_text("old")
    with pytest.raises(LookupError, match="stop"):
        ndcast.convert(small, OUT, force=True, progress=progress)
    assert files() == [OUT, small.name] and Path(OUT).read_text() == "old"


@pytest.mark.parametrize("command", [ndcast.convert, ndcast.compare])
def test_ctrl_c_stops_the_work(command):
    path = sparse_file("zeros.safetensors", [1 << 15, 1 << 15])
    other, shares = OUT if command is ndcast.convert else path, []
    ctrl_c = threading.Thread(target=signal.raise_signal, args=[signal.SIGINT])

    def progress(done, total):
        shares.append(done / total)
        if len(shares) == 1:
            threading.Timer(0.02, ctrl_c.run).start()

    # A shell starts a job in the background with this signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            command(path, other, progress=progress)
    finally:
        signal.signal(signal.SIGINT, before)
    assert files() == [path.name] and max(shares) < 1


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"quantise": "nvfp4"}, ndcast.ArgumentTypeError, "no keyword 'quantise'"),
        ({"help": True}, ndcast.ArgumentTypeError, "no keyword"),
        ({"force": "no"}, ndcast.ArgumentTypeError, "True or False"),
        ({"threads": True}, ndcast.ArgumentTypeError, "threads"),
        ({"to": ["f16"]}, ndcast.ArgumentTypeError, "to cannot be"),
        ({"progress": 3}, ndcast.ArgumentTypeError, "progress"),
        ({"to": "bf61"}, ndcast.ArgumentError, "bf61"),
        ({"threads": -1}, ndcast.ArgumentError, "threads"),
        ({"cast": "*"}, ndcast.ArgumentError, "--to"),
        ({"only": "absent"}, ndcast.ArgumentError, "absent"),
        ({"rename": ["a", "b", "c"]}, ndcast.ArgumentError, "2 values"),
        ({"metadata": {"a=b": "c"}}, ndcast.ArgumentError, "'='"),
        ({"to": "i8"}, ndcast.UnsupportedError, "scale"),
        ({"input": "absent"}, ndcast.MissingFileError, "absent"),
        ({"output": "absent/x.npz"}, ndcast.MissingFileError, "absent"),
        ({"output": None}, ndcast.ArgumentTypeError, "output"),
    ],
)
def test_bad_options(small, options, error, words):
    with pytest.raises(error, match=words):
        ndcast.convert(**{"input": small, "output": OUT} | options)
    assert files() == [small.name]


def test_an_output_is_not_replaced_unasked(small):
    Path(OUT).write_text("old")
    with pytest.raises(ndcast.OutputExistsError):
        ndcast.convert(small, OUT)
    assert Path(OUT).read_text() == "old"
