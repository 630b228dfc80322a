//! Conversion: passes over a checkpoint's weights make a plan, and the plan is run.

mod conversion;
mod file;
#[cfg(feature = "gguf")]
mod gguf;
mod imatrix;
mod lora;
#[cfg(feature = "nd4j")]
mod nd4j;
mod options;
mod passes;
mod plan;
mod planning;
mod quantize;
mod run;
mod weight;

pub use conversion::Conversion;
pub use file::{FileKind, PlannedFile};
pub use options::ConvertOptions;
pub use plan::{Plan, PlannedTensor};
pub use quantize::Quantize;
pub use run::{Report, TensorReport, save};
