//! What a checkpoint's config and metadata say about its quantisation.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use ndcast_dtype::DType;
use serde_json::Value;

use super::overrides::Overrides;
use super::tensors::Fault;
use crate::architecture::{Trait, has_trait, type_names};
use crate::error::check_limit;

/// The key of a config, or of the metadata of a file that has no config.
pub const CONFIG_KEY: &str = "quantization_config";
/// compressed-tensors' first releases had this key instead.
pub const COMPRESSION_KEY: &str = "compression_config";
/// The key of the metadata under which ComfyUI describes each module.
pub const COMFY_KEY: &str = "_quantization_metadata";
/// The key of the metadata under which torchao lists the weights that it describes.
pub const TORCHAO_KEY: &str = "tensor_names";

static KNOWN_SETTINGS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let lines = include_str!("known_settings.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).collect()
});

/// As a tree, a JSON object takes a hundred times the memory of its text.
const MAX_OBJECTS: usize = 100_000;
const MAX_TEXT_LEN: usize = 16 << 20;

/// What may say how a checkpoint is quantised. A file is null if there is none, and an error if it
/// cannot be read.
#[derive(Debug)]
pub struct Documents<'d> {
    /// The checkpoint's own.
    pub metadata: &'d BTreeMap<String, String>,
    /// `config.json`.
    pub config: Result<&'d Value, String>,
    /// GPTQModel's `quantize_config.json`.
    pub quantize_config: Result<Value, String>,
    /// ModelOpt's `hf_quant_config.json`.
    pub hf_quant_config: Result<Value, String>,
}

pub(super) struct Settings<'d> {
    pub(super) metadata: &'d BTreeMap<String, String>,
    pub(super) quantization: Value,
    /// Whether anything says that the model is quantised.
    pub(super) is_declared: bool,
    /// Those of the model and of its parts.
    pub(super) model_types: Vec<String>,
    /// What weights are decoded to, unless another dtype is asked for.
    pub(super) dtype: DType,
    /// Whether an expert's `i8` are pairs of `f4e2m1`, as in DeepSeek V4.
    pub(super) has_fp4_experts: bool,
    /// Why no weight can be decoded, if the config has a setting that is not known.
    pub(super) unknown: Option<Fault>,
    /// ComfyUI's description of each module.
    comfy_layers: Value,
    groups: Overrides,
    layers: Overrides,
}

impl<'d> Settings<'d> {
    pub(super) fn read(documents: &Documents<'d>) -> Result<Self, Fault> {
        let in_metadata = |key: &str| match documents.metadata.get(key) {
            Some(text) => {
                check_limit(text.len(), MAX_TEXT_LEN, "bytes of config")
                    .and(check_limit(text.matches('{').count(), MAX_OBJECTS, "objects in a config"))
                    .map_err(|error| error.to_string())?;
                serde_json::from_str(text)
                    .map_err(|error| format!("the metadata's {key:?} is not JSON: {error}"))
            }
            None => Ok(Value::Null),
        };
        let config = documents.config.clone()?;
        let stated = |key: &str| {
            let values = [&config[key], &config["text_config"][key]];
            values.into_iter().find(|value| !value.is_null()).cloned()
        };
        let own = Some(in_metadata(CONFIG_KEY)?).filter(|value| !value.is_null());
        let quantization = match own
            .or_else(|| stated("quantization").filter(|it| it["bits"].is_number()))
            .or_else(|| stated(CONFIG_KEY))
            .or_else(|| stated(COMPRESSION_KEY))
        {
            Some(stated) if stated["quant_method"] == "gptq" => {
                completed(stated, documents.quantize_config.clone()?)
            }
            Some(stated) => stated,
            None => documents.quantize_config.clone()?,
        };
        let is_declared = !quantization.is_null()
            || !documents.hf_quant_config.clone()?["quantization"]["quant_algo"].is_null();
        let dtype = (stated("dtype").or_else(|| stated("torch_dtype")))
            .and_then(|name| name.as_str()?.parse().ok())
            .filter(|dtype| matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64));
        let expert_dtype =
            stated("expert_dtype").unwrap_or_else(|| quantization["expert_dtype"].clone());
        let groups = Overrides::of_groups(&quantization["config_groups"]);
        let layers = Overrides::of_layers(&quantization);
        let all = [&quantization].into_iter().chain(groups.all()).chain(layers.all());
        let unknown = all.filter_map(unknown_setting).next();
        let unknown = unknown
            .map(|key| format!("the config sets {key:?}, so a scale alone may not decode it"));
        Ok(Self {
            metadata: documents.metadata,
            model_types: type_names(config).into_iter().map(str::to_owned).collect(),
            dtype: dtype.unwrap_or(DType::F32),
            has_fp4_experts: expert_dtype == "fp4",
            unknown,
            comfy_layers: in_metadata(COMFY_KEY)?
                .get_mut("layers")
                .map(Value::take)
                .unwrap_or_default(),
            groups,
            layers,
            quantization,
            is_declared,
        })
    }

    pub(super) fn method(&self) -> Option<String> {
        let method = self.quantization["quant_method"].as_str()?.trim().to_ascii_lowercase();
        Some(if method.ends_with("auto-round") { "auto-round".to_owned() } else { method })
    }

    pub(super) fn check_method(&self, methods: &[&str]) -> Result<(), Fault> {
        match self.method() {
            Some(method) if !methods.contains(&&*method) => Err(format!(
                "the config's quant_method is {method:?}, and it is not known what that means by these tensors"
            )),
            _ => Ok(()),
        }
    }

    /// Whether the model, or one of its parts, has a trait.
    pub(super) fn has_trait(&self, wanted: Trait) -> bool {
        self.model_types.iter().any(|name| has_trait(name, wanted))
    }

    pub(super) fn has_cache_scales(&self) -> bool {
        !self.quantization["kv_cache_scheme"].is_null()
    }

    /// The `weights` of the config's group for a module, or null if it has no groups.
    pub(super) fn group(&self, module: &str) -> Result<&Value, Fault> {
        match self.groups.all() {
            [] => Ok(&Value::Null),
            [only] => Ok(only),
            _ => (self.groups.get(module)?)
                .ok_or_else(|| "the config does not say which of its groups it is in".to_owned()),
        }
    }

    /// A function that gives each of a module's settings: its own, or else the model's.
    pub(super) fn of_layer<'s>(
        &'s self,
        module: &str,
    ) -> Result<impl Fn(&str) -> &'s Value + use<'s, 'd>, Fault> {
        let own = self.layers.get(module)?;
        Ok(move |key: &str| own.and_then(|own| own.get(key)).unwrap_or(&self.quantization[key]))
    }

    /// ComfyUI's name for a module, and its description. The name may lack the file's prefix.
    pub(super) fn comfy_layer<'m>(
        &self,
        module: &'m str,
    ) -> Result<Option<(&'m str, &Value)>, Fault> {
        let Some(layers) = self.comfy_layers.as_object().filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let mut endings =
            [module].into_iter().chain(module.match_indices('.').map(|(at, _)| &module[at + 1..]));
        let found = endings.find_map(|name| Some((name, layers.get(name)?)));
        found.map(Some).ok_or_else(|| "ComfyUI's metadata does not describe it".to_owned())
    }

    /// The end of a module's name by which the config or the metadata gives it settings of its own.
    pub(super) fn name_in_use<'m>(&self, module: &'m str) -> Option<&'m str> {
        let is_named = self.groups.all().len() > 1
            || !self.layers.all().is_empty()
            || self.quantization[module].is_object();
        let comfy = || Some(self.comfy_layer(module).ok()??.0);
        is_named.then_some(module).or_else(comfy)
    }
}

/// GPTQModel reads its own file first. That may say more than the config, and has the patterns of
/// `dynamic` in their true order.
fn completed(mut stated: Value, own_file: Value) -> Value {
    let Value::Object(members) = own_file else { return stated };
    for (key, value) in members {
        if key == "dynamic" || stated[&key].is_null() {
            stated[key] = value;
        }
    }
    stated
}

/// A key that is set, and is not known to be harmless.
fn unknown_setting(settings: &Value) -> Option<&str> {
    let is_unknown = |(key, value): &(&String, &Value)| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) if items.is_empty() => false,
        Value::Object(members) if members.is_empty() => false,
        _ if *key == "sparsity_config" => value["format"].as_str().is_some_and(|it| it != "dense"),
        // MLX lists modules among its settings.
        Value::Bool(true) | Value::Object(_)
            if settings["quant_method"].is_null() && is_module(key, value) =>
        {
            false
        }
        _ => !KNOWN_SETTINGS.contains(key.as_str()),
    };
    settings.as_object()?.iter().find(is_unknown).map(|(key, _)| key.as_str())
}

fn is_module(key: &str, value: &Value) -> bool {
    key.contains('.') || ["bits", "group_size", "mode"].iter().any(|it| value.get(it).is_some())
}
