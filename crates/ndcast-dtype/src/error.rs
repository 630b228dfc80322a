//! What can go wrong with a name.

use core::fmt;

use crate::{DType, System};

/// A spelling that is not one dtype or system, or a dtype that a system cannot express.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(crate) Cause);

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text names nothing that is known.
    UnknownName,
    /// The text means different dtypes to different frameworks.
    AmbiguousName,
    /// The type is real, but ndcast or the system asked does not have it, or has no code for it.
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("unknown dtype {0}; expected {all}", all = DTypeSet::ALL)]
    Unknown(Quote),
    #[error("unknown dtype {0}; did you mean {1}?")]
    Typo(Quote, DType),
    #[error("dtype {0} is ambiguous: it can mean {1}")]
    Ambiguous(Quote, DTypeSet),
    #[error("dtype {0} is {1}, which ndcast does not have")]
    Foreign(Quote, &'static str),
    #[error("unknown system {0}")]
    UnknownSystem(Quote),
    #[error("{0} has no dtype {1}")]
    Lacks(System, DType),
    #[error("{0} has a name for {1}, but no code")]
    NoCode(System, DType),
    #[cfg(feature = "safetensors_0_8")]
    #[error("ndcast does not have safetensors' dtype {0}")]
    Safetensors(Quote),
}

impl Error {
    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        match self.0 {
            Cause::Unknown(_) | Cause::Typo(..) | Cause::UnknownSystem(_) => ErrorKind::UnknownName,
            Cause::Ambiguous(..) => ErrorKind::AmbiguousName,
            Cause::Foreign(..) | Cause::Lacks(..) | Cause::NoCode(..) => ErrorKind::Unsupported,
            #[cfg(feature = "safetensors_0_8")]
            Cause::Safetensors(_) => ErrorKind::Unsupported,
        }
    }

    /// What the text may have meant: each meaning of an ambiguous spelling, or the dtype nearest
    /// to a typo.
    pub fn candidates(&self) -> impl Iterator<Item = DType> + use<> {
        match self.0 {
            Cause::Typo(_, nearest) => DTypeSet::from_iter([nearest]).iter(),
            Cause::Ambiguous(_, meanings) => meanings.iter(),
            _ => DTypeSet::default().iter(),
        }
    }
}

/// The start of a user's text, kept without allocating and printed escaped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Quote {
    bytes: [u8; 40],
    len: u8,
    cut: bool,
}

impl Quote {
    pub(crate) fn new(text: &str) -> Self {
        let mut bytes = [0; _];
        let len = text.len().min(bytes.len());
        bytes[..len].copy_from_slice(&text.as_bytes()[..len]);
        Self { bytes, len: len as u8, cut: len < text.len() }
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole_characters = self.bytes[..self.len.into()].utf8_chunks().next();
        let text = whole_characters.map_or("", |chunk| chunk.valid());
        write!(f, "{text:?}{}", if self.cut { "..." } else { "" })
    }
}

impl fmt::Debug for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A set of dtypes, which displays as a list of alternatives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DTypeSet(u64);

impl DTypeSet {
    const ALL: Self = Self(u64::MAX);

    pub(crate) fn iter(self) -> impl Iterator<Item = DType> {
        let all = DType::ALL.iter().copied();
        all.filter(move |&dtype| self.0 >> dtype as u32 & 1 == 1)
    }

    /// The only member, if there is exactly one.
    pub(crate) fn single(self) -> Option<DType> {
        self.iter().next().filter(|_| self.0.is_power_of_two())
    }
}

impl FromIterator<DType> for DTypeSet {
    fn from_iter<I: IntoIterator<Item = DType>>(dtypes: I) -> Self {
        Self(dtypes.into_iter().fold(0, |set, dtype| set | 1 << dtype as u32))
    }
}

impl fmt::Display for DTypeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = self.iter().count().saturating_sub(1);
        self.iter().enumerate().try_for_each(|(i, dtype)| match i {
            0 => write!(f, "{dtype}"),
            _ if i == last => write!(f, " or {dtype}"),
            _ => write!(f, ", {dtype}"),
        })
    }
}
