//! The patterns by which a config names the modules that are quantised.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::role::{is_number, split};

/// What may come before a module's name, as one library or another puts a model together.
const BASE_NAMES: [&str; 8] =
    ["model", "language_model", "transformer", "gpt_neox", "bert", "roberta", "distilbert", "vit"];

/// What loaders call Mixtral's experts, and their matrices.
const SYNONYMS: [(&str, &str); 4] =
    [("block_sparse_moe", "mlp"), ("w1", "gate_proj"), ("w3", "up_proj"), ("w2", "down_proj")];

/// BERT's module for queries, keys and values, and the one beside it that vLLM files them under.
const BERT_ATTENTION: (&str, &str) = ("self", "output");

/// What vLLM puts after the number of one of Whisper's layers, and then before `fc1` and `fc2`.
const WHISPER_INSERTS: (&str, &str) = ("layers", "mlp");

/// compressed-tensors' patterns for exactly these modules, and for none that is `left`. A layer's
/// experts are all among them, or none is.
pub(super) fn patterns(modules: &[&str], left: &[&str], is_whisper: bool) -> Vec<String> {
    // vLLM joins values to queries and keys even in a layer that has none of its own.
    let queries = modules.iter().filter_map(|module| module.strip_suffix(".q_proj"));
    let left: HashSet<_> = left.iter().copied().collect();
    let joined =
        queries.flat_map(|parent| ["k_proj", "v_proj"].map(|leaf| format!("{parent}.{leaf}")));
    let joined = Vec::from_iter(joined.filter(|module| !left.contains(&**module)));
    let has_keys = modules.iter().any(|module| split(module).1 == "k_proj");

    let ((bert, bert_in_vllm), (insert, mlp)) = (BERT_ATTENTION, WHISPER_INSERTS);
    let whisper_inserts = format!(r"({insert}\.({mlp}\.)?)?");

    // Modules that differ only in their layer or their expert share a pattern.
    let mut layers = BTreeMap::<_, BTreeSet<_>>::new();
    for module in modules.iter().copied().chain(joined.iter().map(|it| &**it).filter(|_| has_keys))
    {
        let parts = Vec::from_iter(module.split('.'));
        let parts = &parts
            [parts[..parts.len() - 1].iter().take_while(|it| BASE_NAMES.contains(it)).count()..];
        let layer = parts.iter().position(|part| is_number(part)).unwrap_or(0);
        let is_expert = parts.contains(&"experts");
        let pattern = |at: usize| match SYNONYMS.iter().find(|it| is_expert && it.0 == parts[at]) {
            Some((own, other)) => format!("({own}|{other})"),
            None if at > 0 && parts[at - 1] == "experts" && is_number(parts[at]) => {
                r"\d+".to_owned()
            }
            None if parts[..=at].ends_with(&["attention", bert]) => {
                format!("({bert}|{bert_in_vllm})")
            }
            None => regex::escape(parts[at]),
        };
        let [before, after] =
            [0..layer, layer + 1..parts.len()].map(|range| Vec::from_iter(range.map(pattern)));
        layers.entry((before, after)).or_default().insert((parts[layer].len(), pattern(layer)));
    }
    let mut patterns = Vec::new();
    for ((before, after), layers) in layers {
        let layers = Vec::from_iter(layers.into_iter().map(|it| it.1)).join("|");
        let mut parts = [before, vec![format!("({layers})")]].concat();
        let [dot, inner] = if is_whisper { [r"\.?", &whisper_inserts] } else { ["", ""] };
        parts.extend((!after.is_empty()).then(|| format!("{inner}{}", after.join(r"\."))));
        patterns.push(format!(r"re:(({})\.)*{dot}{}$", BASE_NAMES.join("|"), parts.join(r"\.")));
    }
    patterns
}

/// What vLLM calls a module, where its own tables do not lead from the one name to the other. So Whisper's
/// `model.encoder.layers.0.fc1` is `.encoder.layers.0.layers.mlp.fc1`.
pub(super) fn name_in_vllm(module: &str, is_whisper: bool) -> Option<String> {
    if let Some(layer) = module.strip_suffix(".block_sparse_moe.gate") {
        return Some(format!("{layer}.mlp.router"));
    }
    if !is_whisper {
        let (own, other) = BERT_ATTENTION;
        let (layer, leaf) = module.split_once(&format!(".attention.{own}."))?;
        return Some(format!("{layer}.attention.{other}.{leaf}"));
    }
    let (half, rest) = module.strip_prefix("model")?.split_once(".layers.")?;
    let (layer, rest) = rest.split_once('.')?;
    let (insert, mlp) = WHISPER_INSERTS;
    let mlp = if rest.starts_with("fc") { format!("{mlp}.") } else { String::new() };
    Some(format!("{half}.layers.{layer}.{insert}.{mlp}{rest}"))
}
