//! The listing for people.

use std::io::{self, Write};

use console::style;
use ndcast::io::{Format, Stats};

use super::{Listed, Listing, Listings, bytes, json, totals};
use crate::commands::convert::choose_a_network;
use crate::console::Answer;
use crate::names;
use crate::table::{self, Row, Table, terminal_width};
use crate::text::{counted, joined, printable, size, some_of};

/// The width that statistics keep within, unless the terminal is narrower.
const WIDTH: usize = 120;

const LEGEND: &str = "\
MAGNITUDES: under 2^-24, a bar for each factor of 16, then 2^16 and over.
FITS: the narrowest dtype in which no value overflows or becomes zero; with =,
the narrowest in which none changes. A dtype that fits may still round too
coarsely for a model.";

impl Answer for Listings<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for (position, listing) in self.0.iter().enumerate() {
            if position > 0 {
                writeln!(out)?;
            }
            if !listing.part.is_empty() {
                write!(out, "{}: ", style(printable(&listing.part)).bold())?;
            }
            listing.write_text(out)?;
        }
        Ok(())
    }
}

impl Listing<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_header(out)?;
        if self.tensors.is_empty() {
            return Ok(());
        }
        let kind =
            |tensor: &&'_ Listed<'_>| (tensor.dtype().to_owned(), tensor.entry.shape().clone());
        let groups =
            names::arrange(self.tensors.iter(), self.is_folded, |tensor| tensor.entry.key(), kind);
        writeln!(out)?;
        if self.has_stats {
            let headings = [
                "NAME",
                "DTYPE",
                "SHAPE",
                "MIN",
                "MAX",
                "ZERO",
                "NAN",
                "INF",
                "MAGNITUDES",
                "FITS",
            ];
            let width = Some(terminal_width().map_or(WIDTH, |width| width.min(WIDTH)));
            Table { headings, spare: &[2, 8, 9, 1], width }
                .write(out, groups.iter().map(|group| stats_row(group)))?;
        } else {
            let headings = ["NAME", "COUNT", "DTYPE", "SHAPE", "SIZE", "SHARD", "NOTE"];
            let has_notes = self.tensors.iter().any(|tensor| !self.note(tensor).is_empty());
            let table =
                Table { headings, spare: &[5], width: terminal_width().filter(|_| !has_notes) };
            table.write(out, groups.iter().map(|group| self.row(group)))?;
        }
        self.write_weights(out)?;

        writeln!(out)?;
        let totals = totals(&self.tensors);
        let rows = totals.iter().map(|(&dtype, total)| {
            [
                dtype.to_owned(),
                total.tensors.to_string(),
                indicatif::HumanCount(total.parameters).to_string(),
                size(total.bytes),
            ]
        });
        table::write(out, ["DTYPE", "TENSORS", "PARAMETERS", "SIZE"], rows)?;
        if self.checkpoint.format() == Some(Format::Dl4j)
            && self.checkpoint.entry("coefficients").is_some()
        {
            writeln!(out, "\n--layers gives each layer's parameters in place of coefficients.")?;
        }
        match self.checkpoint.networks()[..] {
            [] => {}
            [only] => writeln!(
                out,
                "\nA training checkpoint: convert writes the network under {only:?}."
            )?,
            ref several => {
                writeln!(
                    out,
                    "\nA training checkpoint: {}",
                    printable(&choose_a_network(several))
                )?;
            }
        }
        if self.has_stats { self.write_oddities(out) } else { Ok(()) }
    }

    fn write_header(&self, out: &mut dyn Write) -> io::Result<()> {
        let checkpoint = self.checkpoint;
        let version = checkpoint
            .version()
            .map(|version| format!(" ({})", printable(version)))
            .unwrap_or_default();
        let format = style(checkpoint.format().map(Format::name).unwrap_or_default()).bold();
        writeln!(
            out,
            "{format}{version}: {}, {}",
            counted(self.tensors.len(), "tensor"),
            size(bytes(&self.tensors))
        )?;
        // A value can be a whole model's configuration.
        let width = terminal_width().map_or(WIDTH, |width| width.min(WIDTH));
        for (key, value) in checkpoint.metadata() {
            let start: String = value.chars().take(WIDTH).collect();
            let line = format!("  {} = {}", printable(key), printable(&start));
            writeln!(out, "{}", console::truncate_str(&line, width, "… (--json has all of it)"))?;
        }
        Ok(())
    }

    fn note(&self, tensor: &Listed<'_>) -> String {
        let entry = tensor.entry;
        let notes = [
            entry.name().filter(|&name| name != entry.key()).map(|name| format!("named {name}")),
            entry.compression().map(|name| format!("compressed with {name}")),
            // The list of quantised weights says more of blocks.
            (entry.unconvertible().filter(|_| entry.packed_len().is_none()))
                .map(|reason| format!("cannot be converted: {reason}")),
        ];
        joined(notes.into_iter().flatten())
    }

    fn row(&self, group: &[&Listed<'_>]) -> Row<7> {
        let (first, shard) = (group[0], self.checkpoint.shard_of(group[0].entry));
        let is_one_shard =
            group.iter().all(|tensor| self.checkpoint.shard_of(tensor.entry) == shard);
        let cells = [
            names::folded(group.iter().map(|tensor| tensor.entry.key())),
            if self.is_folded { group.len().to_string() } else { String::new() },
            first.dtype().to_owned(),
            format!("{:?}", first.entry.shape().extents()),
            first.bytes().map_or_else(
                || "-".to_owned(),
                |bytes| size(bytes.saturating_mul(group.len() as u64)),
            ),
            if is_one_shard { shard.unwrap_or_default() } else { "several" }.to_owned(),
            self.note(first),
        ];
        (cells, false)
    }

    fn write_weights(&self, out: &mut dyn Write) -> io::Result<()> {
        // A table of GGUF's blocks would only repeat the one above it.
        let (blocks, scaled): (Vec<&ndcast::io::QuantizedWeight>, Vec<_>) = self
            .weights
            .iter()
            .partition(|weight| weight.convention() == "GGUF" && weight.scheme().is_some());
        if !blocks.is_empty() {
            writeln!(
                out,
                "\n--dequantize decodes the {} in blocks.",
                counted(blocks.len(), "tensor")
            )?;
        }
        if scaled.is_empty() {
            return Ok(());
        }
        let groups = names::arrange(
            scaled.into_iter(),
            self.is_folded || self.has_stats,
            |it| it.name(),
            |it| (it.scheme(), it.shape(), it.undecodable()),
        );
        let rows = groups.iter().map(|group| {
            let weight = group[0];
            let cells = [
                names::folded(group.iter().map(|weight| weight.name())),
                weight.scheme().unwrap_or(weight.convention()).to_owned(),
                weight.shape().map(|shape| format!("{:?}", shape.extents())).unwrap_or_default(),
                weight.block().map(|block| format!("{block:?}")).unwrap_or_default(),
                weight
                    .undecodable()
                    .map(|reason| format!("cannot be decoded: {reason}"))
                    .unwrap_or_default(),
            ];
            (cells, weight.undecodable().is_some())
        });
        writeln!(out)?;
        let width = terminal_width()
            .filter(|_| self.weights.iter().all(|weight| weight.undecodable().is_none()));
        Table {
            headings: ["QUANTISED WEIGHT", "SCHEME", "DECODED", "BLOCK", "NOTE"],
            spare: &[3],
            width,
        }
        .write(out, rows)
    }

    /// The legend, and then what the statistics found amiss.
    fn write_oddities(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "\n{}\n", style(LEGEND).dim())?;
        let all = || {
            self.tensors.iter().filter_map(|tensor| Some((tensor.entry, tensor.stats.as_deref()?)))
        };
        let names = |keys: Vec<&str>| {
            some_of(
                keys.into_iter()
                    .map(|key| console::truncate_str(&printable(key), 48, "…").into_owned()),
                2,
            )
        };
        let zeroed: Vec<_> = all()
            .filter(|&(entry, stats)| entry.shape().rank() >= 2 && is_zeroed(stats))
            .map(|(entry, _)| entry.key())
            .collect();
        if !zeroed.is_empty() {
            writeln!(out, "{}", style(format_args!("All zeros: {}", names(zeroed))).red())?;
        }
        for (label, count) in
            [("NaNs", Stats::nan_count as fn(&Stats) -> u64), ("Infinities", Stats::infinity_count)]
        {
            let keys: Vec<_> =
                all().filter(|(_, stats)| count(stats) > 0).map(|(entry, _)| entry.key()).collect();
            match all().map(|(_, stats)| count(stats)).sum::<u64>() {
                0 => writeln!(out, "{label}: 0")?,
                total => writeln!(
                    out,
                    "{}",
                    style(format_args!("{label}: {total}, in {}", names(keys))).red()
                )?,
            }
        }
        Ok(())
    }
}

fn is_zeroed(stats: &Stats) -> bool {
    stats.range() == Some(0.0..=0.0)
}

fn stats_row(group: &[&Listed<'_>]) -> Row<10> {
    let mut cells: [String; 10] = Default::default();
    cells[0] = names::folded(group.iter().map(|tensor| tensor.entry.key()));
    cells[1] = group[0].dtype().to_owned();
    cells[2] = format!("{:?}", group[0].entry.shape().extents());
    let mut all = group.iter().filter_map(|tensor| tensor.stats.as_deref());
    let Some(mut stats) = all.next().cloned() else { return (cells, false) };
    all.for_each(|other| stats.include(other));

    let bounds = json::range(&stats).map(|(min, max)| [format!("{min:.3}"), format!("{max:.3}")]);
    cells[3..5].clone_from_slice(&bounds.unwrap_or_else(|| ["-", "-"].map(str::to_owned)));
    for (cell, count) in
        cells[5..].iter_mut().zip([stats.zero_count(), stats.nan_count(), stats.infinity_count()])
    {
        *cell = if count == 0 { String::new() } else { count.to_string() };
    }
    cells[8] = bars(&stats);
    let (fitting, exact) = (stats.fits().next(), stats.fits_exactly().next());
    let fitting = fitting.filter(|fitting| exact.is_none_or(|exact| fitting.bits() < exact.bits()));
    cells[9] = Vec::from_iter(
        fitting.map(|it| it.to_string()).into_iter().chain(exact.map(|it| format!("={it}"))),
    )
    .join(" ");
    (cells, stats.nan_count() + stats.infinity_count() > 0)
}

/// A bar for each bin, scaled to the fullest. Only an empty bin has none.
fn bars(stats: &Stats) -> String {
    const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let fullest = stats.histogram().map(|(_, count)| count).fold(1, u64::max);
    stats
        .histogram()
        .map(|(_, count)| BARS[(8.0 * count as f64 / fullest as f64).ceil() as usize])
        .collect()
}
