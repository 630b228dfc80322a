//! The tests of `ndcast-tensor`.

#[cfg(feature = "ndarray_0_17")]
mod arrays;
mod casts;
#[cfg(feature = "safetensors_0_8")]
mod safetensors_views;
mod targets;
mod tensors;
mod typed;

use ndcast_tensor::{Layout, Order, Shape};

fn shape(extents: &[usize]) -> Shape {
    Shape::new(extents).unwrap()
}

fn dense(extents: &[usize]) -> Layout {
    Layout::contiguous(shape(extents), Order::C)
}
