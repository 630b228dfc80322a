//! A human-readable description of a buffer.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use crate::{Flags, Generation, OrderCode, ShapeInfo};

/// A table of what each word of a buffer means, and a summary. See [`ShapeInfo::explain`].
#[derive(Clone, Copy, Debug)]
pub struct Explanation<'a>(ShapeInfo<'a>);

impl<'a> ShapeInfo<'a> {
    /// What each word means, and what they say together, as lines to print. The text is for
    /// people, and its wording may change.
    ///
    /// ```
    /// # use ndcast_shape_info::ShapeInfo;
    /// let text = ShapeInfo::new(&[1, 5, 1, 8192, 1, 99])?.explain().to_string();
    /// assert!(text.contains("8192  extras: f32 (FLOAT)"));
    /// # Ok::<(), ndcast_shape_info::Error>(())
    /// ```
    pub fn explain(&self) -> Explanation<'a> {
        Explanation(*self)
    }
}

impl Explanation<'_> {
    /// The meaning of each word in turn, as the table gives it.
    pub fn meanings(&self) -> impl Iterator<Item = String> {
        (0..self.0.words().len()).map(|index| self.meaning(index))
    }

    fn meaning(&self, index: usize) -> String {
        let (info, rank) = (self.0, self.0.rank());
        match index.checked_sub(info.extras_index()) {
            None if index == 0 => "rank".into(),
            None if rank == 0 => "filler of a six-word scalar".into(),
            None if index <= rank => format!("extent of axis {}", index - 1),
            None => format!("stride of axis {}", index - 1 - rank),
            Some(0) => self.offset_or_extras(),
            Some(1) => self.ews(),
            Some(_) => match info.order() {
                OrderCode::C => "order: c (row-major)".into(),
                OrderCode::Fortran => "order: f (column-major)".into(),
                OrderCode::Any => "order: a (either)".into(),
            },
        }
    }

    fn offset_or_extras(&self) -> String {
        let (type_bits, flags) = self.0.extras();
        let dtype = match (self.0.generation(), self.dtype()) {
            (Generation::Int32, _) => return "offset".into(),
            (_, Some(dtype)) => dtype,
            (Generation::Long, None) if type_bits != 0 => {
                "dtype bits, unreliable in this generation".into()
            }
            (_, None) => "no dtype".into(),
        };
        match flags {
            Flags::NONE => format!("extras: {dtype}"),
            _ => format!("extras: {dtype}; flags: {flags}"),
        }
    }

    fn dtype(&self) -> Option<String> {
        let name = self.0.type_name()?;
        Some(self.0.dtype().map_or(name.into(), |dtype| format!("{dtype} ({name})")))
    }

    fn ews(&self) -> String {
        match (self.0.ews().max(0), self.0.computed_ews().max(0)) {
            (0, 0) => "element-wise stride: none".into(),
            (0, computed) => {
                format!("element-wise stride: none, although the strides give {computed}")
            }
            (_, 0) => "element-wise stride; wrong, as the strides give none in this order".into(),
            (stored, computed) if stored == computed => "element-wise stride".into(),
            (_, computed) => format!("element-wise stride; the strides give {computed}"),
        }
    }

    fn generation(&self) -> String {
        let generation = self.0.generation();
        let why = match generation {
            _ if !self.0.facts.inferred => return generation.to_string(),
            Generation::Typed if self.0.type_name().is_none() => "only it has six-word scalars",
            Generation::Typed => {
                "the third-last word holds a dtype bit; in int32 it would be an offset"
            }
            Generation::Long => "the third-last word holds no dtype bit; int32 looks the same",
            Generation::Int32
                if self.0.offset().cast_unsigned() & crate::extras::TYPE_BITS != 0 =>
            {
                "the third-last word is not a dtype with its flags, and is read as an offset"
            }
            Generation::Int32 => "the third-last word holds no dtype bit, and is read as an offset",
        };
        format!("{generation} (inferred: {why})")
    }

    fn kind(&self) -> String {
        let info = self.0;
        let kinds = [
            (info.is_scalar(), "scalar"),
            (info.is_vector(), "vector"),
            (info.is_row_vector(), "row vector"),
            (info.is_column_vector(), "column vector"),
            (info.is_matrix(), "matrix"),
        ];
        let kinds: Vec<_> = kinds.iter().filter(|(is, _)| *is).map(|&(_, name)| name).collect();
        match kinds[..] {
            _ if info.is_empty() => "empty".into(),
            [] => format!("array of rank {}", info.rank()),
            _ => kinds.join(", "),
        }
    }
}

/// Every line ends in a newline.
impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let info = self.0;
        let widths = info.words().iter().map(|word| word.to_string().len());
        let width = widths.fold("value".len(), usize::max);
        writeln!(f, "word  {:>width$}  meaning", "value")?;
        for (index, (word, meaning)) in info.words().iter().zip(self.meanings()).enumerate() {
            writeln!(f, "{index:>4}  {word:>width$}  {meaning}")?;
        }
        writeln!(f)?;
        writeln!(f, "generation  {}", self.generation())?;
        writeln!(f, "dtype       {}", self.dtype().as_deref().unwrap_or("unknown"))?;
        writeln!(f, "shape       {}", info.shape())?;
        writeln!(f, "strides     {}", info.strides())?;
        writeln!(f, "order       {}", info.order())?;
        writeln!(f, "elements    {}", info.element_count())?;
        writeln!(f, "kind        {}", self.kind())
    }
}
