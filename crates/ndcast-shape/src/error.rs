//! The crate's one error type.

use crate::ShapeTree;

/// Why an operation on a shape or a layout failed.
///
/// ```
/// use ndcast_shape::{ErrorKind, Shape};
///
/// let error = Shape::new([2, 3])?.broadcast(&Shape::new([4])?).unwrap_err();
/// assert_eq!((error.kind(), error.axis()), (ErrorKind::Mismatch, Some(1)));
/// assert_eq!(error.to_string(), "cannot broadcast extent 3 with 4 on axis 1");
/// # Ok::<(), ndcast_shape::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Error(Reason);

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An element count or a position is above `isize::MAX`.
    Overflow,
    /// An axis or an index is out of range, or an axis is named twice.
    Index,
    /// Ranks, extents or element counts do not fit together.
    Mismatch,
    /// An argument has no meaning: a step of 0, a negative extent, an empty list.
    Invalid,
    /// An extent or a rank that must be known is not.
    Unknown,
    /// A layout reaches outside its buffer.
    OutOfBounds,
    /// No strides give the new shape without moving elements.
    NeedsCopy,
    /// A single shape stands where a multi-shape is needed, or the reverse.
    WrongNode,
    /// A tree is nested deeper than [`ShapeTree::MAX_DEPTH`].
    TooDeep,
    /// Text does not parse.
    Syntax,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Reason {
    #[error("the element count overflows at axis {0}")]
    CountOverflow(usize),
    #[error("the strides and the offset reach past position {}", isize::MAX)]
    PositionOverflow,
    #[error("axis {axis} is out of range for rank {rank}")]
    Axis { axis: isize, rank: usize },
    #[error("axis {0} is named twice")]
    RepeatedAxis(usize),
    #[error("index {0} is out of range for length {1}")]
    Index(i128, usize),
    #[error("the range {start}..{end} does not fit axis {axis}, whose extent is {extent}")]
    Range { axis: usize, start: usize, end: usize, extent: usize },
    #[error("expected {expected} axes, but got {actual}")]
    Rank { expected: usize, actual: usize },
    #[error("cannot broadcast extent {left} with {right} on axis {axis}")]
    Broadcast { axis: usize, left: usize, right: usize },
    #[error("extents {left} and {right} differ on axis {axis}")]
    Differ { axis: usize, left: usize, right: usize },
    #[error("cannot multiply a matrix of {columns} columns by one of {rows} rows")]
    Inner { columns: usize, rows: usize },
    #[error("cannot squeeze axis {axis}, whose extent is {extent} and not 1")]
    Squeeze { axis: usize, extent: usize },
    #[error("cannot reshape {from} elements into {to}")]
    Count { from: usize, to: usize },
    #[error("cannot infer an extent for {count} elements when the others multiply to {others}")]
    Infer { count: usize, others: usize },
    #[error("a shape of rank 0 has no {0}")]
    Scalar(&'static str),
    #[error("extent {extent} on axis {axis} is negative, and not -1")]
    Negative { axis: usize, extent: i64 },
    #[error("extent {extent} on axis {axis} is negative")]
    BelowZero { axis: usize, extent: i64 },
    #[error("only one extent can be inferred, but axis {0} has a second -1")]
    SecondInferred(usize),
    #[error("a slice's step cannot be 0")]
    ZeroStep,
    #[error("the list of shapes is empty")]
    EmptyList,
    #[error("the extent of axis {0} is unknown")]
    UnknownExtent(usize),
    #[error("the text stands for a shape of unknown rank")]
    UnknownRank,
    #[error("the layout reaches position {0}, before the start of its buffer")]
    BeforeStart(isize),
    #[error("the layout needs a buffer of {needed} elements, but it has {len}")]
    PastEnd { needed: usize, len: usize },
    #[error("these strides cannot take the new shape without a copy")]
    NeedsCopy,
    #[error("a single shape has extents, not members")]
    Single,
    #[error("a multi-shape has members, not extents")]
    Multi,
    #[error("shapes are nested more than {} deep", ShapeTree::MAX_DEPTH)]
    TooDeep,
    #[error("expected {expected} at byte {offset}")]
    Syntax { offset: usize, expected: &'static str },
}

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        use Reason::*;
        match self.0 {
            CountOverflow(_) | PositionOverflow => ErrorKind::Overflow,
            Axis { .. } | RepeatedAxis(_) | Index(..) | Range { .. } => ErrorKind::Index,
            Rank { .. } | Broadcast { .. } | Differ { .. } | Inner { .. } => ErrorKind::Mismatch,
            Squeeze { .. } | Count { .. } | Infer { .. } | Scalar(_) => ErrorKind::Mismatch,
            Negative { .. } | SecondInferred(_) | ZeroStep | EmptyList => ErrorKind::Invalid,
            BelowZero { .. } => ErrorKind::Invalid,
            UnknownExtent(_) | UnknownRank => ErrorKind::Unknown,
            BeforeStart(_) | PastEnd { .. } => ErrorKind::OutOfBounds,
            NeedsCopy => ErrorKind::NeedsCopy,
            Single | Multi => ErrorKind::WrongNode,
            TooDeep => ErrorKind::TooDeep,
            Syntax { .. } => ErrorKind::Syntax,
        }
    }

    /// The axis at fault, counted from the front. In a broadcast it is an axis of the result.
    pub fn axis(&self) -> Option<usize> {
        use Reason::*;
        match self.0 {
            CountOverflow(axis)
            | RepeatedAxis(axis)
            | SecondInferred(axis)
            | UnknownExtent(axis)
            | Range { axis, .. }
            | Broadcast { axis, .. }
            | Differ { axis, .. }
            | Squeeze { axis, .. }
            | BelowZero { axis, .. }
            | Negative { axis, .. } => Some(axis),
            _ => None,
        }
    }

    /// The byte of the text at which parsing stopped.
    pub fn offset(&self) -> Option<usize> {
        match self.0 {
            Reason::Syntax { offset, .. } => Some(offset),
            _ => None,
        }
    }
}

impl From<Reason> for Error {
    #[cold]
    fn from(reason: Reason) -> Self {
        Self(reason)
    }
}
