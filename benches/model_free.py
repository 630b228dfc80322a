"""Quantises a model's folder with llm-compressor's `model_free_ptq`.

Usage: model_free.py [IN OUT PRESET]

Without arguments, it only imports the library.
"""

import sys

from compressed_tensors.quantization import preset_name_to_scheme
from llmcompressor import model_free_ptq

GROUP_SIZE = 64


def main(source: str, output: str, preset: str) -> None:
    scheme = preset_name_to_scheme(preset, ["Linear"])
    if scheme.weights.type == "int" and scheme.weights.group_size:
        scheme.weights.group_size = GROUP_SIZE
    left = ["model.embed_tokens", "lm_head"]
    model_free_ptq(source, output, scheme, ignore=left, device="cpu")


if __name__ == "__main__" and sys.argv[1:]:
    main(*sys.argv[1:])
