//! A target is refused exactly if two of its elements share a position. Otherwise a cast gives
//! each the reference's bits and changes nothing else, or names the reference's first refusal.

#![no_main]

use std::collections::HashSet;

use ndcast_fuzz::Input;
use ndcast_reference as reference;
use ndcast_tensor::{
    Caster, DType, ErrorKind, Layout, Overflow, TensorCaster, TensorView, TensorViewMut,
};

ndcast_fuzz::target!(check, seeds);

const MOST_ELEMENTS: usize = 10_000;

fn check(data: &[u8]) {
    let mut input = Input(data);
    let (from, to) = (input.pick(DType::ALL), input.pick(DType::ALL));
    let overflow = input.pick(&[Overflow::Native, Overflow::Error]);
    let extents = Vec::from_iter((0..input.below(5)).map(|_| i64::from(input.byte())));
    let mut layout = || {
        let strides = Vec::from_iter(extents.iter().map(|_| input.integer()));
        let layout = Layout::from_dlpack(&extents, Some(&strides)).ok()?;
        assert_eq!(layout.span().start, 0);
        (layout.span().end.max(layout.positions().len()) <= MOST_ELEMENTS).then_some(layout)
    };
    let (Some(src), Some(dst), Ok(caster)) = (layout(), layout(), Caster::new(from, to)) else {
        return;
    };
    let (src_len, dst_len) = (src.span().end, dst.span().end + 1);
    let filler = input.0.iter().chain(&[0]).cycle();
    let bytes = Vec::from_iter(filler.take(from.storage_len(src_len).unwrap()).copied());
    let Ok(view) = TensorView::new(from, src.clone(), &bytes) else {
        return assert_eq!(from.bits(), 4);
    };

    let mut buffer = vec![0x35; to.storage_len(dst_len).unwrap()];
    let mut expected = reference::unpack(to, &buffer, dst_len);
    let overlaps = HashSet::<usize>::from_iter(dst.positions()).len() < dst.positions().len();
    let mut target = match TensorViewMut::new(to, dst.clone(), &mut buffer) {
        Ok(target) => target,
        Err(error) if error.kind() == ErrorKind::Overlap => return assert!(overlaps),
        Err(_) => return assert_eq!(to.bits(), 4),
    };
    assert!(!overlaps);
    let result = TensorCaster::new(caster.overflow(overflow)).run_strided(&view, &mut target);

    let (native, toward_zero) = (reference::Overflow::Native, reference::Rounding::TowardZero);
    let outcomes = reference::cast_slice(from, to, native, toward_zero, &bytes, src_len);
    let parts = (to.bits() / to.component().bits()) as usize;
    let outcome_at = |position: usize| &outcomes[position * parts..][..parts];
    let first_bad = src.positions().position(|at| outcome_at(at).iter().any(|it| it.overflowed));
    let refused = first_bad.filter(|_| overflow == Overflow::Error);
    assert_eq!(result.err().map(|error| error.index().unwrap() as usize), refused);

    let results = reference::unpack(to, &buffer, dst_len);
    for (here, there) in src.positions().zip(dst.positions()) {
        for (part, want) in (there * parts..).zip(outcome_at(here)) {
            assert!(refused.is_some() || reference::agree(to, results[part], want.bits));
            expected[part] = results[part];
        }
    }
    assert!(results == expected, "an element outside the target changed");
}

fn seeds() -> Vec<Vec<u8>> {
    // A rank, the extents, the source's strides and the target's.
    let layouts: [&[i8]; 5] = [
        &[1, 9, 1, 1],
        &[2, 3, 70, 70, 1, -80, 1],
        &[2, 3, 2, 2, 1, 2, 3],
        &[3, 2, 5, 7, 35, 7, 1, 1, 3, 16],
        &[3, 2, 33, 64, 0, 1, 33, -128, 0x10, 0x09, 0, 0, 0, 0, 0, 0, 64, 1],
    ];
    let mut seeds = Vec::new();
    for dtype in 0..DType::ALL.len() as u8 {
        for layout in layouts {
            let layout = Vec::from_iter(layout.iter().map(|byte| byte.cast_unsigned()));
            seeds.push([&[dtype, dtype ^ 1, dtype / 2], &layout[..], &[0, 1, 2, 0x7f]].concat());
        }
    }
    seeds
}
