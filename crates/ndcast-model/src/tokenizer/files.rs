//! The files of a folder that describe its tokenizer.

use serde_json::Value;

/// What a folder holds of a tokenizer. JSON that it lacks is null.
#[derive(Debug, Default)]
pub struct Files {
    /// `tokenizer.json`. transformers takes it before the next, and so do we.
    pub tokenizer_json: Option<Vec<u8>>,
    /// SentencePiece's `tokenizer.model`.
    pub tokenizer_model: Option<Vec<u8>>,
    /// `tokenizer_config.json`.
    pub config: Value,
    /// `added_tokens.json`.
    pub added_tokens: Value,
    /// `special_tokens_map.json`.
    pub special_tokens: Value,
    /// `generation_config.json`.
    pub generation: Value,
    /// The chat templates that are files of their own, by name. The usual one's is `default`.
    pub templates: Vec<(String, String)>,
}
