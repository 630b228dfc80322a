use ndcast_tensor::{ByteOrder, DType, ErrorKind, TensorView, f16};
use safetensors::tensor::TensorView as Theirs;
use safetensors::{Dtype, SafeTensors};

use crate::{dense, shape};

#[test]
fn a_view_survives_their_writer_and_reader_without_a_copy() {
    let halves = [1.0, -2.0, 0.5, 3.0, 4.0, 5.0].map(f16::from_f32);
    let matrix = TensorView::from_slice(shape(&[3, 2]), &halves).unwrap();
    let rows = matrix.with_layout(dense(&[3, 2]).narrow(0, 1..).unwrap()).unwrap();
    let file = safetensors::serialize([("w", Theirs::try_from(&rows).unwrap())], None).unwrap();

    let theirs = SafeTensors::deserialize(&file).unwrap().tensor("w").unwrap();
    assert_eq!((theirs.dtype(), theirs.shape()), (Dtype::F16, &[2, 2][..]));
    let ours = TensorView::try_from(theirs).unwrap();
    assert_eq!(ours.bytes().as_ptr_range().end, file.as_ptr_range().end);
    assert_eq!(ours.cast_to_vec::<f32>().unwrap(), [0.5, 3.0, 4.0, 5.0]);
}

#[test]
fn what_the_other_side_cannot_hold_is_refused() {
    let six_bits = Theirs::new(Dtype::F6_E2M3, vec![4], &[0; 3]).unwrap();
    assert_eq!(TensorView::try_from(six_bits).unwrap_err().kind(), ErrorKind::Unsupported);

    let view = |dtype, layout| TensorView::new(dtype, layout, &[0; 8]).unwrap();
    for (view, kind) in [
        (view(DType::I4, dense(&[2])), ErrorKind::Unsupported),
        (view(DType::F4E2M1, dense(&[3])), ErrorKind::Unsupported),
        (view(DType::U8, dense(&[2, 2]).transpose()), ErrorKind::NeedsCopy),
        (view(DType::U16, dense(&[2])).with_byte_order(ByteOrder::Big), ErrorKind::NeedsCopy),
    ] {
        assert_eq!(Theirs::try_from(&view).unwrap_err().kind(), kind, "{view:?}");
    }
}
