//! What is known of each type of model. Two tables hold most of it.

use std::collections::HashMap;
use std::sync::LazyLock;

use ndcast_dtype::DType;
use regex::RegexSet;
use serde_json::Value;

use crate::role::split;

/// A line for each type, made by `cargo xtask model-types`. Tabs part its columns:
///
/// 0. the type;
/// 1. a regex for the tensors that are loaded as `f32`;
/// 2. one for those that are loaded as `f32` only in an `f16` model;
/// 3. one for those that are tied to another tensor;
/// 4. `untied`, if they are tied only where the config asks.
const LOADING: &str = include_str!("loading.tsv");

const TRAITS: &str = include_str!("traits.txt");

/// A property of a type of model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trait {
    /// `quantizes`: transformers has been seen to decode its quantised layers.
    /// `cargo xtask conformance quantized-models` runs each such type.
    Quantizes,
    /// `reads-weight`: its code looks for a layer's `weight`, which a packed layer lacks.
    ReadsWeight,
    /// `conv1d`: its projections are `Conv1D`, which stores a weight as inputs by outputs.
    Conv1d,
    /// `experts-by-input`: its stacked experts are stored as inputs by outputs.
    ExpertsByInput,
    /// `splits-stacks`: its stacked experts are loaded one by one too.
    SplitsStacks,
    /// `reads-only-stacks`: that holds for vLLM, but not for transformers.
    ReadsOnlyStacks,
    /// `linear-experts`: under compressed-tensors, transformers takes its experts only one by one, as layers.
    LinearExperts,
    /// `mxfp4-stacks`: its stacked experts have a layout of their own in MXFP4.
    Mxfp4Stacks,
    /// `whisper-names`: its head is `proj_out`, and vLLM spells its layers as it does Whisper's.
    WhisperNames,
    /// `own-linear`: its layers have a class of their own, which transformers gives no scales in `fp8-block`.
    OwnLinear,
}

const TRAIT_NAMES: [(Trait, &str); 10] = [
    (Trait::Quantizes, "quantizes"),
    (Trait::ReadsWeight, "reads-weight"),
    (Trait::Conv1d, "conv1d"),
    (Trait::ExpertsByInput, "experts-by-input"),
    (Trait::SplitsStacks, "splits-stacks"),
    (Trait::ReadsOnlyStacks, "reads-only-stacks"),
    (Trait::LinearExperts, "linear-experts"),
    (Trait::Mxfp4Stacks, "mxfp4-stacks"),
    (Trait::WhisperNames, "whisper-names"),
    (Trait::OwnLinear, "own-linear"),
];

/// Whether a config's `model_type` has a trait.
pub fn has_trait(model_type: &str, wanted: Trait) -> bool {
    traits_of(model_type).any(|name| TRAIT_NAMES.contains(&(wanted, name)))
}

/// Whether vLLM has been seen to fail on a scheme in this type. `not-in-vllm:` lists how their names begin.
pub(crate) fn fails_in_vllm(model_type: &str, scheme: &str) -> bool {
    let lists = traits_of(model_type).filter_map(|word| word.strip_prefix("not-in-vllm:"));
    lists.flat_map(|list| list.split(',')).any(|start| scheme.starts_with(start))
}

fn traits_of(model_type: &str) -> impl Iterator<Item = &'static str> + use<> {
    static ROWS: LazyLock<Rows> = LazyLock::new(|| rows(TRAITS, ' '));
    ROWS.get(model_type).copied().unwrap_or_default().split(' ')
}

/// Whether a module has the name of one of the projections that are `Conv1D` in GPT-2.
pub(crate) fn is_conv1d_name(module: &str) -> bool {
    ["c_attn", "c_fc", "c_proj", "q_attn"].contains(&split(module).1)
}

/// Whether llama.cpp interleaves the two halves of each head of Q and K in this architecture.
pub fn interleaves_rows(architecture: &str) -> bool {
    let architectures = "llama arcee arctic baichuan chameleon deci deepseek granite granitemoe internlm2 \
                         minicpm mistral3 olmo smollm3 xverse";
    architectures.split(' ').any(|name| name == architecture)
}

/// Each line of a table, by its first column.
type Rows = HashMap<&'static str, &'static str>;

fn rows(table: &'static str, separator: char) -> Rows {
    let lines = table.lines().filter(|line| !line.starts_with('#') && !line.is_empty());
    lines.filter_map(|line| Some((line.split(separator).next()?, line))).collect()
}

/// What transformers or diffusers does as it loads a model, and the models that it is made of.
#[derive(Debug)]
pub struct Architecture {
    is_known: bool,
    always_f32: RegexSet,
    f32_under_f16: RegexSet,
    tied: RegexSet,
}

impl Architecture {
    /// `config` is null if there is none.
    pub fn of(config: &Value) -> Self {
        static ROWS: LazyLock<Rows> = LazyLock::new(|| rows(LOADING, '\t'));
        let rows: Vec<_> =
            type_names(config).iter().filter_map(|name| ROWS.get(name).copied()).collect();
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
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    /// Whether the loader holds this tensor in `f32` when the model is `dtype`.
    pub fn keeps_in_f32(&self, name: &str, dtype: DType) -> bool {
        dtype.bits() < 32
            && (self.always_f32.is_match(name)
                || (dtype != DType::BF16 && self.f32_under_f16.is_match(name)))
    }

    /// Whether the loader makes this tensor from another, so that a file need not hold it.
    pub fn ties(&self, name: &str) -> bool {
        self.tied.is_match(name)
    }

    /// Whether it ties just one tensor, so that a config which unties the head changes nothing else.
    pub(crate) fn ties_one_tensor(&self) -> bool {
        matches!(self.tied.patterns(), [only] if !only.contains(['|', '+', '*']))
    }
}

fn column(line: &str, at: usize) -> &str {
    line.split('\t').nth(at).unwrap_or_default()
}

/// transformers' name for a model's type, or else diffusers'.
pub fn type_name(config: &Value) -> Option<&str> {
    config["model_type"].as_str().or(config["_class_name"].as_str())
}

/// The types of a model and of the models that it is made of, sorted.
pub(crate) fn type_names(config: &Value) -> Vec<&str> {
    let mut names = Vec::new();
    add_type_names(config, &mut names);
    names.sort_unstable();
    names.dedup();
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
    let rows: Vec<_> = LOADING.lines().filter(|line| !line.starts_with('#')).collect();
    assert!(rows.len() > 500);
    for row in rows {
        RegexSet::new([1, 2, 3].map(|at| column(row, at))).unwrap();
    }
}

#[test]
fn every_trait_is_known() {
    for word in rows(TRAITS, ' ').values().flat_map(|row| row.split_whitespace().skip(1)) {
        let is_list = word.strip_prefix("not-in-vllm:").is_some_and(|list| !list.is_empty());
        assert!(is_list || TRAIT_NAMES.iter().any(|&(_, name)| name == word), "{word}");
    }
}
