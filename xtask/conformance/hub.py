"""Fetches the files of a model from the Hugging Face hub."""

from pathlib import Path

import huggingface_hub


def download(model: str, *files: str) -> Path:
    """The folder of the model in the hub's cache, which holds links to its files."""
    paths = [
        huggingface_hub.hf_hub_download(model, file) for file in ("config.json", *files)
    ]
    return Path(paths[0]).parent


def smollm2(size: str) -> Path:
    files = ["model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    return download(f"HuggingFaceTB/SmolLM2-{size}-Instruct", *files)


def minilm() -> Path:
    files = ["model.safetensors", "modules.json", "1_Pooling/config.json"]
    files += ["sentence_bert_config.json", "tokenizer.json", "tokenizer_config.json"]
    return download("sentence-transformers/all-MiniLM-L6-v2", *files)
