//! Names in the order that people expect, and repeated layers as one name.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::Hash;

/// Puts `layers.9` before `layers.10`.
pub(crate) fn by_number(a: &str, b: &str) -> Ordering {
    alphanumeric_sort::compare_str(a, b)
}

/// Sorts `items` by name, and if `fold` puts together those of one `kind` whose names differ only
/// in parts that are numbers.
pub(crate) fn arrange<'n, T, K: Hash + Eq>(
    items: impl Iterator<Item = T>,
    fold: bool,
    name: impl Fn(&T) -> &'n str,
    kind: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut items: Vec<_> = items.collect();
    items.sort_by(|a, b| by_number(name(a), name(b)));
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let pattern = || {
            Vec::from_iter(
                parts(name(&item)).map(|part| Some(part).filter(|part| !is_number(part))),
            )
        };
        let place = if fold {
            *places.entry((pattern(), kind(&item))).or_insert(groups.len())
        } else {
            groups.len()
        };
        match groups.get_mut(place) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The words of a name and what separates them. In `fc1`, the digit is part of the word.
fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split_inclusive(['.', '/', '_', ':']).flat_map(|part| {
        let (word, separator) = part.split_at(part.trim_end_matches(['.', '/', '_', ':']).len());
        [word, separator]
    })
}

fn is_number(part: &str) -> bool {
    part.parse::<u64>().is_ok()
}

/// One name for a group that [`arrange`] made, such as `layers.{0..29}.weight`.
pub(crate) fn folded<'n>(names: impl Iterator<Item = &'n str>) -> String {
    let names: Vec<Vec<_>> = names.map(|name| parts(name).collect()).collect();
    let part = |(at, &first): (usize, &&str)| {
        let mut numbers: Vec<u64> = names.iter().filter_map(|name| name[at].parse().ok()).collect();
        numbers.sort_unstable();
        numbers.dedup();
        if numbers.len() < 2 {
            return first.to_owned();
        }
        let spans = numbers.chunk_by(|a, b| a + 1 == *b).map(|span| match span {
            [only] => only.to_string(),
            _ => format!("{}..{}", span[0], span[span.len() - 1]),
        });
        format!("{{{}}}", Vec::from_iter(spans).join(","))
    };
    names[0].iter().enumerate().map(part).collect()
}
