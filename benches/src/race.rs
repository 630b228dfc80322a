//! Timing in turns.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::arena::Arena;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Ours,
    /// Our last release.
    Release,
    /// A yardstick, such as a copy. Its result is not checked.
    Copy,
    /// A rival in a default build.
    Rust,
    /// A rival compiled for this CPU.
    Native,
    Python,
}

impl Role {
    /// Whether its result must have the reference's bits.
    pub(crate) fn is_exact(self) -> bool {
        matches!(self, Self::Ours | Self::Release)
    }
}

pub(crate) enum Turn {
    /// Do the job once, and leave the result in the target.
    Check,
    /// Do the job this many times.
    Time(u32),
}

type Run<'a> = Box<dyn FnMut(&[u8], &mut [u8], Turn) -> Result<Duration> + 'a>;

pub(crate) struct Entrant<'a> {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) run: Run<'a>,
}

impl<'a> Entrant<'a> {
    /// An entrant whose job reads and writes the first so many bytes of the two buffers.
    pub(crate) fn new(
        name: &'static str,
        role: Role,
        [src_len, dst_len]: [usize; 2],
        mut job: impl FnMut(&[u8], &mut [u8]) + 'a,
    ) -> Self {
        let run = move |src: &[u8], dst: &mut [u8], turn: Turn| {
            let (src, dst) = (&src[..src_len], &mut dst[..dst_len]);
            Ok(time(turn.repeats(), || job(black_box(src), black_box(dst))))
        };
        Self { name, role, run: Box::new(run) }
    }

    pub(crate) fn copy(len: usize) -> Self {
        Self::new("copy", Role::Copy, [len; 2], |src, dst| dst.copy_from_slice(src))
    }

    /// The same job, starting so many bytes into both buffers.
    pub(crate) fn shifted(mut self, offset: usize) -> Self {
        let run = move |src: &[u8], dst: &mut [u8], turn| {
            (self.run)(&src[offset..], &mut dst[offset..], turn)
        };
        Self { run: Box::new(run), ..self }
    }
}

impl Turn {
    pub(crate) fn repeats(&self) -> u32 {
        match self {
            Self::Check => 1,
            Self::Time(repeats) => *repeats,
        }
    }
}

pub(crate) fn time(repeats: u32, mut job: impl FnMut()) -> Duration {
    let start = Instant::now();
    (0..repeats).for_each(|_| job());
    start.elapsed()
}

/// An entrant's best rate, in Gelem/s.
#[derive(Clone, Copy)]
pub(crate) struct Score {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) rate: f64,
}

pub(crate) struct Scores(pub(crate) Vec<Score>);

impl Scores {
    /// The fastest of those that `chosen` accepts.
    pub(crate) fn best(&self, chosen: impl Fn(&Score) -> bool) -> Option<Score> {
        self.0.iter().copied().filter(chosen).max_by(|a, b| a.rate.total_cmp(&b.rate))
    }

    pub(crate) fn best_rival(&self) -> Option<Score> {
        self.best(|score| matches!(score.role, Role::Rust | Role::Native | Role::Python))
    }

    pub(crate) fn rate(&self, name: &str) -> Option<f64> {
        Some(self.best(|score| score.name == name)?.rate)
    }

    /// One entrant's rate over another's, if both ran.
    pub(crate) fn ratio(&self, name: &str, other: &str) -> Option<f64> {
        Some(self.rate(name)? / self.rate(other)?)
    }

    /// The rate of the first entrant, which is ours.
    pub(crate) fn ours(&self) -> f64 {
        self.0[0].rate
    }

    pub(crate) fn copy(&self) -> f64 {
        self.rate("copy").expect("a copy runs in every race")
    }
}

/// Checks each entrant but the yardsticks, then times them in turns. Each keeps its best turn.
pub(crate) fn race(
    arena: &mut Arena,
    mut entrants: Vec<Entrant<'_>>,
    elements: usize,
    check: impl Fn(&Entrant<'_>, &[u8]) -> Result<()>,
) -> Result<Scores> {
    const TURN: f64 = 0.0005;
    let (src, dst) = arena.buffers();
    let mut best = Vec::new();
    for entrant in &mut entrants {
        let stale = dst.len().min(8 * elements);
        dst[..stale].fill(0xa5);
        best.push((entrant.run)(src, dst, Turn::Check)?.as_secs_f64());
        if entrant.role != Role::Copy {
            check(entrant, dst).with_context(|| format!("{} is wrong", entrant.name))?;
        }
    }
    let (mut timed, rounds) =
        (vec![f64::INFINITY; entrants.len()], if elements > 1 << 20 { 7 } else { 40 });
    for round in 0..rounds {
        for (i, entrant) in entrants.iter_mut().enumerate() {
            // One that takes long enough to be far behind needs fewer turns to show it.
            if round < 2 || timed[i] < 0.25 {
                let repeats = (TURN / best[i].min(timed[i]).max(1e-9)).ceil() as u32;
                if repeats > 1 {
                    // The last entrant has left the caches and the vector units in its own state.
                    (entrant.run)(src, dst, Turn::Time(2 * repeats))?;
                }
                let seconds = (entrant.run)(src, dst, Turn::Time(repeats))?.as_secs_f64();
                timed[i] = timed[i].min(seconds / f64::from(repeats));
            }
        }
    }
    let score = |(&Entrant { name, role, .. }, seconds)| Score {
        name,
        role,
        rate: elements as f64 / seconds / 1e9,
    };
    Ok(Scores(entrants.iter().zip(timed).map(score).collect()))
}
