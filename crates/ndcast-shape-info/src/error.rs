//! The crate's one error type.

use ndcast_dtype::DType;

use crate::{Generation, ShapeInfo};

/// Why a buffer could not be decoded, built or parsed.
///
/// ```
/// use ndcast_shape_info::{ErrorKind, ShapeInfo};
///
/// let error = ShapeInfo::new(&[2, 5, -5, 5, 1, 0, 1, 99]).unwrap_err();
/// assert_eq!((error.kind(), error.index()), (ErrorKind::Extent, Some(2)));
/// assert_eq!(error.to_string(), "word 2: the extent -5 is negative");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Error(Reason);

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The rank is negative, or above [`ShapeInfo::MAX_RANK`].
    Rank,
    /// There are too few or too many words for the rank.
    Length,
    /// An extent is negative.
    Extent,
    /// The last word is not an order.
    Order,
    /// The element count, or a word, is too large for its type.
    Overflow,
    /// The generation cannot represent a field: a dtype, an offset, a flag, an empty array.
    Unsupported,
    /// The buffer describes no [`Layout`](crate::Layout).
    Layout,
    /// Text does not parse.
    Syntax,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Reason {
    #[error("word 0: the rank {0} is not between 0 and {max}", max = ShapeInfo::MAX_RANK)]
    Rank(i64),
    #[error("word 0: the buffer is empty")]
    NoWords,
    #[error("word {}: a buffer of rank {rank} has {expected} words, but this has {actual}", expected.min(actual))]
    Length { rank: usize, expected: usize, actual: usize },
    #[error("word {}: {len} bytes are not a whole number of {width}-byte words", len / width)]
    PartialWord { len: usize, width: usize },
    #[error("word {}: {strides} strides were given for rank {rank}", 1 + rank)]
    StrideCount { rank: usize, strides: usize },
    #[error("word {index}: the extent {extent} is negative")]
    Extent { index: usize, extent: i64 },
    #[error("word {index}: the order {code} is not 99 (c), 102 (f) or 97 (a)")]
    Order { index: usize, code: i64 },
    #[error("word {0}: the element count overflows")]
    CountOverflow(usize),
    #[error("word {index}: {word} does not fit in {target}")]
    Narrow { index: usize, word: i64, target: &'static str },
    #[error("word {index}: the {generation} generation has no place for {what}")]
    NoPlace { index: usize, generation: Generation, what: &'static str },
    #[error("word {0}: the typed generation needs a dtype")]
    NoDType(usize),
    #[error("word {index}: ND4J has no {dtype}")]
    ForeignDType { index: usize, dtype: DType },
    #[error("word {0}: the array is flagged empty, but none of its extents is 0")]
    FalseEmpty(usize),
    #[error("word {index}: the strides and the offset make no layout")]
    Layout { index: usize, source: ndcast_shape::Error },
    #[error("word {index}: expected an integer at byte {offset}")]
    NotAWord { index: usize, offset: usize },
    #[error("the text holds more than one buffer; the second is at byte {0}")]
    SecondBuffer(usize),
    #[error("expected {0}")]
    Name(&'static str),
    #[error(transparent)]
    Shape(ndcast_shape::Error),
}

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        use Reason::*;
        match self.0 {
            Rank(_) => ErrorKind::Rank,
            NoWords | Length { .. } | PartialWord { .. } | StrideCount { .. } => ErrorKind::Length,
            Extent { .. } => ErrorKind::Extent,
            Order { .. } => ErrorKind::Order,
            CountOverflow(_) | Narrow { .. } => ErrorKind::Overflow,
            NoPlace { .. } | NoDType(_) | ForeignDType { .. } => ErrorKind::Unsupported,
            FalseEmpty(_) | Layout { .. } => ErrorKind::Layout,
            Shape(ref error) => match error.kind() {
                ndcast_shape::ErrorKind::Overflow => ErrorKind::Overflow,
                ndcast_shape::ErrorKind::Syntax => ErrorKind::Syntax,
                _ => ErrorKind::Layout,
            },
            NotAWord { .. } | SecondBuffer(_) | Name(_) => ErrorKind::Syntax,
        }
    }

    /// The index of the word at fault. For a wrong length, it is the first missing or extra one.
    pub fn index(&self) -> Option<usize> {
        use Reason::*;
        match self.0 {
            Rank(_) | NoWords => Some(0),
            Length { expected, actual, .. } => Some(expected.min(actual)),
            PartialWord { len, width } => Some(len / width),
            StrideCount { rank, .. } => Some(1 + rank),
            CountOverflow(index)
            | NoDType(index)
            | FalseEmpty(index)
            | Extent { index, .. }
            | Order { index, .. }
            | Narrow { index, .. }
            | NoPlace { index, .. }
            | ForeignDType { index, .. }
            | Layout { index, .. }
            | NotAWord { index, .. } => Some(index),
            SecondBuffer(_) | Name(_) | Shape(_) => None,
        }
    }

    /// The byte of the text at which parsing stopped.
    pub fn offset(&self) -> Option<usize> {
        match self.0 {
            Reason::NotAWord { offset, .. } | Reason::SecondBuffer(offset) => Some(offset),
            Reason::Shape(ref error) => error.offset(),
            _ => None,
        }
    }
}

impl From<Reason> for Error {
    #[inline]
    fn from(reason: Reason) -> Self {
        Self(reason)
    }
}

impl From<ndcast_shape::Error> for Error {
    fn from(error: ndcast_shape::Error) -> Self {
        Self(Reason::Shape(error))
    }
}
