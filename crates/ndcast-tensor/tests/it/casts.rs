//! Every way through a layout, against the reference applied one element at a time.

use ndcast_reference as reference;
use ndcast_shape::Slice;
use ndcast_tensor::DType::{
    BF16, Bool, C64, C128, F8E4M3Fn, F16, F32, F64, I4, I16, I32, I64, U4, U8, U32,
};
use ndcast_tensor::{
    ByteOrder, Caster, DType, ErrorKind, Layout, Order, Overflow, TensorCaster, TensorView,
};

use crate::{dense, shape};

const GUARD: u8 = 0xa5;

pub(crate) fn noise(len: usize) -> Vec<u8> {
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut next = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    (0..len).map(|_| next()).collect()
}

/// A caster for each number of threads that this build has.
pub(crate) fn on_each_thread_count(caster: TensorCaster) -> Vec<TensorCaster> {
    #[cfg(feature = "rayon")]
    return [1, 3, 0].map(|threads| caster.threads(threads)).into();
    #[cfg(not(feature = "rayon"))]
    vec![caster]
}

/// Casts random, misaligned bytes, and checks the result, the counts and the bytes around it.
#[track_caller]
fn check(layout: &Layout, from: DType, to: DType, byte_order: ByteOrder, order: Order) {
    let case = format!("{from} ({byte_order:?}) to {to} ({order}), {layout:?}");
    let (reach, count) = (layout.span().end, layout.shape().element_count());
    let mut bytes = noise(1 + from.storage_len(reach).unwrap());
    let outcomes = reference::cast_slice(
        from,
        to,
        reference::Overflow::Native,
        reference::Rounding::TowardZero,
        &bytes[1..],
        reach,
    );
    let parts = (from.bits() / from.component().bits()) as usize;
    let walk = if order == Order::C { layout.clone() } else { layout.transpose() };
    let expected: Vec<_> = walk.positions().map(|at| &outcomes[at * parts..][..parts]).collect();
    let overflowed =
        expected.iter().filter(|parts| parts.iter().any(|part| part.overflowed)).count();
    if byte_order == ByteOrder::Big {
        let width = (from.component().bits() as usize).div_ceil(8);
        bytes[1..].chunks_mut(width).for_each(<[u8]>::reverse);
    }
    let view =
        TensorView::new(from, layout.clone(), &bytes[1..]).unwrap().with_byte_order(byte_order);

    let caster = TensorCaster::new(Caster::new(from, to).unwrap()).order(order);
    let plain = caster.to_tensor(&view).unwrap();
    assert_eq!(plain.layout(), &Layout::contiguous(layout.shape().clone(), order), "{case}");
    let results = reference::unpack(to, plain.bytes(), count);
    let mut pairs = results.iter().zip(expected.iter().copied().flatten());
    let wrong =
        pairs.position(|(&got, want)| got != want.bits && !reference::agree(to, got, want.bits));
    assert_eq!(wrong, None, "{case}");

    for caster in on_each_thread_count(caster) {
        let mut guarded = vec![GUARD; plain.bytes().len() + 2];
        let losses = caster.run_counting(&view, &mut guarded[1..=plain.bytes().len()]).unwrap();
        assert!(guarded == [&[GUARD], plain.bytes(), &[GUARD]].concat(), "{case}");
        if parts == 1 {
            let vanished = expected.iter().filter(|parts| parts[0].vanished).count();
            assert_eq!(
                [losses.overflowed(), losses.vanished()],
                [overflowed, vanished].map(|n| n as u64),
                "{case}"
            );
        }
    }
}

pub(crate) fn small_layouts() -> Vec<Layout> {
    let every = |step| Slice::new().step(step);
    let layouts = [
        Ok(dense(&[])),
        Ok(dense(&[3, 0, 2]).transpose()),
        dense(&[9]).select(0, 5),
        Ok(dense(&[7, 301])),
        dense(&[2200]).flip(0),
        dense(&[9, 80]).slice(1, 3..70),
        dense(&[9, 80]).slice(1, 3..71),
        dense(&[500, 8]).slice(1, 2..7),
        Ok(dense(&[37, 41]).transpose()),
        Ok(dense(&[38, 41]).transpose()),
        dense(&[2, 9, 11, 3]).permute(&[0, 3, 1, 2]),
        dense(&[2, 3, 9, 11]).permute(&[0, 2, 3, 1]),
        dense(&[4, 5, 6, 7]).permute(&[3, 1, 2, 0]),
        dense(&[2, 6, 3, 2, 300]).permute(&[0, 4, 3, 2, 1]),
        dense(&[20, 30]).transpose().flip(0),
        dense(&[20, 30]).transpose().flip(1),
        dense(&[20, 30]).transpose().slice(0, every(2)),
        dense(&[5, 1]).broadcast_to(&shape(&[3, 5, 70])),
        dense(&[70]).broadcast_to(&shape(&[5, 70])),
        Layout::new(shape(&[10, 12]), &[1, 2], 0),
    ];
    layouts.map(Result::unwrap).into()
}

#[test]
fn every_kind_of_layout_gives_the_reference_in_both_orders() {
    let pairs = [
        (U8, F32),
        (Bool, Bool),
        (BF16, F8E4M3Fn),
        (F32, F32),
        (F32, F16),
        (I64, I16),
        (C64, C128),
        (C128, C64),
    ];
    for layout in small_layouts() {
        for (from, to) in pairs {
            for &order in Order::ALL {
                check(&layout, from, to, ByteOrder::Little, order);
                check(&layout, from, to, ByteOrder::Big, order);
            }
        }
    }
}

#[test]
fn matrices_of_many_tiles_have_no_seams() {
    for (extents, from, to) in
        [([530, 521], U8, I16), ([261, 131], F32, F16), ([300, 70], F64, F64)]
    {
        check(&dense(&extents).transpose(), from, to, ByteOrder::Big, Order::C);
        check(&dense(&extents).flip(1).unwrap(), from, to, ByteOrder::Little, Order::Fortran);
    }
    check(&dense(&[7001, 3]).transpose(), U8, F32, ByteOrder::Little, Order::C);
    check(&dense(&[3, 7001]).transpose(), F32, U8, ByteOrder::Little, Order::C);
}

#[test]
fn matrices_larger_than_the_caches_have_no_seams() {
    let (stack, rows, cols) = (2, 1552, 1401);
    let values = Vec::from_iter(0..(stack * rows * cols) as u32);
    let layout = dense(&[stack, rows, cols]).permute(&[0, 2, 1]).unwrap().flip(2).unwrap();
    let expected = Vec::from_iter(layout.positions().map(|position| position as f64));
    let view = TensorView::new(U32, layout, bytemuck::cast_slice(&values)).unwrap();
    for caster in on_each_thread_count(TensorCaster::new(Caster::new(U32, F64).unwrap())) {
        assert!(caster.to_vec::<f64>(&view).unwrap() == expected, "{caster:?}");
    }

    let narrow = TensorCaster::new(Caster::new(U32, I32).unwrap().overflow(Overflow::Saturate));
    let large = Vec::from_iter(values.iter().map(|value| value << 31));
    let view = TensorView::new(U32, view.layout().clone(), bytemuck::cast_slice(&large)).unwrap();
    let losses = narrow.run_counting(&view, &mut vec![0; 4 * large.len()]).unwrap();
    assert_eq!(losses.overflowed(), large.len() as u64 / 2);
}

#[test]
fn four_bit_targets_are_packed_across_rows_and_tiles() {
    for layout in small_layouts() {
        check(&layout, I16, I4, ByteOrder::Little, Order::C);
    }
    check(&dense(&[522, 70]).transpose(), F64, U4, ByteOrder::Little, Order::C);
}

#[test]
fn four_bit_sources_go_to_either_order() {
    for layout in [dense(&[]), dense(&[7, 301]), dense(&[9, 6]).slice(0, 1..4).unwrap()] {
        check(&layout, I4, U4, ByteOrder::Big, Order::C);
        check(&layout, I4, F32, ByteOrder::Little, Order::Fortran);
    }
}

#[test]
fn large_tensors_are_the_same_on_any_number_of_threads() {
    check(&dense(&[400_003]), I4, U4, ByteOrder::Little, Order::C);
    check(&dense(&[631, 633]).flip(0).unwrap(), U8, I4, ByteOrder::Little, Order::C);
    check(&dense(&[3, 301, 301]).permute(&[0, 2, 1]).unwrap(), I16, U8, ByteOrder::Big, Order::C);
}

#[test]
fn a_refusal_names_the_lowest_logical_index() {
    // In memory, and so in tiles and in Fortran order, [400, 1] comes before [399, 640].
    let layout = dense(&[650, 700]).transpose();
    let mut elements = vec![1_i32; 650 * 700];
    for (index, value) in [([400, 1], 1000), ([399, 640], 300), ([699, 0], -5)] {
        elements[layout.position(&index).unwrap()] = value;
    }
    let view =
        TensorView::from_slice(shape(&[650, 700]), &elements).unwrap().with_layout(layout).unwrap();
    let (caster, mut dst) = (Caster::new(I32, U8).unwrap(), vec![0; elements.len()]);
    for &order in Order::ALL {
        for strict in
            on_each_thread_count(TensorCaster::new(caster.overflow(Overflow::Error)).order(order))
        {
            let error = strict.run(&view, &mut dst).unwrap_err();
            assert_eq!(
                (error.kind(), error.index()),
                (ErrorKind::OutOfRange, Some(399 * 650 + 640))
            );
            assert_eq!(error.cast_error().unwrap().value().unwrap().bits(), 300);
        }
    }
}

#[test]
fn an_exact_cast_refuses_the_first_value_that_changes() {
    let bytes = [0.5_f32, 0.1, 2.0, 0.3].map(f32::to_be_bytes).concat();
    let view = TensorView::new(F32, dense(&[2, 2]).transpose(), &bytes)
        .unwrap()
        .with_byte_order(ByteOrder::Big);
    let caster = TensorCaster::new(Caster::new(F32, F16).unwrap());
    let error = caster.run_exact(&view, &mut [0; 8]).unwrap_err();
    assert_eq!((error.kind(), error.index()), (ErrorKind::Inexact, Some(2)));
    assert!(error.to_string().starts_with("0.1 "), "{error}");

    let mut dst = [0; 4];
    caster
        .run_exact(&view.with_layout(view.layout().select(0, 0).unwrap()).unwrap(), &mut dst)
        .unwrap();
    assert_eq!(dst, [0x00, 0x38, 0x00, 0x40]);
}

#[test]
fn a_contiguous_cast_has_written_all_before_a_refusal() {
    let elements = [vec![7_i32; 5000], vec![300, 7]].concat();
    let view = TensorView::from_slice(shape(&[2, 2501]), &elements).unwrap();
    let mut dst = vec![0; 5002];
    let strict = TensorCaster::new(Caster::new(I32, U8).unwrap().overflow(Overflow::Error));
    assert_eq!(strict.run(&view, &mut dst).unwrap_err().index(), Some(5000));
    assert_eq!(dst[..5000], [7; 5000]);
}

#[test]
fn wrong_arguments_are_refused_before_any_write() {
    let view = TensorView::from_slice(shape(&[2, 2]), &[1_i32; 4]).unwrap();
    let refused = |from, to, order, len| {
        let mut dst = vec![GUARD; len];
        let error = TensorCaster::new(Caster::new(from, to).unwrap())
            .order(order)
            .run(&view, &mut dst)
            .unwrap_err();
        assert_eq!(dst, vec![GUARD; len]);
        error.kind()
    };
    assert_eq!(refused(I32, U8, Order::C, 5), ErrorKind::Length);
    assert_eq!(refused(I32, U8, Order::C, 3), ErrorKind::Length);
    assert_eq!(refused(F32, U8, Order::C, 4), ErrorKind::DTypeMismatch);
    assert_eq!(refused(I32, U4, Order::Fortran, 2), ErrorKind::Unsupported);
    assert_eq!(view.cast(C64).unwrap_err().kind(), ErrorKind::Unsupported);
}
