//! What a cast lost.

use core::iter::Sum;
use core::ops::{Add, AddAssign};

/// How many values a cast lost, beyond rounding. Each part of a complex number counts on its own.
///
/// The losses of several casts can be added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Losses {
    pub(crate) overflowed: u64,
    pub(crate) vanished: u64,
}

impl Losses {
    /// The values that were out of range: those that [`Overflow::Error`](crate::Overflow::Error)
    /// refuses.
    pub const fn overflowed(self) -> u64 {
        self.overflowed
    }

    /// The values that were in range and not zero, and became zero.
    pub const fn vanished(self) -> u64 {
        self.vanished
    }
}

impl Add for Losses {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            overflowed: self.overflowed + other.overflowed,
            vanished: self.vanished + other.vanished,
        }
    }
}

impl AddAssign for Losses {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Losses {
    fn sum<I: Iterator<Item = Self>>(losses: I) -> Self {
        losses.fold(Self::default(), Add::add)
    }
}
