//! What transformers and diffusers do with each type of model as they load it.

use ndcast_dtype::DType;
use regex::RegexSet;
use serde_json::Value;

/// A line for each type, made by `cargo xtask model-types`. Its columns are the type; a pattern for
/// the names that are loaded as `f32`; one for those that are so only in an `f16` model; one for
/// those that are tied to another tensor; and `untied` if they are so only where the config asks.
const TABLE: &str = include_str!("types.tsv");

/// The table's rules for a model, and for the models that it is made of.
pub(crate) struct ModelType {
    is_known: bool,
    always_f32: RegexSet,
    f32_under_f16: RegexSet,
    tied: RegexSet,
}

impl ModelType {
    /// `config` is null if there is none.
    pub(crate) fn of(config: &Value) -> Self {
        let names = type_names(config);
        let is_named = |line: &&str| names.binary_search(&column(line, 0)).is_ok();
        let rows: Vec<_> = TABLE.lines().filter(is_named).collect();
        let own = rows.iter().copied().find(|row| Some(column(row, 0)) == type_name(config));
        let patterns = |rows: &[&str], at| {
            let patterns = rows.iter().map(|row| column(row, at)).filter(|it| !it.is_empty());
            RegexSet::new(patterns).expect("a test compiles every pattern")
        };

        let stated = [config, &config["text_config"]].map(|it| it["tie_word_embeddings"].as_bool());
        let ties = |row: &&str| match stated {
            [None, None] => column(row, 4) != "untied",
            _ => !stated.contains(&Some(false)),
        };
        // A model that brings its own code may not be loaded as the table says.
        let is_known = own.is_some() && config["auto_map"].is_null();
        Self {
            is_known,
            always_f32: patterns(&rows, 1),
            f32_under_f16: patterns(&rows, 2),
            tied: patterns(own.filter(ties).as_slice(), 3),
        }
    }

    /// Whether the table describes the code that loads the model.
    pub(crate) fn is_known(&self) -> bool {
        self.is_known
    }

    /// Whether the loader holds this tensor in `f32` when the model is `dtype`.
    pub(crate) fn keeps_in_f32(&self, name: &str, dtype: DType) -> bool {
        dtype.bits() < 32
            && (self.always_f32.is_match(name)
                || (dtype != DType::BF16 && self.f32_under_f16.is_match(name)))
    }

    /// Whether the loader makes this tensor from another, so that a file need not hold it.
    pub(crate) fn ties(&self, name: &str) -> bool {
        self.tied.is_match(name)
    }
}

fn column(line: &str, at: usize) -> &str {
    line.split('\t').nth(at).unwrap_or_default()
}

/// transformers' name for a model's type, or else diffusers'.
pub(crate) fn type_name(config: &Value) -> Option<&str> {
    config["model_type"].as_str().or(config["_class_name"].as_str())
}

/// The types of a model and of the models that it is made of, sorted.
pub(crate) fn type_names(config: &Value) -> Vec<&str> {
    let mut names = Vec::new();
    add_type_names(config, &mut names);
    names.sort_unstable();
    names
}

fn add_type_names<'c>(config: &'c Value, names: &mut Vec<&'c str>) {
    names.extend(type_name(config));
    for part in config.as_object().into_iter().flat_map(|members| members.values()) {
        add_type_names(part, names);
    }
}

#[test]
fn every_pattern_compiles() {
    let rows: Vec<_> = TABLE.lines().filter(|line| !line.starts_with('#')).collect();
    assert!(rows.len() > 500);
    for row in rows {
        RegexSet::new([1, 2, 3].map(|at| column(row, at))).unwrap();
    }
}
