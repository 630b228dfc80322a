//! An architecture's own keys, with what llama.cpp assumes where a file has none.

use std::fmt::Display;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::gguf::families::{FAMILIES, Family};
use crate::gguf::settings::{Setting, Settings};

/// Keys that change what llama.cpp does, and have no match in a config. `.` starts one of the architecture's own.
const UNMATCHED: [&str; 3] =
    [".embedding_length_out", ".rope.section_order", "prism.hadamard.version"];

pub(super) struct Keys<'k> {
    pub(super) family: &'static Family,
    settings: &'k Settings<'k>,
}

impl<'k> Keys<'k> {
    pub(super) fn new(settings: &'k Settings<'k>) -> Result<Self> {
        let name = settings.text("general.architecture").unwrap_or_default();
        let is_mixtral =
            name == "llama" && settings.own_count("expert_count").is_some_and(|it| it > 0);
        let is_it = |family: &&Family| {
            family.architecture == name && is_mixtral == (family.model_type == "mixtral")
        };
        let family = FAMILIES.iter().find(is_it).ok_or_else(|| {
            let mut known = Vec::from_iter(FAMILIES.iter().map(|it| it.architecture));
            known.dedup();
            Error::unsupported(format_args!(
                "the architecture {name:?} cannot be written as a folder; these can: {}",
                known.join(", ")
            ))
        })?;

        let keys = Self { family, settings };
        let is_set = |key: &&str| {
            key.strip_prefix('.').map_or(settings.get(key), |own| settings.own(own)).is_some()
        };
        match (UNMATCHED.into_iter().find(is_set), settings.text("general.type")) {
            (_, Some(kind)) if kind != "model" => {
                Err(Error::unsupported(format_args!("it holds no model: its type is {kind:?}")))
            }
            (Some(key), _) => {
                Err(keys
                    .differs(format_args!("it has nothing like {:?}", key.trim_start_matches('.'))))
            }
            _ if keys.get("attention.causal") == false => {
                Err(keys.differs("its attention is always causal"))
            }
            _ => Ok(keys),
        }
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.settings.own(key).is_some()
    }

    /// The value of a key, or null.
    pub(super) fn get(&self, key: &str) -> Value {
        let assumed = || self.family.assumed.iter().find(|it| it.0 == key).map(|it| it.1).into();
        self.settings.own(key).map_or_else(assumed, json_of)
    }

    /// Likewise, for one layer of a key that may have a value for each.
    pub(super) fn of_layer(&self, key: &str, layer: usize) -> Value {
        let value = self.get(key);
        value.get(layer).cloned().unwrap_or(value)
    }

    pub(super) fn count(&self, key: &str) -> Option<usize> {
        self.get(key).as_f64().filter(|it| *it >= 1.0).map(|it| it as usize)
    }

    pub(super) fn real(&self, key: &str) -> Option<f64> {
        self.get(key).as_f64().filter(|it| *it > 0.0)
    }

    /// The error for a key that llama.cpp needs too.
    pub(super) fn lacks(&self, key: &str) -> Error {
        Error::malformed(format_args!(
            "the metadata has no valid {}.{key}",
            self.family.architecture
        ))
    }

    /// The refusal of a model that transformers would not run as llama.cpp does.
    pub(super) fn differs(&self, what: impl Display) -> Error {
        let name = self.family.architecture;
        Error::unsupported(format_args!(
            "transformers would run this {name} model differently from llama.cpp: {what}"
        ))
    }
}

/// A list of one number, again and again, is that number.
pub(super) fn json_of(setting: &Setting<'_>) -> Value {
    match setting {
        Setting::Count(count) => (*count).into(),
        Setting::Real(real) => decimal(*real).into(),
        Setting::Flag(flag) => (*flag).into(),
        Setting::Text(text) => (**text).into(),
        Setting::Integers(all) if all.iter().all(|it| *it == all[0]) => all.first().copied().into(),
        Setting::Integers(all) => all.clone().into(),
        Setting::Flags(all) => all.clone().into(),
        Setting::Reals(_) | Setting::Texts(_) => Value::Null,
    }
}

/// The number of the fewest digits that an `f32` stands for, such as 1e-5.
pub(super) fn decimal(real: f32) -> f64 {
    real.to_string().parse().expect("a float's text is a float")
}
