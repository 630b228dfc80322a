//! The values that are shown: reading them, and writing them in nested brackets.

use std::io::{self, Write};
use std::ops::Range;

use ndcast::DType;
use ndcast::dtype::Kind;
use ndcast::io::{Checkpoint, Entry, Error};
use serde::{Serialize, Serializer};

use super::digits::{lined_up, right_aligned};
use super::slicing::Axis;
use crate::table::terminal_width;
use crate::text::Number;

/// NumPy's defaults: the elements at each end of a long axis, and the width of a line.
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;

pub(super) struct Grid {
    pub(super) dtype: DType,
    /// How many elements are held along each axis, and whether its middle is left out.
    axes: Vec<(usize, bool)>,
    /// In C order, as the widest dtype of their kind.
    words: Vec<[u8; 8]>,
}

impl Grid {
    pub(super) fn read(
        checkpoint: &Checkpoint<'_>,
        entry: &Entry,
        axes: &[Axis],
        is_summed_up: bool,
    ) -> Result<Self, Error> {
        let dtype = entry.dtype().unwrap_or(DType::F64);
        let wide = match dtype.kind() {
            Kind::Complex => DType::C128,
            Kind::Float => DType::F64,
            Kind::Signed => DType::I64,
            _ => DType::U64,
        };
        let has_gap = |axis: &Axis| is_summed_up && axis.len > 2 * EDGE;
        // A decoded value is rounded to its dtype before it is widened.
        let read = |ranges: &[Range<usize>]| -> Result<Vec<u8>, Error> {
            let slices: Vec<_> =
                axes.iter().zip(ranges).map(|(axis, range)| axis.slice(range)).collect();
            let part = checkpoint.read_part(
                entry,
                &slices,
                if dtype.bits() < 8 { wide } else { dtype },
            )?;
            Ok(part.view().cast(wide)?.into_bytes())
        };
        let mut ranges: Vec<_> = axes.iter().map(|axis| 0..axis.len).collect();
        let gaps: Vec<_> = (0..axes.len()).filter(|&axis| has_gap(&axes[axis])).collect();
        let bytes = read_edges(&mut ranges, &gaps, &read)?;
        let held = axes
            .iter()
            .filter(|axis| axis.is_kept)
            .map(|axis| if has_gap(axis) { (2 * EDGE, true) } else { (axis.len, false) });
        Ok(Self { dtype, axes: held.collect(), words: bytes.as_chunks().0.to_vec() })
    }

    fn number(&self, at: usize) -> Number {
        match self.dtype.kind() {
            Kind::Complex | Kind::Float => Number::Real(f64::from_ne_bytes(self.words[at])),
            Kind::Signed => Number::Integer(i64::from_ne_bytes(self.words[at]).into()),
            _ => Number::Integer(u64::from_ne_bytes(self.words[at]).into()),
        }
    }

    fn cells(&self) -> Vec<String> {
        let reals = |start, step| {
            Vec::from_iter(
                self.words.iter().skip(start).step_by(step).map(|&word| f64::from_ne_bytes(word)),
            )
        };
        match self.dtype.kind() {
            Kind::Float => lined_up(&reals(0, 1), self.dtype, false),
            Kind::Complex => {
                let [real, imaginary] =
                    [0, 1].map(|part| lined_up(&reals(part, 2), self.dtype.component(), part == 1));
                let join = |(real, imaginary): (&String, &String)| {
                    let digits = imaginary.trim_end();
                    format!("{real}{digits}j{}", &imaginary[digits.len()..])
                };
                real.iter().zip(&imaginary).map(join).collect()
            }
            Kind::Bool => self
                .words
                .iter()
                .map(|word| if *word == [0; 8] { "False" } else { " True" }.to_owned())
                .collect(),
            _ => {
                right_aligned((0..self.words.len()).map(|at| self.number(at).to_string()).collect())
            }
        }
    }

    pub(super) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match &self.cells()[..] {
            [] => writeln!(out, "[]"),
            [only] if self.axes.is_empty() => writeln!(out, "{}", only.trim()),
            cells => self
                .write_axis(out, 0, cells, terminal_width().unwrap_or(LINE_WIDTH))
                .and_then(|()| writeln!(out)),
        }
    }

    fn write_axis(
        &self,
        out: &mut dyn Write,
        axis: usize,
        cells: &[String],
        width: usize,
    ) -> io::Result<()> {
        let ((len, has_gap), rank) = (self.axes[axis], self.axes.len());
        let mut parts: Vec<_> = cells.chunks(cells.len() / len).map(Some).collect();
        if has_gap {
            parts.insert(EDGE, None);
        }
        let indent = " ".repeat(axis + 1);
        write!(out, "[")?;
        if axis + 1 < rank {
            for (at, part) in parts.into_iter().enumerate() {
                if at > 0 {
                    write!(out, "{}{indent}", "\n".repeat(rank - axis - 1))?;
                }
                match part {
                    Some(cells) => self.write_axis(out, axis + 1, cells, width)?,
                    None => write!(out, "...")?,
                }
            }
            return write!(out, "]");
        }
        let mut line = String::new();
        for word in parts.into_iter().map(|part| part.map_or("...", |cells| &cells[0])) {
            if !line.is_empty() && indent.len() + line.len() + word.len() + rank > width {
                write!(out, "{}\n{indent}", line.trim_end())?;
                line.clear();
            }
            line += word;
            line.push(' ');
        }
        write!(out, "{}]", &line[..line.len() - 1])
    }
}

/// The elements of `ranges` in C order, but for the middle of each axis in `gaps`.
fn read_edges(
    ranges: &mut [Range<usize>],
    gaps: &[usize],
    read: &dyn Fn(&[Range<usize>]) -> Result<Vec<u8>, Error>,
) -> Result<Vec<u8>, Error> {
    let Some((&axis, later)) = gaps.split_first() else { return read(ranges) };
    let (whole, mut ends) = (ranges[axis].clone(), Vec::new());
    for range in [0..EDGE, whole.end - EDGE..whole.end] {
        ranges[axis] = range;
        ends.push(read_edges(ranges, later, read)?);
    }
    ranges[axis] = whole;
    let len = ends[0].len() / ranges[..axis].iter().map(Range::len).product::<usize>();
    Ok(ends[0]
        .chunks(len)
        .zip(ends[1].chunks(len))
        .flat_map(|(first, last)| [first, last])
        .flatten()
        .copied()
        .collect())
}

/// The nested lists of the axes from `axis` on. `first` is its position among those at its depth.
struct Nested<'g> {
    grid: &'g Grid,
    axis: usize,
    first: usize,
}

impl Serialize for Grid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Nested { grid: self, axis: 0, first: 0 }.serialize(serializer)
    }
}

impl Serialize for Nested<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { grid, axis, first } = *self;
        match (grid.axes.get(axis), grid.dtype.kind()) {
            (Some(&(len, _)), _) => serializer.collect_seq((0..len).map(|at| Self {
                grid,
                axis: axis + 1,
                first: first * len + at,
            })),
            (None, Kind::Bool) => serializer.serialize_bool(grid.words[first] != [0; 8]),
            (None, Kind::Complex) => {
                [grid.number(2 * first), grid.number(2 * first + 1)].serialize(serializer)
            }
            (None, _) => grid.number(first).serialize(serializer),
        }
    }
}
