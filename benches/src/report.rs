//! Markdown tables, and their publication.

use std::path::Path;
use std::{fmt, fs};

use anyhow::Result;
use ndcast::Backend;

use crate::loaded::Release;
use crate::page;
use crate::results::Results;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the benchmarks are inside the project")
}

/// A number to about three digits.
pub(crate) fn figure(x: f64) -> String {
    format!("{x:.*}", if x < 9.995 { 2 } else { 1 })
}

/// A ratio, if there is one.
pub(crate) fn times(ratio: Option<f64>) -> String {
    ratio.map_or("–".into(), figure)
}

/// Numbers with commas between them, as the Python rivals and the release take a shape.
pub(crate) fn list(numbers: &[usize]) -> String {
    Vec::from_iter(numbers.iter().map(usize::to_string)).join(",")
}

pub(crate) fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), x| (count + 1.0, sum + x.ln()));
    (sum / count).exp()
}

pub(crate) struct Table<const N: usize> {
    header: [&'static str; N],
    rows: Vec<[String; N]>,
    means: Option<[String; N]>,
    shown: [bool; N],
    text_columns: usize,
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(header: [&'static str; N]) -> Self {
        Self { header, rows: Vec::new(), means: None, shown: [true; N], text_columns: 1 }
    }

    /// Aligns the first so many columns to the left.
    pub(crate) fn text_columns(self, text_columns: usize) -> Self {
        Self { text_columns, ..self }
    }

    pub(crate) fn row(&mut self, row: [String; N]) {
        self.rows.push(row);
    }

    pub(crate) fn without(mut self, column: usize) -> Self {
        self.shown[column] = false;
        self
    }

    /// Ends a column with the geometric mean of the ratios that it has, and how many those are.
    pub(crate) fn mean(&mut self, column: usize, ratios: impl Iterator<Item = Option<f64>>) {
        let ratios = Vec::from_iter(ratios.flatten());
        let means = self.means.get_or_insert([const { String::new() }; N]);
        means[0] = "**Geometric mean** (pairs)".into();
        if !ratios.is_empty() {
            let mean = figure(geometric_mean(ratios.iter().copied()));
            means[column] = format!("**{mean}** ({})", ratios.len());
        }
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = Vec::from_iter((0..N).filter(|&i| self.shown[i]));
        let line = |cells: [&str; N]| Vec::from_iter(columns.iter().map(|&i| cells[i])).join(" | ");
        let rule =
            "---|".repeat(self.text_columns) + &"--:|".repeat(columns.len() - self.text_columns);
        writeln!(f, "| {} |\n|{rule}", line(self.header))?;
        self.rows
            .iter()
            .chain(&self.means)
            .try_for_each(|row| writeln!(f, "| {} |", line(row.each_ref().map(String::as_str))))
    }
}

pub(crate) struct Report {
    write: bool,
    /// The lines that name the CPU and the rivals.
    setup: String,
}

impl Report {
    pub(crate) fn new(write: bool, python: Option<&str>) -> Result<Self> {
        let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let field = |key: &str| {
            let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
            fields.find(|(name, _)| name.trim() == key).map_or("unknown", |(_, value)| value.trim())
        };
        let cpu = format!(
            "CPU: {} (family {}, model {}), back end `{}`.\n",
            field("model name"),
            field("cpu family"),
            field("model"),
            Backend::best(),
        );
        let setup = format!(
            "{cpu}Measured {} numkong, {}, and beside release {}.\n",
            if cfg!(feature = "numkong") { "with" } else { "without" },
            python.map_or("without Python".into(), |versions| format!("with {versions}")),
            Release::recorded("version")?,
        );
        println!("{setup}");
        Ok(Self { write, setup })
    }

    /// Prints a table. Under `--write`, saves it with its setup, and draws the manual's page again.
    pub(crate) fn publish(&self, name: &str, table: &impl fmt::Display) -> Result<()> {
        println!("{name}:\n{table}");
        if !self.write {
            return Ok(());
        }
        let mut results = Results::read()?;
        results.save(name, &format!("{}\n{table}", self.setup))?;
        page::draw(&results)
    }
}
