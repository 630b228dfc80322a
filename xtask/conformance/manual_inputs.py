"""Writes small files under the names that the manual's commands use.

Usage: manual_inputs.py FOLDER
"""

import json
import struct
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import LlamaConfig, LlamaForCausalLM


def llama(layers: int, width: int) -> Any:
    config = LlamaConfig(
        vocab_size=8,
        hidden_size=width,
        intermediate_size=width,
        num_hidden_layers=layers,
        num_attention_heads=2,
        architectures=["LlamaForCausalLM"],
    )
    return LlamaForCausalLM(config)


def gptq(folder: Path) -> None:
    """A model whose projections are random 4-bit codes, with one group to a row."""
    width = 32
    model = llama(1, width).half()
    tensors = {}
    for name, tensor in model.state_dict().items():
        if not name.endswith("_proj.weight"):
            tensors[name] = tensor
            continue
        layer = name.removesuffix(".weight")
        words = torch.randint(-(2**31), 2**31, (width // 8, width))
        tensors[f"{layer}.qweight"] = words.int()
        tensors[f"{layer}.qzeros"] = torch.full((1, width // 8), 0x77777777).int()
        tensors[f"{layer}.scales"] = (torch.rand(1, width) / 100 + 0.001).half()
        tensors[f"{layer}.g_idx"] = torch.zeros(width).int()
    config = model.config.to_diff_dict() | {
        "dtype": "float16",
        "quantization_config": {"quant_method": "gptq", "bits": 4, "group_size": width},
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def pickles(folder: Path) -> None:
    old = llama(1, 32)
    old.config.save_pretrained(folder / "old-model")
    torch.save(old.state_dict(), folder / "old-model/pytorch_model.bin")

    network = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4))
    optimizer = torch.optim.Adam(network.parameters())
    network(torch.randn(2, 3, 4, 4)).sum().backward()
    optimizer.step()
    weights, rest = network.state_dict(), {"optimizer": optimizer.state_dict()}
    torch.save(weights, folder / "resnet18.pth")
    torch.save({"model": weights, "epoch": 1} | rest, folder / "last.pth")
    torch.save({"state_dict": weights, "epoch": 1} | rest, folder / "last.ckpt")


def gguf(path: Path) -> None:
    """One Q4_K block: two f16 factors, 12 bytes of scales and 256 codes."""
    name, q4_k = b"weight", 12
    header = b"GGUF" + struct.pack("<IQQQ", 3, 1, 0, len(name)) + name
    header += struct.pack("<IQQIQ", 2, 256, 1, q4_k, 0)
    block = struct.pack("<ee", 0.001, 0.002) + bytes(range(140))
    path.write_bytes(header + bytes(-len(header) % 32) + block)


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    llama(8, 16).save_pretrained(folder / "model")
    gptq(folder / "model-gptq")
    pickles(folder)
    gguf(folder / "Q4_K.gguf")

    shapes = {"fc.weight": (4, 8), "norm.weight": (8,), "lm_head.weight": (2, 8)}
    tensors = {name: torch.randn(shape) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    wide = (torch.rand(4, 128) - 0.5) / 16
    save_file({"fc.weight": wide.bfloat16()}, folder / "wide.safetensors")
    for name in ["array.npy", "weights.npy"]:
        np.save(folder / name, (torch.randn(2, 3) * 4).numpy())
    np.save(folder / "empty.npy", np.zeros((2, 0), np.float32))


if __name__ == "__main__":
    main()
