"""Converts what PyTorch saves, and loads the results in PyTorch and transformers.

Usage: pytorch_files.py NDCAST
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import huggingface_hub
import safetensors.torch
import torch
import torchvision
import transformers
from command import ndcast, recipe

Weights = Mapping[str, torch.Tensor]


def converted(source: Path) -> Weights:
    output = source.with_suffix(".safetensors")
    ndcast("convert", source, output, "--force")
    weights: Weights = safetensors.torch.load(output.read_bytes())
    return weights


def bits(tensor: torch.Tensor) -> torch.Tensor:
    plain = tensor.resolve_conj().resolve_neg()
    return (
        plain.clone(memory_format=torch.contiguous_format).flatten().view(torch.uint8)
    )


def assert_same(ours: Weights, theirs: Weights) -> None:
    assert ours.keys() == theirs.keys() and ours, ours.keys() ^ theirs.keys()
    for name, tensor in theirs.items():
        assert (ours[name].dtype, ours[name].shape) == (tensor.dtype, tensor.shape), (
            name
        )
        assert torch.equal(bits(ours[name]), bits(tensor)), name


def resnet(work: Path) -> None:
    """A ResNet-18, in each way that it can be saved."""
    model = torchvision.models.resnet18().to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters())
    images = torch.randn(2, 3, 64, 64)
    model(images).sum().backward()
    optimizer.step()
    weights, path = model.eval().state_dict(), work / "resnet.pth"

    for saved in (weights, model):
        for is_zip in (True, False):
            torch.save(saved, path, _use_new_zipfile_serialization=is_zip)
            assert_same(converted(path), weights)
    for protocol in (1, 3, 4, 5):
        torch.save(model, path, pickle_protocol=protocol)
        assert_same(converted(path), weights)
    torch.jit.script(model).save(path)
    assert_same(converted(path), weights)
    torch.serialization.set_crc32_options(False)
    torch.save(weights, path)
    torch.serialization.set_crc32_options(True)
    assert_same(converted(path), weights)

    torch.save(
        {"epoch": 1, "model": weights, "optimizer": optimizer.state_dict()}, path
    )
    advice = recipe("Rescue a PyTorch checkpoint", work, {"last.pth": path})
    assert 'the network under "model"' in advice
    loaded = torchvision.models.resnet18().to(memory_format=torch.channels_last).eval()
    loaded.load_state_dict(safetensors.torch.load_file(work / "model.safetensors"))
    assert torch.equal(loaded(images), model(images))


def views(work: Path) -> None:
    """Random views of one storage, some of them negated or conjugated."""
    base, tensors = torch.randn(4000, dtype=torch.complex64), {}
    for number in range(500):
        rank = number % 5
        extents, strides = torch.randint(0, 6, (rank,)), torch.randint(0, 150, (rank,))
        view = base.as_strided(extents.tolist(), strides.tolist(), number)
        tensors[str(number)] = [view, view.conj(), torch._neg_view(view)][number % 3]
    torch.save(tensors, work / "views.pt")
    assert_same(converted(work / "views.pt"), tensors)


def sharded_transformer(work: Path) -> None:
    """A model with tied weights, as a folder of pickled shards."""
    config = transformers.LlamaConfig(
        vocab_size=256,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=3,
        num_attention_heads=4,
        tie_word_embeddings=True,
    )
    model = transformers.LlamaForCausalLM(config).eval()
    source, output = work / "pickled", work / "converted"
    config.save_pretrained(source)
    huggingface_hub.save_torch_state_dict(
        model.state_dict(), source, max_shard_size="200KB", safe_serialization=False
    )
    assert len(list(source.glob("pytorch_model-*.bin"))) > 2

    ndcast("convert", source, output)
    assert not list(output.glob("*.bin*"))
    loaded, info = transformers.AutoModelForCausalLM.from_pretrained(
        output, use_safetensors=True, output_loading_info=True
    )
    assert not any(info.values()), info
    assert_same(loaded.state_dict(), model.state_dict())
    tokens = torch.tensor([[3, 14, 15, 9, 26]])
    assert torch.equal(loaded(tokens).logits, model(tokens).logits)
    assert_same(converted(source), model.state_dict())


def main() -> None:
    torch.manual_seed(0)
    for check in (resnet, views, sharded_transformer):
        with tempfile.TemporaryDirectory() as folder:
            check(Path(folder))
        print(f"{check.__name__}: every tensor has PyTorch's bits")


if __name__ == "__main__":
    main()
