//! Reading values to learn about them: comparisons and statistics.

mod compare;
mod pairing;
mod stats;
mod verdict;

pub use compare::{CompareOptions, ComparedTensor, Comparison};
pub use pairing::Parts;
pub use stats::Stats;
pub use verdict::Verdict;
