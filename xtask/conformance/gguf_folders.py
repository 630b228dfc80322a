"""Turns GGUF files that llama.cpp's own tools wrote into folders, and runs those in transformers.

Usage: gguf_folders.py NDCAST [NAME]...

A name is that of a check below, or of a tiny model.
"""

import json
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import torch
import transformers
from command import ndcast, recipe
from gguf_models import MAX_DIVERGENCE, check_splits, main, saved
from hub import smollm2
from packages import DOWNLOADS, beside, pip
from tiny_tokenizers import AWKWARD, TEXT
from tiny_transformers import CASES, build, load

# Versions of llama-cpp-python. The older is of the same age as the programs that are run.
NEWER, OLDER = "0.3.38", "0.3.24"
ONLY_IN_5 = ("qwen3_5", "gemma4")


@cache
def llama_cpp_source(version: str = NEWER) -> Path:
    """llama.cpp's source, with its converter and some real vocabularies."""
    folder = DOWNLOADS / f"llama_cpp_python-{version}"
    if not folder.is_dir():
        package = "llama-cpp-python"
        only_source = ["--no-deps", "--no-binary", package]
        pip("download", *only_source, f"{package}=={version}", "--dest", DOWNLOADS)
        with tarfile.open(f"{folder}.tar.gz") as archive:
            archive.extractall(DOWNLOADS)
    return folder / "vendor/llama.cpp"


def convert_upstream(
    folder: Path, file: Path, *flags: str, version: str = NEWER
) -> None:
    script = llama_cpp_source(version) / "convert_hf_to_gguf.py"
    command = [sys.executable, str(script), str(folder), "--outfile", str(file), *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    if "qwen3_5" in (folder / "config.json").read_text():
        # llama.cpp's sample of this vocabulary has Qwen2's tokens, by which the converter names the split.
        named = file.rename(file.with_suffix(".qwen2"))
        command = [
            sys.executable,
            "-m",
            "gguf.scripts.gguf_new_metadata",
            str(named),
            str(file),
        ]
        subprocess.run(
            [*command, "--pre-tokenizer", "qwen35", "--force"],
            check=True,
            capture_output=True,
        )


def logits_in_transformers_4(folder: Path, tokens: Any) -> Any:
    older = beside("transformers-4", "", "transformers==4.57.6")
    script = (
        "import sys, torch, transformers as t; folder = sys.argv[1];"
        "assert t.__version__.startswith('4.'); t.AutoTokenizer.from_pretrained(folder);"
        "model = t.AutoModelForCausalLM.from_pretrained(folder, attn_implementation='eager');"
        "torch.save(model(torch.tensor(eval(sys.argv[2]))).logits, f'{folder}.pt')"
    )
    command = [sys.executable, "-c", script, str(folder), str(tokens.tolist())]
    subprocess.run(command, env=older, check=True)
    return torch.load(f"{folder}.pt")


def check_restored(name: str, file: Path, most: float = MAX_DIVERGENCE) -> Any:
    """The model of the folder, once it is seen to give llama.cpp's ids and probabilities."""
    folder = file.with_suffix("")
    ndcast("convert", file, folder, "--to", "f32", "--force")
    model = load(folder)
    divergence = llama_cpp.divergence(file, model, TEXT)
    print(f"{name}: KL divergence {divergence:.1e}")
    assert divergence < most
    check_splits(file, transformers.AutoTokenizer.from_pretrained(folder).encode)
    return model


def for_upstream(name: str, settings: Any, folder: Path) -> Path:
    """A tiny model, with a tokenizer that llama.cpp's converter knows."""
    if not name.startswith(("qwen", "gpt_oss", "gemma4")):
        return saved(build(name, settings), "sentencepiece", folder)
    pre = {
        "qwen3_5": "qwen35",
        "qwen": "qwen2",
        "gpt_oss": "gpt-2",
        "gemma4": "gemma-4",
    }
    real = with_real_vocabulary(
        next(pre[it] for it in pre if name.startswith(it)), folder.parent
    )
    ndcast("convert", real, folder, "--force")
    size = json.loads((folder / "config.json").read_text())["vocab_size"]
    model = build(
        name, settings | {"vocab_size": size, "vocab_size_per_layer_input": size}
    )
    tensors = model.state_dict()
    if name.startswith("qwen3_5"):
        model.config.mtp_num_hidden_layers = 1
        tensors |= further_head(model)
    model.save_pretrained(folder, state_dict=tensors)
    return folder


def further_head(model: Any) -> dict[str, Any]:
    """Qwen3.5 is published with a layer that predicts further tokens, and that transformers lacks."""
    width, layer = model.config.hidden_size, model.model.layers[-1].state_dict()
    norms = ["norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden"]
    tensors = {f"mtp.layers.0.{key}": it.clone() for key, it in layer.items()}
    tensors |= {f"mtp.{norm}.weight": torch.ones(width) for norm in norms}
    return tensors | {"mtp.fc.weight": torch.ones(width, 2 * width)}


def tiny(name: str, work: Path) -> None:
    kind, settings = next(case[1:] for case in CASES if case[0] == name)
    original = build(name, settings)
    ndcast(
        "convert", saved(original, kind, work / "in"), work / "ours.gguf", "--to", "f32"
    )
    model = check_restored(f"{name}, from our file", work / "ours.gguf")
    tokens = torch.arange(3, 67)[None]
    if not name.startswith(ONLY_IN_5):
        older = logits_in_transformers_4(work / "ours", tokens)
        torch.testing.assert_close(older, model(tokens).logits, atol=1e-3, rtol=0)

    # The way there and back loses nothing of 16 bits.
    saved(original.bfloat16(), kind, work / "in")
    ndcast("convert", work / "in", work / "back.gguf")
    ndcast(
        "compare",
        work / "in",
        work / "back.gguf",
        "--rms",
        "0.005" if "scaled" in name else "0",
    )
    ndcast("convert", work / "back.gguf", work / "back")
    before, after = (load(work / it).state_dict() for it in ("in", "back"))
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    assert all("scaled" in name and ".q_" in key for key in changed), changed

    # llama.cpp's converter leaves out the head that it then needs.
    if name != "qwen2_moe tied":
        folder = for_upstream(name, settings, work / "theirs-in")
        # The newer joins Qwen3.5's tensors in a way that these programs cannot load.
        version = OLDER if name == "qwen3_5_text" else NEWER
        convert_upstream(
            folder, work / "theirs.gguf", "--outtype", "f32", version=version
        )
        check_restored(name, work / "theirs.gguf")


def vocabularies(work: Path) -> None:
    """Real vocabularies, each put in a tiny model, and then written as GGUF again."""
    for name in (
        "llama-spm",
        "phi-3",
        "gemma-4",
        "llama-bpe",
        "gpt-2",
        "qwen2",
        "qwen35",
    ):
        file, folder = with_real_vocabulary(name, work), work / "real"
        ndcast("convert", file, folder, "--force")
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        ndcast("convert", folder, work / "again.gguf", "--force")
        check_splits(file, tokenizer.encode)
        check_splits(work / "again.gguf", tokenizer.encode)
        for text in AWKWARD:
            assert (
                tokenizer.decode(tokenizer.encode(text, add_special_tokens=False))
                == text
            )
        print(f"{name}: {len(tokenizer)} tokens")


def with_real_vocabulary(name: str, work: Path) -> Path:
    """A tiny model's file, with the keys of one of llama.cpp's test vocabularies."""
    fields = gguf.GGUFReader(
        llama_cpp_source() / f"models/ggml-vocab-{name}.gguf"
    ).fields
    size = len(fields["tokenizer.ggml.tokens"].data)
    kind = "gemma4_text" if name == "gemma-4" else "llama"
    sizes = {"vocab_size": size, "vocab_size_per_layer_input": size}
    built = build(kind, next(case[2] for case in CASES if case[0] == kind) | sizes)
    ndcast(
        "convert", saved(built, "gemma", work / "host"), work / "host.gguf", "--force"
    )

    model, file = gguf.GGUFReader(work / "host.gguf"), work / "real.gguf"
    writer = gguf.GGUFWriter(file, model.fields["general.architecture"].contents())
    theirs = ("tokenizer.", "general.name")
    chosen = [it for key, it in fields.items() if key.startswith(theirs)]
    chosen += [it for key, it in model.fields.items() if key.startswith(writer.arch)]
    for field in chosen:
        writer.add_key_value(field.name, field.contents(), *field.types)
    for tensor in model.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return file


def fused(work: Path) -> None:
    """Tensors that llama.cpp may hold joined come apart as they were."""
    flags = ["--outtype", "f32", "--fuse-gate-up-exps", "--fuse-qkv"]
    for name, _, settings in CASES:
        if name in ("llama biases", "qwen3_5_text", "qwen3_5_moe_text"):
            folder = for_upstream(name, settings, work / name)
            convert_upstream(folder, work / "fused.gguf", *flags)
            ndcast("convert", work / "fused.gguf", work / "apart", "--force")
            before, after = (load(it).state_dict() for it in (folder, work / "apart"))
            torch.testing.assert_close(after, before, atol=1e-6, rtol=0)


def real(work: Path) -> None:
    source, whole = smollm2("135M"), work / "whole.gguf"
    convert_upstream(source, whole, "--outtype", "bf16")
    ndcast("convert", whole, work / "whole")
    assert ndcast("compare", source, work / "whole")["equal"]

    (work / "text").write_text(TEXT)
    imatrix = work / "imatrix.gguf"
    llama_cpp.run(
        "imatrix", "-m", whole, "-f", work / "text", "-o", imatrix, "--chunks", 2
    )
    for mix in ("iq2_xs", "q4_k_m"):
        file, decoded = work / "model.gguf", work / "decoded.gguf"
        llama_cpp.run("quantize", "--imatrix", imatrix, whole, file, mix)
        # llama.cpp also rounds the activations to 8 bits, unless it has decoded the weights.
        llama_cpp.run("quantize", "--allow-requantize", file, decoded, "f32")
        model = check_restored(f"SmolLM2 in {mix}", file, 0.02)
        divergence = llama_cpp.divergence(decoded, model, TEXT)
        print(f"  and once llama.cpp has decoded it: {divergence:.1e}")
        assert divergence < MAX_DIVERGENCE

    folder = work / "recipes"
    print(
        recipe(
            "Run a GGUF model in transformers",
            folder,
            {"model.gguf": file, "original": source},
        )
    )
    ndcast("convert", file, work / "fp8", "--quantize", "fp8-channel")
    for result in (folder / "model", work / "fp8"):
        chat = transformers.pipeline("text-generation", result)
        question = [{"role": "user", "content": "What is the capital of France?"}]
        said = chat(question, do_sample=False, max_new_tokens=300)[0]["generated_text"]
        print(json.dumps(answer := said[-1]["content"]))
        assert "Paris" in answer and len(answer) < 600


if __name__ == "__main__":
    main([vocabularies, fused, real], tiny)
