//! Casts into memory that has not been initialised.

use std::mem::MaybeUninit;

use ndcast_kernels::DType::*;
use ndcast_kernels::{Caster, ErrorKind, Overflow};

use crate::check::{noise, pairs};

#[test]
fn every_pair_writes_all_of_its_target() {
    for (from, to) in pairs() {
        // Miri is slow, and sees for itself a byte that was not written.
        let (caster, count) = (Caster::new(from, to).unwrap(), if cfg!(miri) { 37 } else { 1101 });
        let filler = if cfg!(miri) { MaybeUninit::uninit() } else { MaybeUninit::new(0xa5) };
        let len = from.storage_len(count).unwrap();
        let src = Vec::from_iter(noise(4).map(|bits| bits as u8).take(len));
        let mut expected = vec![0; to.storage_len(count).unwrap()];
        caster.run(&src, &mut expected, count).unwrap();
        let mut room = vec![filler; expected.len()];
        assert!(caster.run_uninit(&src, &mut room, count).unwrap() == expected, "{caster:?}");
    }
}

#[test]
fn a_typed_target_must_have_the_casts_dtype_and_length() {
    let caster = Caster::new(U8, Bool).unwrap();
    let mut room = [MaybeUninit::<bool>::uninit(); 3];
    assert_eq!(caster.run_into_uninit(&[0, 9, 1], &mut room).unwrap(), [false, true, true]);
    assert_eq!(caster.run_into_uninit(&[0], &mut room).unwrap_err().kind(), ErrorKind::Length);
    let bytes = Caster::new(U8, U8).unwrap().overflow(Overflow::Error);
    let error = bytes.run_into_uninit(&[0, 9, 1], &mut room).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DTypeMismatch);
}

#[cfg(feature = "alloc")]
mod vectors {
    use ndcast_kernels::f16;
    use ndcast_kernels::internal::{Mode, Unfilled};

    use super::*;

    #[test]
    fn blocks_are_appended_within_the_reserved_capacity() {
        let caster = Caster::new(F32, F16).unwrap();
        let block = [1.5_f32, 1e9, 1e-20].map(f32::to_ne_bytes).concat();
        let mut halves = Vec::<f16>::with_capacity(6);
        let start = halves.as_ptr();
        caster.append_into(&block, &mut halves, 3).unwrap();
        caster.append_into(&block, &mut halves, 3).unwrap();
        assert_eq!(halves, [f16::from_f32(1.5), f16::INFINITY, f16::ZERO].repeat(2));
        assert_eq!((halves.as_ptr(), halves.capacity()), (start, 6));
    }

    #[test]
    fn a_new_vector_has_no_spare_capacity() {
        let flags = Caster::new(U4, Bool).unwrap().to_vec::<bool>(&[0x70; 501], 1001).unwrap();
        assert!(flags.iter().copied().eq((0..1001).map(|i| i % 2 == 1)));
        assert_eq!(flags.capacity(), 1001);
    }

    #[test]
    fn a_failure_leaves_the_vector_as_it_was() {
        let caster = Caster::new(I8, U8).unwrap().overflow(Overflow::Error);
        let mut bytes = vec![7_u8];
        let mut kind = |src, count| caster.append_into(src, &mut bytes, count).unwrap_err().kind();
        assert_eq!(kind(&[1, 0xff], 2), ErrorKind::OutOfRange);
        assert_eq!(kind(&[1, 2], usize::MAX), ErrorKind::Length);
        assert_eq!(bytes, [7]);
        // Bytes can hold any dtype, but a typed call still insists on its own.
        let error = Caster::new(U8, I8).unwrap().to_vec::<u8>(&[1], 1).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DTypeMismatch);
    }

    #[test]
    fn pieces_are_filled_in_any_order() {
        let (caster, mut dst) = (Caster::new(U8, I16).unwrap(), Vec::<i16>::with_capacity(3));
        let filled = Unfilled::extend(&mut dst, I16, 3, |mut back| {
            let mut front = back.take(1);
            back.cast(&caster, Mode::Plain, &[2, 3], 2)?;
            front.cast(&caster, Mode::Plain, &[1], 1)
        });
        assert!(filled.is_ok());
        assert_eq!(dst, [1, 2, 3]);
    }

    #[test]
    #[should_panic = "part of the target was not written"]
    fn a_piece_that_is_skipped_never_becomes_readable() {
        let (caster, mut dst) = (Caster::new(U8, I16).unwrap(), Vec::<i16>::with_capacity(3));
        let _ = Unfilled::extend(&mut dst, I16, 3, |mut back| {
            std::mem::forget(back.take(1));
            back.cast(&caster, Mode::Plain, &[2, 3], 2)
        });
    }
}
