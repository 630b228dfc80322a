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

/// Set `RUST_TEST_BACKEND` to insist on the best back end, as under an emulator.
#[test]
fn the_back_ends_under_test_are_named() {
    let present: Vec<_> = Backend::available().map(Backend::name).collect();
    let absent: Vec<_> =
        ["avx512", "avx2"].into_iter().filter(|name| !present.contains(name)).collect();
    // Written past the test harness, which hides what a passing test prints.
    writeln!(std::io::stderr(), "back ends tested: {present:?}; not on this CPU: {absent:?}")
        .unwrap();

    assert_eq!(present.last(), Some(&"portable"));
    #[cfg(target_arch = "x86_64")]
    assert_eq!(
        [present.contains(&"avx512"), present.contains(&"avx2")],
        [is_x86_feature_detected!("avx512bw"), is_x86_feature_detected!("avx2")]
    );
    if let Ok(required) = std::env::var("RUST_TEST_BACKEND") {
        assert_eq!(present[0], required);
    }
}
