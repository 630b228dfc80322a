//! The sums behind a relative RMS error.

use core::marker::PhantomData;

use super::batch::{load, to_f64};
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::Output;
use crate::simd::{Simd, Vector};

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

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], _: &mut Output, decoded: &&'a [f32]) -> [f64; 2] {
        let zero = Vector::<S, f64>::new(simd, simd.splat(0.0_f64));
        let (mut errors, mut squares) = ([zero; SUMS / 2], [zero; SUMS / 2]);
        let decoded: &[u8] = bytemuck::cast_slice(decoded);
        for start in (0..src.len()).step_by(4 * SUMS) {
            let _: [(); 4] = build!(|i| if i * S::BYTES < 4 * SUMS {
                let at = src.len().min(start + i * S::BYTES);
                let [value, decoded] =
                    map!([src, decoded], |it| load::<S, 1>(simd, &it[at..])[0].bitcast::<f32>());
                let (values, differences) = (to_f64(value), to_f64(value - decoded));
                for half in 0..2 {
                    let (value, error, sum) = (values[half], differences[half], 2 * i + half);
                    errors[sum] = errors[sum] + error * error;
                    squares[sum] = squares[sum] + value * value;
                }
            });
        }
        map!([errors, squares], |sums| {
            bytemuck::cast_slice::<_, f64>(&map!(sums, |sum| sum.register))[..SUMS].iter().sum()
        })
    }
}
