//! What a checkpoint's config and metadata say about its quantisation.

use std::collections::HashMap;

use ndcast_dtype::DType;
use regex::RegexSet;
use serde_json::Value;

use super::Evidence;
use super::found::Fault;
use crate::limits;

/// The key of a config, or of the metadata of a file that has no config.
pub(crate) const CONFIG_KEY: &str = "quantization_config";
/// Keys of the metadata.
pub(crate) const COMFY_KEY: &str = "_quantization_metadata";
pub(crate) const TORCHAO_KEY: &str = "tensor_names";

pub(super) struct Settings {
    pub(super) quantization: Value,
    /// What weights are decoded to, unless another dtype is asked for.
    pub(super) dtype: DType,
    /// Whether an expert's `i8` are pairs of `f4e2m1`, as in DeepSeek V4.
    pub(super) has_fp4_experts: bool,
    /// ComfyUI's description of each module.
    pub(super) comfy_layers: Value,
    groups: Vec<Group>,
    /// The first group that lists each module by name.
    named: HashMap<String, usize>,
}

/// Modules that compressed-tensors quantises alike.
struct Group {
    weights: Value,
    /// Absent if the regex crate cannot take one.
    patterns: Option<RegexSet>,
    /// Whether it names a class of modules, such as `Linear`.
    by_class: bool,
}

impl Settings {
    pub(super) fn read(evidence: &dyn Evidence) -> Result<Self, Fault> {
        let beside = |name| evidence.json_beside(name).map_err(|error| error.to_string());
        let in_metadata = |key: &str| match evidence.metadata().get(key) {
            Some(text) => {
                let objects = text.bytes().filter(|&byte| byte == b'{').count();
                limits::CONFIG.check(text.len() as u64).map_err(|error| error.to_string())?;
                limits::CONFIG_OBJECTS.check(objects as u64).map_err(|error| error.to_string())?;
                serde_json::from_str(text)
                    .map_err(|error| format!("the metadata's {key:?} is not JSON: {error}"))
            }
            None => Ok(Value::Null),
        };
        let config = beside("config.json")?;
        let stated = |key: &str| {
            let values = [&config[key], &config["text_config"][key]];
            values.into_iter().find(|value| !value.is_null()).cloned()
        };
        let own = Some(in_metadata(CONFIG_KEY)?).filter(|value| !value.is_null());
        let quantization = match own
            .or_else(|| stated("quantization").filter(|it| it["bits"].is_u64()))
            .or_else(|| stated(CONFIG_KEY))
        {
            Some(quantization) => quantization,
            None => beside("quantize_config.json")?,
        };
        let dtype = (stated("dtype").or_else(|| stated("torch_dtype")))
            .and_then(|name| name.as_str()?.parse().ok())
            .filter(|dtype| matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64));
        let expert_dtype =
            stated("expert_dtype").unwrap_or_else(|| quantization["expert_dtype"].clone());
        let mut settings = Self {
            quantization,
            dtype: dtype.unwrap_or(DType::F32),
            has_fp4_experts: expert_dtype == "fp4",
            comfy_layers: in_metadata(COMFY_KEY)?
                .get_mut("layers")
                .map(Value::take)
                .unwrap_or_default(),
            groups: Vec::new(),
            named: HashMap::new(),
        };
        settings.add_groups();
        Ok(settings)
    }

    fn add_groups(&mut self) {
        let groups =
            self.quantization["config_groups"].as_object().into_iter().flat_map(|it| it.values());
        let groups: Vec<_> = groups.filter(|group| group["weights"].is_object()).collect();
        for group in &groups {
            let (mut patterns, mut by_class) = (Vec::new(), false);
            let targets =
                group["targets"].as_array().into_iter().flatten().filter_map(Value::as_str);
            // With one group, there is nothing to choose.
            for target in targets.filter(|_| groups.len() > 1) {
                match target.strip_prefix("re:") {
                    Some(pattern) => patterns.push(format!("^(?:{pattern})")),
                    None if target.starts_with(char::is_uppercase) && !target.contains('.') => {
                        by_class = true;
                    }
                    None => drop(self.named.entry(target.to_owned()).or_insert(self.groups.len())),
                }
            }
            let patterns = RegexSet::new(patterns).ok();
            self.groups.push(Group { weights: group["weights"].clone(), patterns, by_class });
        }
    }

    pub(super) fn method(&self) -> Option<String> {
        self.quantization["quant_method"].as_str().map(|method| method.trim().to_ascii_lowercase())
    }

    pub(super) fn check_method(&self, methods: &[&str]) -> Result<(), Fault> {
        match self.method() {
            Some(method) if !methods.contains(&&*method) => Err(format!(
                "the config's quant_method is {method:?}, and it is not known what that means by these tensors"
            )),
            _ => Ok(()),
        }
    }

    /// Refuses weights that were rotated or made sparse before they were scaled.
    pub(super) fn check_only_scaled(&self) -> Result<(), Fault> {
        let transform = self.quantization["transform_config"].as_object();
        let sparsity = self.quantization["sparsity_config"]["format"].as_str();
        let key = if transform.is_some_and(|transform| !transform.is_empty()) {
            "transform_config"
        } else if sparsity.is_some_and(|format| format != "dense") {
            "sparsity_config"
        } else {
            return Ok(());
        };
        Err(format!("the config has a {key}, so a scale alone does not decode it"))
    }

    pub(super) fn has_cache_scales(&self) -> bool {
        !self.quantization["kv_cache_scheme"].is_null()
    }

    /// The `weights` of the config's group for a module, or null if it has no groups.
    pub(super) fn group(&self, module: &str) -> Result<&Value, Fault> {
        let Some(first) = self.groups.first() else { return Ok(&Value::Null) };
        if self.groups.len() == 1 {
            return Ok(&first.weights);
        }
        if let Some(&position) = self.named.get(module) {
            return Ok(&self.groups[position].weights);
        }
        // A pattern that cannot be read may match.
        let may_match =
            |group: &&Group| group.patterns.as_ref().is_none_or(|set| set.is_match(module));
        let mut groups: Vec<_> = self.groups.iter().filter(may_match).collect();
        if groups.iter().all(|group| group.patterns.is_none()) {
            groups.extend(self.groups.iter().filter(|group| group.by_class));
        }
        match groups.split_first() {
            Some((first, rest)) if rest.iter().all(|group| group.weights == first.weights) => {
                Ok(&first.weights)
            }
            _ => Err("the config does not say which of its groups it is in".to_owned()),
        }
    }
}
