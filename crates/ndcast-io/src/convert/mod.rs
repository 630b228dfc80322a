//! Conversion: options and an index make a plan, and a plan is run.

mod options;
mod plan;
mod planner;
mod report;
mod run;
mod scales;
mod select;
#[cfg(feature = "safetensors")]
mod shards;
mod staging;

pub use options::ConvertOptions;
pub use plan::{Plan, PlannedTensor};
pub use report::{Progress, Report};
