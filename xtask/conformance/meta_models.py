"""Builds transformers' models without their weights, and says what the loader makes of them."""

import copy
import re
from contextlib import suppress
from typing import Any

import torch
from model_classes import transformers_classes
from model_configs import configs
from transformers.utils import ContextManagers

# These need a library that we do not install, so only their class attributes are read.
UNBUILT = {
    "dinat": "natten",
    "edgetam": "timm",
    "edgetam_vision_model": "timm",
    "fast_vlm": "timm",
    "gemma3n": "timm",
    "gemma3n_vision": "timm",
    "higgs_audio_v2_tokenizer": "torchaudio",
    "layoutlmv2": "detectron2",
    "pe_audio_video": "timm",
    "pe_audio_video_encoder": "timm",
    "pe_video": "timm",
    "pe_video_encoder": "timm",
    "perception_lm": "timm",
    "timm_backbone": "timm",
    "timm_wrapper": "timm",
}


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


def models_of(model_type: str, **settings: Any) -> list[Any]:
    """Each class of the type under each config that it accepts."""
    kinds = transformers_classes()[model_type]
    if model_type in UNBUILT or not kinds:
        return []
    models: list[Any] = []
    for config in configs(model_type, **settings):
        count = len(models)
        for kind in kinds:
            # Some classes take only one of the configs, or are only a part of another.
            with suppress(AssertionError, AttributeError, TypeError, ValueError):
                models.append(build(kind, config))
        assert len(models) > count, f"no class takes a config of {model_type}"
    unseen = set(kinds) - {type(part) for model in models for part in model.modules()}
    assert not unseen, f"{model_type} needs a line in model_configs.py for {unseen}"
    return models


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
