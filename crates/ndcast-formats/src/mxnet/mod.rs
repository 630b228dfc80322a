//! MXNet's NDArray list: a count, the arrays, and then their names. All is little-endian.

mod read;
mod write;

pub(crate) struct Mxnet;

const MAGIC: u64 = 0x112;

// What opens an array's record. Any other number is the rank of a record older than these.
const V1: u32 = 0xf993_fac8;
const V2: u32 = 0xf993_fac9;
/// As V2, but rank 0 is a scalar and an extent of 0 is empty; before, both meant "unknown".
const V3: u32 = 0xf993_faca;

const DENSE: i32 = 0;
