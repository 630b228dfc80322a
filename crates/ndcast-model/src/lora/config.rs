//! The settings in `adapter_config.json`.

use serde_json::Value;

use crate::error::{Error, Result, check_limit};
use crate::quantized::Patterns;

/// The settings that are read here, and those that do not bear on a merge: the tensors show which
/// modules were chosen, and the rest is for training. Any other must be unset.
const KNOWN: &str = "peft_type task_type r lora_alpha rank_pattern alpha_pattern use_rslora use_dora \
    fan_in_fan_out modules_to_save init_lora_weights bias lora_bias ensure_weight_tying \
    target_modules exclude_modules layers_to_transform layers_pattern \
    auto_mapping base_model_name_or_path revision peft_version inference_mode runtime_config \
    lora_dropout merge_weights eva_config corda_config astra_config loftq_config lora_ga_config \
    megatron_core qalora_group_size";

/// The ways to start an adapter that leave its base as it was. PiSSA, LoftQ and others change the base.
const PLAIN_STARTS: [&str; 5] = ["gaussian", "eva", "orthogonal", "nora", "mica"];

/// The tasks whose models have no language-modelling head, and the modules that PEFT saves whole for each.
const TASKS: [(&str, &[&str]); 4] = [
    ("SEQ_CLS", &["classifier", "score"]),
    ("TOKEN_CLS", &["classifier", "score"]),
    ("QUESTION_ANS", &["qa_outputs"]),
    ("FEATURE_EXTRACTION", &[]),
];

const MOST_PATTERNS: usize = 10_000;

pub(super) struct Config {
    ranks: ByModule,
    alphas: ByModule,
    is_rank_stabilized: bool,
    pub(super) is_dora: bool,
    pub(super) fan_in_fan_out: bool,
    /// Whether the task is one that uses the base's language-modelling head, if it has one.
    pub(super) uses_head: bool,
    saved_modules: Vec<String>,
}

impl Config {
    pub(super) fn new(json: &Value) -> Result<Self> {
        check_is_plain_lora(json)?;
        let flag = |key: &str| match json[key] {
            Value::Null => Ok(false),
            ref value => value.as_bool().ok_or_else(|| invalid(key)),
        };
        let task = TASKS.iter().find(|(task, _)| json["task_type"] == *task);
        let listed: Option<Vec<String>> = serde_json::from_value(json["modules_to_save"].clone())
            .map_err(|_| invalid("modules_to_save"))?;
        let mut saved_modules = listed.unwrap_or_default();
        check_limit(saved_modules.len(), MOST_PATTERNS, "modules to save")?;
        saved_modules.extend(task.iter().flat_map(|it| it.1).map(|&name| name.to_owned()));
        Ok(Self {
            ranks: ByModule::new(json, "r", "rank_pattern")?,
            alphas: ByModule::new(json, "lora_alpha", "alpha_pattern")?,
            is_rank_stabilized: flag("use_rslora")?,
            is_dora: flag("use_dora")?,
            fan_in_fan_out: flag("fan_in_fan_out")?,
            uses_head: task.is_none(),
            saved_modules,
        })
    }

    /// What the product of a module's matrices is multiplied by. They have this `rank`.
    pub(super) fn scale(&self, module: &str, rank: usize) -> Result<f64> {
        let stated = self.ranks.of(module)?;
        if stated != rank as f64 || rank == 0 {
            return Err(Error::malformed(format_args!(
                "its rank is {rank}, where the adapter's config says {stated}"
            )));
        }
        Ok(self.alphas.of(module)? / if self.is_rank_stabilized { stated.sqrt() } else { stated })
    }

    /// Whether a tensor belongs to a module of which the adapter trained a copy.
    pub(super) fn saves(&self, tensor: &str) -> bool {
        let mut modules = tensor.match_indices('.').map(|(end, _)| &tensor[..end]);
        modules.any(|module| self.saved_modules.iter().any(|saved| module.ends_with(saved)))
    }
}

fn check_is_plain_lora(json: &Value) -> Result<()> {
    let kind = json["peft_type"].as_str().ok_or_else(|| invalid("peft_type"))?;
    if kind != "LORA" {
        return Err(Error::unsupported(format_args!(
            "the adapter is {kind:?}, and only LORA is merged"
        )));
    }
    let is_unset = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        other => other.is_null() || other == false,
    };
    let mut settings = json.as_object().into_iter().flatten();
    let unknown =
        settings.find(|(key, value)| !is_unset(value) && !KNOWN.split(' ').any(|it| it == *key));
    if let Some((key, _)) = unknown {
        return Err(Error::unsupported(format_args!(
            "an adapter with the setting {key:?} cannot be merged"
        )));
    }
    match json["init_lora_weights"].as_str() {
        Some(start) if !PLAIN_STARTS.contains(&&*start.to_lowercase()) => {
            Err(Error::unsupported(format_args!(
                "init_lora_weights is {start:?}, so the adapter was trained on a base that PEFT had changed; \
             if the base that is given is that one, set it to true"
            )))
        }
        _ => Ok(()),
    }
}

/// A number, and the patterns that give some modules another.
struct ByModule {
    usual: f64,
    patterns: Patterns,
    others: Vec<f64>,
}

impl ByModule {
    fn new(json: &Value, key: &str, patterns_key: &str) -> Result<Self> {
        let listed = match &json[patterns_key] {
            Value::Null => Vec::new(),
            value => value.as_object().ok_or_else(|| invalid(patterns_key))?.iter().collect(),
        };
        check_limit(listed.len(), MOST_PATTERNS, "patterns")?;
        // A pattern matches the whole of a module's name, or its last parts.
        let patterns: Vec<_> = listed.iter().map(|(it, _)| format!(r"(.*\.)?({it})$")).collect();
        let others =
            listed.iter().map(|(_, number)| number.as_f64().ok_or_else(|| invalid(patterns_key)));
        Ok(Self {
            usual: json.get(key).map_or(Some(8.0), Value::as_f64).ok_or_else(|| invalid(key))?,
            patterns: Patterns::new(patterns.iter().map(String::as_str)),
            others: others.collect::<Result<_>>()?,
        })
    }

    fn of(&self, module: &str) -> Result<f64> {
        let found = self.patterns.first_match(module).map_err(Error::unsupported)?;
        Ok(found.map_or(self.usual, |at| self.others[at]))
    }
}

fn invalid(key: &str) -> Error {
    Error::malformed(format_args!("the adapter's config has no valid {key:?}"))
}
