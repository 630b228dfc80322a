"""Takes a DL4J network to PyTorch by flags alone, and compares their outputs.

Usage: dl4j_network.py NDCAST FOLDER

FOLDER holds what Dl4jNetwork.java wrote.
"""

import sys
import tempfile
from pathlib import Path

import safetensors.torch
import torch
from command import ndcast, recipe
from torch import nn


def converted(source: Path) -> dict[str, torch.Tensor]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.safetensors")
        ndcast("convert", source, output)
        tensors: dict[str, torch.Tensor] = safetensors.torch.load(output.read_bytes())
    return tensors


def main() -> None:
    folder = Path(sys.argv[2])
    layers = nn.Sequential(
        nn.Conv2d(3, 4, (3, 2)),
        nn.BatchNorm2d(4),
        nn.Sequential(nn.ReLU(), nn.Flatten()),
        nn.Linear(80, 5),
        nn.Linear(5, 5),
    ).eval()
    with tempfile.TemporaryDirectory() as work:
        inputs = {"net.zip": folder / "dl4j-net.zip"}
        recipe("Move a DL4J network to PyTorch", Path(work), inputs)
        layers.load_state_dict(safetensors.torch.load_file(f"{work}/net.safetensors"))
    (images,) = converted(folder / "dl4j-images.bin").values()
    (theirs,) = converted(folder / "dl4j-scores.bin").values()

    with torch.no_grad():
        ours = layers[4](layers[:4](images).tanh()).softmax(dim=1)
    difference = float((ours - theirs).abs().max())
    assert float(theirs.std()) > 0.05 and difference < 1e-5, (ours, theirs)
    print(f"PyTorch's outputs are within {difference:.1e} of DL4J's")


if __name__ == "__main__":
    main()
