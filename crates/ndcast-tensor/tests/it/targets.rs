//! Casts into strided targets, against the reference applied one element at a time.

use std::collections::BTreeSet;

use ndcast_reference as reference;
use ndcast_tensor::DType::{BF16, C64, C128, F8E4M3Fn, F16, F32, F64, I4, I16, I32, U4, U8};
use ndcast_tensor::{
    ByteOrder, Caster, DType, ErrorKind, Layout, Order, Overflow, Slice, Tensor, TensorCaster,
    TensorView, TensorViewMut,
};

use crate::casts::{noise, on_each_thread_count, small_layouts};
use crate::{dense, shape};

/// Casts random, misaligned bytes, and checks every element of the target's buffer.
#[track_caller]
fn check(src: &Layout, dst: &Layout, from: DType, to: DType) {
    let (src_len, dst_len) = (src.span().end, dst.span().end + 3);
    let bytes = noise(1 + from.storage_len(src_len).unwrap());
    let view = TensorView::new(from, src.clone(), &bytes[1..]).unwrap();
    let (native, toward_zero) = (reference::Overflow::Native, reference::Rounding::TowardZero);
    let outcomes = reference::cast_slice(from, to, native, toward_zero, &bytes[1..], src_len);

    let before = vec![0x35; 1 + to.storage_len(dst_len).unwrap()];
    let mut expected = reference::unpack(to, &before[1..], dst_len);
    let parts = (to.bits() / to.component().bits()) as usize;
    for (here, there) in src.positions().zip(dst.positions()) {
        for part in 0..parts {
            expected[there * parts + part] = outcomes[here * parts + part].bits;
        }
    }
    for caster in on_each_thread_count(TensorCaster::new(Caster::new(from, to).unwrap())) {
        let mut after = before.clone();
        let mut target = TensorViewMut::new(to, dst.clone(), &mut after[1..]).unwrap();
        caster.order(Order::Fortran).run_strided(&view, &mut target).unwrap();
        let mut pairs = reference::unpack(to, &after[1..], dst_len).into_iter().zip(&expected);
        let wrong = pairs.position(|(got, &want)| got != want && !reference::agree(to, got, want));
        assert_eq!((wrong, after[0]), (None, before[0]), "{from} {src:?} to {to} {dst:?}");
    }
}

/// Targets of one shape: dense in either order, padded, reversed and stepped.
fn targets(extents: &[usize]) -> Vec<Layout> {
    let mut targets = vec![dense(extents), Layout::contiguous(shape(extents), Order::Fortran)];
    for (axis, &extent) in (0..).zip(extents) {
        let longer = |extent| shape(extents).with_extent(axis, extent).unwrap();
        for &order in Order::ALL {
            let padded = Layout::contiguous(longer(extent + 3), order);
            targets.push(padded.narrow(axis, 2..extent + 2).unwrap());
        }
        let doubled = Layout::contiguous(longer(2 * extent), Order::C);
        targets.push(doubled.slice(axis, Slice::new().step(-2)).unwrap());
        targets.push(dense(extents).flip(axis).unwrap());
    }
    targets
}

#[test]
fn every_kind_of_source_goes_to_every_kind_of_target() {
    let mut pairs =
        [(F32, F16), (U8, F64), (BF16, F8E4M3Fn), (C64, C128), (I16, F32)].into_iter().cycle();
    for src in small_layouts() {
        for (dst, (from, to)) in targets(src.shape().extents()).iter().zip(&mut pairs) {
            check(&src, dst, from, to);
        }
    }
}

#[test]
fn every_pair_fills_part_of_a_cache() {
    let slot = dense(&[2, 5, 35]).narrow(1, 1..3).unwrap();
    let flat = dense(&[150]).narrow(0, 4..145).unwrap();
    for &from in DType::ALL {
        for &to in DType::ALL.iter().filter(|&&to| from.casts_to(to)) {
            check(&dense(&[141]), &flat, from, to);
            if to.bits() > 4 {
                check(&dense(&[2, 2, 35]), &slot, from, to);
            }
        }
    }
}

#[test]
fn large_blocks_are_tiled_and_shared_among_threads() {
    let slot = dense(&[2, 600, 512]).narrow(1, 7..527).unwrap();
    check(&dense(&[2, 520, 512]), &slot, BF16, F8E4M3Fn);
    check(&dense(&[2, 512, 520]).swap_axes(1, 2).unwrap(), &slot.flip(0).unwrap(), U8, F16);
}

#[test]
fn a_swapped_source_is_read_in_its_byte_order() {
    let src = TensorView::new(I16, dense(&[2, 1]), &[1, 2, 3, 4]).unwrap();
    let mut tensor = Tensor::zeros(I32, shape(&[2, 2])).unwrap();
    let mut whole = tensor.view_mut();
    let mut column = whole.with_layout(whole.layout().narrow(1, 1..).unwrap()).unwrap();
    column.cast_from(&src.with_byte_order(ByteOrder::Big)).unwrap();
    assert_eq!(column.view().to_vec::<i32>().unwrap(), [0x102, 0x304]);
    assert_eq!(tensor.to_vec::<i32>().unwrap(), [0, 0x102, 0, 0x304]);
}

#[test]
fn a_target_is_refused_exactly_when_two_elements_share_a_position() {
    let strides = -4..=6;
    for first in strides.clone() {
        for second in strides.clone() {
            for third in strides.clone() {
                for extents in [[3, 2, 1], [2, 3, 2], [2, 0, 2]] {
                    let layout = Layout::new(shape(&extents), &[first, second, third], 20).unwrap();
                    let distinct = BTreeSet::from_iter(layout.positions()).len();
                    let expected =
                        (distinct < layout.positions().len()).then_some(ErrorKind::Overlap);
                    let error = TensorViewMut::new(U8, layout.clone(), &mut [0; 50]).err();
                    assert_eq!(error.map(|error| error.kind()), expected, "{layout:?}");
                }
            }
        }
    }
    let huge = Layout::new(shape(&[1 << 20, 1 << 10]), &[0, 0], 3).unwrap();
    let error = TensorViewMut::new(U8, huge, &mut [0; 4]).unwrap_err();
    assert_eq!(error.to_string(), "the target's strides put two elements at position 3");
}

#[test]
fn a_refusal_names_the_lowest_logical_index() {
    let mut values = vec![1_i32; 60 * 70];
    (values[69], values[70], values[4000]) = (300, -1, 256);
    let src = TensorView::from_slice(shape(&[60, 70]), &values).unwrap();
    let strict = TensorCaster::new(Caster::new(I32, U8).unwrap().overflow(Overflow::Error));
    for layout in targets(&[60, 70]) {
        let mut bytes = vec![0; layout.span().end];
        let mut dst = TensorViewMut::new(U8, layout, &mut bytes).unwrap();
        assert_eq!(strict.run_strided(&src, &mut dst).unwrap_err().index(), Some(69), "{dst:?}");
    }
}

#[test]
fn wrong_arguments_are_refused_before_any_write() {
    let mut bytes = [7; 6];
    let mut kind =
        |dtype, layout| TensorViewMut::new(dtype, layout, &mut bytes).unwrap_err().kind();
    assert_eq!(kind(U8, dense(&[7])), ErrorKind::Length);
    assert_eq!(kind(U4, dense(&[2, 2]).transpose()), ErrorKind::Unsupported);

    let src = TensorView::new(U8, dense(&[3, 2]), &[0; 6]).unwrap();
    let mut dst = TensorViewMut::from_slice(shape(&[2, 3]), &mut bytes).unwrap();
    let error = dst.cast_from(&src).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Shape);
    assert_eq!(error.to_string(), "the source has shape (3, 2), but the target has shape (2, 3)");
    for (from, to) in [(U8, I4), (I4, U8)] {
        let error = TensorCaster::new(Caster::new(from, to).unwrap()).run_strided(&src, &mut dst);
        assert_eq!(error.unwrap_err().kind(), ErrorKind::DTypeMismatch);
    }
    assert_eq!(bytes, [7; 6]);
}
