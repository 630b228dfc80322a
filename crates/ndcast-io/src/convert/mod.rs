//! Conversion: options and a checkpoint make a plan, and the plan is run.

#[cfg(feature = "nd4j")]
mod nd4j;
mod options;
mod plan;
mod run;
mod scheme;

pub use options::ConvertOptions;
pub use plan::{FileKind, Plan, PlannedFile, PlannedTensor};
pub use run::{Report, save};
pub use scheme::Scheme;
