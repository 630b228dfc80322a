//! Reading `tokenizer.json`.

use std::collections::HashMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::pre::{self, steps};
use super::vocabulary::{
    Added, Algorithm, Kind, Token, UNMERGED, Vocabulary, check_has_bytes, check_id,
};
use crate::error::{Error, Result, check_limit};

/// As a tree, JSON takes many times the memory of its text.
const MAX_STEP_LEN: usize = 1 << 20;

#[derive(Deserialize)]
struct File<'j> {
    #[serde(default)]
    added_tokens: Vec<Added>,
    #[serde(borrow)]
    normalizer: Option<&'j RawValue>,
    pre_tokenizer: Option<&'j RawValue>,
    post_processor: Option<&'j RawValue>,
    model: Model<'j>,
}

#[derive(Deserialize)]
struct Model<'j> {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    vocab: &'j RawValue,
    merges: Option<Vec<Merge>>,
    #[serde(default)]
    byte_fallback: bool,
    #[serde(default)]
    ignore_merges: bool,
    unk_token: Option<String>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
}

/// Two tokens with a space between them. A file has that, or a pair.
struct Merge(String);

/// Reads a tokenizer for an embedding of so many `rows`. If `is_gemma4`, llama.cpp follows its merges as they are.
pub(super) fn read(text: &[u8], rows: usize, is_gemma4: bool) -> Result<Vocabulary> {
    let invalid = |error: serde_json::Error| {
        Error::malformed(format_args!("tokenizer.json is invalid: {error}"))
    };
    let file: File<'_> = serde_json::from_slice(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text))
        .map_err(invalid)?;
    let tree = |raw: Option<&RawValue>| {
        let text = raw.map_or("null", RawValue::get);
        check_limit(text.len(), MAX_STEP_LEN, "bytes in a step of the tokenizer")?;
        serde_json::from_str::<Value>(text).map_err(invalid)
    };
    let Model {
        kind,
        vocab,
        merges,
        byte_fallback,
        ignore_merges,
        unk_token,
        continuing_subword_prefix,
        end_of_word_suffix,
    } = file.model;
    let has_affixes =
        [continuing_subword_prefix, end_of_word_suffix].iter().flatten().any(|it| !it.is_empty());
    let Some(merges) =
        merges.filter(|_| kind.as_deref().is_none_or(|it| it == "BPE") && !has_affixes)
    else {
        return Err(Error::unsupported(
            "the tokenizer is not plain BPE, which is all that is written as GGUF",
        ));
    };
    let (normalizer, pre_tokenizer) = (tree(file.normalizer)?, tree(file.pre_tokenizer)?);
    let unknown = || {
        Error::unsupported(format_args!(
            "llama.cpp is not known to split text as this tokenizer does: its normalizer is {normalizer}, and its pre_tokenizer {pre_tokenizer}"
        ))
    };

    let merges: Vec<_> = merges.into_iter().map(|merge| merge.0).collect();
    let ids: HashMap<String, usize> = serde_json::from_str(vocab.get()).map_err(invalid)?;
    let mut scores = HashMap::new();
    let algorithm = if byte_fallback {
        match adds_space(&normalizer, &pre_tokenizer)
            .filter(|_| !ignore_merges)
            .ok_or_else(unknown)?
        {
            false if is_gemma4 && !merges.iter().any(|it| joins_lines(it)) => {
                Algorithm::Gemma4 { merges }
            }
            adds_space => {
                scores = scores_of(&merges, &ids)?;
                Algorithm::SentencePiece { adds_space }
            }
        }
    } else {
        let pre = pre::name_of(&pre_tokenizer, ignore_merges).ok_or_else(unknown)?;
        match steps(&normalizer)[..] {
            [] => Algorithm::ByteLevel { pre, merges, is_nfc: false },
            [only] if only["type"] == "NFC" => Algorithm::ByteLevel { pre, merges, is_nfc: true },
            _ => return Err(unknown()),
        }
    };

    let len = ids.values().max().map_or(Ok(0), |&last| check_id(last, rows).map(|()| last + 1))?;
    let mut tokens = Vec::from_iter(std::iter::repeat_with(|| None).take(len));
    for (text, id) in ids {
        let kind = match text.strip_prefix("<0x").and_then(|rest| rest.strip_suffix('>')) {
            Some(hex) if byte_fallback && hex.len() == 2 && u8::from_str_radix(hex, 16).is_ok() => {
                Kind::Byte
            }
            _ if byte_fallback && unk_token.as_ref() == Some(&text) => Kind::Unknown,
            _ => Kind::Normal,
        };
        if tokens[id]
            .replace(Token { text, kind, score: scores.get(&id).copied().unwrap_or(UNMERGED) })
            .is_some()
        {
            return Err(Error::malformed(format_args!("two tokens have the id {id}")));
        }
    }
    if byte_fallback {
        check_has_bytes(&tokens)?;
    }
    Ok(Vocabulary {
        tokens,
        added: file.added_tokens,
        algorithm,
        frame: frame(&tree(file.post_processor)?)?,
    })
}

/// Whether a merge joins a line break to other text, which llama.cpp never does for Gemma 4.
fn joins_lines(merge: &str) -> bool {
    merge.contains('\n') && merge.contains(|it| it != '\n' && it != ' ')
}

/// Whether a space goes before the text, if these steps only spell spaces as SentencePiece does.
fn adds_space(normalizer: &Value, pre_tokenizer: &Value) -> Option<bool> {
    let replaces = |step: &Value| {
        step["type"] == "Replace" && step["pattern"]["String"] == " " && step["content"] == "▁"
    };
    // No space is left by then.
    let is_idle = |step: &&Value| {
        step["type"] == "Split" && step["pattern"]["String"] == " " && step["invert"] == false
    };
    match (&steps(normalizer)[..], &steps(pre_tokenizer)[..]) {
        ([only], splits) if replaces(only) && splits.iter().all(is_idle) => Some(false),
        ([first, second], [])
            if first["type"] == "Prepend" && first["prepend"] == "▁" && replaces(second) =>
        {
            Some(true)
        }
        ([], [only])
            if only["type"] == "Metaspace"
                && only["replacement"] == "▁"
                && only["split"] == false =>
        {
            Some(only["prepend_scheme"] != "never")
        }
        _ => None,
    }
}

/// Scores by id under which llama.cpp, which joins any two tokens that make a third, follows the merges.
fn scores_of(merges: &[String], ids: &HashMap<String, usize>) -> Result<HashMap<usize, f32>> {
    // Each token that is made, with the rank of its first merge and the number of them.
    let mut made = HashMap::<usize, (usize, usize)>::new();
    for (rank, merge) in merges.iter().enumerate() {
        let id = ids
            .get(&merge.replacen(' ', "", 1))
            .ok_or_else(|| Error::malformed(format_args!("the merge {merge:?} makes no token")))?;
        made.entry(*id).or_insert((rank, 0)).1 += 1;
    }
    let is_incomplete = |(text, id): &(&String, &usize)| {
        let splits = || {
            text.char_indices()
                .skip(1)
                .filter(|&(at, _)| ids.contains_key(&text[..at]) && ids.contains_key(&text[at..]))
        };
        made.get(id).is_some_and(|&(_, count)| text.len() > 1024 || count < splits().count())
    };
    if let Some((text, _)) = ids.iter().filter(is_incomplete).min() {
        return Err(Error::unsupported(format_args!(
            "llama.cpp would make the token {text:?} by merges that this tokenizer lacks"
        )));
    }
    Ok(made.into_iter().map(|(id, (rank, _))| (id, -(rank as f32))).collect())
}

/// The tokens that a post-processor puts before a text and after it.
fn frame(post_processor: &Value) -> Result<[Option<String>; 2]> {
    let unknown = || {
        Error::unsupported(format_args!(
            "llama.cpp has nothing like the tokenizer's post_processor {post_processor}"
        ))
    };
    let template = match steps(post_processor)
        .into_iter()
        .filter(|it| it["type"] != "ByteLevel")
        .collect::<Vec<_>>()[..]
    {
        [] => return Ok([None, None]),
        [only] => only["single"].as_array().ok_or_else(unknown)?,
        _ => return Err(unknown()),
    };
    let pieces: Vec<_> = template
        .iter()
        .map(|piece| piece["SpecialToken"]["id"].as_str().map(str::to_owned))
        .collect();
    match &pieces[..] {
        [None] => Ok([None, None]),
        [before @ Some(_), None] => Ok([before.clone(), None]),
        [None, after @ Some(_)] => Ok([None, after.clone()]),
        [before @ Some(_), None, after @ Some(_)] => Ok([before.clone(), after.clone()]),
        _ => Err(unknown()),
    }
}

impl<'de> Deserialize<'de> for Merge {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(String::new()))
    }
}

impl<'de> Visitor<'de> for Merge {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a merge of two tokens")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, pair: A) -> Result<Self, A::Error> {
        let pair = <[String; 2]>::deserialize(de::value::SeqAccessDeserializer::new(pair))?;
        // A space in a token is spelled as it is among bytes.
        Ok(Self(pair.map(|token| token.replace(' ', "Ġ")).join(" ")))
    }
}
