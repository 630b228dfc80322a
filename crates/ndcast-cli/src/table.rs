//! Aligned columns of text.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::text::printable;

/// One very long name does not push every other row's columns off the screen.
const MAX_WIDTH: usize = 80;

/// Writes rows under headings. A column with no text in it is left out, and so is a table with no
/// rows.
pub(crate) fn write<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]> + Clone,
) -> io::Result<()> {
    let mut widths = [0; N];
    for row in rows.clone() {
        for ((width, cell), heading) in widths.iter_mut().zip(&row).zip(headings) {
            if !cell.is_empty() {
                *width = printable(cell).width().min(MAX_WIDTH).max(heading.len()).max(*width);
            }
        }
    }
    if widths == [0; N] {
        return Ok(());
    }
    for row in [headings.map(str::to_owned)].into_iter().chain(rows) {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths).filter(|&(_, width)| width > 0) {
            let cell = printable(cell);
            line.push_str(&cell);
            line.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.width()) + 2));
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
