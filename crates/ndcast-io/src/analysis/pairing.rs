//! Which tensor of one checkpoint goes with which of another.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use crate::error::Result;
use crate::index::{Entry, Renames};

/// One tensor, as either side or both have it.
#[derive(Clone, Debug)]
pub(super) struct Pair<'c> {
    pub(super) name: Cow<'c, str>,
    pub(super) a: Option<&'c Entry>,
    pub(super) b: Option<&'c Entry>,
}

/// Pairs entries by their keys once renamed: the first side's in order, then the rest of the second's.
pub(super) fn by_name<'c>(
    a: &[&'c Entry],
    b: &[&'c Entry],
    mut renames: Renames<'_>,
) -> Result<Vec<Pair<'c>>> {
    let mut named = |entries: &[&'c Entry]| -> Result<Vec<Cow<'c, str>>> {
        if renames.is_empty() {
            return Ok(entries.iter().map(|entry| entry.key().into()).collect());
        }
        let names = entries.iter().map(|entry| renames.apply(entry.key()).map(Cow::from));
        let names = names.collect::<Result<Vec<_>>>()?;
        Renames::check_distinct(
            entries.iter().zip(&names).map(|(entry, name)| (entry.key(), &**name)),
        )?;
        Ok(names)
    };
    let (names_a, names_b) = (named(a)?, named(b)?);
    renames.check_used()?;

    let mut others: HashMap<_, _> =
        names_b.iter().map(|name| &**name).zip(b.iter().copied()).collect();
    let pair = |(name, &entry): (Cow<'c, str>, &&'c Entry)| Pair {
        b: others.remove(&*name),
        a: Some(entry),
        name,
    };
    let mut pairs: Vec<_> = names_a.into_iter().zip(a).map(pair).collect();
    let extra = names_b.iter().zip(b).filter(|(name, _)| others.contains_key(&***name));
    pairs.extend(extra.map(|(name, &entry)| Pair { name: name.clone(), a: None, b: Some(entry) }));
    Ok(pairs)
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
