//! The folder of a LoRA adapter, and the expressions that its tensors go into.

use std::path::{Path, PathBuf};

use ndcast_dtype::{ByteOrder, DType};
use ndcast_lazy::Expr;
use ndcast_model::gguf::Source;
use ndcast_model::lora::{CONFIG_NAME, Step, Term, WEIGHTS_NAMES};
use ndcast_shape::Shape;

use super::derived::evaluate;
use super::opened::Checkpoint;
use crate::error::{Error, ErrorKind, Result};

/// Opens the tensors in an adapter's folder, or in the file that `path` names there.
pub(crate) fn open_adapter(path: &Path) -> Result<Checkpoint<'static>> {
    let mut files = WEIGHTS_NAMES.iter().map(|name| path.join(name)).filter(|it| it.exists());
    let file = if path.is_dir() { files.next() } else { Some(PathBuf::from(path)) };
    let adapter = file.map(Checkpoint::open).transpose()?;
    adapter.filter(|it| it.beside(CONFIG_NAME).is_some_and(|config| config.is_file())).ok_or_else(
        || {
            let message = format!(
                "an adapter is a folder of PEFT's, with {CONFIG_NAME} and {}",
                WEIGHTS_NAMES[0]
            );
            Error::new(ErrorKind::Incomplete, message).in_file(path)
        },
    )
}

impl<'a> Checkpoint<'a> {
    /// The values of a tensor, once it is decoded.
    pub(super) fn values_named(&self, name: &str) -> Result<Expr<'a>> {
        self.handle(self.find_decoded(name)?).values()
    }

    /// `values`, after a step of this adapter's. They were `start` before the first step.
    pub(super) fn add_step(
        &self,
        step: &Step,
        values: &Expr<'a>,
        start: &Expr<'a>,
    ) -> Result<Expr<'a>> {
        let floats = |name: &String| {
            evaluate(&Source::Tensor(name.clone()), &mut |name| self.values_named(name))
                .map_err(|error| error.in_file(self.path()))
        };
        let matrix = |values: Expr<'a>, rows: usize| {
            let columns = values.shape().element_count() / rows.max(1);
            Ok::<_, Error>(values.reinterpret(values.dtype(), Shape::new([rows, columns])?)?)
        };
        let (factors, is_transposed, magnitudes) = match &step.term {
            Term::Bias(name) => {
                let one = Expr::stored(vec![1], DType::U8, Shape::new([1, 1])?, ByteOrder::NATIVE);
                return Ok(values.add_product(&one, &matrix(floats(name)?, 1)?, step.scale)?);
            }
            Term::Product { factors, is_transposed, magnitudes } => {
                (factors, *is_transposed, magnitudes)
            }
        };
        let [b, a] = factors
            .each_ref()
            .map(|name| floats(name).and_then(|it| matrix(it.clone(), it.shape().extents()[0])));
        let [left, right] =
            if is_transposed { [a?.transpose()?, b?.transpose()?] } else { [b?, a?] };
        let sum = |values: &Expr<'a>| values.add_product(&left, &right, step.scale);
        Ok(match magnitudes {
            Some(name) => {
                sum(values)?.scale_to_lengths(&sum(start)?, floats(name)?, is_transposed)?
            }
            None => sum(values)?,
        })
    }
}
