//! Shapes with unknown extents.

use crate::Shape;
use crate::axis::{self, PerAxis, check_rank, resolve_axis};
use crate::error::{Error, Reason};

/// A shape of known rank whose extents may be unknown: BigDL's and DJL's −1, Keras's `None`.
///
/// ```
/// use ndcast_shape::{PartialShape, Shape};
///
/// let declared: PartialShape = "(None, 28)".parse()?;
/// let inferred = PartialShape::from_signed(&[32, -1])?;
/// assert!(declared.is_compatible(&inferred));
/// assert_eq!(declared.merge(&inferred)?.to_shape()?, Shape::new([32, 28])?);
/// # Ok::<(), ndcast_shape::Error>(())
/// ```
///
/// It prints as a Python tuple, and parses from what frameworks print:
///
/// | Form | Examples |
/// |---|---|
/// | Brackets | `(2, 3)`, `[2,3]`, `{2, 3}`, `[2 3]`, `(5,)`, `(5)`, `()`, `(2L, 3L)` |
/// | Bare | `2x3`, `2 × 3`, `2, 3`, `5`, `scalar` |
/// | Named | `torch.Size([2, 3])`, `TensorShape([None, 3])`, `SingleShape(List(-1, 3))` |
/// | Typed, the type being ignored | `float[N,?,3]`, `(1,3)f` |
/// | Unknown extents | `-1`, `None`, `null`, `?`, a name: `(batch, 3)`, `Nx?x3` |
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct PartialShape(pub(crate) PerAxis<Option<usize>>);

impl PartialShape {
    /// A shape with these extents, where `None` is unknown.
    pub fn new(extents: impl AsRef<[Option<usize>]>) -> Self {
        Self(PerAxis::from_slice(extents.as_ref()))
    }

    /// A shape from extents as BigDL, DJL and MXNet hold them, where −1 is unknown.
    ///
    /// # Errors
    /// If an extent is below −1, or too large for `usize`.
    pub fn from_signed(extents: &[i64]) -> Result<Self, Error> {
        let extents = extents.iter().enumerate().map(|(axis, &extent)| match extent {
            -1 => Ok(None),
            ..-1 => Err(Reason::Negative { axis, extent }),
            _ => usize::try_from(extent).map(Some).map_err(|_| Reason::CountOverflow(axis)),
        });
        Ok(Self(extents.collect::<Result<_, _>>()?))
    }

    /// The extent of each axis, where `None` is unknown.
    pub fn extents(&self) -> &[Option<usize>] {
        &self.0
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// The extent of one axis, counted from either end.
    ///
    /// # Errors
    /// If there is no such axis.
    pub fn extent(&self, axis: isize) -> Result<Option<usize>, Error> {
        Ok(self.0[resolve_axis(axis, self.rank())?])
    }

    /// A copy with the extent of one axis replaced.
    ///
    /// # Errors
    /// If there is no such axis.
    pub fn with_extent(&self, axis: isize, extent: Option<usize>) -> Result<Self, Error> {
        let mut shape = self.clone();
        shape.0[resolve_axis(axis, self.rank())?] = extent;
        Ok(shape)
    }

    /// The same extents as a concrete shape.
    ///
    /// # Errors
    /// If one is unknown, or their product overflows.
    pub fn to_shape(&self) -> Result<Shape, Error> {
        let extents = self.0.iter().enumerate();
        let extents = extents.map(|(axis, extent)| extent.ok_or(Reason::UnknownExtent(axis)));
        Shape::checked(extents.collect::<Result<_, _>>()?)
    }

    /// Whether both could describe one tensor: the ranks are equal, and so are known extents.
    pub fn is_compatible(&self, other: &Self) -> bool {
        self.merge(other).is_ok()
    }

    /// Combines two descriptions of one tensor: an extent is known if either knows it.
    ///
    /// # Errors
    /// If they are not [compatible](Self::is_compatible).
    pub fn merge(&self, other: &Self) -> Result<Self, Error> {
        check_rank(self.rank(), other.rank())?;
        let merge = |axis, left: Option<usize>, right| match (left, right) {
            (Some(left), Some(right)) => axis::same_extent(axis, left, right).map(Some),
            _ => Ok(left.or(right)),
        };
        axis::join_from_end(&self.0, &other.0, None, merge).map(Self)
    }

    /// The shape that both broadcast to, as far as it is known. An unknown extent stays unknown
    /// beside a 1, and takes any other known extent, since nothing else could succeed.
    ///
    /// # Errors
    /// If two known extents differ and neither is 1.
    pub fn broadcast(&self, other: &Self) -> Result<Self, Error> {
        let broadcast = |axis, left: Option<usize>, right| match (left, right) {
            (Some(left), Some(right)) => axis::broadcast_extent(axis, left, right).map(Some),
            _ => Ok(left.or(right).filter(|&extent| extent != 1)),
        };
        axis::join_from_end(&self.0, &other.0, Some(1), broadcast).map(Self)
    }

    /// The shape with an unknown batch axis in front.
    #[must_use]
    pub fn add_batch(&self) -> Self {
        let mut shape = self.clone();
        shape.0.insert(0, None);
        shape
    }

    /// The shape without its first axis, known or not.
    ///
    /// # Errors
    /// At rank 0.
    pub fn remove_batch(&self) -> Result<Self, Error> {
        let (_, rest) = self.0.split_first().ok_or(Reason::Scalar("batch axis"))?;
        Ok(Self::new(rest))
    }
}

impl From<&Shape> for PartialShape {
    fn from(shape: &Shape) -> Self {
        Self(shape.extents().iter().copied().map(Some).collect())
    }
}

impl From<Shape> for PartialShape {
    fn from(shape: Shape) -> Self {
        Self::from(&shape)
    }
}
