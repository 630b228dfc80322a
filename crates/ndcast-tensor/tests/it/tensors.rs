use ndcast_tensor::ErrorKind::{DTypeMismatch, Length, TooLarge, Unsupported};
use ndcast_tensor::{DType, Layout, Order, Shape, Tensor, TensorView};

use crate::{dense, shape};

#[test]
fn a_view_is_gathered_into_strides_that_fit() {
    let nine = Tensor::from_slice(shape(&[3, 3]), &[1_i32, 2, 3, 4, 5, 6, 7, 8, 9]).unwrap();
    let corner = nine.layout().slice(0, 1..).unwrap().slice(1, 1..).unwrap();
    let saved = nine.view().with_layout(corner).unwrap().cast(DType::I32).unwrap();
    assert_eq!(saved.to_vec::<i32>().unwrap(), [5, 6, 8, 9]);
    assert_eq!(saved.layout(), &dense(&[2, 2]));
}

#[test]
fn a_scalar_keeps_its_element_and_an_empty_its_shape() {
    let scalar = Tensor::from_slice(Shape::scalar(), &[7_u8]).unwrap().cast(DType::F64).unwrap();
    assert_eq!((scalar.shape().rank(), scalar.to_vec::<f64>().unwrap()), (0, vec![7.0]));
    let empty = Layout::new(shape(&[3, 0]), &[0, 0], 99).unwrap();
    let empty = TensorView::new(DType::F32, empty, &[]).unwrap();
    assert_eq!(empty.cast(DType::U4).unwrap().shape(), &[3, 0]);
    assert_eq!(empty.to_vec::<f32>().unwrap(), [0_f32; 0]);
}

#[test]
fn fortran_bytes_are_read_in_logical_order() {
    let tensor =
        Tensor::from_bytes(DType::U8, shape(&[2, 3]), Order::Fortran, vec![1, 4, 2, 5, 3, 6])
            .unwrap();
    assert_eq!(tensor.to_vec::<u8>().unwrap(), [1, 2, 3, 4, 5, 6]);
    assert_eq!(tensor.to_vec::<i8>().unwrap_err().kind(), DTypeMismatch);
}

#[test]
fn any_byte_but_zero_is_true() {
    let view = TensorView::new(DType::Bool, dense(&[3]), &[0, 1, 200]).unwrap();
    assert_eq!(view.to_vec::<bool>().unwrap(), [false, true, true]);
}

#[test]
fn a_buffer_must_hold_its_layout() {
    assert_eq!(TensorView::new(DType::F32, dense(&[2]), &[0; 7]).unwrap_err().kind(), Length);
    assert_eq!(
        TensorView::new(DType::C128, dense(&[usize::MAX / 2]), &[]).unwrap_err().kind(),
        Length
    );
    assert_eq!(TensorView::from_slice(shape(&[2]), &[0_u8; 3]).unwrap_err().kind(), Length);
    assert_eq!(
        Tensor::from_bytes(DType::U4, shape(&[3]), Order::C, vec![0]).unwrap_err().kind(),
        Length
    );
}

#[test]
fn four_bit_tensors_are_contiguous_from_a_whole_byte() {
    for layout in [dense(&[2, 2]).transpose(), dense(&[4]).slice(0, 1..).unwrap()] {
        assert_eq!(TensorView::new(DType::I4, layout, &[0; 2]).unwrap_err().kind(), Unsupported);
    }
    let fortran = Tensor::from_bytes(DType::I4, shape(&[2, 2]), Order::Fortran, vec![0; 2]);
    assert_eq!(fortran.unwrap_err().kind(), Unsupported);
}

#[test]
fn a_result_too_large_for_memory_is_an_error() {
    let vast = dense(&[]).broadcast_to(&shape(&[usize::MAX / 2])).unwrap();
    let view = TensorView::new(DType::U8, vast, &[1]).unwrap();
    for to in [DType::I16, DType::F64] {
        assert_eq!(view.cast(to).unwrap_err().kind(), TooLarge);
    }
}
