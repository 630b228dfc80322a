//! Making names unique.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A new name, with its position, for each of `names` that is absent or a repeat.
///
/// Repeats of `w` become `w_1`, `w_2` and so on, and absent names `arr_0`, `arr_1` and so on,
/// passing over any that is in use.
pub fn unique_names<'n>(names: impl Iterator<Item = Option<&'n str>>) -> Vec<(usize, Arc<str>)> {
    let mut given = HashSet::new();
    let lacking: Vec<_> = (names.enumerate())
        .filter(|(_, name)| name.is_none_or(|name| !given.insert(name)))
        .collect();
    // A stem and a number make a name that no other stem and number can.
    let mut next = HashMap::new();
    let replace = |(position, name): (usize, Option<&'n str>)| {
        let stem = name.unwrap_or("arr");
        let number: &mut u64 = next.entry(stem).or_insert(name.is_some().into());
        loop {
            let candidate = format!("{stem}_{number}");
            *number += 1;
            if !given.contains(&*candidate) {
                return (position, candidate.into());
            }
        }
    };
    lacking.into_iter().map(replace).collect()
}
