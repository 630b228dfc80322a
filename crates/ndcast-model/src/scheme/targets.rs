//! The patterns by which a config names the modules that are quantised.

use std::collections::BTreeMap;

use crate::role::is_number;

/// What a model with a head calls the model without it.
const BASE_NAMES: [&str; 7] =
    ["model", "transformer", "gpt_neox", "bert", "roberta", "distilbert", "vit"];

/// compressed-tensors' patterns for exactly these modules, in the model with a head or without.
pub(super) fn patterns(modules: &[&str]) -> Vec<String> {
    // Modules that differ only in their layer share a pattern.
    let mut layers = BTreeMap::<_, Vec<&str>>::new();
    for module in modules {
        let parts: Vec<_> = module.split('.').collect();
        let parts = &parts[usize::from(parts.len() > 1 && BASE_NAMES.contains(&parts[0]))..];
        let layer = parts.iter().position(|part| is_number(part)).unwrap_or(0);
        layers
            .entry((parts[..layer].to_vec(), parts[layer + 1..].to_vec()))
            .or_default()
            .push(parts[layer]);
    }
    let pattern = |((before, after), layers): ((Vec<&str>, Vec<&str>), Vec<&str>)| {
        let escaped = |parts: Vec<&str>| Vec::from_iter(parts.into_iter().map(regex::escape));
        let parts =
            [escaped(before), vec![format!("({})", escaped(layers).join("|"))], escaped(after)];
        format!(r"re:(({})\.)*{}$", BASE_NAMES.join("|"), parts.concat().join(r"\."))
    };
    layers.into_iter().map(pattern).collect()
}
