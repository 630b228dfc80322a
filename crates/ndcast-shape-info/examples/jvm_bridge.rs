//! The native half of a JVM bridge, on `ndcast-shape-info` alone.
//!
//! Java passes an array as its shape-info `long[]` and its data. The bridge sums each row, whatever
//! the strides, and describes the result in a buffer of the same generation.

use std::error::Error;

use ndcast_shape_info::{Builder, DType, ShapeInfo};

fn sum_rows(shape_info: &[i64], data: &[f32]) -> Result<(Vec<i64>, Vec<f32>), Box<dyn Error>> {
    let info = ShapeInfo::new(shape_info)?;
    if info.dtype() != Some(DType::F32) {
        return Err("expected FLOAT".into());
    }
    let layout = info.to_layout()?;
    layout.check_bounds(data.len())?;

    let mut sums = Vec::new();
    for row in 0..layout.shape().extent(0)? {
        sums.push(layout.select(0, row.try_into()?)?.positions().map(|at| data[at]).sum());
    }
    let result =
        Builder::new(&[sums.len().try_into()?]).dtype(DType::F32).build(info.generation())?;
    Ok((result.words().to_vec(), sums))
}

fn main() -> Result<(), Box<dyn Error>> {
    // A 2 × 3 matrix in Fortran order.
    let shape_info = [2, 2, 3, 1, 2, 8192, 1, 102];
    let (words, sums) = sum_rows(&shape_info, &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0])?;
    assert_eq!((&words[..], &sums[..]), (&[1, 2, 1, 8192, 1, 99][..], &[6.0, 15.0][..]));
    println!("{sums:?}\n{}", ShapeInfo::new(&words)?.explain());
    Ok(())
}

#[test]
fn runs() -> Result<(), Box<dyn Error>> {
    main()
}
