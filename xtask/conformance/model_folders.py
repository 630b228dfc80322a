"""Converts models' folders, and loads the results in their own libraries.

Usage: model_folders.py NDCAST FOLDER

FOLDER holds what mxnet_network.py wrote.
"""

import sys
import tempfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import diffusers
import hub
import numpy as np
import peft
import safetensors.torch
import sentence_transformers
import torch
import transformers
from command import ndcast, recipe
from hub import download

TOKENS = torch.tensor([[3, 14, 15, 9, 26]])


def load(kind: Any, folder: Path, **options: Any) -> Any:
    """A transformers model in the dtype that its folder states, with no weight missing."""
    model, info = kind.from_pretrained(folder, output_loading_info=True, **options)
    assert not any(info[key] for key in ("missing_keys", "mismatched_keys")), info
    return model


def assert_cast(ours: Any, source: Any, dtype: Any) -> None:
    """Each parameter of `ours` has the bits of torch's own cast of `source`'s."""
    expected = dict(source.named_parameters())
    found = dict(ours.named_parameters())
    assert found.keys() == expected.keys() and found
    for name, tensor in found.items():
        assert tensor.dtype == dtype, (name, tensor.dtype)
        cast = expected[name].to(dtype)
        assert torch.equal(tensor.view(torch.uint8), cast.view(torch.uint8)), name


def gpt2(work: Path) -> None:
    files = ["model.safetensors", "tokenizer.json", "vocab.json", "merges.txt"]
    source = download("openai-community/gpt2", *files)
    recipe("Halve a model", work, {"model": source})
    kind, output = transformers.AutoModelForCausalLM, work / "model-bf16"
    ours, theirs = load(kind, output), load(kind, source, dtype=torch.bfloat16)
    assert_cast(ours, load(kind, source), torch.bfloat16)
    tokenizer = transformers.AutoTokenizer.from_pretrained(output)
    prompt = tokenizer("The capital of France", return_tensors="pt")
    assert torch.equal(ours(**prompt).logits, theirs(**prompt).logits)


def t5_split_and_merged(work: Path) -> None:
    source = download("google-t5/t5-small", "model.safetensors")
    split, merged = work / "split", work / "merged"
    flags = ["--max-shard-size"]
    ndcast("convert", source, split, "--to", "bf16", *flags, "40MB")
    ndcast("convert", split, merged, *flags, "1GB")
    assert len(list(split.glob("model-0000?-of-00004.safetensors"))) == 4
    assert [path.name for path in merged.glob("model*")] == ["model.safetensors"]
    kind = transformers.AutoModelForSeq2SeqLM
    for folder in (split, merged):
        assert_cast(load(kind, folder), load(kind, source), torch.bfloat16)


def minilm(work: Path) -> None:
    source = hub.minilm()
    ndcast("convert", source, work, "--to", "f16")
    ours = sentence_transformers.SentenceTransformer(str(work))
    theirs = sentence_transformers.SentenceTransformer(str(source))
    assert_cast(ours, theirs, torch.float16)
    sentences = ["A tensor is an array.", "It rains."]
    assert np.array_equal(ours.encode(sentences), theirs.half().encode(sentences))


def tiny_llama() -> Any:
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=64, num_hidden_layers=2, **sizes)
    return transformers.LlamaForCausalLM(config)


def variant(work: Path) -> None:
    source, output, model = work / "in", work / "out", tiny_llama()
    model.save_pretrained(source, variant="wide", max_shard_size="40KB")
    ndcast("convert", source, output, "--to", "bf16")
    assert (output / "model.safetensors.index.wide.json").is_file()
    kind = transformers.AutoModelForCausalLM
    assert_cast(load(kind, output, variant="wide"), model, torch.bfloat16)

    index = "model.safetensors.index.{}.json"
    old, new = source / index.format("wide"), source / index.format("fp16")
    ndcast("convert", old, new, "--to", "f16")
    ours = load(kind, source, variant="fp16", dtype=torch.float16)
    assert_cast(ours, model, torch.float16)


def pipeline(work: Path) -> None:
    source, output = work / "in", work / "out"
    sizes = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    down, up = ("DownBlock2D",) * 2, ("UpBlock2D",) * 2
    unet = diffusers.UNet2DModel(8, down_block_types=down, up_block_types=up, **sizes)
    down, up = ("DownEncoderBlock2D",) * 2, ("UpDecoderBlock2D",) * 2
    vqvae = diffusers.VQModel(down_block_types=down, up_block_types=up, **sizes)
    theirs = diffusers.LDMPipeline(vqvae, unet, diffusers.DDIMScheduler())
    theirs.save_pretrained(source)
    flags = ["--to", "bf16", "--max-shard-size", "20KB"]
    ndcast("convert", source, output, *flags)
    assert (output / "unet/diffusion_pytorch_model.safetensors.index.json").is_file()

    # diffusers loads as f32 unless told, which shows what the files hold.
    ours = diffusers.DiffusionPipeline.from_pretrained(output)
    for part in ("unet", "vqvae"):
        rounded = getattr(theirs, part).eval().bfloat16().float()
        assert_cast(getattr(ours, part), rounded, torch.float32)

    def draw(artist: Any) -> Any:
        seed = torch.Generator().manual_seed(0)
        return artist(generator=seed, num_inference_steps=2, output_type="np").images

    assert np.array_equal(draw(ours), draw(theirs))


def lora(work: Path) -> None:
    base, source, output = work / "base", work / "in", work / "out"
    tiny_llama().save_pretrained(base)
    kind = transformers.AutoModelForCausalLM
    config = peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False)
    peft.get_peft_model(load(kind, base), config).save_pretrained(source)
    ndcast("convert", source, output, "--to", "bf16")
    stored = safetensors.torch.load_file(output / "adapter_model.safetensors")
    assert {tensor.dtype for tensor in stored.values()} == {torch.bfloat16}

    def adapted(folder: Path) -> Any:
        model = load(kind, base, dtype=torch.bfloat16)
        return peft.PeftModel.from_pretrained(
            model, folder, autocast_adapter_dtype=False
        )

    ours, theirs = adapted(output), adapted(source)
    assert_cast(ours, theirs, torch.bfloat16)
    assert torch.equal(ours(TOKENS).logits, theirs(TOKENS).logits)


def mxnet(work: Path) -> None:
    folder, output = Path(sys.argv[2]), work / "net.safetensors"
    inputs = {"net-0000.params": folder / "net-0000.params"}
    recipe("Move an MXNet network to PyTorch", work, inputs)
    layers = OrderedDict(
        conv=torch.nn.Conv2d(3, 4, 3),
        batchnorm=torch.nn.BatchNorm2d(4),
        relu=torch.nn.ReLU(),
        flatten=torch.nn.Flatten(),
        dense=torch.nn.Linear(64, 5),
    )
    network = torch.nn.Sequential(layers).eval()
    network.load_state_dict(safetensors.torch.load_file(output), strict=True)
    run = np.load(folder / "net-run.npz")
    scores = network(torch.from_numpy(run["images"]))
    np.testing.assert_allclose(scores.numpy(), run["scores"], rtol=1e-5)


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    for check in (gpt2, t5_split_and_merged, minilm, variant, pipeline, lora, mxnet):
        with tempfile.TemporaryDirectory() as folder:
            check(Path(folder, "work"))
        print(f"{check.__name__}: loads with the right values")


if __name__ == "__main__":
    main()
