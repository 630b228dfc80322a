//! Which tensor of one checkpoint goes with which of another.

use std::collections::{BTreeMap, HashMap, HashSet};

use ndcast_model::gguf::Transformer;
use ndcast_model::quantized::QuantizedWeight;

use crate::checkpoint::{Checkpoint, Handle};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::names::{Filter, Renames, spellings};

/// What can be [compared](crate::CompareOptions::compare): a [`Checkpoint`] or a [`Model`].
pub trait Parts {
    /// Each checkpoint, and its [name within the model](Model::parts).
    fn parts(&self) -> Vec<(String, &Checkpoint<'_>)>;
}

impl Parts for Checkpoint<'_> {
    fn parts(&self) -> Vec<(String, &Checkpoint<'_>)> {
        vec![(String::new(), self)]
    }
}

impl Parts for Model {
    fn parts(&self) -> Vec<(String, &Checkpoint<'_>)> {
        self.parts()
    }
}

/// One tensor, as either side or both have it.
#[derive(Clone, Debug)]
pub(super) struct Pair<'c> {
    pub(super) name: String,
    pub(super) a: Option<Handle<'c>>,
    pub(super) b: Option<Handle<'c>>,
}

/// One checkpoint of a model, and how its tensors are named in the comparison.
struct Part<'c, 'p> {
    checkpoint: &'p Checkpoint<'c>,
    /// The name of the part, or nothing.
    label: &'p str,
    /// Only the tensors with this prefix are compared, and it is taken off.
    network: String,
}

/// Pairs tensors by their names: the first model's in order, then the rest of the second's.
pub(super) fn pair<'c>(
    models: [&[(String, Checkpoint<'c>)]; 2],
    decode_all: bool,
    filter: &Filter,
    mut renames: Renames<'_>,
) -> Result<Vec<Pair<'c>>> {
    let has_labels = models.iter().any(|parts| parts.len() > 1);
    let by_paths = !(filter.is_empty() && renames.is_empty());
    let parts = [0, 1].map(|side| {
        let part = |(_, checkpoint): &(String, Checkpoint<'c>)| {
            let others = models[1 - side].iter().map(|(_, other)| other);
            lone_network(checkpoint, others)
                .filter(|_| !by_paths)
                .map_or(String::new(), |key| format!("{key}."))
        };
        Vec::from_iter(models[side].iter().map(|it| Part {
            checkpoint: &it.1,
            label: if has_labels { &it.0 } else { "" },
            network: part(it),
        }))
    });

    let [schemes_a, schemes_b] =
        [schemes(&parts[0], &mut renames)?, schemes(&parts[1], &mut renames)?];
    let a = tensors(&parts[0], (!decode_all).then_some(&schemes_b), &mut renames)?;
    let b = tensors(&parts[1], (!decode_all).then_some(&schemes_a), &mut renames)?;
    renames.check_used()?;
    let picker = filter.compile(a.iter().chain(&b).flat_map(|(_, side)| spellings(side)))?;
    let mut pairs = match (&a[..], &b[..]) {
        ([(name, x)], [(_, y)])
            if x.checkpoint.files().is_lone_array() || y.checkpoint.files().is_lone_array() =>
        {
            vec![Pair { name: name.clone(), a: Some(x.clone()), b: Some(y.clone()) }]
        }
        _ => by_name(a, &b),
    };

    // One side may hold a tied weight once, and the other under each of its names.
    let tied = parts.iter().flatten().flat_map(|part| {
        part.checkpoint.tied_copies().into_iter().filter_map(|key| part.checkpoint.entry(key))
    });
    let tied: HashSet<_> = tied.map(std::ptr::from_ref).collect();
    pairs.retain(|pair| {
        let entries = Vec::from_iter(pair.a.iter().chain(&pair.b).map(|side| &**side));
        picker.picks(entries.iter().flat_map(|entry| spellings(entry)))
            && !matches!(entries[..], [only] if tied.contains(&std::ptr::from_ref(only)))
    });
    Ok(pairs)
}

/// Gives a folder's tensors llama.cpp's names and layout, if the other side is a GGUF file that has those.
pub(super) fn line_up(folder: &mut Checkpoint<'_>, other: &Checkpoint<'_>) -> Result<()> {
    let has_own_names = || other.entries().iter().all(|it| folder.entry(it.key()).is_none());
    if other.is_gguf() && other.entry("token_embd.weight").is_some() && has_own_names() {
        let config = folder.config()?;
        if !config.is_null() {
            let tensors =
                Transformer::from_config(&config).and_then(|model| model.tensors(&folder.shapes()));
            let tensors = tensors.map_err(|error| Error::from(error).in_file(folder.path()))?;
            (*folder, _) = folder.translated(&tensors, folder.options().clone())?;
        }
    }
    Ok(())
}

/// The key of a training checkpoint's one network, unless the `others` have its tensors by their paths.
fn lone_network<'c, 'a: 'c>(
    checkpoint: &'c Checkpoint<'_>,
    mut others: impl Iterator<Item = &'c Checkpoint<'a>>,
) -> Option<&'c str> {
    let [(key, ref span)] = checkpoint.network_spans()[..] else { return None };
    let first = checkpoint.entries()[span.start].key();
    others.all(|other| other.entry(first).is_none()).then_some(key)
}

impl Part<'_, '_> {
    fn name_of(&self, key: &str, renames: &mut Renames<'_>) -> Result<String> {
        let name = renames.apply(key.strip_prefix(&self.network).unwrap_or(key))?;
        Ok(if self.label.is_empty() { name } else { format!("{}/{name}", self.label) })
    }
}

/// What makes two quantised weights comparable as they are stored.
type Storage<'c> = (&'c str, Option<&'c str>, Option<[usize; 2]>);

fn storage(weight: &QuantizedWeight) -> Option<Storage<'_>> {
    (!weight.is_in_blocks()).then(|| (weight.convention(), weight.scheme(), weight.block()))
}

/// How each quantised weight is stored, by its name.
fn schemes<'c>(
    parts: &[Part<'_, 'c>],
    renames: &mut Renames<'_>,
) -> Result<HashMap<String, Storage<'c>>> {
    let mut schemes = HashMap::new();
    for part in parts {
        for weight in part.checkpoint.quantized_weights() {
            let name = part.name_of(weight.name(), renames)?;
            schemes.extend(storage(weight).map(|storage| (name, storage)));
        }
    }
    Ok(schemes)
}

/// A model's tensors and their names. A weight is decoded unless the `other` side stores it alike.
fn tensors<'c>(
    parts: &[Part<'c, '_>],
    other: Option<&HashMap<String, Storage<'_>>>,
    renames: &mut Renames<'_>,
) -> Result<Vec<(String, Handle<'c>)>> {
    let mut tensors = Vec::new();
    for part in parts {
        let mut stored = HashSet::new();
        for weight in part.checkpoint.quantized_weights() {
            let theirs = other
                .and(Some(part.name_of(weight.name(), renames)?))
                .and_then(|name| other?.get(&name));
            stored.extend(
                (theirs.is_some() && theirs.copied() == storage(weight)).then(|| weight.name()),
            );
        }
        let slots = part.checkpoint.slots_decoding(|weight| !stored.contains(weight.name()));
        let sides = slots.into_iter().map(|slot| part.checkpoint.handle(slot));
        for side in sides.filter(|side| side.key().starts_with(&part.network)) {
            tensors.push((part.name_of(side.key(), renames)?, side));
        }
    }
    Renames::check_distinct(tensors.iter().map(|(name, side)| (side.key(), &**name)))?;
    Ok(tensors)
}

fn by_name<'c>(a: Vec<(String, Handle<'c>)>, b: &[(String, Handle<'c>)]) -> Vec<Pair<'c>> {
    let mut others: HashMap<_, _> = b.iter().map(|(name, side)| (&**name, side)).collect();
    let pair =
        |(name, side): (String, _)| Pair { b: others.remove(&*name).cloned(), a: Some(side), name };
    let mut pairs: Vec<_> = a.into_iter().map(pair).collect();
    let extra = b.iter().filter(|(name, _)| others.contains_key(&**name));
    pairs.extend(extra.map(|(name, side)| Pair {
        name: name.clone(),
        a: None,
        b: Some(side.clone()),
    }));
    pairs
}

/// The prefixes by which names of the two sides most often differ, where they end alike.
pub(super) fn differing_prefixes<'n>(a: &[&'n str], b: &[&'n str]) -> Option<[&'n str; 2]> {
    /// The endings of a name that start at its start or after a separator, longest first.
    fn endings(name: &str) -> impl Iterator<Item = (&str, &str)> {
        let starts = name.match_indices(['.', '/', ':']).map(|(at, _)| at + 1).take(8);
        std::iter::once(0).chain(starts).map(|at| name.split_at(at))
    }

    let mut prefixes = HashMap::new();
    for (prefix, ending) in b.iter().flat_map(|name| endings(name)) {
        prefixes.entry(ending).or_insert(prefix);
    }
    let mut votes = BTreeMap::<_, usize>::new();
    for name in a {
        if let Some(pair) =
            endings(name).find_map(|(prefix, ending)| Some([prefix, *prefixes.get(ending)?]))
        {
            *votes.entry(pair).or_default() += 1;
        }
    }
    let (pair, count) = votes.into_iter().max_by_key(|&(_, count)| count)?;
    (2 * count >= a.len().min(b.len())).then_some(pair)
}
