//! Contiguous casts.

use anyhow::{Context, Result};
use ndcast::DType::{self, *};
use ndcast::{Backend, Caster, Overflow};

use crate::inputs::{Input, len};
use crate::race::{Entrant, Role, Score, Scores, race};
use crate::report::{Table, figure, geometric_mean, times};
use crate::{Bench, chart, rivals};

type Pair = (DType, DType);

/// nnacl's ten, then the pairs that models and data sets most often need.
#[rustfmt::skip]
const COMMON: [Pair; 24] = [
    (Bool, F32), (U8, F32), (I32, F32), (F16, F32), (F32, F16),
    (F32, I32), (F32, I64), (I32, I64), (F32, I16), (Bool, I32),
    (F32, BF16), (BF16, F32), (BF16, F16), (F16, BF16), (F64, F32), (F64, F16),
    (F32, F8E4M3Fn), (BF16, F8E4M3Fn), (F8E4M3Fn, F32), (F8E4M3Fn, BF16), (F32, F8E5M2), (F32, F4E2M1),
    (F32, U8), (I64, I32),
];

const SMALL: usize = 4 << 10;
const MEDIUM: usize = 128 << 10;
pub(crate) const LARGE: usize = 64 << 20;

pub(crate) fn name((from, to): Pair) -> String {
    format!("{from} → {to}")
}

pub(crate) fn pairs(words: &[String]) -> Vec<Pair> {
    COMMON.into_iter().filter(|&pair| words.iter().all(|word| name(pair).contains(word))).collect()
}

fn ours(name: &'static str, caster: Caster, count: usize) -> Entrant<'static> {
    let lens = [len(caster.source(), count), len(caster.target(), count)];
    Entrant::new(name, Role::Ours, lens, move |src, dst| caster.run(src, dst, count).unwrap())
}

/// Races each pair: our entrants, then a copy of the wider side, then the rivals.
fn race_pairs(
    bench: &mut Bench,
    pairs: &[Pair],
    count: usize,
    our_entrants: impl Fn(Caster) -> Vec<Entrant<'static>>,
) -> Result<Vec<(Pair, Scores)>> {
    let race_pair = |&(from, to): &Pair| {
        let src = bench.arena.buffers().0;
        let input = Input::new(from, to, count, src);
        let mut entrants = our_entrants(Caster::new(from, to)?);
        entrants.push(Entrant::copy(len(from, count).max(len(to, count))));
        entrants.extend(rivals::for_cast(from, to, count, src));
        // At the smallest size a Python call would be timed, and not its loop.
        if let Some(python) = bench.python.as_ref().filter(|_| count > SMALL) {
            entrants.extend(python.entrants(from, to, &[count], &[0])?);
        }
        let scores = race(&mut bench.arena, entrants, count, |entrant, dst| match entrant.role {
            Role::Ours => input.check_exact(dst),
            _ => input.check_roughly(dst, if to.bits() == 4 { U8 } else { to }),
        });
        Ok(((from, to), scores.with_context(|| name((from, to)))?))
    };
    pairs.iter().map(race_pair).collect()
}

fn rust_rival(scores: &Scores) -> Option<Score> {
    scores.best(|score| score.role == Role::Rust)
}

/// Our rate over a rival's.
fn lead(ours: f64, rival: Option<Score>) -> Option<f64> {
    Some(ours / rival?.rate)
}

pub(crate) fn small(bench: &mut Bench, pairs: &[Pair]) -> Result<()> {
    let each_backend = |caster: Caster| {
        Backend::available()
            .map(|backend| ours(backend.name(), caster.backend(backend), SMALL))
            .collect()
    };
    let results = race_pairs(bench, pairs, SMALL, each_backend)?;

    let mut table = Table::new(["Cast", "ndcast", "× copy", "Fastest Rust rival", "× rival"]);
    for (pair, scores) in &results {
        let (ours, rival) = (scores.ours(), rust_rival(scores));
        table.row([
            name(*pair),
            figure(ours),
            figure(ours / scores.copy()),
            named(rival),
            times(lead(ours, rival)),
        ]);
    }
    table.mean(4, results.iter().map(|(_, scores)| lead(scores.ours(), rust_rival(scores))));
    bench.report.publish("small", &table)?;

    let avx2_lead = |scores: &Scores| {
        lead(
            scores.rate("avx2")?,
            scores.best(|score| score.role == Role::Rust && score.name != "numkong"),
        )
    };
    let portable_lead = |scores: &Scores| Some(scores.rate("portable")? / scores.rate("as")?);
    let mut table =
        Table::new(["Cast", "avx2", "× Rust rival but numkong", "portable", "× `as` loop"]);
    for (pair, scores) in &results {
        let [avx2, portable] =
            ["avx2", "portable"].map(|name| scores.rate(name).map_or("–".into(), figure));
        table.row([
            name(*pair),
            avx2,
            times(avx2_lead(scores)),
            portable,
            times(portable_lead(scores)),
        ]);
    }
    table.mean(2, results.iter().map(|(_, scores)| avx2_lead(scores)));
    table.mean(4, results.iter().map(|(_, scores)| portable_lead(scores)));
    bench.report.publish("backends", &table)
}

pub(crate) fn medium(bench: &mut Bench, pairs: &[Pair]) -> Result<()> {
    let each_policy = |caster: Caster| {
        let lens = [len(caster.source(), MEDIUM), len(caster.target(), MEDIUM)];
        let counting = move |src: &[u8], dst: &mut [u8]| {
            assert_eq!(caster.run_counting(src, dst, MEDIUM).unwrap().overflowed(), 0)
        };
        let policies = Overflow::ALL
            .iter()
            .map(|&policy| ours(policy.name(), caster.overflow(policy), MEDIUM));
        policies.chain([Entrant::new("counting", Role::Ours, lens, counting)]).collect()
    };
    let results = race_pairs(bench, pairs, MEDIUM, each_policy)?;
    bench.report.publish("medium", &against_rivals(&results))?;
    bench.report.save("speed.svg", &chart::draw(&results))?;

    let mut table = Table::new(["Cast", "`Saturate`", "`Error`", "Counting"]);
    // An exact cast runs the same kernel under every policy.
    for (pair, scores) in results.iter().filter(|((from, to), _)| !from.casts_exactly_to(*to)) {
        let share = |name| times(scores.rate(name).map(|rate| rate / scores.ours()));
        table.row([name(*pair), share("saturate"), share("error"), share("counting")]);
    }
    bench.report.publish("policies", &table)
}

pub(crate) fn large(bench: &mut Bench, pairs: &[Pair]) -> Result<()> {
    let results = race_pairs(bench, pairs, LARGE, |caster| vec![ours("ndcast", caster, LARGE)])?;
    bench.report.publish("large", &against_rivals(&results))
}

fn against_rivals(results: &[(Pair, Scores)]) -> Table<7> {
    let mut table = Table::new([
        "Cast",
        "ndcast",
        "× copy",
        "Fastest Rust rival",
        "× Rust",
        "Fastest Python rival",
        "× fastest",
    ]);
    for (pair, scores) in results {
        let (ours, rust) = (scores.ours(), rust_rival(scores));
        let python = scores.best(|score| score.role == Role::Python);
        let [over_rust, over_all] =
            [rust, scores.best_rival()].map(|rival| times(lead(ours, rival)));
        table.row([
            name(*pair),
            figure(ours),
            figure(ours / scores.copy()),
            named(rust),
            over_rust,
            named(python),
            over_all,
        ]);
    }
    table.mean(4, results.iter().map(|(_, scores)| lead(scores.ours(), rust_rival(scores))));
    table.mean(6, results.iter().map(|(_, scores)| lead(scores.ours(), scores.best_rival())));
    table
}

pub(crate) fn named(score: Option<Score>) -> String {
    score.map_or("–".into(), |score| format!("{} {}", score.name, figure(score.rate)))
}

pub(crate) fn all_pairs(bench: &mut Bench) -> Result<()> {
    let real = || DType::ALL.iter().copied().filter(|dtype| dtype.casts_to(F32));
    let mut results = Vec::new();
    for (from, to) in real().flat_map(|from| real().map(move |to| (from, to))) {
        let input = Input::new(from, to, SMALL, bench.arena.buffers().0);
        let entrants =
            vec![ours("ndcast", Caster::new(from, to)?, SMALL), Entrant::copy(len(F32, SMALL))];
        let scores = race(&mut bench.arena, entrants, SMALL, |_, dst| input.check_exact(dst))?;
        results.push(((from, to), scores.ours(), scores.ours() / scores.copy()));
    }
    results.sort_by(|a, b| a.2.total_cmp(&b.2));

    let mut table = Table::new(["Cast", "ndcast", "Share of an `f32` copy's rate"]);
    let mut row =
        |name, rate, share: f64| table.row([name, figure(rate), format!("1/{:.1}", 1.0 / share)]);
    results[..10].iter().for_each(|&(pair, rate, share)| row(name(pair), rate, share));
    let [rate, share] = [
        geometric_mean(results.iter().map(|result| result.1)),
        geometric_mean(results.iter().map(|result| result.2)),
    ];
    row(format!("**Geometric mean of all {}**", results.len()), rate, share);
    bench.report.publish("all-pairs", &table)
}
