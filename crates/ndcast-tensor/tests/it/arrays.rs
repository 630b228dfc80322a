use ndarray::{Array, Array3, ArrayD, ArrayViewD, Axis, s};
use ndcast_tensor::{ByteOrder, DType, ErrorKind, Order, Tensor, TensorView};

use crate::{dense, shape};

fn cube() -> Array3<i32> {
    Array::from_shape_vec((2, 3, 4), (0..24).collect()).unwrap()
}

#[test]
fn permuted_and_reversed_arrays_are_borrowed_both_ways() {
    let cube = cube();
    let mut array = cube.view().permuted_axes([2, 0, 1]);
    array.invert_axis(Axis(1));
    let view = TensorView::try_from(array).unwrap();
    assert_eq!(view.to_vec::<i32>().unwrap(), Vec::from_iter(array.iter().copied()));
    let back = ArrayViewD::<i32>::try_from(&view).unwrap();
    assert_eq!((back.as_ptr(), back), (array.as_ptr(), array.into_dyn()));
}

#[test]
fn an_array_with_gaps_is_copied_but_not_borrowed() {
    let cube = cube();
    let gappy = cube.slice(s![.., 1, ..;-2]);
    assert_eq!(TensorView::try_from(gappy).unwrap_err().kind(), ErrorKind::NeedsCopy);
    assert_eq!(Tensor::from(&gappy).to_vec::<i32>().unwrap(), [7, 5, 19, 17]);
}

#[test]
fn sliced_and_broadcast_layouts_are_lent_to_ndarray() {
    let tensor = Tensor::from(&cube());
    let layout = tensor
        .layout()
        .select(0, 1)
        .unwrap()
        .slice(1, 2..3)
        .unwrap()
        .broadcast_to(&shape(&[3, 2]))
        .unwrap();
    let array = ArrayViewD::<i32>::try_from(&tensor.view().with_layout(layout).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(array.iter().copied()), [14, 14, 18, 18, 22, 22]);
}

#[test]
fn a_copy_keeps_fortran_order() {
    let tensor =
        Tensor::from_bytes(DType::U8, shape(&[2, 3]), Order::Fortran, vec![1, 4, 2, 5, 3, 6])
            .unwrap();
    let array = ArrayD::<u8>::try_from(&tensor).unwrap();
    assert_eq!((array.strides(), array[[0, 1]]), (&[1, 2][..], 2));
}

#[test]
fn scalars_and_empties_convert() {
    for extents in [&[][..], &[2, 0, 3]] {
        let array = ArrayD::from_elem(extents, true);
        let view = TensorView::try_from(array.view()).unwrap();
        assert_eq!(ArrayViewD::<bool>::try_from(&view).unwrap(), array);
        assert_eq!(ArrayD::<bool>::try_from(&view).unwrap(), array);
    }
}

#[test]
fn foreign_bytes_are_copied_but_not_borrowed() {
    let aligned: &[u8] = bytemuck::cast_slice(&[0x0101_u16; 2]);
    let view = |bytes| TensorView::new(DType::U16, dense(&[1]), bytes).unwrap();
    for view in [view(&aligned[1..]), view(aligned).with_byte_order(ByteOrder::Big)] {
        assert_eq!(ArrayViewD::<u16>::try_from(&view).unwrap_err().kind(), ErrorKind::NeedsCopy);
        assert_eq!(
            ArrayViewD::<i16>::try_from(&view).unwrap_err().kind(),
            ErrorKind::DTypeMismatch
        );
        assert_eq!(ArrayD::<u16>::try_from(&view).unwrap()[[0]], 0x0101);
    }
}
