"""Writes the table of what each type's loader holds in `f32`, and what it ties.

Usage: model_types.py TABLE

A line has these columns, less the empty ones at its end. The regexes are searched for in a
checkpoint's own names.

1. transformers' `model_type`, or diffusers' `_class_name`.
2. What the loader holds in `f32`, when it loads as `bf16` or `f16`.
3. What more it holds in `f32` when it loads as `f16`.
4. What it makes by tying, if the outermost config has `tie_word_embeddings`.
5. `untied`, if that setting is false by default.
"""

import re
import sys
from pathlib import Path
from typing import Any

import diffusers
import huggingface_hub
import torch
import transformers
from checkpoint_names import checkpoint_names
from meta_models import UNBUILT, floats, models_of, stated_patterns, wide_names
from model_classes import config_classes, diffusers_classes, transformers_classes
from model_configs import configs
from name_patterns import covering, dotted_parts, exactly, unimplied

# Their configs refuse `tie_word_embeddings`.
NEVER_TIED = {"csm_depth_decoder_model", "dbrx"}

# Their files call a large projection `linear_gate`, which is renamed before the loader looks
# for `gate.weight`.
LINEAR_GATE = {"hy_v4", "hy_v4_vl", "hy_v4_vl_text", "hy_v4_vl_vision"}


def wide_patterns(
    model_type: str, models: list[Any], dtype: Any, known: set[str]
) -> set[str]:
    """The regexes that, with `known`, find all that stays wide under `dtype`."""
    kinds = transformers_classes()[model_type]
    stated = {p for model in kinds + models for p in stated_patterns(model, dtype)}
    if model_type in LINEAR_GATE:
        stated = {rf"\b{p}" if p == "gate.weight" else p for p in stated}
    wide, narrow = set[str](), set[str]()
    if any(wide_names(model, dtype) for model in models):
        for model in models:
            spellings, kept = checkpoint_names(model), wide_names(model, dtype)
            for name in floats(model):
                (wide if name in kept else narrow).update(spellings[name])
    missed = {n for n in wide if not any(re.search(p, n) for p in stated | known)}
    return unimplied(stated, known) | covering(missed, narrow)


def own_ties(model: Any, config_class: Any) -> dict[str, str]:
    """The source of each tensor that is tied by the outermost config, and not a sub-config."""
    ties = {}
    for path, part in model.named_modules():
        is_model = isinstance(part, transformers.PreTrainedModel)
        if is_model and type(part.config) is config_class:
            prefix = f"{path}." if path else ""
            for copy, source in part.get_expanded_tied_weights_keys().items():
                ties[prefix + copy] = prefix + source
    # Given both of a pair that it holds in two dtypes, the loader leaves them apart.
    for dtype in (torch.bfloat16, torch.float16) if ties else ():
        wide = wide_names(model, dtype)
        ties = {c: s for c, s in ties.items() if (c in wide) == (s in wide)}
    return ties


def tied_pattern(models: list[Any], config_class: Any) -> str:
    all_ties = [own_ties(model, config_class) for model in models]
    if not any(all_ties):
        return ""
    copies, needed = set[str](), set[str]()
    for model, ties in zip(models, all_ties, strict=True):
        spellings = checkpoint_names(model)
        for name, olds in spellings.items():
            if ties.get(name) in spellings and name not in ties.values():
                copies |= olds
            else:
                needed |= olds | {f"{model.base_model_prefix}.{old}" for old in olds}
    return exactly(copies, needed)


def ties_by_default(model_type: str) -> bool:
    usual = configs(model_type)[0]
    # A default of the class comes first, since some configs take the value of a sub-config.
    stated = getattr(type(usual), "tie_word_embeddings", True)
    return bool(stated and getattr(usual, "tie_word_embeddings", False))


def transformers_row(model_type: str) -> list[str]:
    models = models_of(model_type, tie_word_embeddings=model_type not in NEVER_TIED)
    always = wide_patterns(model_type, models, torch.bfloat16, set())
    f16 = wide_patterns(model_type, models, torch.float16, always)
    tied = tied_pattern(models, config_classes()[model_type])
    untied = "untied" if tied and not ties_by_default(model_type) else ""
    return [model_type, "|".join(sorted(always)), "|".join(sorted(f16)), tied, untied]


def diffusers_row(name: str) -> list[str]:
    """diffusers casts every other float, whatever `__init__` made of it, and ties nothing."""
    kinds = diffusers_classes()[name]
    parts = {part for kind in kinds for part in kind._keep_in_fp32_modules or ()}
    return [name, dotted_parts(parts)]


def main() -> None:
    huggingface_hub.constants.HF_HUB_OFFLINE = True
    transformers.logging.set_verbosity_error()
    rows = [transformers_row(model_type) for model_type in transformers_classes()]
    rows += [diffusers_row(name) for name in diffusers_classes()]
    assert len({row[0] for row in rows}) == len(rows)

    heading = (
        f"# Written by `cargo xtask model-types` from transformers "
        f"{transformers.__version__} and diffusers {diffusers.__version__}."
    )
    lines = [heading, *("\t".join(row).rstrip("\t") for row in sorted(rows))]
    table = Path(sys.argv[1])
    table.parent.mkdir(parents=True, exist_ok=True)
    table.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    print(f"{len(rows)} types. Known only by their class attributes:")
    for model_type, library in UNBUILT.items():
        print(f"  {model_type}, which needs {library}")


if __name__ == "__main__":
    main()
