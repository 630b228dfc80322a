//! Tensors that are not stored in C order, read from files and from memory.

use std::fs;
use std::ops::ControlFlow;

use ndcast_dtype::DType;
use ndcast_io::{Checkpoint, CompareOptions, ConvertOptions, ErrorKind, Format, Overflow};
use ndcast_shape::{Layout, Shape};
use ndcast_tensor::TensorView;

use crate::support::{le, npy_with, unframed};

/// An npy file in Fortran order, whose element at each position in C order is `value(position)`.
fn fortran(extents: [usize; 3], value: impl Fn(usize) -> f64) -> Vec<u8> {
    let [a, b, c] = extents;
    let stored = (0..a * b * c).map(|at| value((at % a * b + at / a % b) * c + at / (a * b)));
    let dict = format!("{{'descr': '<f8', 'fortran_order': True, 'shape': ({a}, {b}, {c})}}\n");
    npy_with(&dict, &le(&stored.collect::<Vec<_>>()))
}

/// Each is several blocks, which end inside rows. The last has runs too short to read one by one.
const SHAPES: [[usize; 3]; 3] = [[1201, 3, 601], [90, 131, 101], [2, 3, 200_001]];

#[test]
fn fortran_order_is_undone_in_every_block_on_any_thread_count() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("w.npy");
    for extents in SHAPES {
        let file = fortran(extents, |at| at as f64);
        let expected = le(&Vec::from_iter(0..extents.iter().product::<usize>() as u32));
        fs::write(&path, &file).unwrap();
        let inputs = [Checkpoint::open(&path).unwrap(), Checkpoint::from_bytes(&file).unwrap()];
        for (checkpoint, threads) in inputs.iter().zip([3, 1]) {
            let options = ConvertOptions::new().to(DType::U32).threads(threads);
            let plan = options.plan(checkpoint, Format::Safetensors).unwrap();
            assert!(unframed(&plan.to_vec().unwrap().0).1 == expected, "{extents:?}");
        }
        let plain = TensorView::new(DType::U32, contiguous(extents), &expected).unwrap();
        let plain = Checkpoint::from_tensors([("w", plain)]).unwrap();
        assert!(CompareOptions::new().compare(&inputs[0], &plain).unwrap().is_equal());
    }
}

fn contiguous(extents: [usize; 3]) -> Layout {
    Layout::contiguous(Shape::new(extents).unwrap(), ndcast_shape::Order::C)
}

#[test]
fn a_refused_value_is_counted_in_c_order() {
    let file = fortran(SHAPES[0], |at| if at == 1_400_003 || at > 2_000_000 { 1e9 } else { 1.0 });
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    for to in [DType::F16, DType::U8] {
        let options = ConvertOptions::new().to(to).overflow(Overflow::Error);
        let error = options.plan(&checkpoint, Format::Npy).unwrap().to_vec().unwrap_err();
        assert_eq!((error.kind(), error.index()), (ErrorKind::OutOfRange, Some(1_400_003)));
    }
}

#[test]
fn rows_of_odd_length_are_packed_into_four_bits() {
    let values = [0.5_f32, 1.0, 1.5, 2.0, 3.0, 4.0];
    let layout = Layout::new(Shape::new([2, 3]).unwrap(), &[1, 2], 0).unwrap();
    let view = TensorView::new(DType::F32, layout, bytemuck::cast_slice(&values)).unwrap();
    let checkpoint = Checkpoint::from_tensors([("w", view)]).unwrap();
    assert_eq!(checkpoint.read_as("w", DType::F4E2M1).unwrap().bytes(), [0x31, 0x25, 0x64]);
}

#[test]
fn reordering_a_tensor_can_be_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("w.npy");
    fs::write(&path, fortran(SHAPES[2], |_| 0.0)).unwrap();
    let checkpoint = Checkpoint::open(&path).unwrap();
    let mut calls = 0;
    let plan = ConvertOptions::new().plan(&checkpoint, Format::Npy).unwrap();
    let result = plan
        .on_progress(|progress| {
            assert!(progress.done() < progress.total());
            calls += 1;
            if calls == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .to_vec();
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
}
