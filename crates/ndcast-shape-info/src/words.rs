//! Borrowed words of either width, in any representation.

use alloc::vec::Vec;
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::iter::FusedIterator;
use core::ops::Range;

use ndcast_dtype::ByteOrder;

use crate::error::{Error, Reason};

/// A borrowed run of words: `i32`s, `i64`s, or unaligned bytes that hold either. Each reads as an
/// `i64`, and runs compare by those values.
///
/// ```
/// use ndcast_shape_info::{ByteOrder, Words};
///
/// let words = Words::from_i32_bytes(&[0, 0, 0, 5, 0, 0, 1, 0], ByteOrder::Big)?;
/// assert_eq!(words, [5, 256]);
/// assert_eq!(words, Words::from(&[5_i64, 256]));
/// # Ok::<(), ndcast_shape_info::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Words<'a>(Storage<'a>);

#[derive(Clone, Copy)]
enum Storage<'a> {
    I32(&'a [i32]),
    I64(&'a [i64]),
    Bytes32(&'a [[u8; 4]], ByteOrder),
    Bytes64(&'a [[u8; 8]], ByteOrder),
}

fn whole_words<const N: usize>(bytes: &[u8]) -> Result<&[[u8; N]], Error> {
    match bytes.as_chunks() {
        (words, []) => Ok(words),
        _ => Err(Reason::PartialWord { len: bytes.len(), width: N }.into()),
    }
}

impl<'a> Words<'a> {
    /// Four-byte words.
    ///
    /// # Errors
    /// If the bytes end inside a word.
    #[inline]
    pub fn from_i32_bytes(bytes: &'a [u8], order: ByteOrder) -> Result<Self, Error> {
        Ok(Self(Storage::Bytes32(whole_words(bytes)?, order)))
    }

    /// Eight-byte words.
    ///
    /// # Errors
    /// If the bytes end inside a word.
    #[inline]
    pub fn from_i64_bytes(bytes: &'a [u8], order: ByteOrder) -> Result<Self, Error> {
        Ok(Self(Storage::Bytes64(whole_words(bytes)?, order)))
    }

    /// The number of words.
    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Storage::I32(words) => words.len(),
            Storage::I64(words) => words.len(),
            Storage::Bytes32(words, _) => words.len(),
            Storage::Bytes64(words, _) => words.len(),
        }
    }

    /// Whether there are no words.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// One word, if there are that many.
    #[inline(always)]
    pub fn get(self, index: usize) -> Option<i64> {
        (index < self.len()).then(|| self.at(index))
    }

    /// Every word.
    #[inline]
    pub fn iter(
        self,
    ) -> impl DoubleEndedIterator<Item = i64> + ExactSizeIterator + Clone + use<'a> {
        self.into_iter()
    }

    /// A copy of the words.
    pub fn to_vec(self) -> Vec<i64> {
        self.iter().collect()
    }

    #[inline(always)]
    pub(crate) fn at(self, index: usize) -> i64 {
        match self.0 {
            Storage::I32(words) => words[index].into(),
            Storage::I64(words) => words[index],
            Storage::Bytes32(words, ByteOrder::Little) => i32::from_le_bytes(words[index]).into(),
            Storage::Bytes32(words, ByteOrder::Big) => i32::from_be_bytes(words[index]).into(),
            Storage::Bytes64(words, ByteOrder::Little) => i64::from_le_bytes(words[index]),
            Storage::Bytes64(words, ByteOrder::Big) => i64::from_be_bytes(words[index]),
        }
    }

    #[inline(always)]
    pub(crate) fn slice(self, range: Range<usize>) -> Self {
        Self(match self.0 {
            Storage::I32(words) => Storage::I32(&words[range]),
            Storage::I64(words) => Storage::I64(&words[range]),
            Storage::Bytes32(words, order) => Storage::Bytes32(&words[range], order),
            Storage::Bytes64(words, order) => Storage::Bytes64(&words[range], order),
        })
    }

    #[inline]
    pub(crate) fn are_i32(self) -> bool {
        matches!(self.0, Storage::I32(_) | Storage::Bytes32(..))
    }

    /// Checks that each word would fit in an `i32`.
    pub(crate) fn check_i32(self) -> Result<(), Error> {
        match self.iter().enumerate().find(|&(_, word)| i32::try_from(word).is_err()) {
            Some((index, word)) => Err(Reason::Narrow { index, word, target: "an i32" }.into()),
            None => Ok(()),
        }
    }
}

macro_rules! from_integers {
    ($($word:ty => $storage:ident),*) => {$(
        impl<'a> From<&'a [$word]> for Words<'a> {
            #[inline]
            fn from(words: &'a [$word]) -> Self {
                Self(Storage::$storage(words))
            }
        }

        impl<'a, const N: usize> From<&'a [$word; N]> for Words<'a> {
            #[inline]
            fn from(words: &'a [$word; N]) -> Self {
                Self(Storage::$storage(words))
            }
        }

        impl<'a> From<&'a Vec<$word>> for Words<'a> {
            #[inline]
            fn from(words: &'a Vec<$word>) -> Self {
                Self(Storage::$storage(words))
            }
        }
    )*};
}

from_integers!(i32 => I32, i64 => I64);

impl PartialEq for Words<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Words<'_> {}

impl<const N: usize> PartialEq<[i64; N]> for Words<'_> {
    fn eq(&self, other: &[i64; N]) -> bool {
        self.iter().eq(*other)
    }
}

impl PartialEq<[i64]> for Words<'_> {
    fn eq(&self, other: &[i64]) -> bool {
        *self == Words::from(other)
    }
}

impl PartialEq<&[i64]> for Words<'_> {
    fn eq(&self, other: &&[i64]) -> bool {
        *self == Words::from(*other)
    }
}

impl PartialEq<Vec<i64>> for Words<'_> {
    fn eq(&self, other: &Vec<i64>) -> bool {
        *self == Words::from(other)
    }
}

impl PartialOrd for Words<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Sorts as slices of the values do.
impl Ord for Words<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.iter().cmp(other.iter())
    }
}

impl Hash for Words<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.len());
        self.iter().for_each(|word| state.write_i64(word));
    }
}

/// Prints as `[2, 5, 5]`.
impl fmt::Display for Words<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[")?;
        for (index, word) in self.iter().enumerate() {
            write!(f, "{}{word}", if index == 0 { "" } else { ", " })?;
        }
        f.write_str("]")
    }
}

impl fmt::Debug for Words<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<'a> IntoIterator for Words<'a> {
    type Item = i64;
    type IntoIter = WordsIter<'a>;

    #[inline]
    fn into_iter(self) -> WordsIter<'a> {
        WordsIter { words: self, indexes: 0..self.len() }
    }
}

impl<'a> IntoIterator for &Words<'a> {
    type Item = i64;
    type IntoIter = WordsIter<'a>;

    #[inline]
    fn into_iter(self) -> WordsIter<'a> {
        (*self).into_iter()
    }
}

/// The values of some [`Words`].
#[derive(Clone, Debug)]
pub struct WordsIter<'a> {
    words: Words<'a>,
    indexes: Range<usize>,
}

impl Iterator for WordsIter<'_> {
    type Item = i64;

    #[inline(always)]
    fn next(&mut self) -> Option<i64> {
        Some(self.words.at(self.indexes.next()?))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indexes.size_hint()
    }
}

impl DoubleEndedIterator for WordsIter<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<i64> {
        Some(self.words.at(self.indexes.next_back()?))
    }
}

impl ExactSizeIterator for WordsIter<'_> {}

impl FusedIterator for WordsIter<'_> {}
