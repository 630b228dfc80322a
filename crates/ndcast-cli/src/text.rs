//! Names, sizes and numbers as people read them.

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

/// Whether a terminal would act on a character instead of showing it: the controls, the line
/// separators and the marks that reorder text.
pub(crate) fn is_control(character: char) -> bool {
    let is_mark =
        matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_mark || ('\u{2028}'..='\u{202e}').contains(&character)
}

/// Text from a file, with its control characters spelt out.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut spelt = String::new();
    for character in text.chars() {
        if is_control(character) {
            spelt.extend(character.escape_default());
        } else {
            spelt.push(character);
        }
    }
    spelt.into()
}

/// A word as it would be typed in a shell.
pub(crate) fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A flag and its value, as they would be typed in a shell.
pub(crate) fn flag(name: &str, value: &str) -> String {
    format!("--{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(value))
}

/// A glob for just this name. A character that cannot be typed becomes a wildcard.
pub(crate) fn glob_for(name: &str) -> String {
    glob::Pattern::escape(name).replace(is_control, "?")
}

/// A regular expression for just this text.
pub(crate) fn pattern_for(text: &str) -> String {
    let typed = |it: char| if is_control(it) { it.escape_unicode().to_string() } else { it.into() };
    regex_syntax::escape(text).chars().map(typed).collect()
}

pub(crate) fn size(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string()
}

/// "1 tensor", "2 tensors".
pub(crate) fn counted(count: impl TryInto<u64> + Display + Copy, noun: &str) -> String {
    let ending = if count.try_into().is_ok_and(|count| count == 1) { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

pub(crate) fn joined(words: impl IntoIterator<Item = impl Display>) -> String {
    let words: Vec<_> = words.into_iter().map(|word| word.to_string()).collect();
    words.join(", ")
}

/// A part of a whole, in per cent.
pub(crate) fn share(part: u64, whole: u64) -> String {
    format!("{:.3}%", Number::Real(100.0 * part as f64 / whole.max(1) as f64))
}

/// The first few of some names, and how many more there are.
pub(crate) fn some_of(names: impl ExactSizeIterator<Item = impl Display>, most: usize) -> String {
    match (names.len().saturating_sub(most), joined(names.take(most))) {
        (0, shown) => shown,
        (more, shown) => format!("{shown} and {more} more"),
    }
}

/// A number for both forms of output. As text, a real has as many significant digits as the
/// format's precision says, or six.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Integer(i128),
    Real(f64),
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => {
                let rounded: f64 =
                    format!("{value:.*e}", f.precision().unwrap_or(6) - 1).parse().unwrap_or(value);
                if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) {
                    write!(f, "{rounded}")
                } else {
                    write!(f, "{rounded:e}")
                }
            }
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(value) => serializer.serialize_i128(value),
            Self::Real(value) if value.is_finite() => serializer.serialize_f64(value),
            // JSON has no infinity, and `null` would read as "no error at all".
            Self::Real(value) => serializer.collect_str(&value),
        }
    }
}
