//! Casts every `f32` to each narrower dtype, on every back end, and holds each to the reference.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use ndcast_dtype::{DType, Kind};
use ndcast_kernels::{Backend, Caster, Overflow, Rounding};
use ndcast_reference as reference;

/// The inputs of one run. They share a sign and an exponent.
const RUN: u32 = 1 << 14;

/// One way to cast, as the kernels and the reference each name it.
type Rules = (Caster, reference::Overflow, reference::Rounding);

fn main() -> Result<()> {
    let backends: Vec<_> = Backend::available().map(Backend::name).collect();
    println!("back ends: {}", backends.join(", "));
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    for &to in DType::ALL.iter().filter(|dtype| dtype.bits() < 32) {
        let (rules, start) = (rules_for(to)?, Instant::now());
        let share = |first| {
            (0..=u32::MAX / RUN)
                .skip(first)
                .step_by(threads)
                .try_for_each(|run| check_run(&rules, run * RUN))
        };
        thread::scope(|scope| {
            let workers: Vec<_> =
                (0..threads).map(|first| scope.spawn(move || share(first))).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
        })?;
        println!(
            "f32 to {to}: all 2^32 values agree under {} sets of rules ({} s)",
            rules.len(),
            start.elapsed().as_secs()
        );
    }
    Ok(())
}

/// The default rules, and the other set that changes this target's results.
fn rules_for(to: DType) -> Result<Vec<Rules>> {
    use reference::{Overflow::*, Rounding::*};
    let caster = Caster::new(DType::F32, to)?;
    let other = match to.kind() {
        Kind::Bool => None,
        Kind::Float => Some((caster.overflow(Overflow::Saturate), Saturate, TowardZero)),
        _ => Some((caster.rounding(Rounding::NearestEven)?, Native, NearestEven)),
    };
    Ok([(caster, Native, TowardZero)].into_iter().chain(other).collect())
}

fn check_run(rules: &[Rules], first: u32) -> Result<()> {
    let (inputs, count) = (first..=first + (RUN - 1), RUN as usize);
    let src: Vec<[u8; 4]> = (0..RUN).map(|i| (first + i).to_ne_bytes()).collect();
    for &(caster, overflow, rounding) in rules {
        let to = caster.target();
        let mut expected = Expected { to, bytes: Vec::new(), count: 0, losses: (0, 0) };
        expected.extend(inputs.clone(), &|bits| {
            let outcome = reference::cast(DType::F32, to, overflow, rounding, bits.into());
            (outcome.bits, outcome.overflowed, outcome.vanished)
        });

        let (mut plain, mut counted) =
            (vec![0; expected.bytes.len()], vec![0; expected.bytes.len()]);
        for (i, backend) in Backend::available().enumerate() {
            let caster = caster.backend(backend);
            caster.run(src.as_flattened(), &mut plain, count)?;
            let losses = caster.run_counting(src.as_flattened(), &mut counted, count)?;
            if i == 0 && plain != expected.bytes {
                // The reference leaves a NaN's payload open, but the back ends must share one.
                let [found, wanted] =
                    [&plain, &expected.bytes].map(|bytes| reference::unpack(to, bytes, count));
                if found
                    .into_iter()
                    .zip(wanted)
                    .all(|(found, wanted)| reference::agree(to, found, wanted))
                {
                    expected.bytes.clone_from(&plain);
                }
            }
            let right = plain == expected.bytes
                && counted == plain
                && (losses.overflowed(), losses.vanished()) == expected.losses;
            ensure!(right, "{caster:?} is wrong in {inputs:#x?}");
        }
    }
    Ok(())
}

/// A result's bits, whether it overflowed, and whether it vanished.
type Outcome = (u64, bool, bool);

struct Expected {
    to: DType,
    bytes: Vec<u8>,
    count: usize,
    losses: (u64, u64),
}

impl Expected {
    /// Rounding is monotonic, so where a range's ends have one outcome, all between them have it.
    fn extend(&mut self, inputs: RangeInclusive<u32>, cast: &impl Fn(u32) -> Outcome) {
        let (first, last) = inputs.into_inner();
        let outcome @ (bits, overflowed, vanished) = cast(first);
        if outcome != cast(last) {
            let middle = first.midpoint(last);
            self.extend(first..=middle, cast);
            return self.extend(middle + 1..=last, cast);
        }
        // Halving a run gives single inputs, or an even number that starts on a byte.
        let count = (last - first + 1) as usize;
        if count > 1 {
            self.bytes.extend(reference::pack(self.to, [bits; 2]).repeat(count / 2));
        } else if self.to.bits() == 4 && self.count % 2 == 1 {
            self.bytes[self.count / 2] |= (bits as u8) << 4;
        } else {
            self.bytes.extend(reference::pack(self.to, [bits]));
        }
        self.count += count;
        self.losses.0 += count as u64 * u64::from(overflowed);
        self.losses.1 += count as u64 * u64::from(vanished);
    }
}
