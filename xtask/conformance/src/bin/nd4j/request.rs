//! Every way to ask ndcast for an ND4J file.

use std::fmt;

use anyhow::Result;
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};
use ndcast_shape_info::Generation;
use ndcast_tensor::{Overflow, Tensor};

use crate::matrix::Case;

pub(crate) struct Request {
    pub(crate) case: Case,
    /// If not, the case's generation is the one that the manual gives as the default.
    names_generation: bool,
}

impl Request {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let cases = || Generation::ALL.iter().flat_map(|&generation| Case::all(generation));
        let by_default = cases().filter(|case| match case.stored_dtype() {
            Some(_) => case.generation == Generation::Long,
            None => case.generation == Generation::Typed,
        });
        let named = cases().map(|case| Self { case, names_generation: true });
        named.chain(by_default.map(|case| Self { case, names_generation: false }))
    }

    /// The file, and whether a warning speaks of ND4J; or nothing if the plan refuses.
    pub(crate) fn write(&self, tensor: &Tensor) -> Result<Option<(Vec<u8>, bool)>> {
        // The samples have negative values, which `UINT8` clamps to zero.
        let mut options = ConvertOptions::new().overflow(Overflow::Native);
        if self.names_generation {
            options = options.generation(self.case.generation);
        }
        if let Some(algorithm) = self.case.algorithm {
            options = options.compression(algorithm);
        }
        let format = if self.case.is_stream { Format::Nd4j } else { Format::Nd4jSerde };
        let checkpoint = Checkpoint::from_tensors([("array", tensor.view())])?;
        let plan = match options.plan(&checkpoint, format) {
            Err(error) if error.kind() == ErrorKind::Options => return Ok(None),
            plan => plan?,
        };
        let warns = plan.warnings().iter().any(|warning| warning.to_string().contains("ND4J"));
        Ok(Some((plan.to_vec()?.0, warns)))
    }
}

/// A file's name.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.names_generation { "" } else { "default-" };
        write!(f, "{prefix}{}", self.case)
    }
}
