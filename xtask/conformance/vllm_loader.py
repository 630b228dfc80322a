"""Builds vLLM's model for each folder on standard input, loads its weights, and prints the outcome.

vLLM is told that it has an H100. Its kernels are stubs, and nothing is run.
"""

import os
import re
import sys
import tempfile
import traceback
import types
from typing import Any
from unittest import mock

import torch

# What a folder need not hold: scales of inputs and of the cache, and a masked model's pooler.
UNNEEDED = r"input_global_scale|\.(q|k|v|prob)_(scale|zero_point)|pooler"
# Each parameter is filled with this byte, so that one which gets no weight shows.
UNTOUCHED = 0x5A


class Kernels:
    """Every compiled kernel exists, and says yes to whatever it is asked."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return mock.Mock(return_value=True)


def pretend_to_have_a_gpu() -> None:
    # With this, vLLM takes Triton although that finds no driver.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    attention = [f"vllm_flash_attn._vllm_fa{version}_C" for version in (2, 3)]
    for name in ["_C_stable_libtorch", "_moe_C_stable_libtorch", *attention]:
        sys.modules[f"vllm.{name}"] = types.ModuleType(name)
    router = "vllm.model_executor.layers.fused_moe.router.bf16x3_router_gemm_sm90"
    sys.modules[router] = mock.MagicMock()
    torch.ops._C = torch.ops._moe_C = Kernels()
    torch.library.register_fake = lambda *_, **__: lambda function: function
    torch.cuda.Stream = torch.cuda.Event = mock.Mock
    torch.cuda.current_device = torch.accelerator.current_device_index = lambda: "cpu"

    import vllm.platforms
    from vllm.platforms.cuda import NonNvmlCudaPlatform
    from vllm.platforms.interface import DeviceCapability

    answers = {
        "get_device_capability": DeviceCapability(9, 0),
        "get_device_name": "NVIDIA H100",
        "get_device_total_memory": 80 << 30,
        "num_compute_units": 132,
        "is_pin_memory_available": False,
    }
    members: dict[str, Any] = {"device_type": "cpu", "dist_backend": "gloo"}
    members |= {name: mock.Mock(return_value=it) for name, it in answers.items()}
    vllm.platforms._current_platform = type("H100", (NonNvmlCudaPlatform,), members)()

    from vllm.model_executor.models import registry

    registry._run_in_subprocess = lambda function: function()


def load(folder: str) -> Any:
    from vllm import config, distributed
    from vllm.model_executor import model_loader
    from vllm.utils.torch_utils import set_default_torch_dtype

    model = config.ModelConfig(
        folder, skip_tokenizer_init=True, enforce_eager=True, max_model_len=32
    )
    loading = config.LoadConfig(use_tqdm_on_load=False)
    whole = config.VllmConfig(
        model_config=model,
        device_config=config.DeviceConfig("cpu"),
        load_config=loading,
    )
    with config.set_current_vllm_config(whole), set_default_torch_dtype(model.dtype):
        distributed.destroy_model_parallel()
        if not torch.distributed.is_initialized():
            meeting = f"file://{tempfile.mkdtemp()}/store"
            distributed.init_distributed_environment(1, 0, meeting, 0, "gloo")
        distributed.initialize_model_parallel()
        built = model_loader.utils.initialize_model(whole)
        for parameter in built.parameters():
            bytes_of(parameter).fill_(UNTOUCHED)
        loader = model_loader.get_model_loader(loading)
        built.load_weights(loader.get_all_weights(model, built))
    return built


def bytes_of(parameter: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8).set_(parameter.untyped_storage())


def outcome(folder: str) -> str:
    """`ok`, and how many bytes the weights take; or else the fault."""
    try:
        parameters = dict(load(folder).named_parameters())
        for name, it in parameters.items():
            if re.search(UNNEEDED, name) or not it.numel():
                continue
            assert (bytes_of(it) != UNTOUCHED).any(), f"{name} got no weight"
            # Codes that were taken for weights would be large.
            is_plain = (
                it.dtype == torch.bfloat16
                and it.ndim > 1
                and not re.search("scale|shape", name)
            )
            assert not (is_plain and it.abs().max() > 20), f"{name} holds codes"
        return f"ok {sum(it.nbytes for it in parameters.values())}"
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        return ascii(f"{error!r:.400}")


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    pretend_to_have_a_gpu()
    for line in sys.stdin:
        print(outcome(line.strip()), file=answers, flush=True)
