"""Builds tiny `f32` models of any type, which still have every kind of tensor of a full one."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from meta_models import build, models_of, wide_names
from model_classes import diffusers_classes
from model_configs import Settings
from name_patterns import Parts, split

# The most that a setting may be, by the first of these that its name matches.
LIMITS = {
    r"token_(id|index|offset)$": 1,
    r"n_group$|topk_group|expert_group$|n_groups|o_groups": 1,
    r"heads$|n_head$|per_tok|top_?k|moe_k$": 2,
    r"experts$|expert_num$|num_filters": 4,
    r"rope_head_dim|nope_head_dim": 8,
    r"head_dim|head_size|d_head|d_kv|dim_head": 16,
    r"": 32,
}
DEPTH = r"layers$|n_layer$|depth$|blocks$"
DEPTHS = [2, 4, 8, 16]

WIDENING = {"block_out_channels": [32] * 5 + [64]}
AXES = {"axes_dims": [4, 6, 6]}

# What must be otherwise once a config is shrunk. A dot leads into a sub-config.
SPECIAL: dict[str, Settings] = {
    "AutoencoderKLMiniMaxH3": WIDENING,
    "AutoencoderKLMiniMaxH3Audio": {"encoder_dim": 4, "decoder_dim": 128},
    "AutoencoderKLMiniMaxH3Image": WIDENING,
    "AutoencoderKLPH3Image": WIDENING,
    "Kandinsky5Transformer3DModel": AXES,
    "Kandinsky6SRTransformer3DModel": AXES,
    "Kandinsky6Transformer3DModel": AXES,
    "KandinskyS2VTransformer3DModel": AXES,
    "Krea2Transformer2DModel": {"axes_dims_rope": [4, 6, 6]},
    "WanAnimateTransformer3DModel": {"in_channels": 36},
    "WanVACETransformer3DModel": {"vace_layers": [0]},
    "apertus1p5": {"audio_token_offset": 33, "text_config.vocab_size": 65},
    "ernie4_5_vl_moe": {"text_config.rope_parameters.mrope_section": [3, 3, 2]},
    "ernie4_5_vl_moe_text": {"rope_parameters.mrope_section": [3, 3, 2]},
    "esmfold2": {
        "single_inputs_size": 97,
        "atom_encoder.num_uid_rope_pairs": 2,
        "structure_head.diffusion_module.atom_encoder.num_uid_rope_pairs": 2,
    },
    "glm5_next": {"text_config.index_kpool": 2},
    "glm5_next_text": {"index_kpool": 2},
    "hy_v4_vl": {"text_config.rope_parameters.mrope_section": [2, 1, 1]},
    "hy_v4_vl_text": {"rope_parameters.mrope_section": [2, 1, 1]},
    "kolibri1_1": {"index_num_heads": 1},
    "kyutai_speech_to_text": {
        "codec_config.codebook_dim": 16,
        "codec_config.vector_quantization_hidden_dimension": 16,
    },
    "musicgen": {"audio_encoder.sampling_rate": 24000},
    "musicgen_melody": {"audio_encoder.sampling_rate": 24000},
    "nemo_speechlm": {"audio_config.diarization_config.chunk_length": 64},
    "reformer": {"axial_pos_embds_dim": [16, 16]},
}

# The arguments that have no default.
REQUIRED: dict[str, Settings] = {
    "RFD4ProteinaAutoencoder": {
        "atom37_mask": [[True] * 37] * 32,
        "allowed_residue_types": [[True] * 32] * 7,
    }
}


def shrunk(settings: Settings, depth: int) -> Settings:
    depths = {
        n
        for key, n in settings.items()
        if re.search(DEPTH, str(key)) and type(n) is int
    }

    def shrink(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return value if "label" in key else shrunk(value, depth)
        if isinstance(value, list | tuple):
            by_layer = len(value) in depths
            return [shrink(key, item) for item in value[: depth if by_layer else None]]
        if type(value) is not int:
            return value
        if re.search(DEPTH, key):
            return min(value, depth)
        return min(
            value, next(n for words, n in LIMITS.items() if re.search(words, key))
        )

    return {key: shrink(str(key), value) for key, value in settings.items()}


def adjusted(settings: Settings, changes: Settings) -> Settings:
    for path, value in changes.items():
        *outer, key = path.split(".")
        part = settings
        for step in outer:
            part = part[step]
        part[key] = value
    return settings


def kinds(names: Any) -> set[Parts]:
    """The names, without their layers' numbers."""
    return set(map(split, names))


def smallest(
    name: str, make: Callable[[Settings], Any], settings: Settings, needed: set[Parts]
) -> Any:
    """The shallowest model that has the `needed` tensors, with every float random."""

    def cut_to(depth: int) -> Any:
        model = make(adjusted(shrunk(settings, depth), SPECIAL.get(name, {})))
        lacking = needed - kinds(model.state_dict())
        assert not lacking, f"a tiny {name} lacks {lacking}"
        return model

    for depth in DEPTHS:
        # A config may well name a layer that is gone.
        with suppress(Exception):
            return randomised(cut_to(depth))
    return randomised(cut_to(sys.maxsize))


def randomised(model: Any) -> Any:
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.normal_()
    return model


def from_settings(full: Any, settings: Settings) -> Any:
    config = type(full.config).from_dict(settings)
    return type(full)._from_config(config, dtype=torch.float32)


def tiny_version(kind: Any, **settings: Any) -> Any:
    """A tiny model of one of transformers' classes."""
    full = build(kind, kind.config_class(**settings))
    make, needed = partial(from_settings, full), kinds(full.state_dict())
    return smallest(full.config.model_type, make, full.config.to_dict(), needed)


def transformers_models(model_type: str) -> Iterator[Any]:
    """As few of the type's classes as have all of its `f32` tensors among them."""
    models = [(m, kinds(wide_names(m, torch.float16))) for m in models_of(model_type)]
    models.sort(key=lambda pair: (-len(pair[1]), -len(kinds(pair[0].state_dict()))))
    seen: set[Parts] = set()
    for index, (full, wide) in enumerate(models):
        if index == 0 or wide - seen:
            seen |= wide
            make = partial(from_settings, full)
            yield smallest(model_type, make, full.config.to_dict(), wide)


def diffusers_model(name: str) -> Any:
    kind = diffusers_classes()[name][0]
    parameters = inspect.signature(kind).parameters.values()
    usual = {p.name: p.default for p in parameters if p.default is not p.empty}
    usual |= REQUIRED.get(name, {})
    with torch.device("meta"):
        full = kind(**usual)
    parts = set(kind._keep_in_fp32_modules or ())
    wide = [name for name in full.state_dict() if parts & set(name.split("."))]
    return smallest(name, lambda settings: kind(**settings), usual, kinds(wide))


def tiny_models(name: str) -> list[Any]:
    if name in diffusers_classes():
        return [diffusers_model(name)]
    return list(transformers_models(name))
