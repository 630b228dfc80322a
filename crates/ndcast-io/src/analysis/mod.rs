//! Reading values to learn about them: comparisons and statistics.

mod compare;
mod difference;
mod pairing;
mod scan;
mod stats;
mod tally;
mod values;
mod verdict;

pub use compare::{CompareOptions, ComparedTensor, Comparison};
pub use pairing::Parts;
pub use stats::Stats;
pub use verdict::Verdict;
