"""Decodes random blocks of each of GGUF's types, and compares the bits with libggml's.

Usage: gguf_blocks.py NDCAST

libggml is compiled from its source, since the programs that other suites run are older than Q2_0.
"""

import ctypes
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from command import ndcast
from gguf_folders import llama_cpp_source

# Enough to meet every entry of every code book.
BLOCKS = 4096
EXPECTED_TYPES = 26


def build_libggml(work: Path) -> ctypes.CDLL:
    source, library = llama_cpp_source() / "ggml", work / "libggml.so"
    flags = ["-O1", "-shared", "-fPIC", "-ffp-contract=off", "-Iinclude", "-Isrc"]
    # CMake would write this header.
    (work / "ggml-version.h").write_text("#define GGML_VERSION_MAJOR 1\n")
    defines = ["-D_GNU_SOURCE", '-DGGML_VERSION=""', '-DGGML_COMMIT=""', f"-I{work}"]
    # The linker drops what is hidden and unused, which needs the rest of libggml.
    (exports := work / "exports").write_text(
        "{ global: dequantize_row_*; ggml_type_name; ggml_type_size; ggml_blck_size;"
        " local: *; };"
    )
    unused = ["-ffunction-sections", f"-Wl,--gc-sections,--version-script={exports}"]
    files = ["src/ggml.c", "src/ggml-quants.c", "src/ggml-threading.cpp"]
    files += ["-lm", "-lstdc++", "-o", str(library)]
    subprocess.run(["cc", *flags, *defines, *unused, *files], cwd=source, check=True)
    ggml = ctypes.CDLL(str(library))
    ggml.ggml_type_name.restype = ctypes.c_char_p
    return ggml


def gguf_file(kind: int, count: int, blocks: bytes) -> bytes:
    """A file with no metadata, and one vector that is named `w`."""
    header = struct.pack("<4sIQQQ1sIQIQ", b"GGUF", 3, 1, 0, 1, b"w", 1, count, kind, 0)
    return header + bytes(-len(header) % 32) + blocks


def main(work: Path) -> None:
    ggml, random, checked = build_libggml(work), np.random.default_rng(0), 0
    for kind in range(43):
        name = ggml.ggml_type_name(kind).decode()
        if not (decode := getattr(ggml, f"dequantize_row_{name}", None)):
            continue
        blocks = random.bytes(BLOCKS * ggml.ggml_type_size(kind))
        theirs = np.empty(BLOCKS * ggml.ggml_blck_size(kind), np.float32)
        decode(blocks, ctypes.c_void_p(theirs.ctypes.data), ctypes.c_int64(theirs.size))

        (file := work / "blocks.gguf").write_bytes(gguf_file(kind, theirs.size, blocks))
        flags = ["--dequantize", "--to", "f32", "--force"]
        ndcast("convert", file, work / "values.npy", *flags)
        ours = np.load(work / "values.npy")
        same = ours.view(np.uint32) == theirs.view(np.uint32)
        assert (same | (np.isnan(ours) & np.isnan(theirs))).all(), name
        print(f"{name}: {theirs.size} values have libggml's bits")
        checked += 1
    assert checked == EXPECTED_TYPES


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
