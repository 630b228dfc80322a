//! A buffer that owns its words.

use alloc::vec::Vec;
use core::fmt;
use core::hash::{Hash, Hasher};

use ndcast_dtype::ByteOrder;
use smallvec::SmallVec;

use crate::error::Error;
use crate::view::Facts;
use crate::{Generation, ShapeInfo, Words};

/// Room for rank 6 without allocating.
pub(crate) type OwnedWords = SmallVec<[i64; 16]>;

/// A validated shape-info buffer that owns its words: what a [`Builder`](crate::Builder) builds,
/// and what pasted text [parses](Self::parse) to. Its [`view`](Self::view) reads the fields.
///
/// ```
/// use ndcast_shape_info::{Builder, ByteOrder, Generation};
///
/// let buffer = Builder::new(&[5]).build(Generation::Int32)?;
/// assert_eq!(buffer.to_i32_words()?, [1, 5, 1, 0, 1, 99]);
/// assert_eq!(buffer.to_bytes(ByteOrder::Big)[..8], [0, 0, 0, 1, 0, 0, 0, 5]);
/// assert!(buffer.view().is_vector());
/// # Ok::<(), ndcast_shape_info::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ShapeInfoBuf {
    words: OwnedWords,
    pub(crate) facts: Facts,
}

impl ShapeInfoBuf {
    pub(crate) fn decode(words: OwnedWords, named: Option<Generation>) -> Result<Self, Error> {
        let facts = ShapeInfo::decode(Words::from(&words[..]), named)?.facts;
        Ok(Self { words, facts })
    }

    /// The view through which the fields are read.
    pub fn view(&self) -> ShapeInfo<'_> {
        ShapeInfo::trusted(self.words().into(), self.facts)
    }

    /// The words, as `i64`s.
    pub fn words(&self) -> &[i64] {
        &self.words
    }

    /// The words, as `i32`s.
    ///
    /// # Errors
    /// If one does not fit, which cannot happen in the `Int32` generation.
    pub fn to_i32_words(&self) -> Result<Vec<i32>, Error> {
        self.view().words().check_i32()?;
        Ok(self.words.iter().map(|&word| word as i32).collect())
    }

    /// The words as bytes: four each for `Int32`, and eight for the later generations.
    pub fn to_bytes(&self, order: ByteOrder) -> Vec<u8> {
        let width = if self.facts.generation == Generation::Int32 { 4 } else { 8 };
        let mut bytes = Vec::with_capacity(self.words.len() * width);
        for word in &self.words {
            match order {
                ByteOrder::Little => bytes.extend_from_slice(&word.to_le_bytes()[..width]),
                ByteOrder::Big => bytes.extend_from_slice(&word.to_be_bytes()[8 - width..]),
            }
        }
        bytes
    }
}

impl From<ShapeInfo<'_>> for ShapeInfoBuf {
    fn from(info: ShapeInfo<'_>) -> Self {
        Self { words: info.words().iter().collect(), facts: info.facts }
    }
}

impl PartialEq for ShapeInfoBuf {
    fn eq(&self, other: &Self) -> bool {
        self.view() == other.view()
    }
}

impl Eq for ShapeInfoBuf {}

impl Hash for ShapeInfoBuf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.view().hash(state);
    }
}

/// Prints the words, as `[1, 5, 1, 0, 1, 99]`.
impl fmt::Display for ShapeInfoBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().words().fmt(f)
    }
}
