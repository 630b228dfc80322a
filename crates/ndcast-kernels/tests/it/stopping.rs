//! A strict cast does not run on to the end of a long buffer.

use ndcast_kernels::{Backend, Caster, DType, Overflow};

#[test]
fn a_strict_cast_stops_soon_after_the_first_bad_value() {
    // One length fits in the caches, and one does not.
    for (count, slack) in [(300_000, 40_000), (2_000_000, 140_000)] {
        let mut src = vec![1_i64; count];
        for bad in [70_001, 0] {
            src[bad] = i64::MAX;
            for backend in Backend::available() {
                let caster = Caster::new(DType::I64, DType::I32).unwrap().backend(backend);
                let mut dst = vec![0_i32; count];
                let error = caster.overflow(Overflow::Error).run_slice(&src, &mut dst).unwrap_err();
                assert_eq!(error.index(), Some(bad as u64));
                assert!(dst[..bad].iter().all(|&x| x == 1), "{backend}");
                assert!(dst[bad + slack..].iter().all(|&x| x == 0), "{backend}");
            }
        }
    }
}

#[test]
fn a_strict_cast_of_good_values_writes_and_counts_them_all() {
    let count = 100_003;
    let src = [1e-30_f32, 1.0].map(f32::to_ne_bytes).as_flattened().repeat(count);
    let mut dst = vec![0xa5; 2 * count];
    let caster = Caster::new(DType::F32, DType::F8E4M3Fn).unwrap().overflow(Overflow::Error);
    let losses = caster.run_counting(&src, &mut dst, 2 * count).unwrap();
    assert_eq!(losses.vanished(), count as u64);
    assert!(dst == [0x00, 0x38].repeat(count));
}

#[test]
fn a_strict_cast_in_place_stops_too() {
    let count = 300_000;
    for (from, to) in [(DType::I32, DType::U8), (DType::I8, DType::U32)] {
        let caster = Caster::new(from, to).unwrap().overflow(Overflow::Error);
        let mut buffer = vec![1; 4 * count];
        buffer[..4].fill(0xff);
        assert_eq!(caster.run_in_place(&mut buffer, count).unwrap_err().index(), Some(0));
        assert!(buffer[40_000..].iter().all(|&byte| byte == 1), "{caster:?}");
    }
}
