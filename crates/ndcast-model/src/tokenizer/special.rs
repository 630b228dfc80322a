//! The tokens that llama.cpp treats in its own way, by how they are spelled.

/// Some of the tokens at which llama.cpp stops, whatever the metadata says.
pub(super) const KNOWN_ENDS: [&str; 12] = [
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end_of_text|>",
    "<|endoftext|>",
    "<|end|>",
    "<|return|>",
    "<|call|>",
    "<end_of_turn>",
    "<turn|>",
    "<eos>",
    "<|tool_response>",
];

/// The special tokens that Gemma 4's answers hold, and that llama.cpp's parser must see in the text.
pub(super) const SHOWN: [&str; 7] = [
    "<|channel>",
    "<channel|>",
    "<|tool_call>",
    "<tool_call|>",
    "<|tool_response>",
    "<tool_response|>",
    "<|\"|>",
];

/// Whether, in a model of this name, special tokens take in the spaces after them.
pub(super) fn name_strips(name: &str) -> bool {
    ["phi3", "phi-3"].iter().any(|word| name.to_ascii_lowercase().contains(word))
}

/// All but these do, which the vocabulary must then have.
pub(super) const NOT_STRIPPING: [&str; 3] = ["<unk>", "<s>", "<|endoftext|>"];
