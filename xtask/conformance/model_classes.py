"""Finds the model classes of each type that transformers and diffusers know."""

import importlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import diffusers
import transformers
from transformers.models.auto import modeling_auto

# Cannot be imported without torchaudio.
UNIMPORTABLE = "modeling_higgs_audio_v2_tokenizer.py"


def import_files(library: ModuleType, glob: str) -> None:
    root = Path(library.__path__[0])
    for path in sorted(root.glob(glob)):
        if path.name == UNIMPORTABLE:
            assert "_keep_in_fp32" not in path.read_text(encoding="utf-8"), path
        elif not path.stem.endswith(("__init__", "_utils")):
            parts = path.relative_to(root.parent).with_suffix("").parts
            # Some modules look for kernels on the hub.
            with mock.patch("huggingface_hub.constants.HF_HUB_OFFLINE", True):
                importlib.import_module(".".join(parts))


def by_name(kinds: Iterable[Any]) -> list[Any]:
    return sorted(set(kinds), key=lambda kind: (kind.__name__, kind.__module__))


def descendants(base: Any) -> list[Any]:
    children = base.__subclasses__()
    return by_name(children + [kind for c in children for kind in descendants(c)])


@cache
def config_classes() -> dict[str, Any]:
    """The config class of each `model_type`, those of sub-configs included."""
    import_files(transformers, "models/**/configuration_*.py")
    kinds = descendants(transformers.PreTrainedConfig)
    stated = {kind.model_type: kind for kind in kinds if kind.model_type}
    return stated | dict(transformers.CONFIG_MAPPING.items())


@cache
def transformers_classes() -> dict[str, list[Any]]:
    """For each `model_type`, the models of its config and those that an auto class picks."""
    import_files(transformers, "models/**/modeling_*.py")
    base = transformers.PreTrainedModel
    concrete = [k for k in descendants(base) if k.__init__ is not base.__init__]

    picked_for = defaultdict(set)
    for title, mapping in vars(modeling_auto).items():
        if title.startswith("MODEL_") and title.endswith("_MAPPING_NAMES"):
            for model_type, names in mapping.items():
                for name in [names] if isinstance(names, str) else names:
                    picked_for[name].add(model_type)
    # It only wraps the models of the types that it is picked for.
    del picked_for["JevForDecision"]

    return {
        model_type: [
            kind
            for kind in concrete
            if getattr(kind.config_class, "model_type", None) == config.model_type
            or model_type in picked_for[kind.__name__]
        ]
        for model_type, config in config_classes().items()
    }


@cache
def diffusers_classes() -> dict[str, list[Any]]:
    """The classes of each `_class_name`. A class that has moved is there twice."""
    for folder in ("models", "pipelines", "modular_pipelines"):
        import_files(diffusers, f"{folder}/**/*.py")
    classes = defaultdict(list)
    for kind in descendants(diffusers.ModelMixin):
        classes[kind.__name__].append(kind)
    return dict(classes)
