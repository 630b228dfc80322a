//! NumPy's npy, one array after a Python literal, and npz, a zip archive of them.

mod descr;
mod header;
mod literal;
mod nibbles;
mod npy;
mod npz;

pub(crate) use npy::Npy;
pub(crate) use npz::Npz;
