//! The values of a GGUF file's metadata that describe a model.

use std::borrow::Cow;

/// A value of the metadata, with the type that llama.cpp wants for it.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting<'s> {
    /// A `u32`.
    Count(u32),
    /// An `f32`.
    Real(f32),
    /// A `bool`.
    Flag(bool),
    /// A string.
    Text(Cow<'s, str>),
    /// An array of `i32`.
    Integers(Vec<i32>),
    /// An array of `f32`.
    Reals(Vec<f32>),
    /// An array of `bool`.
    Flags(Vec<bool>),
    /// An array of strings.
    Texts(Vec<Cow<'s, str>>),
}

impl Setting<'_> {
    /// A count that has been seen to fit.
    pub(crate) fn count(count: usize) -> Self {
        Self::Count(count.try_into().unwrap_or(u32::MAX))
    }

    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(Cow::Owned(text.into()))
    }
}

/// Keys and their values, in a file's order.
#[derive(Clone, Debug, Default)]
pub struct Settings<'s>(pub Vec<(String, Setting<'s>)>);

impl<'s> Settings<'s> {
    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&Setting<'s>> {
        self.0.iter().find(|(other, _)| other == key).map(|(_, value)| value)
    }

    /// Gives a key a value, in place of any that it has.
    pub(crate) fn set(&mut self, key: impl Into<String>, value: Setting<'s>) {
        let key = key.into();
        match self.0.iter_mut().find(|(other, _)| *other == key) {
            Some((_, old)) => *old = value,
            None => self.0.push((key, value)),
        }
    }

    /// The value of one of the architecture's own keys, such as `block_count`.
    pub(crate) fn own(&self, key: &str) -> Option<&Setting<'s>> {
        self.get(&format!("{}.{key}", self.text("general.architecture")?))
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        if let Setting::Text(text) = self.get(key)? { Some(text) } else { None }
    }

    /// One of the architecture's own counts. Of one for each layer, it is the first.
    pub(crate) fn own_count(&self, key: &str) -> Option<usize> {
        match self.own(key)? {
            Setting::Count(count) => Some(*count as usize),
            Setting::Integers(counts) => counts.first().copied()?.try_into().ok(),
            _ => None,
        }
    }
}
