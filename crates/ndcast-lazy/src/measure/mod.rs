//! Summing up the values of expressions: their range, and how far apart two are.

mod difference;
mod equal;
mod scan;
mod tally;
mod values;

pub use difference::{Difference, Tolerances};
pub use equal::are_equal;
pub use scan::{Summary, scan};
pub use tally::{BINS, EDGE_STEP, FIRST_EDGE, Tally};
pub use values::{Reals, byte_len};
