"""Writes models as GGUF, and runs them in llama.cpp.

Usage: gguf_models.py NDCAST [NAME]...

A name is that of a check below, or of a tiny model.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import tiny_tokenizers
import torch
import transformers
from command import ndcast, recipe, run_checks
from hub import smollm2
from sample_model import PROMPT, SENTENCE
from tiny_tokenizers import AWKWARD, MARKS, TEXT, WITH_SPECIAL
from tiny_transformers import CASES, USUAL, build, load, randomised
from tokenizers import Tokenizer

MAX_DIVERGENCE = 0.0005
MIXES = "q8_0 q6_k q5_k_m q5_k_s q5_1 q5_0 q4_k_m q4_k_s q4_1 q4_0 iq4_nl iq4_xs q3_k_l q3_k_m q3_k_s q2_k q2_k_s"


def check_runs(name: str, folder: Path, model: Any, *flags: str) -> None:
    file = folder.with_suffix(".gguf")
    ndcast("convert", folder, file, "--to", "f32", "--force", *flags)
    divergence = llama_cpp.divergence(file, model, TEXT)
    print(f"{name}: KL divergence {divergence:.1e}")
    assert divergence < MAX_DIVERGENCE


def pre_of(file: Path) -> Any:
    field = gguf.GGUFReader(file).get_field("tokenizer.ggml.pre")
    return field and field.contents()


def ids_of(tokenizer: Any) -> Callable[[str], list[int]]:
    return lambda text: list(tokenizer.encode(text).ids)


def check_splits(file: Path, encode: Callable[[str], list[int]]) -> None:
    for text in [*AWKWARD, WITH_SPECIAL, TEXT[:5000], ""]:
        found, expected = llama_cpp.tokenize(file, text), encode(text)
        # For these two, this build's patterns lack the combining marks. Later builds have them.
        is_known_fault = text == MARKS and pre_of(file) in ("tekken", "gpt-4o")
        assert (found == expected) != is_known_fault, (text, found, expected)


def saved(model: Any, kind: str, folder: Path, **options: Any) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    model.save_pretrained(folder, **options)
    tiny_tokenizers.save(kind, folder)
    return folder


def tiny(name: str, work: Path) -> None:
    kind, settings = next(case[1:] for case in CASES if case[0] == name)
    model, folder = build(name, settings), work / "tiny"
    check_runs(name, saved(model, kind, folder), model)
    check_splits(
        folder.with_suffix(".gguf"), ids_of(tiny_tokenizers.save(kind, folder))
    )

    # In transformers 5's own layout, experts are stacked.
    saved(model, kind, folder, save_original_format=False)
    ndcast("convert", folder, work / "stacked.gguf", "--to", "f32", "--force")
    assert (work / "stacked.gguf").read_bytes() == (work / "tiny.gguf").read_bytes()


def tokenizers(work: Path) -> None:
    """The text tells each way of splitting from every other."""
    model, folder, file = build("llama", {}), work / "split", work / "split.gguf"
    results = set()
    for kind in tiny_tokenizers.KINDS:
        ndcast("convert", saved(model, kind, folder), file, "--force")
        tokenizer = tiny_tokenizers.save(kind, folder)
        check_splits(file, ids_of(tokenizer))
        if kind in tiny_tokenizers.BYTE_LEVEL:
            assert pre_of(file) == kind
            ids = tokenizer.encode("".join(AWKWARD), add_special_tokens=False).ids
            results.add(tuple(ids))
    assert len(results) == len(tiny_tokenizers.BYTE_LEVEL)


def wrapped(work: Path) -> None:
    """The text model of one that also sees."""
    eyes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}  # fmt: skip
    outer = {"gemma3_text": "gemma3", "gemma4_text": "gemma4", "mistral": "mistral3"}
    outer |= {"qwen3_5_text": "qwen3_5", "qwen3_5_moe_text": "qwen3_5_moe"}
    for name, kind, settings in (case for case in CASES if case[0] in outer):
        config = transformers.AutoConfig.for_model(
            outer[name],
            text_config={**USUAL, **settings, "model_type": name, "pad_token_id": 0},
            vision_config={**eyes, "depth": 1, "num_heads": 2, "head_dim": 16},
        )
        whole = transformers.AutoModelForImageTextToText
        model = randomised(whole.from_config(config, attn_implementation="eager"))
        check_runs(outer[name], saved(model, kind, work / "wrapped"), model)


def sources(work: Path) -> None:
    """Pickled, quantised and sharded folders, and a split output."""
    model = build("llama", {})
    folder = saved(model, "llama2", work / "source", max_shard_size="100KB")
    check_runs("sharded", folder, model)
    ndcast("convert", folder, work / "fp8", "--quantize", "fp8-channel")
    check_runs("quantised", work / "fp8", load(work / "fp8"))
    for file in folder.glob("model*"):
        file.unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    check_runs("pickled", folder, model)

    (work / "ours").mkdir()
    (work / "theirs").mkdir()
    whole = folder.with_suffix(".gguf")
    ndcast("convert", whole, work / "ours/m.gguf", "--max-shard-size", "300KB")
    parts = sorted((work / "ours").iterdir())
    assert len(parts) > 2
    assert llama_cpp.divergence(parts[0], model, TEXT) < MAX_DIVERGENCE
    llama_cpp.run("gguf-split", "--merge", parts[0], work / "merged.gguf")
    assert types_of(work / "merged.gguf") == types_of(whole)


def types_of(file: Path) -> dict[str, Any]:
    reader = gguf.GGUFReader(file)
    types = {tensor.name: tensor.tensor_type for tensor in reader.tensors}
    return types | {"file": reader.fields["general.file_type"].contents()}


def mixes(work: Path) -> None:
    """Each tensor has the type that `llama-quantize` gives it."""
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 16}
    (text := work / "text").write_text(TEXT)
    whole, imatrix = work / "whole.gguf", work / "imatrix.gguf"
    for name, settings in [
        ("llama", {"tie_word_embeddings": True, "num_key_value_heads": 1}),
        ("llama", {"hidden_size": 96, "intermediate_size": 512}),
        ("llama", {"num_hidden_layers": 80}),
        ("mixtral", {"num_local_experts": 8}),
        ("phi3", {}),
        *(
            case[::2]
            for case in CASES
            if case[0] in ("qwen3_5_moe_text", "gemma4_text")
        ),
    ]:
        wide = sizes | settings if "head_dim" not in settings else settings | {"hidden_size": 256}  # fmt: skip
        folder = saved(build(name, wide), "llama2", work / "mixed")
        ndcast("convert", folder, whole, "--force")
        llama_cpp.run("imatrix", "-m", whole, "-f", text, "-o", imatrix, "--chunks", 1)
        for mix in MIXES.split():
            guides: list[list[str | Path]] = [["--imatrix", imatrix], []]
            for guide in guides[: 1 if mix == "q2_k_s" else 2]:
                ours, theirs = work / "ours.gguf", work / "theirs.gguf"
                ndcast("convert", whole, ours, "--quantize", mix, *guide, "--force")
                llama_cpp.run("quantize", *guide, whole, theirs, mix)
                wrong = types_of(ours).items() ^ types_of(theirs).items()
                assert not wrong, (name, mix, guide, sorted(wrong))


def real(work: Path) -> None:
    source = smollm2("135M")
    (folder := work / "smollm2").symlink_to(source)
    check_runs("SmolLM2", folder, load(source))
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    check_splits(folder.with_suffix(".gguf"), ids_of(tokenizer))

    recipe("Run a model in llama.cpp", work, {"model": source})
    question = ["--prompt", "What is the capital of France?", "--single-turn"]
    answer = llama_cpp.run("completion", "-m", work / "model.gguf", *question, "--temp", 0, "-n", 300)  # fmt: skip
    print(json.dumps(answer))
    assert "Paris" in answer and answer.strip().endswith("[end of text]")


def sample(work: Path) -> None:
    """The README's sample knows its sentence after each recipe that quantises it."""
    (work / "text.txt").write_text(TEXT[:5000])
    source = Path(__file__).parents[2] / "samples/tiny-llama"
    recipe("Run a model in llama.cpp", work, {"model": source})
    recipe("Quantise with an importance matrix", work, {})
    ndcast("convert", work / "guided", work / "decoded.gguf")
    for file in ("model.gguf", "guided.gguf", "decoded.gguf"):
        flags: list[str | int] = ["--prompt", PROMPT, "--temp", 0, "-n", 100]
        said = llama_cpp.run("completion", "-m", work / file, *flags)
        assert said.strip() == f"{SENTENCE} [end of text]", (file, said)


def main(
    checks: list[Callable[[Path], None]], tiny: Callable[[str, Path], None]
) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    run_checks([*(case[0] for case in CASES), *checks], tiny)


if __name__ == "__main__":
    main([tokenizers, wrapped, sources, mixes, sample, real], tiny)
