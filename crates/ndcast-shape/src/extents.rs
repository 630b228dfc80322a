//! A shape as a list of its extents: the standard traits of a collection.

use alloc::vec::Vec;
use core::iter::FusedIterator;
use core::ops::Index;
use core::slice::{self, SliceIndex};

use crate::{Error, Shape};

impl AsRef<[usize]> for Shape {
    fn as_ref(&self) -> &[usize] {
        self.extents()
    }
}

impl<const N: usize> PartialEq<[usize; N]> for Shape {
    fn eq(&self, extents: &[usize; N]) -> bool {
        self.extents() == extents
    }
}

/// As [`Shape::new`].
impl TryFrom<Vec<usize>> for Shape {
    type Error = Error;

    fn try_from(extents: Vec<usize>) -> Result<Self, Error> {
        Self::new(extents)
    }
}

/// Panics out of range, as a slice does. [`Shape::extent`] gives an error instead.
impl<I: SliceIndex<[usize]>> Index<I> for Shape {
    type Output = I::Output;

    #[inline]
    fn index(&self, index: I) -> &I::Output {
        &self.extents()[index]
    }
}

impl<'a> IntoIterator for &'a Shape {
    type Item = &'a usize;
    type IntoIter = slice::Iter<'a, usize>;

    fn into_iter(self) -> Self::IntoIter {
        self.extents().iter()
    }
}

impl IntoIterator for Shape {
    type Item = usize;
    type IntoIter = IntoExtents;

    fn into_iter(self) -> IntoExtents {
        IntoExtents(self.0.into_iter())
    }
}

/// The extents of a [`Shape`], by value.
#[derive(Clone, Debug)]
pub struct IntoExtents(<crate::axis::PerAxis<usize> as IntoIterator>::IntoIter);

impl Iterator for IntoExtents {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl DoubleEndedIterator for IntoExtents {
    fn next_back(&mut self) -> Option<usize> {
        self.0.next_back()
    }
}

impl ExactSizeIterator for IntoExtents {}

impl FusedIterator for IntoExtents {}
