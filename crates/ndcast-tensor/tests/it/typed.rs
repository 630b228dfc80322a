//! A view's elements as a typed slice or `Vec`.

use ndcast_tensor::DType::{Bool, F32, U4, U8, U16};
use ndcast_tensor::{ByteOrder, Caster, Error, ErrorKind, TensorCaster, TensorView};

use crate::casts::{noise, on_each_thread_count, small_layouts};
use crate::{dense, shape};

#[test]
fn a_vec_holds_the_elements_of_any_layout_in_c_order() {
    for layout in small_layouts().into_iter().chain([dense(&[700, 600]).transpose()]) {
        let bytes = noise(layout.span().end);
        let expected = Vec::from_iter(layout.positions().map(|at| f32::from(bytes[at])));
        let view = TensorView::new(U8, layout, &bytes).unwrap();
        for caster in on_each_thread_count(TensorCaster::new(Caster::new(U8, F32).unwrap())) {
            assert!(caster.to_vec::<f32>(&view).unwrap() == expected, "{view:?}");
        }
    }
    let nibbles = TensorView::new(U4, dense(&[3]), &[0x70, 0xf2]).unwrap();
    assert_eq!(nibbles.cast_to_vec::<bool>().unwrap(), [false, true, true]);
}

#[test]
fn reading_a_vec_allocates_little_more_than_the_result() {
    let bytes = vec![1; 1 << 20];
    for (layout, slack) in [(dense(&[1024, 1024]), 0), (dense(&[1024, 1024]).transpose(), 400_000)]
    {
        let view = TensorView::new(U8, layout, &bytes).unwrap();
        let usage = allocation_counter::measure(|| drop(view.cast_to_vec::<f32>().unwrap()));
        assert!(usage.bytes_total <= (4 << 20) + slack, "{usage:?}");
    }
}

#[test]
fn a_vec_of_the_wrong_type_or_too_large_is_an_error() {
    let view = TensorView::new(U8, dense(&[1]), &[1]).unwrap();
    let error = TensorCaster::new(Caster::new(U8, Bool).unwrap()).to_vec::<u8>(&view).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DTypeMismatch);
    let huge = view.with_layout(dense(&[1]).broadcast_to(&shape(&[usize::MAX / 3])).unwrap());
    assert_eq!(huge.unwrap().cast_to_vec::<u16>().unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn a_slice_is_borrowed_or_the_error_says_why_not() {
    let values = [1_u16, 2, 3, 4, 5, 6];
    let matrix = TensorView::from_slice(shape(&[3, 2]), &values).unwrap();
    let rows = matrix.with_layout(dense(&[3, 2]).narrow(0, 1..).unwrap()).unwrap();
    assert!(std::ptr::eq(rows.as_slice::<u16>().unwrap(), &values[2..]));
    assert_eq!(matrix.as_slice::<i16>().unwrap_err().kind(), ErrorKind::DTypeMismatch);

    let misaligned = |count| TensorView::new(U16, dense(&[count]), &matrix.bytes()[1..]).unwrap();
    assert_eq!(misaligned(0).as_slice::<u16>().unwrap(), [0_u16; 0]);
    let transposed = matrix.with_layout(dense(&[3, 2]).transpose()).unwrap();
    for (error, why) in [
        (misaligned(2).as_slice::<u16>().err(), "not aligned"),
        (transposed.as_slice::<u16>().err(), "not contiguous"),
        (rows.with_byte_order(ByteOrder::Big).as_slice::<u16>().err(), "byte order"),
        (TensorView::new(Bool, dense(&[1]), &[2]).unwrap().as_slice::<bool>().err(), "0 nor 1"),
    ] {
        let error = error.unwrap();
        assert!(error.kind() == ErrorKind::NeedsCopy && error.to_string().contains(why), "{error}");
    }
}

#[test]
fn the_lower_layers_errors_convert_with_their_messages() {
    let cause = dense(&[2]).narrow(0, ..3).unwrap_err();
    let error = Error::from(cause.clone());
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Shape, cause.to_string()));
    let cause = "f7".parse::<ndcast_tensor::DType>().unwrap_err();
    let error = Error::from(cause.clone());
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Unsupported, cause.to_string()));
}
