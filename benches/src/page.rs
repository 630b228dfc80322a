//! The tables and charts of `docs/performance.md`, all made from `benches/results.md`.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::report::{Table, geometric_mean, root};
use crate::results::{Measured, Results, Row};
use crate::{chart, charts};

const SIZES: &[&str] = &["small", "medium", "large"];

/// Puts each table between its two markers, and draws the charts beside the page.
pub(crate) fn draw(results: &Results) -> Result<()> {
    let docs = root().join("docs");
    let mut page = fs::read_to_string(docs.join("performance.md"))?;
    let whole =
        |name| results.get(name).map(|it| it.table().flat_map(|line| [line, "\n"]).collect());
    for (name, table) in [
        ("jobs", jobs(results)?),
        ("means", means(results)?),
        ("casts", casts(results)?),
        ("details", details(results)?),
        ("gguf-encoding", gguf_encoding(results.get("gguf-encoding")?)?),
        ("serving", serving(results.get("serving")?)),
        ("python", python(results)?),
        ("neon", neon(results)?),
        ("kernel-build", whole("kernel-build").unwrap_or_default()),
        ("build", whole("build")?),
        ("setups", setups(results)),
    ] {
        let marker = format!("<!-- {name} -->\n");
        let start = page.find(&marker).with_context(|| format!("the manual lacks {marker}"))?
            + marker.len();
        let len = page[start..].find("<!-- end -->").context("the manual lacks an end marker")?;
        page.replace_range(start..start + len, &format!("{table}\n"));
    }
    for (name, panels) in charts::all(results)? {
        fs::write(docs.join(format!("{name}.svg")), chart::draw(&panels))?;
    }
    Ok(fs::write(docs.join("performance.md"), page)?)
}

/// Some ratios from the results, and the CPUs that gave them.
struct Ratios<'a> {
    values: Vec<f64>,
    cpus: Vec<&'a str>,
}

impl<'a> Ratios<'a> {
    fn new(
        results: &'a Results,
        names: &[&str],
        ratio: impl Fn(Row<'_>) -> Option<f64>,
    ) -> Result<Self> {
        let mut ratios = Self { values: Vec::new(), cpus: Vec::new() };
        for name in names {
            let measured = results.get(name)?;
            ratios.values.extend(measured.rows().filter_map(&ratio));
            if !ratios.cpus.contains(&measured.short_cpu()) {
                ratios.cpus.push(measured.short_cpu());
            }
        }
        Ok(ratios)
    }

    fn column(results: &'a Results, names: &[&str], column: &str) -> Result<Self> {
        Self::new(results, names, |row| row.number(column))
    }

    fn mean(&self) -> String {
        if self.values.is_empty() {
            "–".into()
        } else {
            rough(geometric_mean(self.values.iter().copied()))
        }
    }

    fn range(&self) -> String {
        let [low, high] =
            [f64::min, f64::max].map(|pick| self.values.iter().copied().reduce(pick).map(rough));
        low.zip(high)
            .filter(|(low, high)| low != high)
            .map_or("–".into(), |(low, high)| format!("{low}–{high}"))
    }

    fn mean_and_range(&self) -> String {
        format!("{} ({})", self.mean(), self.range())
    }

    fn row(&self, job: &str, against: &str) -> [String; 5] {
        [job.into(), against.into(), self.mean(), self.range(), self.cpus.join(", ")]
    }
}

/// A number to two digits, which is all that a mean of noisy ratios has.
fn rough(x: f64) -> String {
    format!("{x:.*}", usize::from(x < 9.95) + usize::from(x < 0.995))
}

/// A pair that no Rust library offers has only ml_dtypes' scalar loop, which is no real rival.
fn over_fastest(row: Row<'_>) -> Option<f64> {
    row.number("Default build").and(row.number("× fastest"))
}

fn jobs(results: &Results) -> Result<String> {
    let column = |names, column| Ratios::column(results, names, column);
    let converting = |row: Row<'_>| {
        let ratio = 1.0 / row.number("× the time of `cp`")?;
        row.label().starts_with("`ndcast convert").then_some(ratio)
    };
    let over_peft = |row: Row<'_>| Some(row.number("PEFT, s")? / row.number("Seconds")?);
    let safetensors = results.get("load")?.row("safetensors on a memory map, and half")?;
    let loading = |row: Row<'_>| {
        let ratio = safetensors.number("Seconds")? / row.number("Seconds")?;
        row.label().starts_with("`Checkpoint").then_some(ratio)
    };
    let over_both = |row: Row<'_>| {
        ["× NumPy", "× PyTorch"].iter().filter_map(|it| row.number(it)).reduce(f64::min)
    };
    let python = |row: Row<'_>| row.number("× PyTorch").and(over_both(row));

    let mut table = Table::new(["Job", "Against", "Mean", "Range", "CPU"]).text_columns(2);
    #[rustfmt::skip]
    let rows = [
        Ratios::new(results, SIZES, over_fastest)?.row("[Casts](#casts)", "The fastest rival"),
        column(&["transposes", "layouts"], "× fastest")?.row("[Transposes](#transposes)", "The fastest rival"),
        column(&["encoding"], "× fastest")?.row("[Quantising](#scaled-casts)", "PyTorch, torchao"),
        column(&["decoding"], "× fastest")?.row("[Dequantising](#scaled-casts)", "Those, and anamnesis"),
        column(&["gguf-encoding"], "×")?.row("[Encoding GGUF](#encoding-ggufs-blocks)", "libggml"),
        column(&["gguf"], "× libggml")?.row("[Decoding GGUF](#encoding-ggufs-blocks)", "libggml"),
        column(&["mixes"], "×")?.row("[llama.cpp's mixes](#llamacpps-mixes)", "`llama-quantize`"),
        Ratios::new(results, &["command", "files", "folders"], converting)?
            .row("[`ndcast convert`](#the-whole-command)", "`cp` of the unquantised model"),
        Ratios::new(results, &["lora"], over_peft)?.row("[Merging a LoRA](#merging-a-lora)", "PEFT"),
        Ratios::new(results, &["load"], loading)?.row("[Loading](#loading-a-model)", "safetensors with half"),
        Ratios::new(results, &["python-128Ki", "python-2Mi", "python-32Mi"], python)?
            .row("[Casts in Python](#the-python-package)", "The faster of NumPy and PyTorch"),
    ];
    rows.into_iter().for_each(|row| table.row(row));
    Ok(table.to_string())
}

fn means(results: &Results) -> Result<String> {
    let mut table = Table::new(["Against", "4 Ki", "128 Ki", "64 Mi"]);
    let mut row = |against: &str, names: [&str; 3], column| {
        // A size that has not been measured is a dash.
        let means = names.map(|name| Ratios::column(results, &[name], column).map(|it| it.mean()));
        if means.iter().any(Result::is_ok) {
            let [a, b, c] = means.map(|mean| mean.unwrap_or("–".into()));
            table.row([against.into(), a, b, c]);
        }
    };
    let (sizes, release) = (["small", "medium", "large"], ["release-small", "", "release-large"]);
    row("The fastest Rust rival, in a default build", sizes, "× default");
    row("half or a plain loop, compiled for this CPU", sizes, "× this CPU");
    row("The same for x86-64-v3, with ndcast on `avx2`", release, "× x86-64-v3 loop");
    row("A loop that only loads and stores", sizes, "× limit");
    row("A `memcpy` of the wider side", sizes, "× copy");
    row("The last release", release, "× release");
    row("The same, both on `avx2`", release, "× release's avx2");
    Ok(table.to_string())
}

fn casts(results: &Results) -> Result<String> {
    let [small, backends, large] = ["small", "backends", "large"].map(|name| results.get(name));
    let (backends, large) = (backends?, large?);
    let mut table =
        Table::new(["Cast", "4 Ki", "× fastest", "`avx2`", "`portable`", "64 Mi", "× fastest"]);
    for small in small?.rows() {
        let (backends, large) = (backends.row(small.label())?, large.row(small.label())?);
        let [small_lead, large_lead] =
            [small, large].map(|row| over_fastest(row).map_or("–", |_| row.text("× fastest")));
        let (avx2, portable) = (backends.text("avx2"), backends.text("portable"));
        let row = [
            small.label(),
            small.text("ndcast"),
            small_lead,
            avx2,
            portable,
            large.text("ndcast"),
            large_lead,
        ];
        table.row(row.map(String::from));
    }
    Ok(table.to_string())
}

fn details(results: &Results) -> Result<String> {
    let column = |name, column| Ratios::column(results, &[name], column);
    let misaligned = |row: Row<'_>| Some(row.number("Misaligned")? / row.number("ndcast")?);
    let short = |rival| {
        Ratios::new(results, &["calls"], |row| {
            let ratio = row.number("ns")? / row.number("ndcast, ns")?;
            (row.text("Beside") == rival).then_some(ratio)
        })
    };
    let mut table = Table::new(["Case", "Against", "Mean", "Range", "CPU"]).text_columns(2);
    #[rustfmt::skip]
    let rows = [
        Ratios::new(results, &["small"], misaligned)?.row("16 bytes past a cache line, 4 Ki", "Aligned"),
        column("policies", "`Saturate`")?.row("`Saturate`, 128 Ki", "`Native`"),
        column("policies", "`Error`")?.row("`Error`, 128 Ki", "`Native`"),
        column("policies", "Counting")?.row("`run_counting` under `Error`, as the command casts", "`Native`"),
        column("large", "× in pieces")?.row("64 Mi in one call", "Calls of 64 Ki"),
        column("threads", "Gain")?.row("64 Mi on two threads", "One thread"),
        column("codecs", "Compress × copy")?.row("ND4J's lossy compression", "`memcpy`"),
        column("codecs", "Decompress × copy")?.row("Its decompression", "`memcpy`"),
        short("half")?.row("16 elements", "half"),
        short("as, for this CPU")?.row("64 elements", "`as`, for this CPU"),
    ];
    rows.into_iter().for_each(|row| table.row(row));
    Ok(table.to_string())
}

fn gguf_encoding(measured: Measured<'_>) -> Result<String> {
    let mut table =
        Table::new(["Type", "× speed on `avx2`", "× error", "With importance: × speed", "× error"]);
    let (plain, weighted): (Vec<_>, Vec<_>) =
        measured.rows().partition(|row| row.text("Importance") == "no");
    ensure!(plain.len() == weighted.len(), "each type is timed with and without importance");
    for (plain, weighted) in plain.into_iter().zip(weighted) {
        let [error, weighted_error] = [plain, weighted].map(|row| row.text("× the error"));
        let row =
            [plain.label(), plain.text("× with `avx2`"), error, weighted.text("×"), weighted_error];
        table.row(row.map(String::from));
    }
    Ok(table.to_string())
}

fn serving(measured: Measured<'_>) -> String {
    let header = ["Scheme", "By", "Seconds", "Peak memory, MiB", "Relative RMS error"];
    let mut table = Table::new(header).text_columns(2);
    measured.rows().for_each(|row| table.row(header.map(|column| row.text(column).into())));
    table.to_string()
}

fn python(results: &Results) -> Result<String> {
    let mut table = Table::new(["Elements", "× NumPy", "× PyTorch", "× copy"]);
    for size in ["128 Ki", "2 Mi", "32 Mi"] {
        let name = format!("python-{}", size.replace(' ', ""));
        let cell = |column| Ratios::column(results, &[&name], column).map(|it| it.mean_and_range());
        table.row([size.into(), cell("× NumPy")?, cell("× PyTorch")?, cell("× copy")?]);
    }
    Ok(table.to_string())
}

fn neon(results: &Results) -> Result<String> {
    let mut table = Table::new(["Core", "× `as`", "× half"]);
    for core in ["Neoverse N1", "Neoverse V2", "Apple M1"] {
        let column = format!("× rival, {core}");
        let cell = |rival| {
            let ratio = |row: Row<'_>| row.number(&column).filter(|_| row.text("Rival") == rival);
            Ratios::new(results, &["neon"], ratio).map(|it| it.mean_and_range())
        };
        table.row([core.into(), cell("as")?, cell("half")?]);
    }
    Ok(table.to_string())
}

/// Each CPU, and the tables that were measured on it with each set of rivals.
fn setups(results: &Results) -> String {
    let measured = Vec::from_iter(results.all().filter(|it| it.cpu() != "–"));
    let mut text = String::new();
    for on_cpu in groups(&measured, Measured::short_cpu) {
        text += &format!("- **{}**: {}.\n", on_cpu[0].short_cpu(), on_cpu[0].cpu());
        for group in groups(&on_cpu, Measured::rivals) {
            let names =
                Vec::from_iter(group.iter().map(|it| format!("`{}`", it.name()))).join(", ");
            text += &match group[0].rivals() {
                "–" => format!("  - {names}.\n"),
                rivals => format!("  - {names}: measured {rivals}.\n"),
            };
        }
    }
    text
}

/// Groups tables by a key, in the order in which the keys first occur.
fn groups<'a>(all: &[Measured<'a>], key: fn(Measured<'a>) -> &'a str) -> Vec<Vec<Measured<'a>>> {
    let mut groups: Vec<Vec<_>> = Vec::new();
    for &measured in all {
        match groups.iter_mut().find(|group| key(group[0]) == key(measured)) {
            Some(group) => group.push(measured),
            None => groups.push(vec![measured]),
        }
    }
    groups
}
