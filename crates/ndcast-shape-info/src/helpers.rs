//! Equivalents of the static helpers of ND4J's `Shape` class.

use crate::{Generation, OrderCode, ShapeInfo, Words};

/// These match the static helpers of ND4J's `Shape` class, which sometimes disagree with the
/// methods of its arrays. None looks at the empty flag.
///
/// ```
/// use ndcast_shape_info::ShapeInfo;
///
/// let one_by_one = ShapeInfo::new(&[2, 1, 1, 1, 1, 0, 1, 99])?;
/// assert!(one_by_one.is_scalar() && one_by_one.is_vector() && !one_by_one.is_matrix());
/// # Ok::<(), ndcast_shape_info::Error>(())
/// ```
impl ShapeInfo<'_> {
    /// The product of the extents, and 1 at rank 0, even for an empty array. See
    /// [`element_count`](Self::element_count).
    #[inline]
    pub fn length(&self) -> u64 {
        self.facts.product
    }

    /// Whether the length is 1, at any rank.
    pub fn is_scalar(&self) -> bool {
        self.length() == 1
    }

    /// Whether the rank is 1 or 2, and an extent equals the length. So `[0, 5]` is a vector.
    pub fn is_vector(&self) -> bool {
        self.rank() <= 2
            && self.shape().iter().any(|extent| extent.cast_unsigned() == self.length())
    }

    /// Whether the rank is 1, or 2 with a first extent of 1.
    pub fn is_row_vector(&self) -> bool {
        self.rank() == 1 || (self.rank() == 2 && self.shape().at(0) == 1)
    }

    /// Whether the rank is 2, with a second extent of 1.
    pub fn is_column_vector(&self) -> bool {
        self.rank() == 2 && self.shape().at(1) == 1
    }

    /// Whether the rank is 2, and this is not a vector.
    pub fn is_matrix(&self) -> bool {
        self.rank() == 2 && !self.is_vector()
    }

    /// Whether the buffer is exactly these words, of either width. ND4J's `contentEquals` compares
    /// only a prefix.
    pub fn content_eq<'b>(&self, words: impl Into<Words<'b>>) -> bool {
        self.words() == words.into()
    }

    /// The element-wise stride that the shape, the strides and the order give, by ND4J's Java rule,
    /// as this generation would store it. A positive `k` promises that the elements, taken in the
    /// buffer's order, lie at 0, k, 2k, ….
    pub fn computed_ews(&self) -> i64 {
        ews(self.shape(), self.strides(), self.order()).unwrap_or(self.generation().no_ews())
    }

    /// The order that the strides suggest, as `Shape.getOrder` answers with an element stride of 1.
    pub fn computed_order(&self) -> OrderCode {
        let (shape, strides) = (self.shape(), self.strides());
        let dense = |order: OrderCode| {
            let mut expected = 1;
            order.fastest_first(self.rank()).all(|axis| {
                // Nothing after an extent of 0 is looked at.
                let fits = expected == 0 || strides.at(axis) == expected;
                expected *= shape.at(axis);
                fits
            })
        };
        match (dense(OrderCode::C), dense(OrderCode::Fortran)) {
            (true, true) => OrderCode::Any,
            (false, true) => OrderCode::Fortran,
            _ if self.generation() == Generation::Typed && strides.iter().is_sorted() => {
                OrderCode::Fortran
            }
            _ => OrderCode::C,
        }
    }
}

/// The step from each element to the next in `order`, if it is always the same.
pub(crate) fn ews(shape: Words<'_>, strides: Words<'_>, order: OrderCode) -> Option<i64> {
    match shape.len() {
        0 => return Some(1),
        1 => return Some(strides.at(0)),
        _ if shape.iter().any(|extent| extent == 0) => return None,
        _ => {}
    }
    let mut moving = order.fastest_first(shape.len()).filter(|&axis| shape.at(axis) != 1);
    let Some(fastest) = moving.next() else {
        return strides.iter().next_back();
    };
    let follows = |inner, outer| {
        (strides.at(inner).checked_mul(shape.at(inner)) == Some(strides.at(outer))).then_some(outer)
    };
    moving.try_fold(fastest, follows).map(|_| strides.at(fastest))
}
