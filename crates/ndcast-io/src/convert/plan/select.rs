//! Which entries are written, and which of those are cast.

use glob::Pattern;
use ndcast_dtype::{DType, Kind};

use crate::checkpoint::Checkpoint;
use crate::convert::options::ConvertOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::index::Entry;

/// What the options ask for one entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choice {
    Drop,
    Keep,
    Cast(DType),
}

/// A choice for each entry, in order.
pub(super) fn choose(options: &ConvertOptions, checkpoint: &Checkpoint<'_>) -> Result<Vec<Choice>> {
    if options.to.is_none() && !options.cast.is_empty() {
        return Err(Error::options("tensors are named for a cast, but no dtype to cast them to"));
    }
    let entries = checkpoint.entries();
    let only = matches(&options.only, entries)?;
    let drop = matches(&options.drop, entries)?;
    let keep = matches(&options.keep, entries)?;
    let cast = matches(&options.cast, entries)?;

    let choose = |(position, entry): (usize, &Entry)| {
        if drop[position] || !(only[position] || options.only.is_empty()) {
            return Choice::Drop;
        }
        let by_default = options.cast.is_empty() && entry.dtype().is_some_and(is_weight_float);
        match options.to {
            Some(to)
                if !keep[position]
                    && (cast[position] || by_default || checkpoint.is_lone_array()) =>
            {
                Choice::Cast(to)
            }
            _ => Choice::Keep,
        }
    };
    Ok(entries.iter().enumerate().map(choose).collect())
}

/// `f8e8m0` holds only the exponents of scales.
pub(super) fn is_weight_float(dtype: DType) -> bool {
    dtype.kind() == Kind::Float && dtype != DType::F8E8M0
}

/// Whether each entry matches any of `globs`, all of which must match something.
fn matches(globs: &[String], entries: &[Entry]) -> Result<Vec<bool>> {
    let mut matched = vec![false; entries.len()];
    for glob in globs {
        let pattern = Pattern::new(&single_stars(glob));
        // A name with brackets in it is also matched by itself.
        let fits = |name: &str| {
            name == glob || pattern.as_ref().is_ok_and(|pattern| pattern.matches(name))
        };
        let mut any = false;
        for (entry, matched) in entries.iter().zip(&mut matched) {
            if fits(entry.key()) || (entry.key.is_some() && entry.name().is_some_and(fits)) {
                (any, *matched) = (true, true);
            }
        }
        if !any {
            return Err(match pattern {
                Ok(_) => {
                    Error::new(ErrorKind::NotFound, format_args!("no tensor matches {glob:?}"))
                }
                Err(error) => {
                    Error::options(format_args!("the glob {glob:?} is invalid")).caused_by(error)
                }
            });
        }
    }
    Ok(matched)
}

/// Names are not paths, so `**` means no more than `*`.
fn single_stars(glob: &str) -> String {
    let mut characters: Vec<char> = glob.chars().collect();
    characters.dedup_by(|next, last| *next == '*' && *last == '*');
    characters.into_iter().collect()
}
