//! Lists with one entry per axis, and indexes that count from either end.

use smallvec::{SmallVec, smallvec};

use crate::error::{Error, Reason};

/// One value per axis, stored inline up to rank 6.
pub(crate) type PerAxis<T> = SmallVec<[T; 6]>;

/// Resolves an index into `0..len`. A negative one counts from the end, so −1 is the last.
fn from_either_end(index: isize, len: usize) -> Option<usize> {
    let place = usize::try_from(index).ok();
    let place = place.or_else(|| len.checked_add_signed(index))?;
    (place < len).then_some(place)
}

pub(crate) fn resolve_axis(axis: isize, rank: usize) -> Result<usize, Error> {
    from_either_end(axis, rank).ok_or_else(|| Reason::Axis { axis, rank }.into())
}

pub(crate) fn resolve_index(index: isize, len: usize) -> Result<usize, Error> {
    from_either_end(index, len).ok_or_else(|| Reason::Index(index as i128, len).into())
}

pub(crate) fn check_rank(expected: usize, actual: usize) -> Result<(), Error> {
    if expected == actual {
        return Ok(());
    }
    Err(Reason::Rank { expected, actual }.into())
}

/// `values` in the order of `axes`, which must name each axis once.
pub(crate) fn permute<T: Copy>(values: &[T], axes: &[isize]) -> Result<PerAxis<T>, Error> {
    check_rank(values.len(), axes.len())?;
    let mut taken: PerAxis<bool> = smallvec![false; values.len()];
    let take = |&axis| {
        let axis = resolve_axis(axis, values.len())?;
        if core::mem::replace(&mut taken[axis], true) {
            return Err(Reason::RepeatedAxis(axis).into());
        }
        Ok(values[axis])
    };
    axes.iter().map(take).collect()
}

/// Aligns two lists at their last axes, pads the shorter with `one`, and combines each pair.
pub(crate) fn join_from_end<T: Copy>(
    left: &[T],
    right: &[T],
    one: T,
    join: impl Fn(usize, T, T) -> Result<T, Error>,
) -> Result<PerAxis<T>, Error> {
    let rank = left.len().max(right.len());
    let at =
        |list: &[T], axis: usize| (axis + list.len()).checked_sub(rank).map_or(one, |i| list[i]);
    (0..rank).map(|axis| join(axis, at(left, axis), at(right, axis))).collect()
}

/// NumPy's broadcasting rule for one axis. It is not the maximum: 0 with 1 gives 0.
pub(crate) fn broadcast_extent(axis: usize, left: usize, right: usize) -> Result<usize, Error> {
    match (left, right) {
        (1, other) | (other, 1) => Ok(other),
        _ if left == right => Ok(left),
        _ => Err(Reason::Broadcast { axis, left, right }.into()),
    }
}

pub(crate) fn same_extent(axis: usize, left: usize, right: usize) -> Result<usize, Error> {
    if left == right {
        return Ok(left);
    }
    Err(Reason::Differ { axis, left, right }.into())
}
