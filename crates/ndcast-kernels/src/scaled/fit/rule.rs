//! The constants that describe a block type to the kernel.

/// What a block can store, and how to choose it.
///
/// A block is one or more *groups*. An element's value is `scale · level + offset`, with its
/// group's scale and offset. Each of those is a whole number, its *step*, times an `f16` that the
/// block stores, its *unit*.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// The elements in a group: 16 or 32.
    pub group_len: usize,
    /// The groups in a block, which has 32 or 256 elements.
    pub groups: usize,
    /// What the codes stand for.
    pub levels: Levels,
    /// The lowest step and the highest. Both are 1 if a block is one group.
    pub steps: [f32; 2],
    /// How the scales and offsets are chosen.
    pub method: Method,
}

/// The levels that an element's code chooses from. The lowest has the code 0.
#[derive(Clone, Copy, Debug)]
pub enum Levels {
    /// The integers from minus this one to one short of it. There is no offset.
    Signed(f32),
    /// The integers from 0 to this one, with an offset. In a block of several groups, no offset is
    /// above zero.
    Offset(f32),
    /// Sixteen uneven levels. There is no offset.
    Curve(&'static Curve),
}

/// Sixteen levels that are closest together around zero.
#[derive(Debug)]
pub struct Curve {
    /// The levels, in rising order.
    pub levels: [f32; 16],
    /// `[a, b, c]`, such that `a + x · (b + c · |x|)` is within a quarter of the code of each level `x`.
    pub inverse: [f32; 3],
}

/// How the scales and offsets are chosen.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// From the extremes alone, with libggml's roundings. For a block of one group, and not for a
    /// [`Curve`].
    Direct,
    /// By a search for the least weighted squared error.
    Search(Search),
}

/// The effort and the aim of a search.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// Each trial's levels for a group's two ends, before rounding. With an offset, the ends are
    /// the least value and the greatest. Without, they are zero and the value furthest from it.
    pub trials: &'static [[f32; 2]],
    /// Whether one more trial starts from the best fit of those.
    pub refit: bool,
    /// How many units are tried. The first gives the block's largest scale or offset the step
    /// furthest from zero, and each after it one step less.
    pub unit_trials: u8,
    /// How much more the error of a group's largest value counts than that of a zero.
    pub emphasis: f32,
}

impl Rule {
    /// The elements in a block. The type is narrow so that no multiple of it overflows.
    pub(super) const fn stride(&self) -> u16 {
        (self.group_len * self.groups) as u16
    }
}

impl Levels {
    /// The lowest level and the highest.
    pub const fn range(self) -> [f32; 2] {
        match self {
            Self::Signed(half) => [-half, half - 1.0],
            Self::Offset(highest) => [0.0, highest],
            Self::Curve(curve) => [curve.levels[0], curve.levels[15]],
        }
    }
}
