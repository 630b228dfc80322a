//! The ways of splitting text that llama.cpp has built in, and how `tokenizer.json` spells each.

use serde_json::{Value, json};

/// One way of splitting. All end by taking the text as bytes.
pub(super) struct Pre {
    /// llama.cpp's name for it.
    pub(super) name: &'static str,
    pub(super) split: Split<'static>,
    /// Whether a word that is a token is taken whole. It is absent if that makes no difference.
    pub(super) ignores_merges: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Split<'p> {
    /// By GPT-2's pattern, which `ByteLevel` has built in.
    Gpt2,
    /// Into single digits, and then by that.
    DigitsAndGpt2,
    Pattern(&'p str),
}

const LLAMA3: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const QWEN2: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const QWEN3_5: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const TEKKEN: &str = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const GPT_4O: &str = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+";

const PRES: &[Pre] = &[
    Pre { name: "gpt-2", split: Split::Gpt2, ignores_merges: Some(false) },
    Pre { name: "smollm", split: Split::DigitsAndGpt2, ignores_merges: Some(false) },
    Pre { name: "llama-bpe", split: Split::Pattern(LLAMA3), ignores_merges: Some(true) },
    Pre { name: "dbrx", split: Split::Pattern(LLAMA3), ignores_merges: Some(false) },
    Pre { name: "qwen2", split: Split::Pattern(QWEN2), ignores_merges: Some(false) },
    Pre { name: "qwen35", split: Split::Pattern(QWEN3_5), ignores_merges: Some(false) },
    Pre { name: "tekken", split: Split::Pattern(TEKKEN), ignores_merges: Some(true) },
    // In tiktoken's vocabulary, the merges reach every token.
    Pre { name: "gpt-4o", split: Split::Pattern(GPT_4O), ignores_merges: None },
];

/// llama.cpp's other names for the same ways.
const ALIASES: [(&str, &str); 6] = [
    ("gpt-2", "phi-2 gigachat a.x-4.0 mellum exaone4"),
    ("llama-bpe", "llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2"),
    ("dbrx", "smaug-bpe"),
    ("qwen2", "deepseek-r1-qwen kormo megrez"),
    ("tekken", "pixtral"),
    ("gpt-4o", "llama4 kanana2"),
];

impl Pre {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let name = ALIASES
            .iter()
            .find(|it| it.1.split(' ').any(|alias| alias == name))
            .map_or(name, |it| it.0);
        PRES.iter().find(|it| it.name == name)
    }

    /// The `pre_tokenizer` of a `tokenizer.json`.
    pub(super) fn to_json(&self) -> Value {
        let bytes = |splits: bool| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": splits});
        let steps = match self.split {
            Split::Gpt2 => return bytes(true),
            Split::DigitsAndGpt2 => {
                [json!({"type": "Digits", "individual_digits": true}), bytes(true)]
            }
            Split::Pattern(pattern) => [
                json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false}),
                bytes(false),
            ],
        };
        json!({"type": "Sequence", "pretokenizers": steps})
    }
}

/// The steps of a normalizer, a pre-tokenizer or a post-processor, which may be a sequence of them.
pub(super) fn steps(value: &Value) -> Vec<&Value> {
    let list =
        ["pretokenizers", "normalizers", "processors"].iter().find_map(|key| value[key].as_array());
    list.map_or_else(
        || Vec::from_iter(Some(value).filter(|it| !it.is_null())),
        |all| all.iter().flat_map(steps).collect(),
    )
}

/// llama.cpp's name for exactly this splitting, if it has one.
pub(super) fn name_of(pre_tokenizer: &Value, ignores_merges: bool) -> Option<&'static str> {
    let is_bytes = |step: &Value, splits: bool| {
        step["type"] == "ByteLevel"
            && step["add_prefix_space"] == false
            && step["use_regex"].as_bool().unwrap_or(true) == splits
    };
    // The patterns match every character, so keeping only their matches is the same.
    let isolates = |step: &Value| {
        matches!(
            (step["behavior"].as_str(), step["invert"].as_bool()),
            (Some("Isolated"), Some(false)) | (Some("Removed"), Some(true))
        )
    };
    let split = match steps(pre_tokenizer)[..] {
        [bytes] if is_bytes(bytes, true) => Split::Gpt2,
        [digits, bytes]
            if digits["type"] == "Digits"
                && digits["individual_digits"] == true
                && is_bytes(bytes, true) =>
        {
            Split::DigitsAndGpt2
        }
        [split, bytes] if split["type"] == "Split" && isolates(split) && is_bytes(bytes, false) => {
            Split::Pattern(split["pattern"]["Regex"].as_str()?)
        }
        _ => return None,
    };
    PRES.iter()
        .find(|it| it.split == split && it.ignores_merges.is_none_or(|it| it == ignores_merges))
        .map(|it| it.name)
}
