//! The settings that a config gives to some modules and not to others.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::patterns::Patterns;
use super::tensors::Fault;
use crate::role::Role;

/// Settings by a module's name, else by a pattern, else by its class.
#[derive(Default)]
pub(super) struct Overrides {
    settings: Vec<Value>,
    /// These hold positions in `settings`.
    by_name: HashMap<String, usize>,
    by_pattern: Vec<usize>,
    by_class: BTreeMap<String, usize>,
    patterns: Patterns,
}

impl Overrides {
    /// The `weights` of compressed-tensors' groups. It tries patterns in alphabetical order, and of
    /// two groups with one target takes the later.
    pub(super) fn of_groups(groups: &Value) -> Self {
        let (mut all, mut patterns) = (Self::default(), BTreeMap::new());
        for (_, group) in members(groups).filter(|(_, group)| group["weights"].is_object()) {
            let targets = group["targets"].as_array().into_iter().flatten();
            for target in targets.filter_map(Value::as_str) {
                let position = all.settings.len();
                match target.strip_prefix("re:") {
                    Some(pattern) => patterns.insert(pattern, position),
                    None if target.starts_with(char::is_uppercase) && !target.contains('.') => {
                        all.by_class.insert(target.to_owned(), position)
                    }
                    None => all.by_name.insert(target.to_owned(), position),
                };
            }
            all.settings.push(group["weights"].clone());
        }
        let by_pattern = patterns.values().copied().collect();
        Self { by_pattern, patterns: Patterns::new(patterns.into_keys()), ..all }
    }

    /// auto-round's `extra_config`, whose keys are names or match anywhere in one; and then
    /// GPTQModel's `dynamic`, in which `-:` marks the modules that were not quantised.
    pub(super) fn of_layers(quantization: &Value) -> Self {
        let (mut all, mut patterns) = (Self::default(), Vec::new());
        for (key, settings) in members(&quantization["extra_config"]) {
            all.by_name.insert(key.clone(), all.settings.len());
            patterns.push(format!(".*{key}"));
            all.settings.push(settings.clone());
        }
        for (key, settings) in
            members(&quantization["dynamic"]).filter(|(key, _)| !key.starts_with("-:"))
        {
            patterns.push(key.strip_prefix("+:").unwrap_or(key).to_owned());
            all.settings.push(settings.clone());
        }
        let by_pattern = (0..patterns.len()).collect();
        Self { by_pattern, patterns: Patterns::new(patterns.iter().map(String::as_str)), ..all }
    }

    pub(super) fn all(&self) -> &[Value] {
        &self.settings
    }

    pub(super) fn get(&self, module: &str) -> Result<Option<&Value>, Fault> {
        let position = match self.by_name.get(module) {
            Some(&position) => Some(position),
            None => self.patterns.first_match(module)?.map(|at| self.by_pattern[at]),
        };
        Ok(position.or_else(|| self.of_class(module)).map(|position| &self.settings[position]))
    }

    /// A file does not give a module's class, but an embedding is told by its name.
    fn of_class(&self, module: &str) -> Option<usize> {
        let is_embedding = Role::of(module) == Role::Embedding;
        let mut fitting =
            self.by_class.iter().filter(|(class, _)| class.contains("Embedding") == is_embedding);
        let (_, &first) = fitting.next()?;
        fitting.all(|(_, &other)| self.settings[other] == self.settings[first]).then_some(first)
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
