//! NumPy's way of naming a part of an array.

use std::ops::Range;
use std::str::FromStr;

use ndcast::shape::{Layout, Order, Shape, Slice};

#[derive(Clone, Default)]
pub(super) struct Slicing(Vec<Part>);

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Index(isize),
    Slice(Slice),
    /// `...`, for all of as many axes as are not named.
    Rest,
}

/// What is taken of one axis.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    start: isize,
    step: isize,
    pub(super) len: usize,
    /// An index drops its axis.
    pub(super) is_kept: bool,
}

impl FromStr for Slicing {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let text =
            text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text).trim();
        let parts = text.split_terminator(',').map(|part| {
            part.trim()
                .parse()
                .map_err(|()| format!("{:?} is not an index, start:stop:step or ...", part.trim()))
        });
        parts.collect::<Result<_, _>>().map(Self)
    }
}

impl FromStr for Part {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        if text == "..." {
            return Ok(Self::Rest);
        }
        let number = |text: &str| {
            Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose()
        };
        let numbers: Vec<Option<isize>> =
            text.split(':').map(number).collect::<Result<_, _>>().map_err(drop)?;
        let (start, stop, step) = match numbers[..] {
            [Some(index)] => return Ok(Self::Index(index)),
            [start, stop] => (start, stop, None),
            [start, stop, step] if step != Some(0) => (start, stop, step),
            _ => return Err(()),
        };
        let slice = start.into_iter().fold(Slice::new().step(step.unwrap_or(1)), Slice::start);
        Ok(Self::Slice(stop.into_iter().fold(slice, Slice::stop)))
    }
}

impl Slicing {
    pub(super) fn resolve(mut self, shape: &Shape) -> Result<Vec<Axis>, String> {
        let rest = self.0.iter().position(|&part| part == Part::Rest);
        rest.map(|at| self.0.remove(at));
        let (at, extents) = (rest.unwrap_or(self.0.len()), shape.extents());
        let Some(unnamed) = extents.len().checked_sub(self.0.len()) else {
            return Err(format!(
                "the slice names {} axes, but the shape is {extents:?}",
                self.0.len()
            ));
        };
        self.0.splice(at..at, std::iter::repeat_n(Part::Slice(Slice::new()), unnamed));

        let resolve = |(axis, (&part, &extent)): (usize, (&Part, &usize))| {
            let whole = Layout::contiguous(
                Shape::new([extent]).map_err(|error| error.to_string())?,
                Order::C,
            );
            let taken = match part {
                Part::Index(index) => whole.select(0, index).map_err(|_| {
                    format!("axis {axis} has no index {index}: the shape is {extents:?}")
                }),
                Part::Slice(slice) => whole.slice(0, slice).map_err(|error| error.to_string()),
                Part::Rest => Err("a slice can have only one ...".to_owned()),
            }?;
            let len = taken.shape().element_count();
            let step = taken.strides().first().copied().filter(|_| len > 1).unwrap_or(1);
            Ok(Axis {
                start: taken.offset().cast_signed(),
                step,
                len,
                is_kept: taken.shape().rank() == 1,
            })
        };
        self.0.iter().zip(extents).enumerate().map(resolve).collect()
    }
}

impl Axis {
    /// The slice of the tensor that gives these of the axis's elements.
    pub(super) fn slice(self, range: &Range<usize>) -> Slice {
        let [start, stop] =
            [range.start, range.end].map(|at| self.start + at.cast_signed() * self.step);
        let slice = Slice::new().start(start).step(self.step);
        // A stop below 0 would count from the end.
        if stop < 0 { slice } else { slice.stop(stop) }
    }
}
