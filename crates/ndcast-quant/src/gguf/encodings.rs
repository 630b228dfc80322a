//! How each type that has an encoder is searched and packed.

use ndcast_dtype::f16;
use ndcast_kernels::internal::scaled::Levels::{Offset, Signed};
use ndcast_kernels::internal::scaled::Method::Direct;
use ndcast_kernels::internal::scaled::{Curve, Fitted, Levels, Method, Rule, Search};

use super::blocks::NON_LINEAR;
use super::packers;

/// The kernel that encodes a type.
#[derive(Debug)]
pub(super) enum Encoding {
    /// `Q8_0` has its own.
    Bytes,
    /// The others share one.
    Fitted(Fitting),
}

/// The constants of one type.
#[derive(Debug)]
pub(super) struct Fitting {
    groups: Groups,
    levels: Levels,
    /// The method without an importance.
    plain: Method,
    /// The method with one.
    weighted: Method,
    pub(super) pack: fn(&Fitted, &mut [u8]),
}

/// How a block is divided.
#[derive(Debug)]
struct Groups {
    count: usize,
    len: usize,
    /// The lowest and highest multiples of the block's `f16` that a group's scale can be.
    steps: [f32; 2],
}

impl Encoding {
    /// The largest magnitude that a group reaches, whatever the signs of its values and its scale.
    pub(super) fn limit(&self) -> f32 {
        let units = match self {
            Self::Bytes => 127.0,
            // The least value of a group is its offset.
            Self::Fitted(Fitting { groups, levels: Offset(_), .. }) => groups.steps[1],
            Self::Fitted(Fitting { groups, levels, .. }) => groups.steps[1] * levels.range()[1],
        };
        units * f16::MAX.to_f32()
    }
}

impl Fitting {
    pub(super) fn rule(&self, has_importance: bool) -> Rule {
        let Groups { count, len, steps } = self.groups;
        let method = if has_importance { self.weighted } else { self.plain };
        Rule { group_len: len, groups: count, levels: self.levels, steps, method }
    }
}

static CURVE: Curve = Curve { levels: NON_LINEAR, inverse: [7.876, 0.09007, -0.000_234_3] };

const WHOLE: Groups = Groups { count: 1, len: 32, steps: [1.0, 1.0] };

const fn groups(count: usize, steps: [f32; 2]) -> Groups {
    Groups { count, len: 256 / count, steps }
}

type Trials = &'static [[f32; 2]];

/// Trials without an offset, from the level that each gives to a group's largest value.
const fn peaks<const N: usize>(levels: [f32; N]) -> [[f32; 2]; N] {
    let (mut trials, mut i) = ([[0.0; 2]; N], 0);
    while i < N {
        (trials[i][1], i) = (levels[i], i + 1);
    }
    trials
}

// Each trial was picked from a grid, as the one that most lowered the error on a language model's
// weights, given those before it. The last few serve an importance, which rewards more variety.

const SIGNED_3: Trials = &peaks([-4.2, -3.7, 3.4, -4.5, -5.2, -3.3, 4.0, 2.6]);
const SIGNED_4: Trials = &peaks([-8.4, -7.1, -9.2, -7.9, -6.0, -8.8, 8.0]);
const SIGNED_5: Trials = &peaks([-16.2, -15.0, -17.2, -14.0, -12.2, -15.8, -13.0, -16.6]);
const SIGNED_6: Trials = &peaks([-32.0, -31.0, -30.0, -29.0, -28.0, -27.0, -32.4, -23.2, -26.0]);
const CURVE_4: Trials = &peaks([-128.0, 116.0, -136.0, -122.0, -108.0, 110.0, 124.0, -88.0]);
#[rustfmt::skip]
const OFFSET_2: Trials = &[
    [-0.4, 3.4], [-0.6, 3.0], [0.0, 3.4], [-0.4, 3.2], [-0.2, 3.8], [0.0, 3.0],
    [-0.8, 2.8], [0.2, 3.8],
];
#[rustfmt::skip]
const OFFSET_4: Trials = &[
    [-0.25, 15.25], [-0.5, 14.75], [0.0, 15.5], [-0.25, 15.0], [0.0, 14.0], [0.25, 15.0],
    [0.25, 15.5], [-0.5, 15.0], [1.0, 14.0], [0.25, 14.25], [-0.25, 14.0], [-1.0, 15.25],
];
#[rustfmt::skip]
const OFFSET_5: Trials = &[
    [0.0, 31.0], [-0.25, 30.25], [-0.25, 30.75], [0.25, 31.25], [1.0, 30.0], [0.0, 30.0],
    [0.75, 30.75], [0.25, 30.25], [-0.25, 31.5], [-0.75, 31.0], [0.25, 31.75], [0.75, 30.0],
];

/// A search with the first `count` trials.
///
/// The emphasis is set by a model's KL divergence, and not by the squared error, which is least
/// with none. `Q3_K` loses a tenth without it.
const fn plain(trials: Trials, count: usize, unit_trials: u8, emphasis: f32) -> Method {
    Method::Search(Search { trials: trials.split_at(count).0, refit: false, unit_trials, emphasis })
}

/// A search with all the trials. Beside an importance, any emphasis raises the KL divergence.
const fn weighted(trials: Trials, unit_trials: u8) -> Method {
    Method::Search(Search { trials, refit: true, unit_trials, emphasis: 0.0 })
}

macro_rules! encodings {
    ($($name:ident: $groups:expr, $levels:expr, $plain:expr, $weighted:expr, $pack:ident;)*) => {$(
        pub(super) static $name: Encoding = Encoding::Fitted(Fitting {
            groups: $groups,
            levels: $levels,
            plain: $plain,
            weighted: $weighted,
            pack: |fitted, dst| packers::pack(fitted, dst, packers::$pack),
        });
    )*};
}

encodings! {
    Q4_0: WHOLE, Signed(8.0), Direct, weighted(SIGNED_4, 0), q4_0;
    Q4_1: WHOLE, Offset(15.0), Direct, weighted(OFFSET_4, 0), q4_1;
    Q5_0: WHOLE, Signed(16.0), Direct, weighted(SIGNED_5, 0), q5_0;
    Q5_1: WHOLE, Offset(31.0), Direct, weighted(OFFSET_5, 0), q5_1;
    Q2_K: groups(16, [0.0, 15.0]), Offset(3.0),
        plain(OFFSET_2, 6, 3, 1.0), weighted(OFFSET_2, 4), q2_k;
    Q3_K: groups(16, [-32.0, 31.0]), Signed(4.0),
        plain(SIGNED_3, 4, 1, 3.0), weighted(SIGNED_3, 4), q3_k;
    Q4_K: groups(8, [0.0, 63.0]), Offset(15.0),
        plain(OFFSET_4, 8, 6, 1.0), weighted(OFFSET_4, 8), q4_k;
    Q5_K: groups(8, [0.0, 63.0]), Offset(31.0),
        plain(OFFSET_5, 8, 8, 1.0), weighted(OFFSET_5, 8), q5_k;
    Q6_K: groups(16, [-128.0, 127.0]), Signed(32.0),
        plain(SIGNED_6, 7, 4, 1.0), weighted(SIGNED_6, 4), q6_k;
    IQ4_NL: WHOLE, Levels::Curve(&CURVE), plain(CURVE_4, 7, 0, 1.0), weighted(CURVE_4, 0), q4_0;
    IQ4_XS: groups(8, [-32.0, 31.0]), Levels::Curve(&CURVE),
        plain(CURVE_4, 7, 4, 1.0), weighted(CURVE_4, 4), iq4_xs;
}
