"""Writes transformers' defaults for each type of model that is converted to GGUF."""

import dataclasses
import json
import re
import sys
from pathlib import Path
from typing import Any

import transformers

FOLDER = Path(__file__).parents[2] / "crates/ndcast-model/src/gguf"


def model_types() -> list[str]:
    return re.findall(r'model_type: "(\w+)"', (FOLDER / "families.rs").read_text())


def defaults(model_type: str) -> dict[str, Any]:
    """The settings that the tables name, and whose defaults depend on no others."""
    config = transformers.AutoConfig.for_model(model_type)
    tables = "".join(path.read_text() for path in FOLDER.glob("*.rs"))
    stated = {
        field.name: field.default
        for field in dataclasses.fields(config)
        if isinstance(field.default, int | float | str) and f'"{field.name}"' in tables
    }
    return {**dict(sorted(stated.items())), "default_rope": config.rope_parameters}


if __name__ == "__main__":
    rows = [f'"{name}": {json.dumps(defaults(name))}' for name in sorted(model_types())]
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(rows) + "\n}\n")
