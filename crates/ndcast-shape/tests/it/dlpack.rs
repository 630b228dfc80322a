use ndcast_shape::{ErrorKind, Layout};

use crate::kind;

#[test]
fn the_lowest_element_is_at_position_zero() {
    let positions =
        |shape, strides| Vec::from_iter(Layout::from_dlpack(shape, strides).unwrap().positions());
    assert_eq!(positions(&[2, 3], None), [0, 1, 2, 3, 4, 5]);
    assert_eq!(positions(&[2, 3], Some(&[-3, 1])), [3, 4, 5, 0, 1, 2]);
    assert_eq!(positions(&[2, 2], Some(&[-1, -4])), [5, 1, 4, 0]);
    assert_eq!(positions(&[2, 1, 2], Some(&[0, -77, 2])), [0, 2, 0, 2]);
    assert_eq!(positions(&[], Some(&[])), [0]);
    let empty = Layout::from_dlpack(&[3, 0], Some(&[-5, -1])).unwrap();
    assert_eq!((empty.offset(), empty.span()), (0, 0..0));
}

#[test]
fn bad_fields_are_refused() {
    let error = Layout::from_dlpack(&[2, -1], None).unwrap_err();
    assert_eq!((error.kind(), error.axis()), (ErrorKind::Invalid, Some(1)));
    assert_eq!(kind(Layout::from_dlpack(&[2, 3], Some(&[1]))), ErrorKind::Mismatch);
    assert_eq!(kind(Layout::from_dlpack(&[i64::MAX, 2], None)), ErrorKind::Overflow);
    for strides in [[i64::MIN, 1], [i64::MIN, i64::MIN], [-i64::MAX, 1], [i64::MAX, 1]] {
        assert_eq!(kind(Layout::from_dlpack(&[2, 3], Some(&strides))), ErrorKind::Overflow);
    }
}
