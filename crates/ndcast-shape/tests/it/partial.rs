use ndcast_shape::ErrorKind::{Invalid, Mismatch, Unknown};
use ndcast_shape::PartialShape;

use crate::kind;

fn partial(extents: &[i64]) -> PartialShape {
    PartialShape::from_signed(extents).unwrap()
}

#[test]
fn only_minus_one_is_unknown() {
    assert_eq!(partial(&[-1, 0, 3]).extents(), [None, Some(0), Some(3)]);
    assert_eq!(kind(PartialShape::from_signed(&[2, -2])), Invalid);
    let error = partial(&[2, -1]).to_shape().unwrap_err();
    assert_eq!((error.kind(), error.axis()), (Unknown, Some(1)));
}

#[test]
fn merging_keeps_what_either_knows() {
    assert_eq!(partial(&[-1, 3, -1]).merge(&partial(&[2, -1, -1])), Ok(partial(&[2, 3, -1])));
    for other in [partial(&[-1, 1]), partial(&[3])] {
        assert_eq!(kind(partial(&[-1, 3]).merge(&other)), Mismatch);
        assert!(!partial(&[-1, 3]).is_compatible(&other));
    }
}

#[test]
fn broadcasting_knows_only_what_must_be() {
    let (left, right) = (partial(&[-1, -1, -1, -1, -1, 1]), partial(&[1, 4, 0, -1, 5]));
    assert_eq!(left.broadcast(&right), Ok(partial(&[-1, -1, 4, 0, -1, 5])));
    assert_eq!(right.broadcast(&left), left.broadcast(&right));
    assert_eq!(kind(partial(&[-1, 2]).broadcast(&partial(&[3]))), Mismatch);
}

#[test]
fn the_batch_is_the_first_axis_known_or_not() {
    assert_eq!(partial(&[3]).add_batch(), partial(&[-1, 3]));
    assert_eq!(partial(&[8, 3]).remove_batch(), Ok(partial(&[3])));
    assert_eq!(kind(partial(&[]).remove_batch()), Mismatch);
}
