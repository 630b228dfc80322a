//! Validating a buffer, and reading its fields.

use core::hash::{Hash, Hasher};

use ndcast_dtype::DType;
use ndcast_shape::{Layout, Order, Shape};
use smallvec::SmallVec;

use crate::error::{Error, Reason};
use crate::{Flags, Generation, OrderCode, Words, extras};

/// A validated view of a shape-info buffer.
///
/// ```
/// use ndcast_shape_info::{ByteOrder, Generation, ShapeInfo, Words};
///
/// let info = ShapeInfo::new(&[3, 5, 5, 5, 25, 5, 1, 0, 1, 99])?;
/// assert_eq!(info.shape(), [5, 5, 5]);
/// assert_eq!(info.strides(), [25, 5, 1]);
///
/// // From a file whose header has told the generation.
/// let bytes = [1_i32, 4, 1, 8192, 1, 99].map(i32::to_be_bytes).concat();
/// let words = Words::from_i32_bytes(&bytes, ByteOrder::Big)?;
/// assert_eq!(ShapeInfo::with_generation(words, Generation::Int32)?.offset(), 8192);
/// # Ok::<(), ndcast_shape_info::Error>(())
/// ```
///
/// Two views are equal if their words and their generations are.
#[derive(Clone, Copy, Debug)]
pub struct ShapeInfo<'a> {
    words: Words<'a>,
    pub(crate) facts: Facts,
}

/// The values that validation derives from the words, kept so that accessors need not recompute
/// them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub(crate) product: u64,
    pub(crate) generation: Generation,
    pub(crate) inferred: bool,
    order: OrderCode,
}

/// The length of a buffer of rank 0 with two words of filler after the rank.
pub(crate) const PADDED_SCALAR_LEN: usize = 6;

impl<'a> ShapeInfo<'a> {
    /// The highest rank that ND4J supports.
    pub const MAX_RANK: usize = 32;

    /// Validates a buffer, and infers its generation from the third-last word. `i64` words are
    /// `Typed` if it holds a dtype bit, and otherwise `Long`. `i32` words are `Typed` only if it
    /// holds exactly one dtype, with flags that fit the array, and otherwise `Int32`.
    ///
    /// An `Int32` offset of 8192 still looks just like the dtype `f32`, as do most powers of two
    /// from 2048 on, so use [`with_generation`](Self::with_generation) when you know.
    ///
    /// # Errors
    /// If the rank, the length, an extent or the order is bad, or the product of the non-zero
    /// extents overflows an `i64`.
    #[inline]
    pub fn new(words: impl Into<Words<'a>>) -> Result<Self, Error> {
        Self::decode(words.into(), None)
    }

    /// Validates a buffer of a known generation, in words of either width.
    ///
    /// # Errors
    /// As [`new`](Self::new), and if a word of an `Int32` buffer does not fit in an `i32`.
    #[inline]
    pub fn with_generation(
        words: impl Into<Words<'a>>,
        generation: Generation,
    ) -> Result<Self, Error> {
        Self::decode(words.into(), Some(generation))
    }

    // Inlined so that the caller's kind of words is a constant, and each read a plain load.
    #[inline(always)]
    pub(crate) fn decode(words: Words<'a>, named: Option<Generation>) -> Result<Self, Error> {
        let rank = match words.get(0).ok_or(Reason::NoWords)? {
            rank if rank.cast_unsigned() <= Self::MAX_RANK as u64 => rank as usize,
            rank => return Err(Reason::Rank(rank).into()),
        };
        let (expected, actual) = (2 * rank + 4, words.len());
        let padded = actual != expected;
        let may_be_typed = matches!(named, None | Some(Generation::Typed));
        if padded && !(rank == 0 && actual == PADDED_SCALAR_LEN && may_be_typed) {
            return Err(Reason::Length { rank, expected, actual }.into());
        }
        let product = product(words.slice(1..1 + rank))?;
        let (index, code) = (actual - 1, words.at(actual - 1));
        let order = OrderCode::from_word(code).ok_or(Reason::Order { index, code })?;
        let third_last = words.at(actual - 3);
        let generation = match named {
            Some(Generation::Int32) if !words.are_i32() => {
                words.check_i32().map(|()| Generation::Int32)?
            }
            Some(generation) => generation,
            None if padded => Generation::Typed,
            None if words.are_i32()
                && !extras::is_plausible(third_last, rank == 0 || product == 0) =>
            {
                Generation::Int32
            }
            None if third_last.cast_unsigned() & extras::TYPE_BITS != 0 => Generation::Typed,
            None => Generation::Long,
        };
        let facts = Facts { product, generation, inferred: named.is_none(), order };
        Ok(Self { words, facts })
    }

    /// A view of words that `decode` has already validated, with the `facts` that it returned.
    pub(crate) fn trusted(words: Words<'a>, facts: Facts) -> Self {
        Self { words, facts }
    }

    /// The whole buffer.
    #[inline]
    pub fn words(&self) -> Words<'a> {
        self.words
    }

    /// The generation, named or inferred.
    #[inline]
    pub fn generation(&self) -> Generation {
        self.facts.generation
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.words.at(0) as usize
    }

    /// The extent of each axis. None is negative.
    #[inline]
    pub fn shape(&self) -> Words<'a> {
        self.words.slice(1..1 + self.rank())
    }

    /// The stride of each axis, in elements.
    #[inline]
    pub fn strides(&self) -> Words<'a> {
        self.words.slice(1 + self.rank()..1 + 2 * self.rank())
    }

    /// The position of the first element. Only `Int32` stores one; for the others it is 0.
    #[inline]
    pub fn offset(&self) -> i64 {
        match self.generation() {
            Generation::Int32 => self.words.at(self.extras_index()),
            Generation::Long | Generation::Typed => 0,
        }
    }

    /// The element-wise stride as it is stored: a cache, which may be wrong. For "none", `Typed`
    /// stores 0 and the others −1. See [`computed_ews`](Self::computed_ews).
    #[inline]
    pub fn ews(&self) -> i64 {
        self.words.at(self.words.len() - 2)
    }

    /// The order with which the buffer is labelled.
    #[inline]
    pub fn order(&self) -> OrderCode {
        self.facts.order
    }

    /// The dtype of a `Typed` buffer, unless it is a string or compressed array.
    ///
    /// `Long` gives `None` even for empty arrays that carry dtype bits, since those versions write
    /// them by one table and read them by another.
    pub fn dtype(&self) -> Option<DType> {
        match (self.generation(), self.extras()) {
            (Generation::Typed, (bits, flags)) if !flags.contains(Flags::COMPRESSED) => {
                extras::dtype_of(bits)
            }
            _ => None,
        }
    }

    /// ND4J's name for the type of a `Typed` buffer, such as `FLOAT`, `UTF8` or `COMPRESSED`.
    pub fn type_name(&self) -> Option<&'static str> {
        match (self.generation(), self.extras()) {
            (Generation::Typed, (_, flags)) if flags.contains(Flags::COMPRESSED) => {
                Some("COMPRESSED")
            }
            (Generation::Typed, (bits, _)) => extras::type_name_of(bits),
            _ => None,
        }
    }

    /// The flags. `Int32` has none.
    pub fn flags(&self) -> Flags {
        self.extras().1
    }

    pub(crate) fn extras(&self) -> (u64, Flags) {
        match self.generation() {
            Generation::Int32 => (0, Flags::NONE),
            Generation::Long | Generation::Typed => {
                extras::split(self.words.at(self.extras_index()))
            }
        }
    }

    #[inline]
    pub(crate) fn extras_index(&self) -> usize {
        self.words.len() - 3
    }

    /// The number of elements: 0 if the array is flagged empty, whatever its rank.
    #[inline]
    pub fn element_count(&self) -> u64 {
        if self.flags().contains(Flags::EMPTY) { 0 } else { self.length() }
    }

    /// Whether the array has no elements.
    pub fn is_empty(&self) -> bool {
        self.element_count() == 0
    }

    /// Where each element lies in the array's data. An empty array of rank 0 becomes shape `(0,)`.
    ///
    /// ```
    /// # use ndcast_shape_info::{Order, ShapeInfo};
    /// let layout = ShapeInfo::new(&[2, 3, 2, 1, 3, 8192, 1, 102])?.to_layout()?;
    /// assert!(layout.is_contiguous(Order::Fortran));
    /// # Ok::<(), ndcast_shape_info::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a position would be negative or above `isize::MAX`, or an array with elements is flagged
    /// empty.
    pub fn to_layout(&self) -> Result<Layout, Error> {
        self.to_layout_at(0)
    }

    /// As [`to_layout`](Self::to_layout), for a view that starts `base` elements into its data.
    /// From `Long` on, ND4J keeps that number in the data buffer and not here.
    ///
    /// # Errors
    /// As `to_layout`.
    pub fn to_layout_at(&self, base: usize) -> Result<Layout, Error> {
        let (rank, offset_index) = (self.rank(), self.extras_index());
        let layout_error = |index| move |source| Reason::Layout { index, source };
        let mut extents = self.narrow::<usize>(1, rank)?;
        if self.is_empty() && rank == 0 {
            extents.push(0);
        }
        let shape = Shape::new(extents).map_err(layout_error(1))?;
        match (self.is_empty(), shape.is_empty()) {
            (true, false) => return Err(Reason::FalseEmpty(offset_index).into()),
            (true, true) => return Ok(Layout::contiguous(shape, Order::C)),
            (false, _) => {}
        }
        let (index, word) = (offset_index, self.offset());
        let offset = isize::try_from(word).ok().and_then(|word| base.checked_add_signed(word));
        let offset = offset.ok_or(Reason::Narrow { index, word, target: "a layout's offset" })?;
        let strides = self.narrow::<isize>(1 + rank, rank)?;
        Ok(Layout::new(shape, &strides, offset).map_err(layout_error(1 + rank))?)
    }

    fn narrow<T: TryFrom<i64>>(
        &self,
        first: usize,
        count: usize,
    ) -> Result<SmallVec<[T; 6]>, Reason> {
        let narrow = |index| {
            let (word, target) = (self.words.at(index), "this machine's pointer width");
            T::try_from(word).map_err(|_| Reason::Narrow { index, word, target })
        };
        (first..first + count).map(narrow).collect()
    }
}

/// The product of the extents, which start at word 1 of the buffer.
#[inline(always)]
fn product(extents: Words<'_>) -> Result<u64, Reason> {
    let (mut product, mut empty) = (1_i64, false);
    for (index, extent) in (1..).zip(extents.iter()) {
        match extent {
            1.. => {
                product = product.checked_mul(extent).ok_or(Reason::CountOverflow(index))?;
            }
            0 => empty = true,
            _ => return Err(Reason::Extent { index, extent }),
        }
    }
    Ok(if empty { 0 } else { product.cast_unsigned() })
}

impl PartialEq for ShapeInfo<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.words, self.generation()) == (other.words, other.generation())
    }
}

impl Eq for ShapeInfo<'_> {}

impl Hash for ShapeInfo<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.words, self.generation()).hash(state);
    }
}
