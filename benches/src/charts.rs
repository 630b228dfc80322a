//! What each of the manual's charts shows.

use anyhow::Result;

use crate::chart::{ALSO_OURS, Bar, OTHER, OURS, Panel};
use crate::results::{Results, Row};

const RATES: &str =
    "Billions of elements a second, one thread. Blue: ndcast. Grey: the fastest rival.";
const TIMES: &str = "Seconds, and peak memory. Shorter is better. Blue: ndcast.";
const PEAK: &str = "Peak memory, MiB";

/// Each chart's name in `docs`, and its panels.
pub(crate) fn all(results: &Results) -> Result<Vec<(&'static str, Vec<Panel>)>> {
    let panel = |name, title, caption, group: &dyn Fn(Row<'_>) -> Option<Group>| {
        let measured = results.get(name)?;
        anyhow::Ok(Panel::new(measured, title, caption, measured.rows().filter_map(group)))
    };
    let casts = |row: Row<'_>| rates(row, "ndcast", &["Default build", "For this CPU", "Python"]);
    let scaled = |row: Row<'_>| rates(row, "ndcast", &["anamnesis", "Fastest Python rival"]);
    let layouts = |row: Row<'_>| {
        let (label, mut bars) = rates(row, "ndcast", &["Fastest rival"])?;
        bars[0].text += &format!(" ({} × a copy)", row.text("× copy"));
        Some((label, bars))
    };
    let unweighted = |row: Row<'_>| {
        rates(row, "ndcast", &["libggml"]).filter(|_| row.text("Importance") == "no")
    };
    let command = |row: Row<'_>| {
        let is_ours = ["`ndcast", "`Checkpoint"].iter().any(|it| row.label().starts_with(it));
        let bar = time(row, if is_ours { OURS } else { OTHER }, "Seconds", PEAK)?;
        Some((row.label().into(), vec![bar]))
    };
    let beside = |row: Row<'_>, label, [seconds, peak]: [&str; 2]| {
        Some((label, vec![time(row, OURS, "Seconds", PEAK)?, time(row, OTHER, seconds, peak)?]))
    };
    let mixes =
        |row: Row<'_>| beside(row, row.label().into(), ["`llama-quantize`", "`llama-quantize`'s"]);
    let lora = |row: Row<'_>| {
        beside(
            row,
            format!("{}, {}", row.label(), row.text("Adapter")),
            ["PEFT, s", "PEFT's memory"],
        )
    };
    let python = |row: Row<'_>| {
        let bars = [("× NumPy", OURS), ("× PyTorch", ALSO_OURS)].map(|(column, colour)| {
            Some(Bar {
                colour,
                value: row.number(column)?,
                text: format!("{} {column}", row.text(column)),
            })
        });
        Some((row.label().into(), bars.into_iter().flatten().collect()))
    };

    let buffers = results.get("transposes")?.rows().next().map_or("", Row::kind).to_lowercase();
    let transposes = format!("Transposes, {buffers}");
    let weights = "Millions of weights a second, one thread. Blue: ndcast.";
    let ratios = "ndcast's speed over each rival's, on a log scale. A bar to the left is a loss.";
    let seconds = "Seconds. Shorter is better. Blue: ndcast.";
    let python_load = |row: Row<'_>| {
        let colour = if row.label().contains("ndcast") { OURS } else { OTHER };
        let text = format!("{} s", row.text("Seconds"));
        Some((row.label().into(), vec![Bar { colour, value: row.number("Seconds")?, text }]))
    };
    #[rustfmt::skip]
    let charts = vec![
        ("speed", vec![panel("medium", "Casts of 128 Ki elements", RATES, &casts)?]),
        ("transposes", vec![
            panel("transposes", &transposes, RATES, &layouts)?,
            panel("layouts", "Transposing while casting", RATES, &layouts)?,
        ]),
        ("scaled", vec![
            panel("encoding", "Encoding with scales", RATES, &scaled)?,
            panel("decoding", "Decoding with scales", RATES, &scaled)?,
        ]),
        ("gguf", vec![
            panel("gguf-encoding", "Encoding GGUF's blocks from f32", weights, &unweighted)?,
            panel("gguf", "Decoding to f32", RATES, &|row| rates(row, "To `f32`", &["libggml"]))?,
            panel("gguf", "Decoding to bf16", RATES, &|row| rates(row, "To `bf16`", &["anamnesis"]))?,
        ]),
        ("mixes", vec![panel("mixes", "Quantising a GGUF file, beside llama-quantize", TIMES, &mixes)?]),
        ("command", vec![
            panel("command", "GPT-2", TIMES, &command)?,
            panel("files", "Sixteen weights of 4096 × 4096", TIMES, &command)?,
            panel("folders", "Between GGUF and a folder", TIMES, &command)?,
        ]),
        ("lora", vec![panel("lora", "Merging a LoRA, beside PEFT", TIMES, &lora)?]),
        ("loading", vec![
            panel("load", "GPT-2 as Vec<f16>, in Rust", TIMES, &command)?,
            panel("python-load", "GPT-2 as arrays, in Python", seconds, &python_load)?,
        ]),
        ("python", vec![panel("python-128Ki", "ndcast.cast on 128 Ki elements", ratios, &python)?.logarithmic()]),
    ];
    Ok(charts)
}

type Group = (String, Vec<Bar>);

/// Our rate, and the highest in the rivals' columns.
fn rates(row: Row<'_>, ours: &str, rivals: &[&str]) -> Option<Group> {
    let rival = |&column: &&str| {
        // A cell that is only a figure has its rival's name in the heading.
        let cell = row.text(column);
        let text = if cell.contains(' ') { cell.into() } else { format!("{column} {cell}") };
        Some(Bar { colour: OTHER, value: row.number(column)?, text })
    };
    let mut bars =
        vec![Bar { colour: OURS, value: row.number(ours)?, text: row.text(ours).into() }];
    bars.extend(rivals.iter().filter_map(rival).max_by(|a, b| a.value.total_cmp(&b.value)));
    Some((row.label().into(), bars))
}

fn time(row: Row<'_>, colour: &'static str, seconds: &str, peak: &str) -> Option<Bar> {
    let text = format!("{} s, {} MiB", row.text(seconds), row.text(peak));
    Some(Bar { colour, value: row.number(seconds)?, text })
}
