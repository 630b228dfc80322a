//! The sums behind a relative RMS error.

use core::marker::PhantomData;

use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::{self, Output};
use crate::simd::Simd;

/// The sum of `(values[i] − decoded[i])²`, and that of `values[i]²`. The slices are equally long.
pub fn sums_of_squares(backend: Backend, values: &[f32], decoded: &[f32]) -> [f64; 2] {
    let src = bytemuck::cast_slice(values);
    Compiled::new::<Squares<'_>>().run(backend, src, Default::default(), &decoded)
}

/// Every back end keeps this many partial sums, so that all add in the same order.
const SUMS: usize = 16;

struct Squares<'a>(PhantomData<&'a ()>);

impl<'a> Routine for Squares<'a> {
    type Params = &'a [f32];
    type Result = [f64; 2];

    // The compiler vectorises this, with the features of each entry point.
    #[inline(always)]
    fn run<S: Simd>(_: S, src: &[u8], _: &mut Output, decoded: &&'a [f32]) -> [f64; 2] {
        let (mut errors, mut squares) = ([0.0; SUMS], [0.0; SUMS]);
        let (values, last_values) = src.as_chunks::<{ 4 * SUMS }>();
        let (decoded, last_decoded) = decoded.as_chunks::<SUMS>();
        for (values, decoded) in values.iter().zip(decoded) {
            let values: [f32; SUMS] = raw::read(values);
            for i in 0..SUMS {
                let (value, error) = (f64::from(values[i]), f64::from(values[i] - decoded[i]));
                errors[i] += error * error;
                squares[i] += value * value;
            }
        }
        let (mut errors, mut squares): (f64, f64) = (errors.iter().sum(), squares.iter().sum());
        for (value, decoded) in last_values.chunks_exact(4).map(raw::read::<f32>).zip(last_decoded)
        {
            let (value, error) = (f64::from(value), f64::from(value - decoded));
            errors += error * error;
            squares += value * value;
        }
        [errors, squares]
    }
}
