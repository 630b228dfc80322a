//! BigDL's nested lists of shapes.

use alloc::vec::Vec;

use crate::axis::resolve_index;
use crate::error::{Error, Reason};
use crate::{PartialShape, Shape};

/// The shape of a layer's inputs or outputs, as in BigDL: a *single* shape, or a *multi* list of
/// trees. Equality and hashing are structural.
///
/// ```
/// use ndcast_shape::ShapeTree;
///
/// let inputs: ShapeTree = "[(28, 28), [(10,), (5,)]]".parse()?;
/// assert_eq!(inputs.members()?.len(), 2);
///
/// let image = inputs.members()?[0].with_extent(-1, Some(32))?;
/// let inputs = inputs.with_member(-1, image)?.add_batch();
/// assert_eq!(inputs.to_string(), "[(None, 28, 28), (None, 28, 32)]");
/// # Ok::<(), ndcast_shape::Error>(())
/// ```
///
/// It parses from any form of [`PartialShape`], from nested lists of them, and from BigDL's
/// `MultiShape(List(…))`. `[]` is a single shape of rank 0, so a multi with no members prints as
/// `MultiShape(List())`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ShapeTree(pub(crate) Node);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Single(PartialShape),
    Multi { members: Vec<ShapeTree>, depth: usize },
}

impl ShapeTree {
    /// The maximum nesting depth of multis.
    pub const MAX_DEPTH: usize = 64;

    /// A single shape.
    pub fn single(shape: impl Into<PartialShape>) -> Self {
        Self(Node::Single(shape.into()))
    }

    /// A multi of any length, 0 and 1 included.
    ///
    /// # Errors
    /// If it would be deeper than [`MAX_DEPTH`](Self::MAX_DEPTH).
    pub fn multi(members: impl IntoIterator<Item = Self>) -> Result<Self, Error> {
        let members = Vec::from_iter(members);
        let depth = 1 + members.iter().map(Self::depth).max().unwrap_or(0);
        if depth > Self::MAX_DEPTH {
            return Err(Reason::TooDeep.into());
        }
        Ok(Self(Node::Multi { members, depth }))
    }

    /// A multi of two or more members, or the member itself if there is one: BigDL's
    /// `Shape(List(…))`.
    ///
    /// # Errors
    /// If there are none, or the tree would be too deep.
    pub fn from_list(members: impl IntoIterator<Item = Self>) -> Result<Self, Error> {
        let mut members = Vec::from_iter(members);
        match members.len() {
            0 => Err(Reason::EmptyList.into()),
            1 => Ok(members.remove(0)),
            _ => Self::multi(members),
        }
    }

    /// Whether this is a single shape, and not a multi.
    pub fn is_single(&self) -> bool {
        matches!(self.0, Node::Single(_))
    }

    fn depth(&self) -> usize {
        match self.0 {
            Node::Single(_) => 0,
            Node::Multi { depth, .. } => depth,
        }
    }

    /// The shape, and so the extents, of a single.
    ///
    /// # Errors
    /// If this is a multi, even of one member.
    pub fn shape(&self) -> Result<&PartialShape, Error> {
        match &self.0 {
            Node::Single(shape) => Ok(shape),
            Node::Multi { .. } => Err(Reason::Multi.into()),
        }
    }

    /// The members of a multi.
    ///
    /// # Errors
    /// If this is a single.
    pub fn members(&self) -> Result<&[Self], Error> {
        match &self.0 {
            Node::Single(_) => Err(Reason::Single.into()),
            Node::Multi { members, .. } => Ok(members),
        }
    }

    /// A copy of a single with one extent replaced. The axis counts from either end.
    ///
    /// # Errors
    /// If this is a multi, or there is no such axis.
    pub fn with_extent(&self, axis: isize, extent: Option<usize>) -> Result<Self, Error> {
        self.shape()?.with_extent(axis, extent).map(Self::single)
    }

    /// A copy of a multi with one member replaced. The index counts from either end, and the
    /// result is always a multi.
    ///
    /// # Errors
    /// If this is a single, there is no such member, or the tree would be too deep.
    pub fn with_member(&self, index: isize, member: Self) -> Result<Self, Error> {
        let mut members = self.members()?.to_vec();
        let index = resolve_index(index, members.len())?;
        members[index] = member;
        Self::multi(members)
    }

    /// The tree with an unknown batch axis in front of every shape.
    #[must_use]
    pub fn add_batch(&self) -> Self {
        Self(match &self.0 {
            Node::Single(shape) => Node::Single(shape.add_batch()),
            Node::Multi { members, depth } => Node::Multi {
                members: members.iter().map(Self::add_batch).collect(),
                depth: *depth,
            },
        })
    }

    /// The tree without the first axis of every shape.
    ///
    /// # Errors
    /// If a shape has rank 0.
    pub fn remove_batch(&self) -> Result<Self, Error> {
        match &self.0 {
            Node::Single(shape) => shape.remove_batch().map(Self::single),
            Node::Multi { members, .. } => {
                let members = members.iter().map(Self::remove_batch);
                Self::multi(members.collect::<Result<Vec<_>, _>>()?)
            }
        }
    }
}

impl From<PartialShape> for ShapeTree {
    fn from(shape: PartialShape) -> Self {
        Self::single(shape)
    }
}

impl From<Shape> for ShapeTree {
    fn from(shape: Shape) -> Self {
        Self::single(shape)
    }
}
