//! Encoding a buffer from its fields, in any generation that can hold them.

use ndcast_dtype::DType;
use ndcast_shape::{Layout, Order};
use smallvec::smallvec;

use crate::buffer::OwnedWords;
use crate::error::{Error, Reason};
use crate::view::PADDED_SCALAR_LEN;
use crate::{Flags, Generation, OrderCode, ShapeInfo, ShapeInfoBuf, Words, extras, helpers};

/// The fields of a buffer, from which [`build`](Self::build) makes one in a chosen generation.
///
/// Whatever is not set is what ND4J would choose: order `c`, its default strides, and the
/// element-wise stride that follows. Whatever is set is stored as given, or refused if the
/// generation has no place for it. Nothing is dropped.
///
/// ```
/// use ndcast_shape_info::{Builder, DType, Generation};
///
/// let builder = Builder::new(&[2, 4]).strides(&[1, 2]).ews(1);
/// assert_eq!(builder.build(Generation::Int32)?.words(), [2, 2, 4, 1, 2, 0, 1, 99]);
///
/// let builder = builder.dtype(DType::F64);
/// assert_eq!(builder.build(Generation::Typed)?.words(), [2, 2, 4, 1, 2, 16384, 1, 99]);
/// assert!(builder.build(Generation::Int32).is_err());
/// # Ok::<(), ndcast_shape_info::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    shape: OwnedWords,
    strides: Option<OwnedWords>,
    filler: Option<[i64; 2]>,
    offset: i64,
    element: Element,
    flags: Flags,
    ews: Ews,
    order: OrderCode,
    /// The generation that the fields were decoded from. Building in it accepts them unchanged,
    /// whatever their values.
    origin: Option<Generation>,
}

#[derive(Clone, Copy, Debug)]
enum Element {
    Absent,
    Named(DType),
    /// Raw type bits, which are meaningful only in the generation that they were decoded from.
    Decoded(u64),
}

#[derive(Clone, Copy, Debug)]
enum Ews {
    Computed,
    Named(i64),
    /// The value from a decoded buffer. It is stale once the strides or the order change.
    Decoded(i64),
}

impl ShapeInfo<'_> {
    /// A builder that holds every field. Built in the same generation, it gives the same words.
    /// Built in another, it means the same array or fails.
    ///
    /// ```
    /// use ndcast_shape_info::{DType, Generation, ShapeInfo};
    ///
    /// let old = ShapeInfo::new(&[2, 2, 3, 6, 1, 0, -1, 99])?;
    /// let new = old.to_builder().dtype(DType::F32).build(Generation::Typed)?;
    /// assert_eq!(new.words(), [2, 2, 3, 6, 1, 8192, 0, 99]);
    ///
    /// // The older generations cannot hold a dtype, so it has to be given up by name.
    /// let back = new.view().to_builder();
    /// assert!(back.build(Generation::Int32).is_err());
    /// assert_eq!(back.dtype(None).build(Generation::Int32)?.view(), old);
    /// # Ok::<(), ndcast_shape_info::Error>(())
    /// ```
    pub fn to_builder(&self) -> Builder {
        let (words, (type_bits, flags)) = (self.words(), self.extras());
        let padded = self.rank() == 0 && words.len() == PADDED_SCALAR_LEN;
        Builder {
            shape: self.shape().iter().collect(),
            strides: Some(self.strides().iter().collect()),
            filler: padded.then(|| [words.at(1), words.at(2)]),
            offset: self.offset(),
            element: if type_bits == 0 { Element::Absent } else { Element::Decoded(type_bits) },
            flags,
            ews: Ews::Decoded(self.ews()),
            order: self.order(),
            origin: Some(self.generation()),
        }
    }
}

impl Builder {
    /// A dense array with these extents. With none it is a scalar.
    pub fn new(shape: &[i64]) -> Self {
        Self {
            shape: shape.into(),
            strides: None,
            filler: None,
            offset: 0,
            element: Element::Absent,
            flags: Flags::NONE,
            ews: Ews::Computed,
            order: OrderCode::C,
            origin: None,
        }
    }

    /// The shape, strides and offset of a layout. The order is `f` if the layout is contiguous in
    /// that order alone, and otherwise `c`.
    ///
    /// ```
    /// use ndcast_shape_info::{Builder, Generation, Layout, Order, Shape};
    ///
    /// let layout = Layout::contiguous(Shape::new([3, 2])?, Order::Fortran);
    /// let buffer = Builder::from_layout(&layout).build(Generation::Long)?;
    /// assert_eq!(buffer.words(), [2, 3, 2, 1, 3, 0, 1, 102]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_layout(layout: &Layout) -> Self {
        let mut builder = Self::new(&[]);
        builder.shape.extend(layout.shape().extents().iter().map(|&extent| extent as i64));
        if !layout.shape().is_empty() {
            builder.strides = Some(layout.strides().iter().map(|&stride| stride as i64).collect());
            builder.offset = layout.offset() as i64;
        }
        if layout.is_contiguous(Order::Fortran) && !layout.is_contiguous(Order::C) {
            builder.order = OrderCode::Fortran;
        }
        builder
    }

    /// The strides, in elements. They need not agree with the order.
    pub fn strides(mut self, strides: &[i64]) -> Self {
        self.strides = Some(strides.into());
        self.forget_decoded_ews()
    }

    /// The order with which the buffer is labelled, and which the default strides follow.
    pub fn order(mut self, order: impl Into<OrderCode>) -> Self {
        self.order = order.into();
        self.forget_decoded_ews()
    }

    fn forget_decoded_ews(mut self) -> Self {
        if let Ews::Decoded(_) = self.ews {
            self.ews = Ews::Computed;
        }
        self
    }

    /// The position of the first element. Only `Int32` has a place for one other than 0.
    pub fn offset(mut self, offset: i64) -> Self {
        self.offset = offset;
        self
    }

    /// The element-wise stride to store, right or wrong.
    pub fn ews(mut self, ews: i64) -> Self {
        self.ews = Ews::Named(ews);
        self
    }

    /// The dtype, or `None` for no dtype. `Typed` needs one, and the others have no place for one.
    pub fn dtype(mut self, dtype: impl Into<Option<DType>>) -> Self {
        self.element = dtype.into().map_or(Element::Absent, Element::Named);
        self
    }

    /// The flags. An extent of 0 sets [`Flags::EMPTY`] by itself; at rank 0, that flag makes
    /// ND4J's shapeless empty.
    pub fn flags(mut self, flags: Flags) -> Self {
        self.flags = flags;
        self
    }

    /// Whether a `Typed` buffer of rank 0 has six words, as ND4J writes it after 1.0.0-M2.1, and
    /// not four. Other buffers are not affected.
    pub fn six_word_scalar(mut self, six: bool) -> Self {
        self.filler = six.then_some([0, 1]);
        self
    }

    /// Encodes the buffer.
    ///
    /// # Errors
    /// If the fields make no valid buffer, or the generation cannot hold one of them: an offset
    /// outside `Int32`, flags or a word above 32 bits in it, a dtype or an extent of 0 outside
    /// `Typed`, no dtype in it, or a decoded flag that means something else there.
    pub fn build(&self, generation: Generation) -> Result<ShapeInfoBuf, Error> {
        let rank = self.shape.len();
        let strides = self.strides.clone().unwrap_or_else(|| self.default_strides());
        if strides.len() != rank {
            return Err(Reason::StrideCount { rank, strides: strides.len() }.into());
        }
        let mut words: OwnedWords = smallvec![rank as i64];
        words.extend_from_slice(&self.shape);
        words.extend_from_slice(&strides);
        if rank == 0 && generation == Generation::Typed {
            words.extend(self.filler.into_iter().flatten());
        }
        words.push(self.offset_or_extras(generation, words.len())?);
        words.push(self.ews_word(generation, Words::from(&strides[..])));
        words.push(self.order.word());
        ShapeInfoBuf::decode(words, Some(generation))
    }

    fn default_strides(&self) -> OwnedWords {
        let rank = self.shape.len();
        let mut strides: OwnedWords = smallvec![0; rank];
        if self.shape.contains(&0) {
            return strides;
        }
        // ND4J gives a row or column vector the strides [1, 1] in both orders.
        let vector = rank == 2 && self.shape.contains(&1);
        let mut stride = 1_i64;
        for axis in self.order.fastest_first(rank) {
            strides[axis] = if vector { 1 } else { stride };
            // Validation reports a count that overflows, and names its word.
            stride = stride.saturating_mul(self.shape[axis]);
        }
        strides
    }

    fn offset_or_extras(&self, generation: Generation, index: usize) -> Result<i64, Reason> {
        let no_place = |index, what| Err(Reason::NoPlace { index, generation, what });
        let returning = self.origin == Some(generation);
        let typed = generation == Generation::Typed;

        let mut flags = self.flags;
        if let Some(axis) = self.shape.iter().position(|&extent| extent == 0).filter(|_| !returning)
        {
            if !typed {
                return no_place(1 + axis, "an extent of 0");
            }
            flags = flags | Flags::EMPTY;
        }
        let type_bits = match self.element {
            Element::Decoded(bits) if returning => bits,
            Element::Absent if returning || !typed => 0,
            Element::Named(dtype) if typed => {
                extras::bits_of(dtype).ok_or(Reason::ForeignDType { index, dtype })?
            }
            _ if typed => return Err(Reason::NoDType(index)),
            _ => return no_place(index, "a dtype"),
        };
        match generation {
            Generation::Int32 if flags != Flags::NONE => no_place(index, "flags"),
            Generation::Int32 => Ok(self.offset),
            _ if self.offset != 0 => no_place(index, "an offset"),
            _ if self.origin.is_some() && !returning && !flags.are_portable() => {
                no_place(index, "flags whose meaning depends on the version")
            }
            _ => Ok((type_bits | flags.bits()).cast_signed()),
        }
    }

    fn ews_word(&self, generation: Generation, strides: Words<'_>) -> i64 {
        let none = generation.no_ews();
        match self.ews {
            Ews::Named(ews) => ews,
            Ews::Decoded(ews) if ews > 0 || self.origin.map(Generation::no_ews) == Some(none) => {
                ews
            }
            Ews::Decoded(_) => none,
            Ews::Computed => {
                helpers::ews(Words::from(&self.shape[..]), strides, self.order).unwrap_or(none)
            }
        }
    }
}
