//! Aligned columns of text, which fit the terminal.

use std::borrow::Cow;
use std::io::{self, Write};

use console::{Style, Term};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::printable;

/// One very long name does not push every other row's columns off the screen.
const MAX_WIDTH: usize = 80;
/// The first column is shortened to fit, but not below this.
const MIN_NAME_WIDTH: usize = 24;
const GAP: usize = 2;

/// The width of the terminal, if standard output is one.
pub(crate) fn terminal_width() -> Option<usize> {
    Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

pub(crate) struct Table<'t, const N: usize> {
    pub(crate) headings: [&'t str; N],
    /// The columns that may be left out to fit the width, least needed first.
    pub(crate) spare: &'t [usize],
    pub(crate) width: Option<usize>,
}

/// A row's cells, and whether it should catch the eye.
pub(crate) type Row<const N: usize> = ([String; N], bool);

/// Writes plain rows under headings.
pub(crate) fn write<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]> + Clone,
) -> io::Result<()> {
    Table { headings, spare: &[], width: None }.write(out, rows.map(|row| (row, false)))
}

impl<const N: usize> Table<'_, N> {
    /// A column with no text in it is left out, and so is a table with no rows.
    pub(crate) fn write(
        &self,
        out: &mut dyn Write,
        rows: impl Iterator<Item = Row<N>> + Clone,
    ) -> io::Result<()> {
        let mut widths = [0; N];
        for (row, _) in rows.clone() {
            for ((width, cell), heading) in widths.iter_mut().zip(&row).zip(self.headings) {
                if !cell.is_empty() {
                    *width = printable(cell).width().min(MAX_WIDTH).max(heading.len()).max(*width);
                }
            }
        }
        if widths == [0; N] {
            return Ok(());
        }
        let excess = |widths: &[usize; N]| {
            let total: usize =
                widths.iter().filter(|&&width| width > 0).map(|width| width + GAP).sum();
            self.width.map_or(0, |width| (total - GAP).saturating_sub(width))
        };
        for &column in self.spare {
            if excess(&widths) > 0 {
                widths[column] = 0;
            }
        }
        widths[0] = widths[0].saturating_sub(excess(&widths)).max(MIN_NAME_WIDTH.min(widths[0]));

        let (plain, alarming) = (Style::new(), Style::new().red());
        writeln!(
            out,
            "{}",
            Style::new().bold().apply_to(self.line(&self.headings.map(str::to_owned), widths))
        )?;
        for (row, is_alarming) in rows {
            let style = if is_alarming { &alarming } else { &plain };
            writeln!(out, "{}", style.apply_to(self.line(&row, widths)))?;
        }
        Ok(())
    }

    fn line(&self, row: &[String; N], widths: [usize; N]) -> String {
        let mut line = String::new();
        for (column, (cell, width)) in
            row.iter().zip(widths).enumerate().filter(|&(_, (_, width))| width > 0)
        {
            let cell = printable(cell);
            let cell = if column == 0 && self.width.is_some() {
                shortened(&cell, width)
            } else {
                Cow::from(&*cell)
            };
            line.push_str(&cell);
            line.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.width()) + GAP));
        }
        line.truncate(line.trim_end().len());
        line
    }
}

/// A name's end, which tells it from its neighbours better than its start does.
fn shortened(name: &str, width: usize) -> Cow<'_, str> {
    if name.width() <= width {
        return name.into();
    }
    let mut taken = 1;
    let kept = name.char_indices().rev().take_while(|(_, character)| {
        taken += character.width().unwrap_or(0);
        taken <= width
    });
    format!("…{}", &name[kept.last().map_or(name.len(), |(at, _)| at)..]).into()
}
