//! Products, lengths and chunks, against plain loops.

use ndcast_dtype::{ByteOrder, DType};
use ndcast_lazy::{Error, Expr, Pipeline, Pool, Rules};
use ndcast_shape::Shape;

fn stored(values: &[f32], extents: &[usize]) -> Expr<'static> {
    let bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    Expr::stored(bytes, DType::F32, Shape::new(extents).unwrap(), ByteOrder::Little)
}

fn waves(count: usize, step: f64) -> Vec<f32> {
    (0..count).map(|at| (at as f64 * step).sin() as f32).collect()
}

fn evaluate(expr: &Expr<'_>, threads: usize) -> Result<Vec<f32>, Error> {
    let (expr, pipeline, mut all) =
        (expr.cast(DType::F32, Rules::default())?, Pipeline::new(threads), Vec::new());
    pipeline.run(&expr.open(&pipeline, &mut || Ok(()))?, ByteOrder::Little, &mut |bytes, _| {
        all.extend(bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        Ok(())
    })?;
    Ok(all)
}

/// Reads it in pieces that start and end anywhere.
fn in_pieces(expr: &Expr<'_>, len: usize) -> Vec<f32> {
    let (values, pool) = (expr.open(&Pipeline::new(1), &mut || Ok(())).unwrap(), Pool::default());
    let count = values.element_count();
    let read = |start: usize| values.read(start..count.min(start + len), &pool).unwrap().to_vec();
    let bytes = Vec::from_iter((0..count).step_by(len).flat_map(read));
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes)).collect()
}

#[test]
fn a_product_has_the_same_bits_however_it_is_cut() {
    for [rows, rank, columns] in [[601, 3, 1003], [37, 300, 45], [1, 1, 7], [9, 2, 1]] {
        let (base, left, right) =
            (waves(rows * columns, 0.7), waves(rows * rank, 1.3), waves(rank * columns, 2.9));
        let sum = stored(&base, &[rows, columns])
            .add_product(&stored(&left, &[rows, rank]), &stored(&right, &[rank, columns]), -0.3)
            .unwrap();
        let found = evaluate(&sum, 1).unwrap();
        for (at, &value) in found.iter().enumerate() {
            let term = |k| {
                f64::from(left[at / columns * rank + k])
                    * f64::from(right[k * columns + at % columns])
            };
            let exact = f64::from(base[at]) - 0.3 * (0..rank).map(term).sum::<f64>();
            assert!((f64::from(value) - exact).abs() < 3e-7 * rank as f64, "{at}: {value} {exact}");
        }
        assert!(evaluate(&sum, 3).unwrap() == found);
        assert!(in_pieces(&sum, columns * 5 / 2 + 1) == found);
    }
}

#[test]
fn a_product_that_does_not_fit_or_is_not_finite_is_refused() {
    let (base, good, bad) = (stored(&[0.0; 4], &[2, 2]), [1.0; 2], [1.0, f32::NAN]);
    assert!(base.add_product(&stored(&good, &[2, 1]), &stored(&good, &[2, 1]), 1.0).is_err());
    assert!(base.add_product(&stored(&[], &[2, 0]), &stored(&[], &[0, 2]), 1.0).is_err());
    for (left, right) in [(good, bad), (bad, good)] {
        let sum = base.add_product(&stored(&left, &[2, 1]), &stored(&right, &[1, 2]), 1.0).unwrap();
        assert!(evaluate(&sum, 1).unwrap_err().to_string().contains("NaN"));
    }
}

#[test]
fn rows_or_columns_are_scaled_to_lengths() {
    let (values, lengths) = (stored(&[1.0, 2.0, 3.0, 4.0], &[2, 2]), stored(&[10.0, 1.0], &[2]));
    let scaled = |measured: [f32; 4], by_column| {
        values.scale_to_lengths(&stored(&measured, &[2, 2]), lengths.clone(), by_column).unwrap()
    };
    assert_eq!(evaluate(&scaled([3.0, 4.0, 0.0, 2.0], false), 1).unwrap(), [2.0, 4.0, 1.5, 2.0]);
    let by_column = scaled([3.0, 0.0, 4.0, 2.0], true);
    assert_eq!(evaluate(&by_column, 1).unwrap(), [2.0, 1.0, 6.0, 2.0]);
    assert_eq!(evaluate(&by_column.transpose().unwrap(), 1).unwrap(), [2.0, 6.0, 1.0, 2.0]);
    let error = evaluate(&scaled([3.0, 4.0, 0.0, 0.0], false), 1).unwrap_err();
    assert!(error.to_string().starts_with("row 1 has the length 0"), "{error}");
}

#[test]
fn chunks_on_any_axes_make_the_whole() {
    let numbers = Vec::from_iter((0..5 * 6 * 7_u16).map(f32::from));
    let (whole, shape) = (stored(&numbers, &[5, 6, 7]), Shape::new([5, 6, 7]).unwrap());
    for cuts in [[2, 6, 7], [5, 1, 7], [5, 6, 3], [1, 5, 6]] {
        let boxes = (0..8).map(|corner| {
            [0, 1, 2].map(|axis| {
                if corner >> axis & 1 == 0 { 0..cuts[axis] } else { cuts[axis]..5 + axis }
            })
        });
        let chunks = Vec::from_iter(boxes.map(|[a, b, c]| {
            let chunk = whole
                .view(&|it| it.narrow(0, a.clone())?.narrow(1, b.clone())?.narrow(2, c.clone()));
            ([a.start, b.start, c.start], chunk.unwrap())
        }));
        let placed =
            || Vec::from_iter(chunks.iter().map(|(start, chunk)| (&start[..], chunk.clone())));
        let joined = Expr::assemble(DType::F32, shape.clone(), placed()).unwrap();
        for len in [1, 4, 45, 210] {
            assert_eq!(in_pieces(&joined, len), numbers, "{cuts:?}");
        }
        assert!(Expr::assemble(DType::F32, shape.clone(), placed().split_off(1)).is_err());
    }
}
