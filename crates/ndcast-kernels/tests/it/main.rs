//! Every back end that the CPU has, compared with the exact reference.

mod api;
mod buffers;
mod check;
mod in_place;
mod known_values;
mod movement;
mod stopping;
mod uninit;
mod values;

use std::io::Write;

use ndcast_kernels::Backend;

/// Each back end but the portable one, best first, and whether `std` finds its features.
fn native_back_ends() -> [(&'static str, bool); 5] {
    #[cfg(target_arch = "x86_64")]
    let [avx2, avx512, vbmi, bf16] = [
        is_x86_feature_detected!("avx2"),
        is_x86_feature_detected!("avx512bw"),
        is_x86_feature_detected!("avx512vbmi"),
        is_x86_feature_detected!("avx512bf16"),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let [avx2, avx512, vbmi, bf16] = [false; 4];
    [
        ("avx512bf16", vbmi && bf16),
        ("avx512vbmi", vbmi),
        ("avx512", avx512),
        ("avx2", avx2),
        ("neon", cfg!(all(target_arch = "aarch64", target_feature = "neon"))),
    ]
}

/// Set `RUST_TEST_BACKEND` to insist on the best back end, as under an emulator.
#[test]
fn the_back_ends_under_test_are_named() {
    let present: Vec<_> = Backend::available().map(Backend::name).collect();
    let absent: Vec<_> =
        native_back_ends().into_iter().filter_map(|(name, has)| (!has).then_some(name)).collect();
    // Written past the test harness, which hides what a passing test prints.
    writeln!(std::io::stderr(), "back ends tested: {present:?}; not on this CPU: {absent:?}")
        .unwrap();

    let expected = native_back_ends().into_iter().filter_map(|(name, has)| has.then_some(name));
    assert_eq!(present, Vec::from_iter(expected.chain(["portable"])));
    if let Ok(required) = std::env::var("RUST_TEST_BACKEND") {
        assert_eq!(present[0], required);
    }
}
