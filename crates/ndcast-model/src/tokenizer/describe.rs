//! A vocabulary, its special tokens and its chat templates, as the metadata has them.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

use super::files::Files;
use super::special::{KNOWN_ENDS, NOT_STRIPPING, SHOWN, name_strips};
use super::vocabulary::{Algorithm, Kind, Token, UNMERGED, Vocabulary};
use super::{json, sentencepiece};
use crate::error::{Error, Result};
use crate::gguf::{Setting, Settings, Transformer};

/// A tokenizer, described for llama.cpp.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tokenizer {
    /// Its keys of the metadata, and the model's name, which bears on it.
    pub settings: Settings<'static>,
    /// Where llama.cpp cannot follow it.
    pub warnings: Vec<String>,
}

impl Tokenizer {
    /// Describes the tokenizer of a model that is called `name`.
    ///
    /// # Errors
    /// If the files are missing or damaged, do not fit the model, or split text in a way that llama.cpp
    /// is not known to.
    pub fn read(mut files: Files, model: &Transformer, name: &str) -> Result<Self> {
        let rows = model.vocab_size()?;
        let is_json = files.tokenizer_json.is_some();
        let mut vocabulary = match (files.tokenizer_json.take(), &files.tokenizer_model) {
            (Some(text), _) => json::read(&text, rows, model.architecture() == "gemma4")?,
            (None, Some(bytes)) => sentencepiece::read(bytes, rows, &files)?,
            (None, None) => {
                return Err(Error::malformed(
                    "the folder has neither tokenizer.json nor tokenizer.model",
                ));
            }
        };
        let mut tokenizer = Self { settings: Settings::default(), warnings: Vec::new() };
        if let Some(first) = vocabulary.include_added(rows).first() {
            tokenizer.warnings.push(format!(
                "added tokens such as {first:?} have no row in the embedding, and are left out"
            ));
        }
        tokenizer.add_name(&vocabulary, name);
        tokenizer.add_special_tokens(&vocabulary, &files, model, is_json)?;
        tokenizer.add_vocabulary(vocabulary, rows)?;
        tokenizer.add_templates(files);
        Ok(tokenizer)
    }

    fn set(&mut self, key: &str, value: Setting<'static>) {
        self.settings.set(format!("tokenizer.ggml.{key}"), value);
    }

    fn add_name(&mut self, vocabulary: &Vocabulary, name: &str) {
        let others = || vocabulary.added.iter().filter(|it| !NOT_STRIPPING.contains(&&*it.content));
        let strips = others().next().is_some()
            && others().all(|it| it.rstrip)
            && NOT_STRIPPING.iter().chain(&["</s>"]).all(|text| vocabulary.id_of(text).is_some());
        if let Some(odd) = others().find(|it| it.lstrip || it.rstrip != strips) {
            self.warnings.push(format!(
                "tokens such as {:?} take in the spaces beside them, and in llama.cpp do not",
                odd.content
            ));
        }

        let name = match (strips, name_strips(name)) {
            (true, false) => format!("{name} (phi3)"),
            (false, true) => name.replace("-3", "3").replace('3', " 3"),
            _ => name.to_owned(),
        };
        self.settings.set("general.name", Setting::text(name));
    }

    fn add_special_tokens(
        &mut self,
        vocabulary: &Vocabulary,
        files: &Files,
        model: &Transformer,
        is_json: bool,
    ) -> Result<()> {
        let text_of = |id: usize| Some(&*vocabulary.tokens.get(id)?.as_ref()?.text);
        let numbered = |value: Option<&Value>| {
            let ids = value
                .map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice))
                .unwrap_or_default();
            Vec::from_iter(
                ids.iter()
                    .filter_map(|id| id.as_u64()?.try_into().ok())
                    .filter(|&id| text_of(id).is_some()),
            )
        };
        let id = |role: &str| {
            let key = format!("{role}_token");
            let mut named = [&files.config[&key], &files.special_tokens[&key]]
                .into_iter()
                .filter_map(|it| it.as_str().or(it["content"].as_str()));
            let numbered = || numbered(model.config().get(&format!("{key}_id"))).first().copied();
            named.find_map(|text| vocabulary.id_of(text)).or_else(numbered)
        };
        let [before, after] =
            vocabulary.frame.each_ref().map(|text| vocabulary.id_of(text.as_ref()?));
        let eos = after.or_else(|| id("eos")).ok_or_else(|| {
            Error::malformed("neither the tokenizer nor the config names an eos_token")
        })?;
        // llama.cpp would otherwise make one up.
        let bos = before.or_else(|| id("bos")).unwrap_or(eos);

        let mut ends = [files.generation.get("eos_token_id"), model.config().get("eos_token_id")]
            .map(numbered)
            .concat();
        let mut seen = HashSet::from([eos]);
        ends.retain(|&id| seen.insert(id));
        let is_known = |id: &usize| text_of(*id).is_some_and(|text| KNOWN_ENDS.contains(&text));
        ends.sort_by_key(is_known);
        if let Some(text) = ends.get(2).filter(|id| !is_known(id)).and_then(|&id| text_of(id)) {
            self.warnings.push(format!("llama.cpp has room for three tokens that end a text, so it will not stop at {text:?}"));
        }
        // A token that ends a turn in its own right is left for llama.cpp to find.
        ends.retain(|id| !is_known(id));
        let ids = [
            Some(bos),
            Some(eos),
            id("unk"),
            id("pad"),
            ends.first().copied(),
            ends.get(1).copied(),
        ];
        for (role, id) in ["bos", "eos", "unknown", "padding", "eot", "eom"].into_iter().zip(ids) {
            id.into_iter().for_each(|id| self.set(&format!("{role}_token_id"), Setting::count(id)));
        }

        let adds_bos =
            before.is_some() || files.config["add_bos_token"].as_bool().unwrap_or(!is_json);
        if !adds_bos && matches!(vocabulary.algorithm, Algorithm::Gemma4 { .. }) {
            self.warnings.push("llama.cpp starts each text of Gemma 4 with the bos_token, and this tokenizer does not".to_owned());
        }
        self.set("add_bos_token", Setting::Flag(adds_bos));
        self.set(
            "add_eos_token",
            Setting::Flag(after.is_some() || files.config["add_eos_token"] == true),
        );
        Ok(())
    }

    fn add_vocabulary(&mut self, vocabulary: Vocabulary, rows: usize) -> Result<()> {
        let Vocabulary { mut tokens, algorithm, .. } = vocabulary;
        tokens.resize_with(rows, || None);
        let filler = |id| Token { text: format!("[PAD{id}]"), kind: Kind::Unused, score: UNMERGED };
        let tokens: Vec<_> = tokens
            .into_iter()
            .enumerate()
            .map(|(id, token)| token.unwrap_or_else(|| filler(id)))
            .collect();
        let mut seen = HashSet::with_capacity(rows);
        if let Some(token) = tokens.iter().find(|token| !seen.insert(&token.text)) {
            return Err(Error::malformed(format_args!(
                "the token {:?} has two ids, which llama.cpp refuses",
                token.text
            )));
        }
        drop(seen);

        let is_gemma4 = matches!(algorithm, Algorithm::Gemma4 { .. });
        let kind = |token: &Token| if is_gemma4 && SHOWN.contains(&&*token.text) { Kind::UserDefined } else { token.kind } as i32;
        let texts =
            |texts: Vec<String>| Setting::Texts(texts.into_iter().map(Cow::Owned).collect());
        self.set("token_type", Setting::Integers(tokens.iter().map(kind).collect()));
        match algorithm {
            Algorithm::ByteLevel { pre, merges, is_nfc } => {
                self.set("model", Setting::text("gpt2"));
                self.set("pre", Setting::text(pre));
                self.set("merges", texts(merges));
                is_nfc.then(|| self.set("normalizer.nfc", Setting::Flag(true)));
            }
            Algorithm::SentencePiece { adds_space } => {
                self.set("model", Setting::text("llama"));
                self.set("pre", Setting::text("default"));
                self.set(
                    "scores",
                    Setting::Reals(tokens.iter().map(|token| token.score).collect()),
                );
                self.set("add_space_prefix", Setting::Flag(adds_space));
            }
            Algorithm::Gemma4 { merges } => {
                self.set("model", Setting::text("gemma4"));
                self.set("merges", texts(merges));
                self.set("add_space_prefix", Setting::Flag(false));
            }
        }
        self.set("tokens", texts(tokens.into_iter().map(|token| token.text).collect()));
        Ok(())
    }

    fn add_templates(&mut self, Files { mut templates, config, .. }: Files) {
        if templates.is_empty() {
            let named = |it: &Value| {
                Some((it["name"].as_str()?.to_owned(), it["template"].as_str()?.to_owned()))
            };
            templates.extend(
                config["chat_template"]
                    .as_str()
                    .map(|text| ("default".to_owned(), text.to_owned())),
            );
            templates
                .extend(config["chat_template"].as_array().into_iter().flatten().filter_map(named));
        }
        let mut names = Vec::new();
        for (name, text) in templates {
            let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
            let key = if name == "default" { String::new() } else { format!(".{name}") };
            self.settings.set(format!("tokenizer.chat_template{key}"), Setting::text(text));
            names.extend((!key.is_empty()).then_some(Cow::Owned(name)));
        }
        if !names.is_empty() {
            self.settings.set("tokenizer.chat_templates", Setting::Texts(names));
        }
    }
}
