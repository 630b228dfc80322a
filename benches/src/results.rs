//! `benches/results.md`, which keeps each table as it was last measured.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::report::root;

/// The file's text. Each table has a heading with its name, a line that names the CPU, and
/// perhaps one that names the rivals.
pub(crate) struct Results(String);

impl Results {
    fn path() -> PathBuf {
        root().join("benches/results.md")
    }

    pub(crate) fn read() -> Result<Self> {
        Ok(Self(fs::read_to_string(Self::path())?))
    }

    /// Replaces or adds one table, and leaves the others as they are.
    pub(crate) fn save(&mut self, name: &str, text: &str) -> Result<()> {
        let heading = format!("\n## {name}\n");
        let start = self.0.find(&heading).unwrap_or(self.0.len());
        let next = self.0.match_indices("\n## ").map(|it| it.0).find(|&at| at > start);
        self.0.replace_range(start..next.unwrap_or(self.0.len()), &format!("{heading}\n{text}"));
        Ok(fs::write(Self::path(), &self.0)?)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Measured<'_>> {
        self.0.split("\n## ").skip(1).map(Measured)
    }

    pub(crate) fn get(&self, name: &str) -> Result<Measured<'_>> {
        self.all().find(|it| it.name() == name).with_context(|| format!("results.md lacks {name}"))
    }
}

/// One table, with the lines above it.
#[derive(Clone, Copy)]
pub(crate) struct Measured<'a>(&'a str);

impl<'a> Measured<'a> {
    pub(crate) fn name(self) -> &'a str {
        self.0.lines().next().unwrap_or_default()
    }

    fn line(self, start: &str) -> &'a str {
        let line = self.0.lines().find_map(|line| line.strip_prefix(start));
        line.unwrap_or("–").trim_end_matches('.')
    }

    pub(crate) fn cpu(self) -> &'a str {
        self.line("CPU: ")
    }

    /// The CPU's usual name, if it is one that has been used before.
    pub(crate) fn short_cpu(self) -> &'a str {
        let known = [("(family 25, model 17)", "Zen 4"), ("(family 26", "Zen 5")];
        let known = known.into_iter().find(|(id, _)| self.cpu().contains(id));
        known.map_or(self.cpu(), |(_, name)| name)
    }

    pub(crate) fn rivals(self) -> &'a str {
        self.line("Measured ")
    }

    pub(crate) fn table(self) -> impl Iterator<Item = &'a str> {
        self.0.lines().filter(|line| line.starts_with('|'))
    }

    /// The rows, without a row of means.
    pub(crate) fn rows(self) -> impl Iterator<Item = Row<'a>> {
        let header = self.table().next().unwrap_or_default();
        let lines = self.table().skip(2).filter(|line| !line.starts_with("| **"));
        lines.map(move |line| Row { header, line })
    }

    pub(crate) fn row(self, label: &str) -> Result<Row<'a>> {
        let row = self.rows().find(|row| row.label() == label);
        row.with_context(|| format!("{} lacks the row {label}", self.name()))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    header: &'a str,
    line: &'a str,
}

fn cells(line: &str) -> impl Iterator<Item = &str> {
    line.trim_matches('|').split('|').map(str::trim)
}

impl<'a> Row<'a> {
    pub(crate) fn label(self) -> &'a str {
        cells(self.line).next().unwrap_or_default()
    }

    /// The heading of the labels.
    pub(crate) fn kind(self) -> &'a str {
        cells(self.header).next().unwrap_or_default()
    }

    /// The cell under this heading, or a dash.
    pub(crate) fn text(self, column: &str) -> &'a str {
        cells(self.header).zip(cells(self.line)).find(|it| it.0 == column).map_or("–", |it| it.1)
    }

    /// The figure that ends a cell. A rival's name may come before it.
    pub(crate) fn number(self, column: &str) -> Option<f64> {
        self.text(column).rsplit(' ').next()?.parse().ok()
    }
}
