"""Has three ranks save checkpoints with torch.distributed.checkpoint, and gathers each.

Usage: distributed_checkpoints.py NDCAST
"""

import os
import pickle
import shutil
import socket
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tiny_tokenizers
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from command import ndcast, recipe, refusal
from safetensors.torch import load_file
from tiny_transformers import build, load
from torch.distributed._shard import sharded_tensor
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate, Shard, distribute_tensor

RANKS = 3
# The start and the shape of three boxes that are no grid, and fill [5, 7].
BOXES = [([0, 0], [2, 7]), ([2, 0], [3, 3]), ([2, 3], [3, 4])]


def tensors() -> dict[str, tuple[Any, int | None]]:
    """Whole tensors, each with the axis that it is cut along."""
    torch.manual_seed(0)
    made: dict[str, tuple[Any, int | None]] = {
        "whole": (torch.randn(4, 3), None),
        "transposed": (torch.randn(4, 3).t(), None),
        "scalar": (torch.tensor(2.5), None),
        "empty": (torch.ones(0, 4), 1),
        "one_row": (torch.randn(1, 5), 0),
        "two_columns": (torch.randn(5, 2), 1),
        "large": (torch.randn(700, 1001), 1),
        "flags": (torch.randn(7, 5) > 0, 1),
    }
    for axis in range(4):
        made[f"axis{axis}"] = (torch.randn(4, 5, 7, 10), axis)
    for dtype in (torch.bfloat16, torch.float64, torch.int64, torch.float8_e4m3fn):
        made[str(dtype)] = ((torch.randn(5, 8) * 9).to(dtype), 1)
    return made


def boxed() -> Any:
    return torch.arange(35.0).view(5, 7)


def save_as_rank(rank: int, work: Path) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", (work / "store").as_uri(), rank=rank, world_size=RANKS)  # fmt: skip
    mesh = dist.init_device_mesh("cpu", (RANKS,))
    cut: dict[str, Any] = {"epoch": 3}
    for name, (whole, axis) in tensors().items():
        how = [Replicate() if axis is None else Shard(axis)]
        cut[name] = distribute_tensor(whole, mesh, how, src_data_rank=None)
    (top, left), (rows, columns) = BOXES[rank]
    own = boxed()[top : top + rows, left : left + columns].clone()
    shard = sharded_tensor.Shard.from_tensor_and_offsets(own, [top, left], rank)
    cut["boxed"] = sharded_tensor.init_from_local_shards([shard], 5, 7)
    dcp.save(cut, checkpoint_id=work / "cut")
    writer = dcp.FileSystemWriter(work / "many", single_file_per_rank=False)
    dcp.save(cut, storage_writer=writer)

    model = build("llama", {})
    for module in (*model.model.layers, model):
        fully_shard(module, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.arange(8)[None] + rank).logits.sum().backward()
    optimizer.step()
    weights, state = get_state_dict(model, optimizer)
    both = {"model": weights, "optim": state}
    dcp.save({**both, "step": 1}, checkpoint_id=work / "fsdp")
    dcp.save({"app": both}, checkpoint_id=work / "app")
    gathered = {name: tensor.full_tensor() for name, tensor in weights.items()}
    if rank == 0:
        torch.save(gathered, work / "gathered.pt")
    dist.barrier()
    # As Python shuts down, a thread of gloo may abort the process.
    os._exit(0)


def check_same(found: dict[str, Any], expected: dict[str, Any]) -> None:
    assert found.keys() == expected.keys(), found.keys() ^ expected.keys()
    for name, tensor in expected.items():
        assert found[name].dtype == tensor.dtype, name
        assert torch.equal(found[name].double(), tensor.double()), name


def converted(source: Path, *flags: str) -> dict[str, Any]:
    out = source.with_suffix(".safetensors")
    ndcast("convert", source, out, "--force", *flags)
    return {name: tensor.clone() for name, tensor in load_file(out).items()}


def check_chunks(work: Path) -> None:
    expected = {name: it[0] for name, it in tensors().items()} | {"boxed": boxed()}
    for folder in ("cut", "many"):
        for threads in ("1", "3"):
            check_same(converted(work / folder, "--threads", threads), expected)
    turned = converted(work / "cut", "--only", "large", "--transpose", "large")
    check_same(turned, {"large": expected["large"].t()})
    assert len(ndcast("inspect", work / "cut")["tensors"]) == len(expected)


def check_training(work: Path) -> None:
    gathered = torch.load(work / "gathered.pt")
    for folder in ("fsdp", "app"):
        check_same(converted(work / folder), gathered)
    recipe("Gather a distributed checkpoint", work, {"checkpoint-dcp": work / "fsdp"})
    halved = {name: tensor.bfloat16() for name, tensor in gathered.items()}
    check_same(load_file(work / "model.safetensors"), halved)

    dcp_to_torch_save(work / "fsdp", work / "all.pt")
    check_same(converted(work / "fsdp", "--only", "*"), converted(work / "all.pt", "--only", "*"))  # fmt: skip

    build("llama", {}).config.save_pretrained(work / "fsdp")
    tiny_tokenizers.save("llama2", work / "fsdp")
    ndcast("convert", work / "fsdp", work / "folder")
    check_same(load(work / "folder").state_dict(), gathered)
    assert not list((work / "folder").glob("*.distcp"))
    for name in ("fsdp", "folder"):
        ndcast("convert", work / name, work / f"{name}.gguf")
    ndcast("compare", work / "fsdp.gguf", work / "folder.gguf")


def check_damage(work: Path) -> None:
    def check(named: str, damage: Callable[[Any], object]) -> None:
        folder = shutil.copytree(work / "cut", work / "damaged", dirs_exist_ok=True)
        metadata = pickle.loads((folder / ".metadata").read_bytes())
        damage(metadata)
        (folder / ".metadata").write_bytes(pickle.dumps(metadata))
        said = refusal("convert", folder, work / "none.safetensors")
        assert named in said and not (work / "none.safetensors").exists(), said

    def overlap(metadata: Any) -> None:
        moved = torch.Size([2, 2])
        metadata.state_dict_metadata["boxed"].chunks[2].offsets = moved
        old = metadata.storage_data[dcp.metadata.MetadataIndex("boxed", [2, 3])]
        metadata.storage_data[dcp.metadata.MetadataIndex("boxed", moved)] = old

    check("missing", lambda it: it.state_dict_metadata["large"].chunks.pop())
    check("overlap", overlap)
    check("__1_0.distcp", lambda _: (work / "damaged/__1_0.distcp").unlink())
    check("too short", lambda _: os.truncate(work / "damaged/__2_0.distcp", 9000))
    assert "folder" in refusal("inspect", work / "cut/__0_0.distcp")


def check_nemo(work: Path) -> None:
    """An archive that is packed as NeMo packs one."""
    (folder := work / "nemo").mkdir()
    shutil.copy(work / "gathered.pt", folder / "model_weights.ckpt")
    (folder / "model_config.yaml").write_text("target: model\n")
    (folder / f"{'0' * 120}_tokenizer.model").write_text("pieces")
    with tarfile.open(work / "packed.nemo", "w:") as archive:
        archive.add(folder, arcname=".")
    check_same(converted(work / "packed.nemo"), torch.load(work / "gathered.pt"))


def main() -> None:
    names = [name for _, name in socket.if_nameindex()]
    os.environ["GLOO_SOCKET_IFNAME"] = next(it for it in names if it.startswith("lo"))
    with tempfile.TemporaryDirectory() as work:
        torch.multiprocessing.spawn(save_as_rank, (Path(work),), RANKS)
        for check in (check_chunks, check_training, check_damage, check_nemo):
            check(Path(work))
            print(f"{check.__name__}: ok", flush=True)


if __name__ == "__main__":
    main()
