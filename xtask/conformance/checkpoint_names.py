"""Finds the names under which a checkpoint may hold a transformers model's tensors."""

import re
from typing import Any

from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import (
    WeightConverter,
    WeightRenaming,
    rename_source_key,
)


def checkpoint_names(model: Any) -> dict[str, set[str]]:
    """For each of the model's names, itself and the others that the loader renames to it."""
    transforms = get_model_conversion_mapping(model)
    renamings = [t for t in transforms if isinstance(t, WeightRenaming)]
    converters = [t for t in transforms if isinstance(t, WeightConverter)]
    backwards = [t.reverse_transform() for t in reversed(renamings + converters)]
    tensors, prefix = model.state_dict(), model.base_model_prefix

    found = {name: {name} for name in tensors}
    for name in tensors:
        # A model with a head loads the checkpoint of one without.
        guesses = {name, name.removeprefix(f"{prefix}.")}
        # A checkpoint may have had any of the renamings already.
        for transform in backwards:
            guesses |= {old for new in guesses for old in apply(transform, new)}
        guesses |= {guess.removeprefix(f"{prefix}.") for guess in guesses}
        for guess in sorted(guesses):
            renamed, _ = rename_source_key(
                guess, renamings, converters, prefix, tensors
            )
            if renamed not in tensors:
                renamed, _ = rename_source_key(guess, [], [], prefix, tensors)
            if renamed in tensors and re.fullmatch(r"[\w.-]+", guess):
                found[renamed].add(guess)
    return found


def apply(transform: Any, name: str) -> set[str]:
    """The names that a transform makes of one, with expert 0 standing for all."""
    renamed, matched = transform.rename_source_key(name)
    names = {renamed}
    if matched and isinstance(transform, WeightConverter):
        first, *others = transform.target_patterns
        names.update(renamed.replace(first, other) for other in others)
    return {name.replace("*", "0") for name in names}
