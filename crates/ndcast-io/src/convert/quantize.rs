//! The one list of names that weights can be quantised to.

use std::fmt::{self, Display};
use std::str::FromStr;

use ndcast_model::gguf::Mix;
use ndcast_model::scheme::Scheme;

use crate::error::Error;

/// A [`Scheme`] or a [`Mix`], for a program that is told which by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Quantize {
    /// For safetensors.
    Scheme(Scheme),
    /// For GGUF.
    Mix(Mix),
}

impl Quantize {
    /// The schemes, and then the mixes.
    pub const ALL: &[Self] = &{
        let mut all = [Self::Scheme(Scheme::ALL[0]); Scheme::ALL.len() + Mix::ALL.len()];
        let mut at = 0;
        while at < all.len() {
            all[at] = match at.checked_sub(Scheme::ALL.len()) {
                Some(mix) => Self::Mix(Mix::ALL[mix]),
                None => Self::Scheme(Scheme::ALL[at]),
            };
            at += 1;
        }
        all
    };

    /// The name that [`Display`] prints and [`FromStr`] takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scheme(scheme) => scheme.name(),
            Self::Mix(mix) => mix.name(),
        }
    }
}

impl Display for Quantize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Quantize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self::Mix).or_else(|_| text.parse().map(Self::Scheme)).map_err(|error| {
            let mixes: Vec<_> = Mix::ALL.iter().map(|mix| mix.name()).collect();
            Error::options(format_args!("{error}; and for GGUF, {}", mixes.join(", ")))
        })
    }
}
