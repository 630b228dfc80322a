//! Reading SentencePiece's `tokenizer.model`.

use prost::Message;
use serde_json::Value;

use super::files::Files;
use super::vocabulary::{Added, Algorithm, Kind, Token, Vocabulary, check_has_bytes, check_id};
use crate::error::{Error, Result};

const BPE: i32 = 2;

#[derive(Message)]
struct Model {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, required, tag = "2")]
    trainer: Trainer,
    #[prost(message, required, tag = "3")]
    normalizer: Normalizer,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(int32, tag = "3")]
    kind: i32,
}

#[derive(Message)]
struct Trainer {
    #[prost(int32, tag = "3")]
    algorithm: i32,
    #[prost(bool, tag = "24")]
    puts_space_last: bool,
}

#[derive(Message)]
struct Normalizer {
    #[prost(bytes = "vec", tag = "2")]
    character_map: Vec<u8>,
    #[prost(bool, optional, tag = "3", default = "true")]
    adds_space: Option<bool>,
    #[prost(bool, optional, tag = "4", default = "true")]
    trims_spaces: Option<bool>,
}

/// Reads a model for an embedding of so many `rows`. The other `files` give its added tokens.
pub(super) fn read(bytes: &[u8], rows: usize, files: &Files) -> Result<Vocabulary> {
    let Model { pieces, trainer, normalizer } = Model::decode(bytes).map_err(|error| {
        Error::malformed(format_args!("tokenizer.model is not SentencePiece's: {error}"))
    })?;
    if trainer.algorithm != BPE {
        return Err(Error::unsupported(
            "the tokenizer is not plain BPE, which is all that is written as GGUF",
        ));
    }
    if trainer.puts_space_last || normalizer.trims_spaces() || !normalizer.character_map.is_empty()
    {
        return Err(Error::unsupported(
            "the tokenizer normalises its text, and llama.cpp does not",
        ));
    }
    check_id(pieces.len().saturating_sub(1), rows)?;

    let token = |Piece { text, score, kind }| {
        let kinds = [Kind::Unknown, Kind::Control, Kind::UserDefined, Kind::Unused, Kind::Byte];
        let kind = kinds.into_iter().find(|&it| it as i32 == kind).unwrap_or(Kind::Normal);
        // llama.cpp looks for such a token in the text as it is.
        let text = if kind == Kind::UserDefined { text.replace('▁', " ") } else { text };
        Some(Token { text, kind, score })
    };
    let tokens: Vec<_> = pieces.into_iter().map(token).collect();
    check_has_bytes(&tokens)?;

    let members = |object: &Value| object.as_object().cloned().unwrap_or_default();
    let listed = members(&files.added_tokens).into_iter().filter_map(|(content, id)| {
        Some(Added {
            id: id.as_u64()?.try_into().ok()?,
            content,
            special: false,
            lstrip: false,
            rstrip: false,
        })
    });
    let described = members(&files.config["added_tokens_decoder"]).into_iter();
    let described = described.filter_map(|(id, token)| {
        Some(Added { id: id.parse().ok()?, ..serde_json::from_value(token).ok()? })
    });
    // The model's own user-defined tokens are listed there too.
    let is_new = |added: &Added| {
        added.special
            || tokens
                .get(added.id)
                .and_then(Option::as_ref)
                .is_none_or(|it| it.text != added.content.replace('▁', " "))
    };
    let added = listed.chain(described).filter(is_new).collect();
    let adds_space = normalizer.adds_space() && files.config["add_prefix_space"] != false;
    Ok(Vocabulary {
        tokens,
        added,
        algorithm: Algorithm::SentencePiece { adds_space },
        frame: [None, None],
    })
}
