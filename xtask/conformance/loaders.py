"""Holds a quantised folder to its decoded twin: in transformers by both its paths, and in vLLM."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers
from packages import beside
from transformers.quantizers import quantizer_compressed_tensors as compressed
from transformers.quantizers import quantizer_finegrained_fp8 as finegrained

# Its own dependencies include CUDA. These are enough to load a model.
VLLM = "vllm==0.36.0 xgrammar==0.2.9 apache-tvm-ffi==0.1.11 triton==3.7.1"
VLLM_NEEDS = (
    "aiohttp blake3 cachetools cbor2 cloudpickle einops fastapi ijson jsonschema llguidance<1.8 "
    "mistral_common msgspec openai oss-harmony partial-json-parser prometheus_client py-cpuinfo "
    "pybase64 pydantic pyzmq tiktoken uvloop"
)


def load(folder: Path, **changes: Any) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder)
    getattr(config, "quantization_config", {}).update(changes)
    kind = getattr(transformers, config.architectures[0])
    model, info = kind.from_pretrained(folder, config=config, output_loading_info=True)
    assert not any(info.values()), info
    return model


def logits(model: Any) -> Any:
    # To SmolLM2 these are a sentence.
    tokens = torch.tensor([[504, 3575, 282, 4649, 314, 7042, 30, 657]])
    tokens %= model.config.get_text_config().vocab_size
    if model.config.model_type == "whisper":
        sound = torch.linspace(-1, 1, 80 * 3000).view(1, 80, -1).to(model.dtype)
        return model(sound, decoder_input_ids=tokens).logits
    more = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    return model(tokens, **more).logits


def check_on_cpu(quantized: Path, decoded: Any) -> None:
    """Its logits are those of the decoded weights, and near them if inputs are quantised too."""
    expected, model = logits(decoded), load(quantized)
    found = logits(model)
    schemes = [getattr(it, "quantization_scheme", None) for it in model.modules()]
    if any(it and it.input_activations for it in schemes):
        assert (found - expected).norm() < 0.3 * expected.norm()
        for scheme in filter(None, schemes):
            scheme.input_activations = None
        found = logits(model)
    # Llama 4's experts are then run one by one, which rounds otherwise.
    slack = 0.05 if "llama4" in model.config.model_type else 0
    assert (found - expected).norm() <= slack * expected.norm(), (
        (found - expected).abs().max()
    )


def check_for_gpu(quantized: Path, decoded: Any) -> None:
    """With a GPU, fp8 stays so. Each such tensor has its scale, and no other holds codes."""
    gpu = mock.Mock(wraps=torch)
    gpu.cuda = mock.Mock(
        is_available=lambda: True, get_device_capability=lambda: (9, 0)
    )
    with (
        mock.patch.object(compressed, "torch", gpu),
        mock.patch.object(finegrained, "torch", gpu),
    ):
        tensors = load(quantized, use_optimized_inference=True).state_dict()
    assert any(it.dtype == torch.float8_e4m3fn for it in tensors.values())
    for name, expected in decoded.state_dict().items():
        if "llama4" in decoded.config.model_type and ".experts." in name:
            continue
        found = tensors[name]
        if found.dtype == torch.float8_e4m3fn:
            scales = tensors.get(f"{name}_scale_inv")
            scales = tensors[f"{name}_scale"].view(-1, 1) if scales is None else scales
            for axis in (-2, -1):
                scales = scales.repeat_interleave(
                    found.shape[axis] // scales.shape[axis], axis
                )
            found = found.double() * scales
        torch.testing.assert_close(
            found.to(expected), expected, rtol=0.01, atol=0, msg=name
        )


@cache
def vllm() -> Any:
    command = [sys.executable, str(Path(__file__).with_name("vllm_loader.py"))]
    variables = beside("vllm", VLLM, VLLM_NEEDS) | {
        "VLLM_LOGGING_LEVEL": "ERROR",
        "VLLM_NO_USAGE_STATS": "1",
    }
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, text=True)


def in_vllm(folder: Path) -> int | str:
    """The bytes of the weights that vLLM loads, or else its fault."""
    print(folder, file=vllm().stdin, flush=True)
    said: str = vllm().stdout.readline()
    return int(said[3:]) if said.startswith("ok ") else said
