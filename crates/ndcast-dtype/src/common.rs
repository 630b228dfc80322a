//! The dtype that holds two others.

use crate::DType;

impl DType {
    /// The narrowest dtype that both [cast to exactly](Self::casts_exactly_to), if there is one.
    ///
    /// If one of the two holds the other, it is the answer. Otherwise, among dtypes of one width,
    /// an integer comes before a float, and `f16` before `bf16`.
    ///
    /// ```
    /// use ndcast_dtype::DType;
    ///
    /// assert_eq!(DType::F16.narrowest_common(DType::BF16), Some(DType::F32));
    /// assert_eq!(DType::U8.narrowest_common(DType::I8), Some(DType::I16));
    /// assert_eq!(DType::I64.narrowest_common(DType::F32), None);
    /// ```
    pub fn narrowest_common(self, other: Self) -> Option<Self> {
        let holds_both = |&to: &Self| self.casts_exactly_to(to) && other.casts_exactly_to(to);
        let narrowest =
            || Self::ALL.iter().copied().filter(holds_both).min_by_key(|dtype| dtype.bits());
        [self, other].into_iter().find(holds_both).or_else(narrowest)
    }
}
