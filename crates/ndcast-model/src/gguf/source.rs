//! How a tensor is made from others. This only describes.

use std::ops::Range;

/// A tensor to be written.
#[derive(Debug)]
#[non_exhaustive]
pub struct Derived {
    /// Its name.
    pub name: String,
    /// How its values are made.
    pub source: Source,
}

/// The values of a tensor, in terms of the input's tensors.
#[derive(Clone, Debug)]
pub enum Source {
    /// The input's tensor of this name. It has been seen to have the shape that is needed.
    Tensor(String),
    /// A vector of these values.
    Values(Vec<f32>),
    /// The same values in C order, with these extents.
    Reshape(Box<Self>, Vec<usize>),
    /// Two axes change places.
    SwapAxes(Box<Self>, [usize; 2]),
    /// A range of one axis, and all of the others.
    Narrow(Box<Self>, usize, Range<usize>),
    /// Several tensors, one after another along their first axis.
    Concat(Vec<Self>),
    /// A function of each value.
    Map(Box<Self>, Function),
}

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    /// `x + addend`.
    Add(f64),
    /// `x · factor`.
    Multiply(f64),
    /// `−exp(x)`.
    NegatedExp,
    /// `ln(−x)`.
    LogOfNegated,
}

impl Function {
    /// Its result for `x`.
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Add(addend) => x + addend,
            Self::Multiply(factor) => x * factor,
            Self::NegatedExp => -x.exp(),
            Self::LogOfNegated => (-x).ln(),
        }
    }
}

impl Source {
    pub(super) fn reshape(self, extents: impl Into<Vec<usize>>) -> Self {
        Self::Reshape(Box::new(self), extents.into())
    }

    pub(super) fn swap_axes(self, a: usize, b: usize) -> Self {
        Self::SwapAxes(Box::new(self), [a, b])
    }

    pub(super) fn narrow(self, axis: usize, range: Range<usize>) -> Self {
        Self::Narrow(Box::new(self), axis, range)
    }

    pub(super) fn map(self, function: Function) -> Self {
        Self::Map(Box::new(self), function)
    }
}

/// A new order for the indexes of one axis. From `start` on they are counted as `[outer, a, b, inner]`,
/// and `a` and `b` change places.
#[derive(Clone, Copy)]
pub(super) struct Regrouping {
    pub(super) axis: usize,
    pub(super) start: usize,
    pub(super) counts: [usize; 4],
}

impl Regrouping {
    pub(super) fn inverse(self) -> Self {
        let [outer, a, b, inner] = self.counts;
        Self { counts: [outer, b, a, inner], ..self }
    }

    /// `shape` is that of `source`. Only its first axis can be regrouped in part.
    pub(super) fn apply(self, source: Source, shape: &[usize]) -> Source {
        let Self { axis, start, counts: [outer, a, b, inner] } = self;
        if a == 1 || b == 1 {
            return source;
        }
        if start > 0 {
            let rest = [&[shape[0] - start], &shape[1..]].concat();
            let regrouped =
                Self { start: 0, ..self }.apply(source.clone().narrow(0, start..shape[0]), &rest);
            return Source::Concat(vec![source.narrow(0, 0..start), regrouped]);
        }
        let (before, after): (usize, usize) =
            (shape[..axis].iter().product(), shape[axis + 1..].iter().product());
        source.reshape([before * outer, a, b, inner * after]).swap_axes(1, 2).reshape(shape)
    }
}
