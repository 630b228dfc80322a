"""Trains small tokenizers of each kind that is written as GGUF."""

import io
import json
import pydoc_data.topics
from functools import cache
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as pre
from tokenizers.trainers import BpeTrainer
from transformers.convert_slow_tokenizer import generate_merges
from transformers.models.qwen2 import tokenization_qwen2
from transformers.models.qwen3_5 import tokenization_qwen3_5

SIZE = 1000
TEXT = pydoc_data.topics.topics["types"]
MARKS = "नमस्ते दुनिया ภาษาไทยที่นี่"
AWKWARD = [
    "Hello, world! It's 12345.678, I'LL say; we'Ve 1 22 333 4444 don't.",
    "  two leading,  two within and three trailing   ",
    "tabs\tand\t\tlines\n\n\n  \n indented\r\n\r\nend\n",
    "camelCaseWord HTTPServer's snake_case a/b//c.\n/d?!\n\n(x)=[y]",
    "naïve café Ünïcödé ½ ² Ⅷ ٣٤٥٦ 中文字符，日本語 한국어",
    MARKS,
    "🙂👩‍👩‍👧 \u00a0no-break\u2003em \u200bzero \\n \\x41 <0x41>",
]
# These start and end the text, or stand in it.
SPECIAL = ["<s>", "</s>", "<|user|>"]
WITH_SPECIAL = "a<|user|>b <|user|> c</s>\n<|nothing|>"

LLAMA3 = tokenization_qwen2.PRETOKENIZE_REGEX.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"


def by_case(ending: str, digits: str) -> str:
    start = r"[^\r\n\p{L}\p{N}]?"
    words = [f"{start}{UPPER}*{LOWER}+{ending}", f"{start}{UPPER}+{LOWER}*{ending}"]
    rest = r" ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    return "|".join([*words, digits, rest])


def split_by(pattern: str) -> Any:
    split = pre.Split(Regex(pattern), "isolated")
    return pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


GPT2 = pre.ByteLevel(add_prefix_space=False)
# By llama.cpp's names: how each splits, and whether it takes a word that is a token whole.
BYTE_LEVEL = {
    "gpt-2": (GPT2, False),
    "smollm": (pre.Sequence([pre.Digits(individual_digits=True), GPT2]), False),
    "llama-bpe": (split_by(LLAMA3), True),
    "dbrx": (split_by(LLAMA3), False),
    "qwen2": (split_by(tokenization_qwen2.PRETOKENIZE_REGEX), False),
    "qwen35": (split_by(tokenization_qwen3_5.PRETOKENIZE_REGEX), False),
    "tekken": (split_by(by_case("", r"\p{N}")), True),
    "gpt-4o": (
        split_by(by_case("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", r"\p{N}{1,3}")),
        False,
    ),
}
KINDS = [*BYTE_LEVEL, "sentencepiece", "llama2", "gemma"]


@cache
def unsplit() -> str:
    """BPE whose merges cross every boundary, so that any wrong split shows."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = BpeTrainer(
        vocab_size=SIZE - 10,
        initial_alphabet=pre.ByteLevel.alphabet(),
        max_token_length=5,
        show_progress=False,
    )
    tokenizer.train_from_iterator(AWKWARD * 200 + TEXT.splitlines(), trainer)
    model = json.loads(tokenizer.to_str())
    # No merge makes this.
    model["model"]["vocab"]["Ġtrailing"] = len(model["model"]["vocab"])
    return json.dumps(model)


def byte_level(name: str) -> Any:
    tokenizer = Tokenizer.from_str(unsplit())
    tokenizer.pre_tokenizer, tokenizer.model.ignore_merges = BYTE_LEVEL[name]
    tokenizer.decoder = decoders.ByteLevel()
    if name.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()
    return tokenizer


@cache
def pieces(adds_space: bool) -> bytes:
    """A SentencePiece model, trained as those of Llama 2 and Gemma were."""
    model, lines = io.BytesIO(), AWKWARD[:4] * 20 + TEXT.splitlines()
    if not adds_space:
        # In Gemma, no token joins a line break to other text.
        lines = "\n".join(lines).split("\n")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=SIZE - 10,
        model_type="bpe",
        byte_fallback=True,
        split_digits=True,
        add_dummy_prefix=adds_space,
        allow_whitespace_only_pieces=True,
        remove_extra_whitespaces=False,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    return model.getvalue()


def from_pieces(adds_space: bool) -> Any:
    """The same model, as transformers turns it into a `tokenizer.json`."""
    model = sentencepiece.SentencePieceProcessor(model_proto=pieces(adds_space))
    ids = {model.id_to_piece(at): at for at in range(len(model))}
    scores = {piece: model.get_score(at) for piece, at in ids.items()}
    merges = generate_merges(ids, scores)
    tokenizer = Tokenizer(
        models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    steps = [normalizers.Prepend("▁")] * adds_space + [normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    spaces = decoders.Replace("▁", " ")
    tokenizer.decoder = decoders.Sequence([spaces, decoders.ByteFallback()])
    tokenizer.add_special_tokens(["<unk>"])
    return tokenizer


def save(kind: str, folder: Path) -> Any:
    """Writes a tokenizer, and gives one of the tokenizers library that does the same."""
    is_bytes = kind in BYTE_LEVEL
    tokenizer = byte_level(kind) if is_bytes else from_pieces(kind != "gemma")
    tokenizer.add_special_tokens(SPECIAL)
    adds_bos = not is_bytes or BYTE_LEVEL[kind][1]
    if adds_bos:
        tokenizer.post_processor = processors.TemplateProcessing(
            single="<s> $A", special_tokens=[("<s>", tokenizer.token_to_id("<s>"))]
        )
    added = tokenizer.get_added_tokens_decoder().items()
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "add_bos_token": adds_bos,
        "added_tokens_decoder": {at: token.__getstate__() for at, token in added},
        "chat_template": "{% for it in messages %}<|user|>{{ it.content }}{% endfor %}",
    }
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    if kind == "sentencepiece":
        (folder / "tokenizer.model").write_bytes(pieces(True))
    else:
        tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer
