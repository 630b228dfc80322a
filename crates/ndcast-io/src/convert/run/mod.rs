//! Running a plan, into a file, into memory or into any sink.

mod destination;
mod feed;
mod old_weights;
mod report;
mod save;
mod staging;
mod swap;
mod write;

pub use report::{Report, TensorReport};
pub use save::save;
