//! Renaming tensors by regular expressions.

use std::borrow::Cow;
use std::collections::HashMap;

use ndcast_formats::limits;
use regex::Regex;

use crate::error::{Error, ErrorKind, Result};

/// Replacements that apply one after another.
pub(crate) struct Renames<'r>(Vec<Rename<'r>>);

struct Rename<'r> {
    pattern: Regex,
    replacement: &'r str,
    used: bool,
}

impl<'r> Renames<'r> {
    /// Takes pairs of a pattern and its replacement.
    pub(crate) fn new(pairs: &'r [(String, String)]) -> Result<Self> {
        let compile = |(pattern, replacement): &'r (String, String)| {
            let pattern = Regex::new(pattern).map_err(|error| {
                // The last line says what is wrong. The others draw where.
                let text = error.to_string();
                let fault = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Error::options(format_args!("the pattern {pattern:?} is invalid: {fault}"))
            })?;
            check_groups(&pattern, replacement)?;
            Ok(Rename { pattern, replacement, used: false })
        };
        pairs.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn apply(&mut self, old: &str) -> Result<String> {
        let mut name = old.to_owned();
        for Rename { pattern, replacement, used } in &mut self.0 {
            if let Cow::Owned(new) = pattern.replace_all(&name, *replacement) {
                limits::NAME.check(new.len() as u64).map_err(|error| error.in_tensor(old))?;
                (name, *used) = (new, true);
            }
        }
        if name.is_empty() && !old.is_empty() {
            return Err(Error::options("renaming leaves nothing of its name").in_tensor(old));
        }
        Ok(name)
    }

    /// Fails if a pattern has matched no name.
    pub(crate) fn check_used(&self) -> Result<()> {
        match self.0.iter().find(|rename| !rename.used) {
            Some(Rename { pattern, .. }) => {
                let message = format!("no name matches the pattern {:?}", pattern.as_str());
                Err(Error::new(ErrorKind::NotFound, message))
            }
            None => Ok(()),
        }
    }

    /// Fails if two tensors, each given as its old name and its new, have one new name.
    pub(crate) fn check_distinct<'n>(
        names: impl Iterator<Item = (&'n str, &'n str)>,
    ) -> Result<()> {
        let mut taken = HashMap::new();
        for (old, new) in names {
            if let Some(other) = taken.insert(new, old) {
                let message = format!("both {other:?} and {old:?} would be named {new:?}");
                return Err(Error::options(message));
            }
        }
        Ok(())
    }
}

/// The regex crate takes an unknown group for an empty one, and reads `$1_x` as the group `1_x`.
fn check_groups(pattern: &Regex, replacement: &str) -> Result<()> {
    let reference = Regex::new(r"\$\$|\$\{([^}]*)\}|\$([0-9A-Za-z_]+)").expect("it is valid");
    let exists = |group: &str| match group.parse::<usize>() {
        Ok(number) => number < pattern.captures_len(),
        Err(_) => pattern.capture_names().any(|name| name == Some(group)),
    };
    let mut groups = (reference.captures_iter(replacement))
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    match groups.find(|group| !exists(group)) {
        Some(group) => Err(Error::options(format_args!(
            "the pattern {:?} has no group {group:?}; write a group as ${{1}}, and a dollar as $$",
            pattern.as_str()
        ))),
        None => Ok(()),
    }
}
