"""PyTorch's and torchao's scaled casts of one matrix, laid out as in src/scheme.rs."""

import mmap
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor

ROWS, COLS = 128, 1024
AFFINE_SCALE, AFFINE_ZERO = 0.0007, 3
BF16, FP8 = torch.bfloat16, torch.float8_e4m3fn

Tensors = tuple[torch.Tensor, ...]


@dataclass
class Scheme:
    library: str
    wide: torch.dtype
    # The dtype and shape of the codes, and of the scales.
    codes: tuple[torch.dtype, list[int]]
    scales: tuple[torch.dtype, list[int]]
    encode: Callable[[torch.Tensor], Tensors]
    decode: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def symmetric(codes: torch.dtype, scale: torch.dtype, rows: int, cols: int) -> Scheme:
    """A scale for each block of so many rows and columns."""
    blocks = [ROWS // rows, rows, COLS // cols, cols]
    limit = 448 if codes == FP8 else 127

    def encode(x: torch.Tensor) -> Tensors:
        x = x.view(blocks)
        scales = (x.abs().amax((1, 3), keepdim=True) / limit).to(scale)
        quotients = (x / scales).clamp(-limit, limit)
        return (quotients if codes == FP8 else quotients.round()).to(codes), scales

    def decode(codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        return (codes.to(scale) * scales).to(BF16)

    grid = [blocks[0], 1, blocks[2], 1]
    return Scheme("PyTorch", BF16, (codes, blocks), (scale, grid), encode, decode)


def microscaling(element: torch.dtype) -> Scheme:
    mode = mx_tensor.ScaleCalculationMode.EVEN
    return Scheme(
        "torchao",
        BF16,
        (FP8, [ROWS, COLS]) if element == FP8 else (torch.uint8, [ROWS, COLS // 2]),
        (torch.float8_e8m0fnu, [ROWS, COLS // 32]),
        lambda x: mx_tensor.to_mx(x, element, 32, mode)[::-1],
        lambda codes, scales: mx_tensor.to_dtype(codes, scales, element, 32, BF16),
    )


def nvfp4(multiplier: float) -> Scheme:
    whole = torch.tensor(multiplier)
    return Scheme(
        "torchao",
        BF16,
        (torch.uint8, [ROWS, COLS // 2]),
        (FP8, [ROWS, COLS // 16]),
        lambda x: nvfp4_tensor.nvfp4_quantize(x, 16, whole)[::-1],
        lambda codes, scales: nvfp4_tensor.NVFP4Tensor(
            codes, scales, 16, BF16, whole
        ).dequantize(),
    )


def read(
    memory: mmap.mmap, dtype: torch.dtype, shape: list[int], offset: int = 0
) -> torch.Tensor:
    count = torch.Size(shape).numel()
    return torch.frombuffer(memory, dtype=dtype, count=count, offset=offset).view(shape)


def affine(memory: mmap.mmap, way: str) -> Callable[[], Tensors]:
    if way == "encode":
        x, scale = read(memory, torch.float32, [ROWS, COLS]), torch.tensor(AFFINE_SCALE)
        return lambda: (
            torch.quantize_per_tensor(x, AFFINE_SCALE, AFFINE_ZERO, torch.qint8),
            scale,
        )
    codes = torch._make_per_tensor_quantized_tensor(
        read(memory, torch.int8, [ROWS, COLS]), AFFINE_SCALE, AFFINE_ZERO
    )
    return lambda: (codes.dequantize(),)


def prepare(memory: mmap.mmap, request: list[str]) -> dict[str, Callable[[], Tensors]]:
    """Each rival's way to encode or decode the source. They allocate their results."""
    way, multiplier, name = request[0], float(request[1]), " ".join(request[2:])
    if name == "affine i8":
        return {"PyTorch": affine(memory, way)}
    scheme = {
        "fp8 tensor": symmetric(FP8, BF16, ROWS, COLS),
        "fp8 channel": symmetric(FP8, BF16, 1, COLS),
        "fp8 block": symmetric(FP8, torch.float32, 128, 128),
        "int8 channel": symmetric(torch.int8, BF16, 1, COLS),
        "mxfp8": microscaling(FP8),
        "mxfp4": microscaling(torch.float4_e2m1fn_x2),
        "nvfp4": nvfp4(multiplier),
    }.get(name)
    if scheme is None:
        return {}

    def decode(codes: torch.Tensor, scales: torch.Tensor) -> Tensors:
        return (scheme.decode(codes, scales),)

    job: Callable[..., Tensors]
    if way == "encode":
        job, inputs = scheme.encode, [read(memory, scheme.wide, [ROWS, COLS])]
    else:
        codes = read(memory, *scheme.codes)
        job, inputs = decode, [codes, read(memory, *scheme.scales, codes.nbytes)]
    jobs = {scheme.library: partial(job, *inputs)}
    torch.compiler.reset()
    compiled = partial(torch.compile(job, dynamic=False), *inputs)
    try:
        compiled()
    except torch._dynamo.exc.BackendCompilerFailed:
        print(f"torch.compile cannot {way} {name} for the CPU", file=sys.stderr)
        return {**jobs}
    return {**jobs, f"{scheme.library}, compiled": compiled}


def store(memory: mmap.mmap, offset: int, results: Tensors) -> None:
    """Copies results into the target, one after another, to be checked."""
    for result in results:
        plain = result.int_repr() if result.is_quantized else result
        data = plain.reshape(-1).view(torch.uint8).numpy().tobytes()
        memory[offset : offset + len(data)] = data
        offset += len(data)
