//! The tensors that have a row for each token: the embedding, and the heads that may be tied to it.

use serde_json::Value;

use super::names::Shapes;
use crate::architecture::Architecture;
use crate::role::{Role, split};

const SIZE_KEY: &str = "vocab_size";
const TIE_KEY: &str = "tie_word_embeddings";
/// Where a multimodal model keeps its language model's settings.
const TEXT_KEY: &str = "text_config";

/// What the embedding of tokens is called, if a model has other embeddings of its size.
const EMBEDDINGS: [&str; 5] = ["shared", "embed_tokens", "wte", "word_embeddings", "embed_in"];
/// What a head that the file leaves out may be called.
const HEADS: &str = "lm_head lm_head.decoder cls.predictions.decoder proj_out embed_out vocab_projector \
                     decoder output_projection text_model.lm_head";

/// A value that a model's config must be given.
#[derive(Debug)]
pub struct ConfigEdit {
    /// The key of the object that holds it, unless that is the outermost.
    pub within: Option<&'static str>,
    /// Its own key.
    pub key: &'static str,
    /// The new value.
    pub value: Value,
}

/// Tensors that a loader takes to be one, and of which an adapter has changed some.
#[derive(Debug)]
pub struct Tie {
    /// The name of the embedding.
    pub embedding: String,
    /// The names of those that are tied to it.
    pub heads: Vec<String>,
    /// How the config unties them. There is no way, if that would untie other tensors too.
    pub untying: Option<Vec<ConfigEdit>>,
}

#[derive(Debug)]
pub(super) struct Vocabulary<'b> {
    config: &'b Value,
    architecture: Architecture,
    pub(super) embedding: Option<&'b str>,
    /// The number of the embedding's rows in the base.
    pub(super) size: Option<usize>,
}

impl<'b> Vocabulary<'b> {
    pub(super) fn new(config: &'b Value, shapes: &Shapes<'b>) -> Self {
        let architecture = Architecture::of(config);
        let stated = config[TEXT_KEY][SIZE_KEY].as_u64().or(config[SIZE_KEY].as_u64());
        let is_table = |(name, shape): &(&&str, &&[usize])| {
            matches!(shape, [rows, _] if stated.is_none_or(|size| size == *rows as u64))
                && Role::of(split(name).0) == Role::Embedding
                && !architecture.ties(name)
        };
        let tables: Vec<_> = shapes.iter().filter(is_table).map(|(&name, _)| name).collect();
        let named = |leaf| tables.iter().find(|name| split(split(name).0).1 == leaf);
        let only = tables.first().filter(|_| tables.len() == 1 && stated.is_some());
        let embedding = EMBEDDINGS.into_iter().find_map(named).or(only).copied();
        Self { config, architecture, embedding, size: embedding.map(|name| shapes[name][0]) }
    }

    /// Whether a loader makes this tensor of another.
    pub(super) fn ties(&self, name: &str) -> bool {
        self.architecture.ties(name) || (name == "lm_head.weight" && self.is_tied_by_own_code())
    }

    fn is_tied_by_own_code(&self) -> bool {
        !self.architecture.is_known() && self.config[TIE_KEY] == true
    }

    /// The tensors of the base that are tied to the embedding; or else the head that it leaves out.
    pub(super) fn tied_heads(&self, shapes: &Shapes<'_>) -> Vec<String> {
        let Some(embedding) = self.embedding else { return Vec::new() };
        let stored =
            shapes.iter().filter(|(name, shape)| **shape == shapes[embedding] && self.ties(name));
        let mut heads: Vec<_> = stored.map(|(&name, _)| name.to_owned()).collect();
        if heads.is_empty() {
            let within =
                embedding.starts_with("language_model.").then_some("language_model.lm_head");
            let names =
                within.into_iter().chain(HEADS.split(' ')).map(|head| format!("{head}.weight"));
            heads.extend(names.filter(|name| self.ties(name)).take(1));
        }
        heads
    }

    /// Whether the model's class, if the config names it, uses its embedding for more than its input.
    pub(super) fn has_head(&self) -> bool {
        let class = self.config["architectures"][0].as_str().unwrap_or_default();
        let is_bare = class.ends_with("Model") && !class.contains("Head");
        !(is_bare || class.ends_with("Classification") || class.ends_with("QuestionAnswering"))
    }

    /// Whether an encoder and a decoder may share the embedding, whatever the head.
    pub(super) fn is_shared_inside(&self) -> bool {
        self.config["is_encoder_decoder"] == true
    }

    pub(super) fn untying(&self) -> Option<Vec<ConfigEdit>> {
        let setting = |within| ConfigEdit { within, key: TIE_KEY, value: false.into() };
        let inner = self.config[TEXT_KEY].is_object().then(|| setting(Some(TEXT_KEY)));
        let can_untie = self.architecture.ties_one_tensor() || self.is_tied_by_own_code();
        can_untie.then(|| [setting(None)].into_iter().chain(inner).collect())
    }

    /// The settings that say that there are now `size` tokens.
    pub(super) fn resizing(&self, size: usize) -> Vec<ConfigEdit> {
        let has_text = self.config[TEXT_KEY].is_object();
        let outer = (!has_text || self.config[SIZE_KEY].is_number()).then_some(None);
        let places = outer.into_iter().chain(has_text.then_some(Some(TEXT_KEY)));
        places.map(|within| ConfigEdit { within, key: SIZE_KEY, value: size.into() }).collect()
    }
}
