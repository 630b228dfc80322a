use ndcast_shape::ErrorKind::{Index, Invalid, Mismatch, Overflow};
use ndcast_shape::Shape;

use crate::{kind, shape};

/// Two of these multiply to 0 in wrapping arithmetic.
const ROOT: usize = 1 << (usize::BITS / 2);

#[test]
fn a_count_that_would_wrap_is_an_overflow() {
    let error = Shape::new([ROOT, ROOT]).unwrap_err();
    assert_eq!((error.kind(), error.axis()), (Overflow, Some(1)));
    assert_eq!(kind(Shape::new([0, ROOT, ROOT])), Overflow);
    assert_eq!(kind(Shape::new([usize::MAX])), Overflow);
    assert_eq!(shape([usize::MAX / 2]).element_count(), usize::MAX / 2);
}

#[test]
fn every_operation_that_grows_a_shape_checks_it() {
    let (column, row, most) = (shape([ROOT, 1]), shape([1, ROOT]), shape([usize::MAX / 2]));
    assert_eq!(kind(column.broadcast(&row)), Overflow);
    assert_eq!(kind(column.matmul(&row)), Overflow);
    assert_eq!(kind(Shape::concat([&most, &most, &most], 0)), Overflow);
    assert_eq!(kind(shape([0]).reshape(&[ROOT as isize, ROOT as isize])), Overflow);
}

#[test]
fn a_scalar_has_one_element_and_an_empty_none() {
    let scalar = Shape::scalar();
    assert_eq!((scalar.rank(), scalar.element_count(), scalar.is_empty()), (0, 1, false));
    let empty = shape([0]);
    assert_eq!((empty.rank(), empty.element_count(), empty.is_empty()), (1, 0, true));
    assert!(scalar != empty && scalar != shape([1]));
}

#[test]
fn axes_count_from_either_end() {
    let shape = shape([2, 3, 4]);
    assert_eq!([0, 2, -1, -3].map(|axis| shape.extent(axis).unwrap()), [2, 4, 4, 2]);
    for axis in [3, -4, isize::MIN, isize::MAX] {
        assert_eq!(kind(shape.extent(axis)), Index);
    }
    assert_eq!(kind(Shape::scalar().axis(0)), Index);
}

#[test]
fn broadcasting_is_not_the_maximum() {
    assert_eq!(shape([4, 0]).broadcast(&shape([4, 1])).unwrap(), [4, 0]);
    assert_eq!(kind(shape([0]).broadcast(&shape([3]))), Mismatch);
    assert_eq!(shape([5, 1, 3]).broadcast(&shape([2, 1])).unwrap(), [5, 2, 3]);
    assert_eq!(Shape::scalar().broadcast(&shape([2])).unwrap(), [2]);
}

#[test]
fn zero_in_a_reshape_is_literal_unless_asked_to_copy() {
    let full = shape([2, 3, 4]);
    assert_eq!(full.reshape_copying_zeros(&[0, -1]).unwrap(), [2, 12]);
    assert_eq!(kind(full.reshape(&[0, -1])), Mismatch);
    assert_eq!(kind(full.reshape_copying_zeros(&[2, 3, 4, 0])), Index);
    assert_eq!(shape([0, 3]).reshape(&[-1, 3]).unwrap(), [0, 3]);
    assert_eq!(kind(shape([0, 3]).reshape(&[-1, 0])), Mismatch);
}

#[test]
fn a_reshape_keeps_the_count_and_infers_one_extent() {
    assert_eq!(shape([1, 1]).reshape(&[]).unwrap(), Shape::scalar());
    assert_eq!(Shape::scalar().reshape(&[-1]).unwrap(), [1]);
    assert_eq!(kind(shape([6]).reshape(&[4, -1])), Mismatch);
    assert_eq!(kind(shape([6]).reshape(&[7])), Mismatch);
    assert_eq!(kind(shape([6]).reshape(&[-1, -1])), Invalid);
    assert_eq!(kind(shape([6]).reshape(&[-2, 3])), Invalid);
}

#[test]
fn a_permutation_names_each_axis_once() {
    let shape = shape([2, 3, 4]);
    assert_eq!(shape.permute(&[-1, 0, 1]).unwrap(), [4, 2, 3]);
    assert_eq!(kind(shape.permute(&[0, 1, -2])), Index);
    assert_eq!(kind(shape.permute(&[0, 1, 3])), Index);
    assert_eq!(kind(shape.permute(&[0, 1])), Mismatch);
}

#[test]
fn squeeze_and_unsqueeze() {
    let shape = shape([1, 3, 1]);
    assert_eq!(shape.squeeze(-1).unwrap(), [1, 3]);
    assert_eq!(shape.squeeze_all(), [3]);
    assert_eq!(kind(shape.squeeze(1)), Mismatch);
    assert_eq!(shape.unsqueeze(-1).unwrap(), [1, 3, 1, 1]);
    assert_eq!(shape.unsqueeze(1).unwrap(), [1, 1, 3, 1]);
    assert_eq!(kind(shape.unsqueeze(4)), Index);
}

#[test]
fn concatenation_sums_one_axis() {
    assert_eq!(Shape::concat(&[shape([2, 3]), shape([0, 3]), shape([4, 3])], 0).unwrap(), [6, 3]);
    assert_eq!(kind(Shape::concat(&[shape([2, 3]), shape([2, 4])], 0)), Mismatch);
    assert_eq!(kind(Shape::concat(&[shape([2, 3]), shape([2])], 0)), Mismatch);
    assert_eq!(kind(Shape::concat(&[Shape::scalar()], 0)), Index);
    assert_eq!(kind(Shape::concat(&[], 0)), Invalid);
}

#[test]
fn matmul_promotes_vectors_and_broadcasts_batches() {
    assert_eq!(shape([3]).matmul(&shape([3])).unwrap(), Shape::scalar());
    assert_eq!(shape([3]).matmul(&shape([7, 3, 5])).unwrap(), [7, 5]);
    assert_eq!(shape([7, 2, 3]).matmul(&shape([3])).unwrap(), [7, 2]);
    assert_eq!(shape([7, 1, 2, 0]).matmul(&shape([4, 0, 5])).unwrap(), [7, 4, 2, 5]);
    assert_eq!(kind(shape([2, 3]).matmul(&shape([1, 5]))), Mismatch);
    assert_eq!(kind(Shape::scalar().matmul(&shape([1]))), Mismatch);
}

#[test]
fn a_replaced_extent_is_checked() {
    assert_eq!(shape([2, 3]).with_extent(0, 0).unwrap(), [0, 3]);
    assert_eq!(kind(shape([2, 3]).with_extent(0, usize::MAX / 2)), Overflow);
    assert_eq!(kind(shape([2, 3]).with_extent(2, 1)), Index);
}

#[test]
fn a_shape_is_a_list_of_its_extents() {
    let cube = Shape::try_from(vec![2, 3, 4]).unwrap();
    assert_eq!((cube[0], &cube[1..]), (2, &[3, 4][..]));
    assert_eq!(Vec::from_iter(&cube), [&2, &3, &4]);
    assert_eq!(Vec::from_iter(cube.into_iter().rev()), [4, 3, 2]);
    assert!([shape([]), shape([2]), shape([2, 9]), shape([3])].is_sorted());
    assert_eq!(kind(Shape::try_from(vec![usize::MAX])), Overflow);
}
