//! Tensor element types, and what each framework calls them.

#![no_std]
#![forbid(unsafe_code)]
