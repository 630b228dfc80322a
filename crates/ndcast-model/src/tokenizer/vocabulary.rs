//! The list of tokens, and how text is cut into them.

use crate::error::{Error, Result};

/// What a token is, under llama.cpp's and SentencePiece's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Normal = 1,
    Unknown = 2,
    Control = 3,
    UserDefined = 4,
    Unused = 5,
    Byte = 6,
}

/// The score of a token that no merge makes.
pub(super) const UNMERGED: f32 = -1e9;

#[derive(Debug)]
pub(super) struct Token {
    pub(super) text: String,
    pub(super) kind: Kind,
    pub(super) score: f32,
}

/// How text becomes tokens.
#[derive(Debug)]
pub(super) enum Algorithm {
    /// BPE over bytes, after the splitting that llama.cpp calls `pre`. Each merge is two tokens and a space.
    ByteLevel { pre: &'static str, merges: Vec<String>, is_nfc: bool },
    /// The pair that makes the token of the best score is merged first.
    SentencePiece { adds_space: bool },
    /// BPE over characters, with no splitting.
    Gemma4 { merges: Vec<String> },
}

/// A token that is picked out of the text before the rest is cut up.
#[derive(Debug, serde::Deserialize)]
pub(super) struct Added {
    #[serde(default)]
    pub(super) id: usize,
    pub(super) content: String,
    #[serde(default)]
    pub(super) special: bool,
    /// Whether it takes in the spaces before it, and those after it.
    #[serde(default)]
    pub(super) lstrip: bool,
    #[serde(default)]
    pub(super) rstrip: bool,
}

#[derive(Debug)]
pub(super) struct Vocabulary {
    /// By id. Some may be absent.
    pub(super) tokens: Vec<Option<Token>>,
    pub(super) added: Vec<Added>,
    pub(super) algorithm: Algorithm,
    /// The tokens that are put before a text and after it, if the file says.
    pub(super) frame: [Option<String>; 2],
}

impl Vocabulary {
    /// Puts the added tokens among the others, and gives those that have no row of the embedding.
    pub(super) fn include_added(&mut self, rows: usize) -> Vec<&str> {
        let is_spelled = !matches!(self.algorithm, Algorithm::ByteLevel { .. });
        for Added { id, content, special, .. } in self.added.iter().filter(|it| it.id < rows) {
            self.tokens.resize_with(self.tokens.len().max(id + 1), || None);
            let own = self.tokens[*id].as_ref().filter(|it| it.text == *content);
            let looks_special = content.starts_with("<|") && content.ends_with("|>")
                || content.starts_with("<unused");
            let kind = match own.map(|it| it.kind) {
                Some(kind @ (Kind::Unknown | Kind::Byte)) => kind,
                _ if *special || looks_special => Kind::Control,
                // It stands for spaces, so it is reached by merges, and is not found in the text.
                Some(Kind::Normal) if is_spelled && content.contains('▁') => Kind::Normal,
                _ => Kind::UserDefined,
            };
            self.tokens[*id] = Some(Token {
                text: content.clone(),
                kind,
                score: own.map_or(UNMERGED, |it| it.score),
            });
        }
        self.added.iter().filter(|it| it.id >= rows).map(|it| &*it.content).collect()
    }

    pub(super) fn id_of(&self, text: &str) -> Option<usize> {
        self.tokens.iter().rposition(|token| token.as_ref().is_some_and(|it| it.text == text))
    }
}

/// Refuses a token that the model has no row for.
pub(super) fn check_id(id: usize, rows: usize) -> Result<()> {
    if id >= rows {
        return Err(Error::malformed(format_args!(
            "the tokenizer has the id {id}, but the embedding has only {rows} rows"
        )));
    }
    Ok(())
}

/// llama.cpp stops at any character that has no token, unless each byte has one.
pub(super) fn check_has_bytes(tokens: &[Option<Token>]) -> Result<()> {
    if tokens.iter().flatten().filter(|it| it.kind == Kind::Byte).count() != 256 {
        return Err(Error::unsupported(
            "the tokenizer lacks tokens for single bytes, which llama.cpp needs",
        ));
    }
    Ok(())
}
