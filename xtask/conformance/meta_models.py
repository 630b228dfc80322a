"""Builds transformers' models without their weights, and says what the loader makes of them."""

import copy
import re
from typing import Any

import torch
from transformers.utils import ContextManagers


def part_for(kind: Any, config: Any) -> Any:
    """The config, or the sub-config of it that the class takes."""
    parts = [config, *(getattr(config, key) for key in config.sub_configs)]
    return next((part for part in parts if isinstance(part, kind.config_class)), config)


def build(kind: Any, config: Any) -> Any:
    """The model as `from_pretrained` has it, under `bf16`, before it reads any weight."""
    config = copy.deepcopy(part_for(kind, config))
    for part in (config, *(getattr(config, key) for key in config.sub_configs)):
        if part is not None:
            part.dtype = torch.bfloat16
    contexts = kind.get_init_context(torch.bfloat16, False, False, False, config)
    with ContextManagers(contexts):
        return kind(config)


def stated_patterns(model: Any, dtype: Any) -> set[str]:
    """Regexes for what a model, or a class, asks to have in `f32` when loaded as `dtype`."""
    globs = set(model._keep_in_fp32_modules_strict or ())
    if dtype == torch.float16:
        globs.update(model._keep_in_fp32_modules or ())
    return {glob.replace("*", ".*") for glob in globs}


def floats(model: Any) -> dict[str, Any]:
    tensors = model.state_dict().items()
    return {name: tensor for name, tensor in tensors if tensor.is_floating_point()}


def wide_names(model: Any, dtype: Any) -> set[str]:
    """The tensors of a model from `build` that the loader does not narrow to `dtype`."""
    patterns = stated_patterns(model, dtype)
    return {
        name
        for name, tensor in floats(model).items()
        if tensor.itemsize > 2 or any(re.search(pattern, name) for pattern in patterns)
    }
