//! A folder's tokenizer files, from a GGUF file's metadata.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::pre::Pre;
use super::special::{KNOWN_ENDS, NOT_STRIPPING, name_strips};
use super::vocabulary::Kind;
use crate::error::{Error, Result, check_limit};
use crate::gguf::{Setting, Settings};

/// These bound the work of trying every split of every token.
const MAX_TOKEN_LEN: usize = 1024;
const MAX_MERGES_LEN: usize = 100_000_000;

/// The architectures for which transformers ignores how `tokenizer.json` splits, and the way that it takes.
const IMPOSED: [(&str, &str); 2] = [("qwen2", "qwen2"), ("qwen35moe", "qwen35")];

/// The tokenizer of a GGUF file, as a folder would have it.
#[derive(Debug)]
#[non_exhaustive]
pub struct RestoredTokenizer {
    /// Each file's path within the folder, and its bytes.
    pub files: Vec<(String, Vec<u8>)>,
    /// The special tokens' ids, for `config.json`.
    pub config: Map<String, Value>,
}

/// A tokenizer's keys.
struct Keys<'k> {
    settings: &'k Settings<'k>,
    /// `gpt2`, `llama` or `gemma4`.
    model: &'k str,
    /// Absent unless it works on bytes.
    pre: Option<&'static Pre>,
    tokens: &'k [Cow<'k, str>],
    ids: HashMap<&'k str, usize>,
    kinds: &'k [i32],
}

#[derive(Serialize)]
struct File<'f> {
    #[serde(flatten)]
    steps: Value,
    added_tokens: Vec<Added<'f>>,
    model: Model<'f>,
}

#[derive(Serialize)]
#[expect(clippy::struct_excessive_bools, reason = "it is the file's own record")]
struct Added<'a> {
    id: usize,
    content: &'a str,
    single_word: bool,
    lstrip: bool,
    rstrip: bool,
    normalized: bool,
    special: bool,
}

#[derive(Serialize)]
struct Model<'m> {
    #[serde(flatten)]
    options: Value,
    #[serde(serialize_with = "numbered")]
    vocab: &'m [Cow<'m, str>],
    merges: Vec<[&'m str; 2]>,
}

fn numbered<S: Serializer>(tokens: &[Cow<'_, str>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(tokens.iter().zip(0_usize..))
}

impl RestoredTokenizer {
    /// Makes the files with which transformers gives llama.cpp's token ids.
    ///
    /// # Errors
    /// If the tokenizer is missing or damaged, or splits text in a way that is not in the table.
    pub fn new(settings: &Settings<'_>) -> Result<Self> {
        let keys = &Keys::new(settings)?;
        let text_of = |role| keys.id(role).map(|id| &*keys.tokens[id]);
        let described = json!({
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_max_length": settings.own_count("context_length"),
            "model_input_names": ["input_ids", "attention_mask"],
            "clean_up_tokenization_spaces": false,
            "bos_token": text_of("bos"), "eos_token": text_of("eos"), "unk_token": text_of("unknown"), "pad_token": text_of("padding"),
        });
        let ids = |eos: Value| json!({"bos_token_id": keys.id("bos"), "eos_token_id": eos, "pad_token_id": keys.id("padding")});
        let pretty = |value: &Value| format!("{value:#}\n").into_bytes();
        let mut files = vec![
            (
                "tokenizer.json".to_owned(),
                serde_json::to_vec(&keys.file()?).expect("its keys are text"),
            ),
            ("tokenizer_config.json".to_owned(), pretty(&described)),
            ("generation_config.json".to_owned(), pretty(&ids(keys.ends().into()))),
        ];
        files.extend(templates(settings)?);
        let Value::Object(config) = ids(keys.id("eos").into()) else {
            unreachable!("it is made as one")
        };
        Ok(Self { files, config })
    }
}

fn templates(settings: &Settings<'_>) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    for (key, setting) in &settings.0 {
        let (Some(rest), Setting::Text(text)) =
            (key.strip_prefix("tokenizer.chat_template"), setting)
        else {
            continue;
        };
        let is_a_word = |name: &str| {
            (1..=100).contains(&name.len())
                && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_' || it == b'-')
        };
        let path = match rest.strip_prefix('.') {
            None if rest.is_empty() => "chat_template.jinja".to_owned(),
            None => continue,
            Some(name) if is_a_word(name) => format!("additional_chat_templates/{name}.jinja"),
            Some(name) => {
                return Err(Error::malformed(format_args!(
                    "a chat template is called {name:?}, which cannot be a file's name"
                )));
            }
        };
        files.push((path, text.as_bytes().to_vec()));
    }
    Ok(files)
}

fn lacks(key: &str) -> Error {
    Error::malformed(format_args!("the metadata has no valid tokenizer.ggml.{key}"))
}

impl<'k> Keys<'k> {
    fn new(settings: &'k Settings<'k>) -> Result<Self> {
        let model = settings.text("tokenizer.ggml.model").ok_or_else(|| lacks("model"))?;
        let unknown = |key, name| {
            Error::unsupported(format_args!(
                "there is no known tokenizer.json for the tokenizer.ggml.{key} {name:?}"
            ))
        };
        let pre = match (model, settings.text("tokenizer.ggml.pre").unwrap_or("default")) {
            ("llama" | "gemma4", _) => None,
            ("gpt2", name) => Some(Pre::named(name).ok_or_else(|| unknown("pre", name))?),
            _ => return Err(unknown("model", model)),
        };
        let architecture = settings.text("general.architecture");
        if let Some((name, own)) = IMPOSED
            .iter()
            .find(|(name, own)| architecture == Some(name) && pre.is_none_or(|it| it.name != *own))
        {
            return Err(Error::unsupported(format_args!(
                "transformers splits the text of any {name} model as {own:?} does, and this tokenizer does not"
            )));
        }
        let Some(Setting::Texts(tokens)) = settings.get("tokenizer.ggml.tokens") else {
            return Err(lacks("tokens"));
        };
        let kinds = match settings.get("tokenizer.ggml.token_type") {
            Some(Setting::Integers(kinds)) if kinds.len() == tokens.len() => &kinds[..],
            Some(_) => return Err(lacks("token_type")),
            None => &[],
        };
        let mut ids = HashMap::with_capacity(tokens.len());
        if let Some((token, _)) =
            tokens.iter().zip(0..).find(|&(token, id)| ids.insert(&**token, id).is_some())
        {
            return Err(Error::malformed(format_args!("the token {token:?} has two ids")));
        }
        Ok(Self { settings, model, pre, tokens, ids, kinds })
    }

    fn get(&self, key: &str) -> Option<&'k Setting<'k>> {
        self.settings.get(&format!("tokenizer.ggml.{key}"))
    }

    fn flag(&self, key: &str, default: bool) -> bool {
        self.get(key).map_or(default, |it| *it == Setting::Flag(true))
    }

    fn is(&self, id: usize, kind: Kind) -> bool {
        self.kinds.get(id).copied().unwrap_or(Kind::Normal as i32) == kind as i32
    }

    /// The id of the token in a role, such as `bos`.
    fn id(&self, role: &str) -> Option<usize> {
        let id = match self.get(&format!("{role}_token_id")) {
            Some(Setting::Count(id)) => Some(*id as usize),
            _ => ["unknown", "bos", "eos"]
                .iter()
                .position(|it| *it == role)
                .filter(|_| self.model == "llama"),
        };
        // transformers would pick an ordinary token out of the text, once it had a role.
        id.filter(|&id| {
            id < self.tokens.len()
                && (role == "eos"
                    || self.flag(&format!("add_{role}_token"), false)
                    || !self.is(id, Kind::Normal))
        })
    }

    /// The tokens at which llama.cpp stops.
    fn ends(&self) -> Vec<usize> {
        // In gpt-oss's answers, `<|end|>` ends only one channel.
        let is_end = |text: &&&str| **text != "<|end|>" || !self.ids.contains_key("<|call|>");
        let known = KNOWN_ENDS.iter().filter(is_end).filter_map(|text| self.ids.get(text).copied());
        let mut ends = Vec::new();
        for id in ["eos", "eot", "eom"].into_iter().filter_map(|role| self.id(role)).chain(known) {
            ends.extend((!ends.contains(&id)).then_some(id));
        }
        ends
    }

    fn file(&self) -> Result<File<'k>> {
        let ignores_merges = self.pre.is_some_and(|it| it.ignores_merges == Some(true));
        let mut steps = self.pre.map_or_else(|| self.spelling_steps(), |pre| self.byte_steps(pre));
        steps["version"] = "1.0".into();
        steps["post_processor"] = self.frame(
            self.model == "gemma4"
                || self.flag("add_bos_token", self.pre.is_none() || ignores_merges),
        );
        let unknown = self.id("unknown").filter(|_| self.pre.is_none()).map(|id| &*self.tokens[id]);
        let options = json!({"type": "BPE", "unk_token": unknown, "fuse_unk": unknown.is_some(), "byte_fallback": self.pre.is_none(), "ignore_merges": ignores_merges});
        let merges =
            if self.model == "llama" { self.merges_by_score()? } else { self.listed_merges()? };
        Ok(File {
            steps,
            added_tokens: self.added(),
            model: Model { options, vocab: self.tokens, merges },
        })
    }

    fn byte_steps(&self, pre: &Pre) -> Value {
        let decoder = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
        json!({"normalizer": self.flag("normalizer.nfc", false).then(|| json!({"type": "NFC"})), "pre_tokenizer": pre.to_json(), "decoder": decoder})
    }

    /// Spaces are spelled as SentencePiece spells them.
    fn spelling_steps(&self) -> Value {
        let replace = |old: &str, new: &str| json!({"type": "Replace", "pattern": {"String": old}, "content": new});
        let (mut normalizers, mut decoders) = (
            vec![replace(" ", "▁")],
            vec![replace("▁", " "), json!({"type": "ByteFallback"}), json!({"type": "Fuse"})],
        );
        if self.model == "llama" && self.flag("add_space_prefix", true) {
            normalizers.insert(0, json!({"type": "Prepend", "prepend": "▁"}));
            decoders.push(json!({"type": "Strip", "content": " ", "start": 1, "stop": 0}));
        }
        let lines = json!({"type": "Split", "pattern": {"Regex": r"\n+"}, "behavior": "Isolated", "invert": false});
        let joins_lines =
            |token: &Cow<'_, str>| token.contains('\n') && token.contains(|it| it != '\n');
        json!({
            "normalizer": {"type": "Sequence", "normalizers": normalizers},
            "pre_tokenizer": (self.model == "gemma4" && self.tokens.iter().any(joins_lines)).then_some(lines),
            "decoder": {"type": "Sequence", "decoders": decoders},
        })
    }

    /// The post-processor, which puts tokens before a text and after it.
    fn frame(&self, adds_bos: bool) -> Value {
        let (before, after) = (
            self.id("bos").filter(|_| adds_bos),
            self.id("eos").filter(|_| self.flag("add_eos_token", false)),
        );
        let special = |id: usize| json!({"SpecialToken": {"id": self.tokens[id], "type_id": 0}});
        let framed = |name: &str| {
            Vec::from_iter(
                before
                    .map(special)
                    .into_iter()
                    .chain([json!({"Sequence": {"id": name, "type_id": 0}})])
                    .chain(after.map(special)),
            )
        };
        let described = |id: usize| {
            (
                self.tokens[id].to_string(),
                json!({"id": self.tokens[id], "ids": [id], "tokens": [self.tokens[id]]}),
            )
        };
        let pair = [framed("A"), framed("B")].concat();
        json!({"type": "TemplateProcessing", "single": framed("A"), "pair": pair, "special_tokens": Map::from_iter(before.into_iter().chain(after).map(described))})
    }

    /// The tokens that llama.cpp picks out of the text.
    fn added(&self) -> Vec<Added<'k>> {
        let strips = self.settings.text("general.name").is_some_and(name_strips);
        let added = self.tokens.iter().enumerate().filter_map(|(id, content)| {
            let special = self.is(id, Kind::Control)
                || self.is(id, Kind::Unknown)
                || KNOWN_ENDS.contains(&&**content);
            let rstrip = strips && !NOT_STRIPPING.contains(&&**content);
            let is_found_anyway = content == "</s>" && self.model != "gemma4";
            (special || is_found_anyway || self.is(id, Kind::UserDefined)).then_some(Added {
                id,
                content,
                single_word: false,
                lstrip: false,
                rstrip,
                normalized: false,
                special,
            })
        });
        added.filter(|it| !it.content.is_empty()).collect()
    }

    fn listed_merges(&self) -> Result<Vec<[&'k str; 2]>> {
        let Some(Setting::Texts(merges)) = self.get("merges") else { return Err(lacks("merges")) };
        let pair = |merge: &'k Cow<'_, str>| {
            let (at, _) = merge.match_indices(' ').find(|&(at, _)| at > 0)?;
            let pair = [&merge[..at], &merge[at + 1..]];
            // The tokenizers library refuses a file with a merge of anything but tokens.
            [pair[0], pair[1], &pair.concat()]
                .iter()
                .all(|it| self.ids.contains_key(it))
                .then_some(pair)
        };
        Ok(merges.iter().filter_map(pair).collect())
    }

    /// Every split of a token into two, those of the best score first.
    fn merges_by_score(&self) -> Result<Vec<[&'k str; 2]>> {
        let scores = match self.get("scores") {
            Some(Setting::Reals(scores)) if scores.len() == self.tokens.len() => scores,
            _ => return Err(lacks("scores")),
        };
        let mut order =
            Vec::from_iter((0..self.tokens.len()).filter(|&id| self.is(id, Kind::Normal)));
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let (mut merges, mut len) = (Vec::new(), 0);
        for token in order.into_iter().map(|id| &*self.tokens[id]) {
            check_limit(token.len(), MAX_TOKEN_LEN, "bytes in a token")?;
            let first = merges.len();
            let splits =
                token.char_indices().skip(1).map(|(at, _)| <[&str; 2]>::from(token.split_at(at)));
            merges.extend(splits.filter(|pair| pair.iter().all(|it| self.ids.contains_key(it))));
            // Of a token's own merges, transformers takes the one with the longer start first.
            merges[first..].reverse();
            len += (merges.len() - first) * token.len();
            check_limit(len, MAX_MERGES_LEN, "bytes of merges")?;
        }
        Ok(merges)
    }
}
