//! What the casts lost, in a few lines.

use ndcast::io::{Plan, Report};
use ndcast::kernels::Losses;

use crate::console::Console;
use crate::text::{counted, share, some_of};

/// How many tensors a line names, and how many get a line to themselves.
const NAMED: usize = 3;
const RUINED: usize = 5;

struct Loser<'p> {
    key: &'p str,
    count: u64,
    losses: Losses,
}

pub(super) fn warn(plan: &Plan<'_>, report: &Report, verbose: bool, console: &Console) {
    let (mut losers, mut total) = (Vec::new(), 0);
    let tensors = plan.tensors().zip(report.tensors());
    for (tensor, outcome) in tensors.filter(|(tensor, _)| {
        tensor.is_cast() && tensor.scheme().is_none() && tensor.block_type().is_none()
    }) {
        let parts = u64::from(tensor.dtype().bits() / tensor.dtype().component().bits());
        let (count, losses) = (tensor.shape().element_count() as u64 * parts, outcome.losses());
        total += count;
        losers.extend((losses != Losses::default()).then(|| Loser {
            key: tensor.source().key(),
            count,
            losses,
        }));
    }
    let worst_first = |losers: &mut Vec<&Loser<'_>>, lost: &dyn Fn(Losses) -> u64| {
        let part = |loser: &Loser<'_>| lost(loser.losses) as f64 / loser.count as f64;
        losers.sort_by(|a, b| part(b).total_cmp(&part(a)));
    };

    for (fate, lost) in
        [("overflowed", Losses::overflowed as fn(Losses) -> u64), ("became zero", Losses::vanished)]
    {
        let mut hit: Vec<_> = losers.iter().filter(|loser| lost(loser.losses) > 0).collect();
        worst_first(&mut hit, &lost);
        let count = lost(report.total_losses());
        // A few small values always become zero. The summary has the figure.
        if count > 0 && (fate == "overflowed" || 100 * count >= total) {
            let names = hit.iter().map(|loser| {
                format!("{:?} ({})", loser.key, share(lost(loser.losses), loser.count))
            });
            let (values, share) = (counted(count, "value"), share(count, total));
            console.warn(format_args!(
                "{values} {fate}, {share} of those cast, in {}",
                some_of(names, NAMED)
            ));
        }
    }

    let lost = |losses: Losses| losses.overflowed() + losses.vanished();
    let is_ruined = |loser: &Loser<'_>| 2 * lost(loser.losses) > loser.count;
    let mut listed: Vec<_> = losers.iter().filter(|loser| verbose || is_ruined(loser)).collect();
    worst_first(&mut listed, &lost);
    let shown = if verbose { listed.len() } else { listed.len().min(RUINED) };
    for loser in &listed[..shown] {
        let ending = if is_ruined(loser) {
            format!(": most of its {} are lost", loser.count)
        } else {
            String::new()
        };
        console.warn(format_args!(
            "tensor {:?}: {} overflowed, and {} became zero{ending}",
            loser.key,
            counted(loser.losses.overflowed(), "value"),
            counted(loser.losses.vanished(), "non-zero value"),
        ));
    }
    if shown < listed.len() {
        console.warn(format_args!(
            "{} more tensors lost most of their values; --verbose lists them",
            listed.len() - shown
        ));
    }
}
