//! Contiguous casts.

use std::array;
use std::hint::black_box;

use anyhow::{Context, Result};
use ndcast::DType::{self, *};
use ndcast::{Backend, Caster, Overflow};

use crate::arena::VEC_OFFSET;
use crate::inputs::{Input, len};
use crate::loaded::{Native, Side};
use crate::race::{Entrant, Role, Score, Scores, Turn, race, time};
use crate::report::{Table, figure, geometric_mean, times};
use crate::{Bench, rivals};

pub(crate) type Pair = (DType, DType);

/// nnacl's ten, then the pairs that models and data sets most often need.
#[rustfmt::skip]
const COMMON: [Pair; 24] = [
    (Bool, F32), (U8, F32), (I32, F32), (F16, F32), (F32, F16),
    (F32, I32), (F32, I64), (I32, I64), (F32, I16), (Bool, I32),
    (F32, BF16), (BF16, F32), (BF16, F16), (F16, BF16), (F64, F32), (F64, F16),
    (F32, F8E4M3Fn), (BF16, F8E4M3Fn), (F8E4M3Fn, F32), (F8E4M3Fn, BF16), (F32, F8E5M2), (F32, F4E2M1),
    (F32, U8), (I64, I32),
];

/// With the common pairs, these make `bf16` to every signed 8-bit float.
const MORE_FP8: [Pair; 4] =
    [(BF16, F8E5M2), (BF16, F8E4M3Fnuz), (BF16, F8E5M2Fnuz), (BF16, F8E3M4)];

const LOOPS: &[&str] = &["as", "unchecked", "half"];

pub(crate) const SMALL: usize = 4 << 10;
const MEDIUM: usize = 128 << 10;
pub(crate) const LARGE: usize = 64 << 20;

pub(crate) fn name((from, to): Pair) -> String {
    format!("{from} → {to}")
}

fn is_named(pair: Pair, words: &[String]) -> bool {
    words.iter().all(|word| name(pair).contains(word))
}

pub(crate) fn pairs(words: &[String]) -> Vec<Pair> {
    COMMON.into_iter().filter(|&pair| is_named(pair, words)).collect()
}

pub(crate) fn ours(name: &'static str, caster: Caster, count: usize) -> Entrant<'static> {
    let lens = [len(caster.source(), count), len(caster.target(), count)];
    Entrant::new(name, Role::Ours, lens, move |src, dst| caster.run(src, dst, count).unwrap())
}

/// Our cast between buffers that start 16 bytes past a cache line, as a large `Vec` does with glibc.
fn misaligned(caster: Caster, count: usize) -> Entrant<'static> {
    let [src_len, dst_len] = [len(caster.source(), count), len(caster.target(), count)];
    // It leaves out the input's first elements, and its time is scaled up for them.
    let skipped = VEC_OFFSET * 8 / caster.source().bits() as usize;
    let (count, src_len) = (count - skipped, src_len - VEC_OFFSET);
    let written = len(caster.target(), count);
    let run = move |src: &[u8], dst: &mut [u8], turn: Turn| {
        let (from, to) = (&src[VEC_OFFSET..][..src_len], &mut dst[VEC_OFFSET..][..written]);
        let elapsed =
            time(turn.repeats(), || caster.run(black_box(from), black_box(to), count).unwrap());
        if matches!(turn, Turn::Check) {
            // Put the result where it is looked for, after the elements that were skipped.
            dst.copy_within(VEC_OFFSET..VEC_OFFSET + written, dst_len - written);
            caster.run(&src[..VEC_OFFSET], &mut dst[..dst_len - written], skipped)?;
        }
        Ok(elapsed.mul_f64((count + skipped) as f64 / count as f64))
    };
    Entrant { name: "misaligned", role: Role::Ours, run: Box::new(run) }
}

/// Races each pair: our entrants, then the release and the yardsticks, then the rivals.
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
        entrants.push(misaligned(Caster::new(from, to)?, count));
        entrants.push(bench.release.cast(Side::best(), (from, to), count)?);
        entrants.push(Entrant::copy(len(from, count).max(len(to, count))));
        entrants.extend(bench.native.limit([len(from, count), len(to, count)]));
        entrants.extend(rivals::for_cast(from, to, count, src));
        entrants.extend(bench.native.loops(LOOPS, (from, to), count));
        // At the smallest size a Python call would be timed, and not its loop.
        if let Some(python) = bench.python.as_ref().filter(|_| count > SMALL) {
            entrants.extend(python.entrants(from, to, &[count], &[0], 0)?);
        }
        let scores =
            race(&mut bench.arena, entrants, count, |entrant, dst| input.check(entrant.role, dst));
        Ok(((from, to), scores.with_context(|| name((from, to)))?))
    };
    pairs.iter().map(race_pair).collect()
}

/// Our rate over a rival's.
pub(crate) fn lead(ours: f64, rival: Option<Score>) -> Option<f64> {
    Some(ours / rival?.rate)
}

pub(crate) fn small(bench: &mut Bench, pairs: &[Pair]) -> Result<()> {
    let each_backend = |caster: Caster| {
        Backend::available()
            .map(|backend| ours(backend.name(), caster.backend(backend), SMALL))
            .collect()
    };
    let results = race_pairs(bench, pairs, SMALL, each_backend)?;
    bench.report.publish("small", &against_rivals(&results).without(PIECES).without(PYTHON))?;

    const OTHERS: [&str; 4] = ["avx512vbmi", "avx512", "avx2", "portable"];
    let [a, b, c, d] = OTHERS;
    let mut table = Table::new(["Cast", a, b, c, d]);
    for (pair, scores) in &results {
        let [a, b, c, d] = OTHERS.map(|name| times(scores.rate(name)));
        table.row([name(*pair), a, b, c, d]);
    }
    bench.report.publish("backends", &table)
}

pub(crate) fn medium(bench: &mut Bench, pairs: &[Pair]) -> Result<()> {
    let each_policy = |caster: Caster| {
        let lens = [len(caster.source(), MEDIUM), len(caster.target(), MEDIUM)];
        // As the command casts: it counts, and refuses an overflow.
        let strict = caster.overflow(Overflow::Error);
        let counting = move |src: &[u8], dst: &mut [u8]| {
            assert_eq!(strict.run_counting(src, dst, MEDIUM).unwrap().overflowed(), 0)
        };
        let policies = Overflow::ALL
            .iter()
            .map(|&policy| ours(policy.name(), caster.overflow(policy), MEDIUM));
        policies.chain([Entrant::new("counting", Role::Ours, lens, counting)]).collect()
    };
    let results = race_pairs(bench, pairs, MEDIUM, each_policy)?;
    bench.report.publish("medium", &against_rivals(&results).without(PIECES))?;

    let mut table = Table::new(["Cast", "`Saturate`", "`Error`", "Counting"]);
    // An exact cast runs the same kernel under every policy.
    for (pair, scores) in results.iter().filter(|((from, to), _)| !from.casts_exactly_to(*to)) {
        let share = |name| times(scores.rate(name).map(|rate| rate / scores.ours()));
        table.row([name(*pair), share("saturate"), share("error"), share("counting")]);
    }
    bench.report.publish("policies", &table)
}

pub(crate) fn large(bench: &mut Bench, pairs: &[Pair]) -> Result<()> {
    const PIECE: usize = 64 << 10;
    let whole_and_in_pieces = |caster: Caster| {
        let lens = |count| [len(caster.source(), count), len(caster.target(), count)];
        let [src_len, dst_len] = lens(PIECE);
        let in_pieces = move |src: &[u8], dst: &mut [u8]| {
            for (src, dst) in src.chunks(src_len).zip(dst.chunks_mut(dst_len)) {
                caster.run(src, dst, PIECE).unwrap();
            }
        };
        vec![
            ours("ndcast", caster, LARGE),
            Entrant::new("pieces", Role::Ours, lens(LARGE), in_pieces),
        ]
    };
    let results = race_pairs(bench, pairs, LARGE, whole_and_in_pieces)?;
    bench.report.publish("large", &against_rivals(&results))
}

/// Races the release on the best back end and on `avx2`, each beside the loops compiled for its kind
/// of CPU. It leaves out the slow rivals, so it suits work on a kernel.
pub(crate) fn against_release(
    bench: &mut Bench,
    result: &str,
    words: &[String],
    count: usize,
) -> Result<()> {
    let avx2_loops = Side::avx2().map(|_| Native::build_for_avx2()).transpose()?;
    let mut table = Table::new([
        "Cast",
        "ndcast",
        "× release",
        "× copy",
        "× this CPU's loop",
        "avx2",
        "× release's avx2",
        "avx2 × copy",
        "× x86-64-v3 loop",
    ]);
    let mut results = Vec::new();
    for pair @ (from, to) in COMMON.into_iter().chain(MORE_FP8).filter(|&it| is_named(it, words)) {
        let input = Input::new(from, to, count, bench.arena.buffers().0);
        let mut entrants = Vec::new();
        for side in Side::available() {
            entrants.push(ours(side.ours, Caster::new(from, to)?.backend(side.backend), count));
            entrants.push(bench.release.cast(side, pair, count)?);
        }
        entrants.push(Entrant::copy(len(from, count).max(len(to, count))));
        for (name, library) in [("native", Some(&bench.native)), ("v3", avx2_loops.as_ref())] {
            let loops = library.into_iter().flat_map(|it| it.loops(LOOPS, pair, count));
            entrants.extend(loops.map(|entrant| Entrant { name, ..entrant }));
        }
        let scores =
            race(&mut bench.arena, entrants, count, |entrant, dst| input.check(entrant.role, dst))
                .with_context(|| name(pair))?;
        let [[a, b, c, d], [e, f, g, h]] =
            [["ndcast", "release", "native"], ["avx2", "release's avx2", "v3"]].map(
                |[ours, release, rival]| {
                    let over = |other| scores.ratio(ours, other);
                    [scores.rate(ours), over(release), over("copy"), over(rival)]
                },
            );
        let figures = [a, b, c, d, e, f, g, h];
        table.row(array::from_fn(|i| if i == 0 { name(pair) } else { times(figures[i - 1]) }));
        results.push(figures);
    }
    for column in [2, 4, 6, 8] {
        table.mean(column, results.iter().map(|figures| figures[column - 1]));
    }
    bench.report.publish(result, &table)
}

// The columns of `against_rivals` that only some sizes have.
const PIECES: usize = 6;
const PYTHON: usize = 11;

fn against_rivals(results: &[(Pair, Scores)]) -> Table<13> {
    let mut table = Table::new([
        "Cast",
        "ndcast",
        "Misaligned",
        "× limit",
        "× copy",
        "× release",
        "× in pieces",
        "Default build",
        "× default",
        "For this CPU",
        "× this CPU",
        "Python",
        "× fastest",
    ]);
    let fastest = |scores: &Scores, role| scores.best(|score| score.role == role);
    let over = |scores: &Scores, name| Some(scores.ours() / scores.rate(name)?);
    let over_role = |scores: &Scores, role| lead(scores.ours(), fastest(scores, role));
    for (pair, scores) in results {
        table.row([
            name(*pair),
            figure(scores.ours()),
            times(scores.rate("misaligned")),
            times(over(scores, "limit")),
            times(over(scores, "copy")),
            times(over(scores, "release")),
            times(over(scores, "pieces")),
            named(fastest(scores, Role::Rust)),
            times(over_role(scores, Role::Rust)),
            named(fastest(scores, Role::Native)),
            times(over_role(scores, Role::Native)),
            named(fastest(scores, Role::Python)),
            times(lead(scores.ours(), scores.best_rival())),
        ]);
    }
    // A pair that no Rust library offers has only ml_dtypes' scalar loop, which is no real rival.
    let contested = || {
        results
            .iter()
            .map(|(_, scores)| scores)
            .filter(|scores| fastest(scores, Role::Rust).is_some())
    };
    table.mean(5, results.iter().map(|(_, scores)| over(scores, "release")));
    table.mean(8, contested().map(|scores| over_role(scores, Role::Rust)));
    table.mean(10, contested().map(|scores| over_role(scores, Role::Native)));
    table.mean(12, contested().map(|scores| lead(scores.ours(), scores.best_rival())));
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

/// Every cast that Rust's `as` offers, beside that loop compiled for this CPU.
pub(crate) fn primitive_pairs(bench: &mut Bench) -> Result<()> {
    const TYPES: [DType; 10] = [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64];
    let mut table = Table::new(["Elements", "Pairs", "Geometric mean", "Below 0.9", "The lowest"]);
    for (size, count) in [("4 Ki", SMALL), ("128 Ki", MEDIUM)] {
        let mut leads = Vec::new();
        for (from, to) in TYPES
            .into_iter()
            .flat_map(|from| TYPES.map(|to| (from, to)))
            .filter(|(from, to)| from != to)
        {
            let input = Input::new(from, to, count, bench.arena.buffers().0);
            let mut entrants = vec![ours("ndcast", Caster::new(from, to)?, count)];
            entrants.extend(bench.native.loops(&["as"], (from, to), count));
            let scores = race(&mut bench.arena, entrants, count, |_, dst| input.check_exact(dst))?;
            leads.push((name((from, to)), scores.ours() / scores.0[1].rate));
        }
        leads.sort_by(|a, b| a.1.total_cmp(&b.1));
        let behind = leads.partition_point(|(_, lead)| *lead < 0.9);
        let lowest = leads[..behind.clamp(1, 6)]
            .iter()
            .map(|(name, lead)| format!("{name} {}", figure(*lead)));
        table.row([
            size.into(),
            leads.len().to_string(),
            figure(geometric_mean(leads.iter().map(|(_, lead)| *lead))),
            behind.to_string(),
            Vec::from_iter(lowest).join(", "),
        ]);
    }
    bench.report.publish("primitives", &table)
}
