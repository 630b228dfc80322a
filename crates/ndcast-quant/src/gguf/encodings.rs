//! How each type that has an encoder is searched and packed.

use ndcast_kernels::internal::scaled::{Curve, Fitted, Levels, Method, Rule, Search};

use super::blocks::NON_LINEAR;
use super::packers;

/// The constants of one type.
#[derive(Debug)]
pub(super) struct Encoding {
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
    /// The kernel's rule, and the importance if the rule has a use for it.
    pub(super) fn rule<'a>(&self, importance: Option<&'a [f32]>) -> (Rule, Option<&'a [f32]>) {
        let Groups { count, len, steps } = self.groups;
        let method = if importance.is_some() { self.weighted } else { self.plain };
        let rule = Rule { group_len: len, groups: count, levels: self.levels, steps, method };
        (rule, importance.filter(|_| matches!(method, Method::Search(_))))
    }

    /// The largest magnitude that a group reaches, whatever the signs of its values and its scale.
    pub(super) fn limit(&self) -> f32 {
        let level = match self.levels {
            // The least value of a group is its offset.
            Levels::Offset(_) => 1.0,
            levels => levels.range()[1],
        };
        65504.0 * level * self.groups.steps[1]
    }
}

static CURVE: Curve = Curve { levels: NON_LINEAR, inverse: [7.876, 0.09007, -0.000_234_3] };

const WHOLE: Groups = Groups { count: 1, len: 32, steps: [1.0, 1.0] };

const fn groups(count: usize, steps: [f32; 2]) -> Groups {
    Groups { count, len: 256 / count, steps }
}

const fn search(trials: &'static [[f32; 2]], unit_trials: &'static [f32], emphasis: f32) -> Method {
    Method::Search(Search { trials, refits: 1, unit_trials, emphasis })
}

macro_rules! packer {
    ($name:ident) => {
        |fitted, dst| packers::pack(fitted, dst, packers::$name)
    };
}

pub(super) static Q4_0: Encoding = Encoding {
    groups: WHOLE,
    levels: Levels::Signed(8.0),
    plain: Method::Direct,
    weighted: search(
        &[[0.0, -8.0], [0.0, -8.4], [0.0, -7.6], [0.0, -8.8], [0.0, -7.2], [0.0, 7.2]],
        &[],
        2.0,
    ),
    pack: packer!(q4_0),
};

pub(super) static Q4_1: Encoding = Encoding {
    groups: WHOLE,
    levels: Levels::Offset(15.0),
    plain: Method::Direct,
    weighted: search(
        &[
            [0.0, 15.0],
            [-0.4, 15.4],
            [-0.4, 15.0],
            [0.0, 15.4],
            [0.3, 14.7],
            [0.3, 15.3],
            [-0.3, 14.7],
        ],
        &[],
        2.0,
    ),
    pack: packer!(q4_1),
};

pub(super) static Q5_0: Encoding = Encoding {
    groups: WHOLE,
    levels: Levels::Signed(16.0),
    plain: Method::Direct,
    weighted: search(
        &[[0.0, -16.0], [0.0, -16.4], [0.0, -15.6], [0.0, -16.8], [0.0, -15.2], [0.0, -14.8]],
        &[],
        2.0,
    ),
    pack: packer!(q5_0),
};

pub(super) static Q5_1: Encoding = Encoding {
    groups: WHOLE,
    levels: Levels::Offset(31.0),
    plain: Method::Direct,
    weighted: search(
        &[
            [0.0, 31.0],
            [-0.4, 31.4],
            [-0.4, 31.0],
            [0.0, 31.4],
            [0.3, 30.7],
            [0.3, 31.3],
            [-0.3, 30.7],
        ],
        &[],
        2.0,
    ),
    pack: packer!(q5_1),
};

pub(super) static Q8_0: Encoding = Encoding {
    groups: WHOLE,
    levels: Levels::Signed(128.0),
    plain: Method::Direct,
    weighted: Method::Direct,
    pack: packer!(q8_0),
};

pub(super) static Q2_K: Encoding = Encoding {
    groups: groups(16, [0.0, 15.0]),
    levels: Levels::Offset(3.0),
    plain: search(
        &[[0.0, 3.0], [-0.4, 3.4], [-0.4, 3.0], [0.0, 3.4], [0.3, 2.7], [0.3, 3.3], [-0.3, 2.7]],
        &[15.0, 14.0],
        2.0,
    ),
    weighted: search(
        &[[0.0, 3.0], [-0.4, 3.4], [-0.4, 3.0], [0.0, 3.4], [0.3, 2.7], [0.3, 3.3], [-0.3, 2.7]],
        &[15.0, 14.0],
        2.0,
    ),
    pack: packer!(q2_k),
};

pub(super) static Q3_K: Encoding = Encoding {
    groups: groups(16, [-32.0, 31.0]),
    levels: Levels::Signed(4.0),
    plain: search(&[[0.0, -4.0], [0.0, -4.4], [0.0, -3.6], [0.0, 3.2]], &[-32.0, -31.0], 2.0),
    weighted: search(&[[0.0, -4.0], [0.0, -4.4], [0.0, -3.6], [0.0, 3.2]], &[-32.0, -31.0], 2.0),
    pack: packer!(q3_k),
};

pub(super) static Q4_K: Encoding = Encoding {
    groups: groups(8, [0.0, 63.0]),
    levels: Levels::Offset(15.0),
    plain: search(
        &[
            [0.0, 15.0],
            [-0.4, 15.4],
            [-0.4, 15.0],
            [0.0, 15.4],
            [0.3, 14.7],
            [0.3, 15.3],
            [-0.3, 14.7],
        ],
        &[63.0, 62.0, 61.0],
        2.0,
    ),
    weighted: search(
        &[
            [0.0, 15.0],
            [-0.4, 15.4],
            [-0.4, 15.0],
            [0.0, 15.4],
            [0.3, 14.7],
            [0.3, 15.3],
            [-0.3, 14.7],
        ],
        &[63.0, 62.0, 61.0],
        2.0,
    ),
    pack: packer!(q4_k),
};

pub(super) static Q5_K: Encoding = Encoding {
    groups: groups(8, [0.0, 63.0]),
    levels: Levels::Offset(31.0),
    plain: search(
        &[
            [0.0, 31.0],
            [-0.4, 31.4],
            [-0.4, 31.0],
            [0.0, 31.4],
            [0.3, 30.7],
            [0.3, 31.3],
            [-0.3, 30.7],
        ],
        &[63.0, 62.0, 61.0],
        2.0,
    ),
    weighted: search(
        &[
            [0.0, 31.0],
            [-0.4, 31.4],
            [-0.4, 31.0],
            [0.0, 31.4],
            [0.3, 30.7],
            [0.3, 31.3],
            [-0.3, 30.7],
        ],
        &[63.0, 62.0, 61.0],
        2.0,
    ),
    pack: packer!(q5_k),
};

pub(super) static Q6_K: Encoding = Encoding {
    groups: groups(16, [-128.0, 127.0]),
    levels: Levels::Signed(32.0),
    plain: search(
        &[
            [0.0, -32.0],
            [0.0, -32.4],
            [0.0, -31.6],
            [0.0, -31.2],
            [0.0, -30.8],
            [0.0, -30.4],
            [0.0, -30.0],
        ],
        &[-128.0, -127.0],
        2.0,
    ),
    weighted: search(
        &[
            [0.0, -32.0],
            [0.0, -32.4],
            [0.0, -31.6],
            [0.0, -31.2],
            [0.0, -30.8],
            [0.0, -30.4],
            [0.0, -30.0],
        ],
        &[-128.0, -127.0],
        2.0,
    ),
    pack: packer!(q6_k),
};

pub(super) static IQ4_NL: Encoding = Encoding {
    groups: WHOLE,
    levels: Levels::Curve(&CURVE),
    plain: search(
        &[
            [0.0, -127.0],
            [0.0, -120.0],
            [0.0, -134.0],
            [0.0, -113.0],
            [0.0, 113.0],
            [0.0, 120.0],
            [0.0, 106.0],
        ],
        &[],
        2.0,
    ),
    weighted: search(
        &[
            [0.0, -127.0],
            [0.0, -120.0],
            [0.0, -134.0],
            [0.0, -113.0],
            [0.0, 113.0],
            [0.0, 120.0],
            [0.0, 106.0],
        ],
        &[],
        2.0,
    ),
    pack: packer!(q4_0),
};

pub(super) static IQ4_XS: Encoding = Encoding {
    groups: groups(8, [-32.0, 31.0]),
    levels: Levels::Curve(&CURVE),
    plain: search(
        &[
            [0.0, -127.0],
            [0.0, -120.0],
            [0.0, -134.0],
            [0.0, -113.0],
            [0.0, 113.0],
            [0.0, 120.0],
            [0.0, 106.0],
        ],
        &[-32.0, -31.0, -30.0],
        2.0,
    ),
    weighted: search(
        &[
            [0.0, -127.0],
            [0.0, -120.0],
            [0.0, -134.0],
            [0.0, -113.0],
            [0.0, 113.0],
            [0.0, 120.0],
            [0.0, 106.0],
        ],
        &[-32.0, -31.0, -30.0],
        2.0,
    ),
    pack: packer!(iq4_xs),
};
