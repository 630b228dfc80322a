use ndcast_shape::ErrorKind::{Index, Invalid, Mismatch, NeedsCopy, OutOfBounds, Overflow};
use ndcast_shape::{Layout, Order, Shape, Slice};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{kind, seeded, shape};

fn dense(extents: &[usize]) -> Layout {
    Layout::contiguous(shape(extents), Order::C)
}

fn positions(layout: &Layout) -> Vec<usize> {
    layout.positions().collect()
}

#[test]
fn dense_strides_follow_the_order() {
    assert_eq!(dense(&[2, 3, 4]).strides(), [12, 4, 1]);
    let fortran = Layout::contiguous(shape([2, 3, 4]), Order::Fortran);
    assert_eq!(fortran.strides(), [1, 2, 6]);
    assert!(fortran.is_contiguous(Order::Fortran) && !fortran.is_contiguous(Order::C));
    assert_eq!(positions(&dense(&[])), [0]);
}

#[test]
fn a_negative_stride_is_lawful_inside_the_buffer() {
    let reversed = Layout::new(shape([3]), &[-1], 2).unwrap();
    assert_eq!(reversed.positions().map(|at| [10, 20, 30][at]).collect::<Vec<_>>(), [30, 20, 10]);
    assert_eq!(reversed.check_bounds(3), Ok(()));
    assert_eq!(kind(reversed.check_bounds(2)), OutOfBounds);
    assert_eq!(kind(Layout::new(shape([3]), &[-1], 1)), OutOfBounds);
}

#[test]
fn an_empty_layout_takes_any_strides() {
    for (strides, offset) in [([0, 0], 0), ([isize::MIN, isize::MAX], usize::MAX)] {
        let empty = Layout::new(shape([3, 0]), &strides, offset).unwrap();
        assert_eq!(empty.check_bounds(0), Ok(()));
        assert_eq!(empty.flip(0).unwrap().select(0, 2).unwrap().positions().next(), None);
        assert!(empty.is_contiguous(Order::C) && empty.is_contiguous(Order::Fortran));
        assert_eq!(kind(empty.position(&[2, 0])), Index);
    }
}

#[test]
fn the_stride_of_an_extent_of_one_is_ignored() {
    let row = Layout::new(shape([1, 5]), &[isize::MIN, 1], 0).unwrap();
    assert!(row.is_contiguous(Order::C) && row.is_contiguous(Order::Fortran));
    assert_eq!(positions(&row.flip(0).unwrap()), [0, 1, 2, 3, 4]);
}

#[test]
fn positions_that_overflow_are_refused() {
    assert_eq!(kind(Layout::new(shape([3]), &[isize::MAX], 0)), Overflow);
    assert_eq!(kind(Layout::new(shape([2, 2]), &[isize::MAX, 1], 0)), Overflow);
    assert_eq!(kind(Layout::new(shape([1]), &[1], usize::MAX)), Overflow);
    assert_eq!(kind(Layout::new(shape([2]), &[1, 1], 0)), Mismatch);
}

#[test]
fn slices_follow_python() {
    let ten = dense(&[10]);
    let taken = |slice: Slice| positions(&ten.slice(0, slice).unwrap());
    assert_eq!(taken(Slice::new().start(-3)), [7, 8, 9]);
    assert_eq!(taken(Slice::new().start(-99).stop(99).step(4)), [0, 4, 8]);
    assert_eq!(taken(Slice::new().start(99).stop(-99).step(-4)), [9, 5, 1]);
    assert_eq!(taken(Slice::new().start(5).stop(2)), [0_usize; 0]);
    assert_eq!(taken(Slice::new().start(isize::MAX).stop(isize::MIN).step(isize::MIN)), [9]);
    assert_eq!(kind(ten.slice(0, Slice::new().step(0))), Invalid);
    assert_eq!(kind(ten.select(0, 10)), Index);
    assert_eq!(
        positions(&dense(&[3, 3]).slice(0, 1..).unwrap().slice(1, 1..).unwrap()),
        [4, 5, 7, 8]
    );
}

#[test]
fn broadcasting_repeats_with_strides_of_zero() {
    let column = dense(&[3, 1]);
    assert_eq!(column.broadcast_to(&shape([2, 3, 4])).unwrap().strides(), [0, 1, 0]);
    assert_eq!(kind(column.broadcast_to(&shape([1, 4]))), Mismatch);
    assert_eq!(kind(column.broadcast_to(&shape([3]))), Mismatch);
}

#[test]
fn a_transpose_flattens_without_a_copy_only_in_fortran_order() {
    let transposed = dense(&[2, 3]).transpose();
    assert_eq!(kind(transposed.reshape(&shape([6]), Order::C)), NeedsCopy);
    assert_eq!(transposed.reshape(&shape([6]), Order::Fortran), Ok(dense(&[6])));
    assert_eq!(kind(transposed.reshape(&shape([7]), Order::C)), Mismatch);
}

/// Every position in C order, by the definition.
fn naive(extents: &[usize], strides: &[isize], offset: isize) -> Vec<isize> {
    let Some((&extent, extents)) = extents.split_first() else {
        return vec![offset];
    };
    (0..extent as isize)
        .flat_map(|i| naive(extents, &strides[1..], offset + i * strides[0]))
        .collect()
}

fn layouts() -> impl Strategy<Value = Layout> {
    let extents = prop_oneof![1 => Just(0_usize), 12 => 1..5_usize];
    vec((extents, -4..=8_isize), 0..5).prop_map(|axes| {
        let (extents, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        Layout::new(shape(extents), &strides, 100).unwrap()
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn walking_agrees_with_the_definition(layout in layouts(), skip in 0..40_usize) {
        let expected = naive(layout.shape().extents(), layout.strides(), 100);
        let expected: Vec<_> = expected.into_iter().map(|at| at as usize).collect();
        prop_assert_eq!(&positions(&layout), &expected);
        prop_assert_eq!(&positions(&layout.merge_axes()), &expected);
        prop_assert!(layout.positions().step_by(skip + 1).eq(expected.iter().copied().step_by(skip + 1)));

        let span = expected.iter().min().zip(expected.iter().max());
        prop_assert_eq!(layout.span(), span.map_or(0..0, |(&low, &high)| low..high + 1));
        prop_assert_eq!(layout.is_contiguous(Order::C), expected.windows(2).all(|pair| pair[1] == pair[0] + 1));
    }

    #[test]
    fn a_reshape_is_a_view_exactly_when_strides_exist(layout in layouts(), rows in 1..7_usize) {
        let (all, count) = (positions(&layout), layout.shape().element_count());
        prop_assume!(count > 0);
        let rows = (1..=rows).rfind(|rows| count % rows == 0).unwrap();
        let extents = [rows, count / rows];
        // The only strides that could work are the steps from the first element.
        let step = |to: usize| all.get(to).map_or(0, |&at| at as isize - 100);
        let possible = naive(&extents, &[step(extents[1]), step(1)], 100);
        let possible = possible.into_iter().eq(all.iter().map(|&at| at as isize));
        match layout.reshape(&shape(extents), Order::C) {
            Ok(view) => prop_assert_eq!(positions(&view), all),
            Err(error) => prop_assert!(error.kind() == NeedsCopy && !possible),
        }
    }
}

#[test]
fn nothing_allocates_up_to_rank_six() {
    let allocations = |text: &str| {
        let work = || {
            let shape: Shape = text.parse().unwrap();
            let shape = shape.broadcast(&shape).unwrap().matmul(&shape).unwrap();
            let layout = Layout::contiguous(shape.clone(), Order::Fortran).transpose();
            let view = layout.reshape(&shape, Order::C).unwrap().flip(0).unwrap();
            assert_eq!(view.merge_axes().positions().count(), 24);
        };
        allocation_counter::measure(work).count_total
    };
    assert_eq!(allocations("(2, 3, 1, 1, 2, 2)"), 0);
    assert_ne!(allocations("(2, 3, 1, 1, 1, 2, 2)"), 0);
}

#[test]
fn narrow_fails_where_slice_clamps() {
    let matrix = Layout::contiguous(shape([2, 4]), Order::C);
    let positions = |view: Result<Layout, _>| Vec::from_iter(view.unwrap().positions());
    assert_eq!(positions(matrix.narrow(-1, 1..3)), [1, 2, 5, 6]);
    assert_eq!(positions(matrix.narrow(1, ..=0)), [0, 4]);
    assert_eq!(positions(matrix.narrow(0, 1..)), [4, 5, 6, 7]);
    assert_eq!(matrix.narrow(1, 4..).unwrap().shape(), &[2, 0]);

    let error = matrix.narrow(-1, 2..5).unwrap_err();
    assert_eq!(error.to_string(), "the range 2..5 does not fit axis 1, whose extent is 4");
    assert_eq!((error.kind(), error.axis()), (Index, Some(1)));
    assert_eq!(kind(matrix.narrow(1, 5..)), Index);
    assert_eq!(kind(matrix.narrow(1, ..=usize::MAX)), Index);
    assert_eq!(kind(matrix.narrow(2, ..)), Index);
}

#[test]
fn two_axes_swap_with_their_strides() {
    let cube = Layout::contiguous(shape([2, 3, 4]), Order::C);
    assert_eq!(cube.swap_axes(-1, 1), Layout::new(shape([2, 4, 3]), &[12, 1, 4], 0));
    assert_eq!(cube.swap_axes(0, -3).unwrap(), cube);
    assert_eq!(kind(cube.swap_axes(0, 3)), Index);
}
