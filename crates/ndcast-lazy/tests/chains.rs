//! Chains of views and casts, against the same steps taken on a list of numbers.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndcast_dtype::{ByteOrder, DType};
use ndcast_lazy::{Access, Error, Expr, Pipeline, Poll, ReadAt, Rules, Storage};
use ndcast_shape::{Layout, Order, Shape};

/// Bytes that must be read, as a file's must. It counts the reads.
struct File(Vec<u8>, AtomicUsize);

impl Storage for &File {
    fn open(&self, _: Access, _: &mut Poll<'_>) -> Result<Box<dyn ReadAt + '_>, Error> {
        Ok(Box::new(*self))
    }
}

impl ReadAt for &File {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        self.1.fetch_add(1, Relaxed);
        buffer.copy_from_slice(&self.0[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn as_slice(&self) -> Option<&[u8]> {
        None
    }
}

fn evaluate(expr: &Expr<'_>, threads: usize) -> Vec<u8> {
    let (pipeline, mut bytes) = (Pipeline::new(threads), Vec::new());
    let values = expr.open(&pipeline, &mut || Ok(())).unwrap();
    let mut keep = |block: &[u8], _| {
        bytes.extend_from_slice(block);
        Ok(())
    };
    pipeline.run(&values, ByteOrder::Little, &mut keep).unwrap();
    bytes
}

/// The numbers that a layout of three axes picks.
fn pick(numbers: &[u8], layout: &Layout) -> Vec<u8> {
    let (&[planes, rows, cols], strides) = (layout.shape().extents(), layout.strides()) else {
        unreachable!()
    };
    let index = |at: usize| [at / (rows * cols), at / cols % rows, at % cols];
    let offset = |at| {
        index(at).iter().zip(strides).map(|(&i, &stride)| i.cast_signed() * stride).sum::<isize>()
    };
    (0..planes * rows * cols)
        .map(|at| numbers[layout.offset().wrapping_add_signed(offset(at))])
        .collect()
}

#[test]
fn any_chain_gives_the_numbers_that_its_steps_give() {
    let mut state = 1_u64;
    let mut below = |limit: usize| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    let dtypes = [DType::U4, DType::U8, DType::I16, DType::F32, DType::F64];
    for case in 0..400 {
        // A few are larger than a block.
        let most = if case % 50 == 0 { [3, 700, 700] } else { [4, 40, 40] };
        let shape = Shape::new(most.map(|most| 1 + below(most))).unwrap();
        let mut numbers: Vec<u8> = (0..shape.element_count()).map(|_| below(16) as u8).collect();

        let (dtype, is_big) = (dtypes[below(5)], below(2) == 0);
        let plain = Expr::stored(&numbers[..], DType::U8, shape.clone(), ByteOrder::Little);
        let mut bytes = evaluate(&plain.cast(dtype, Rules::default()).unwrap(), 1);
        drop(plain);
        if is_big {
            bytes.chunks_mut(dtype.bits().div_ceil(8) as usize).for_each(<[u8]>::reverse);
        }
        let (file, order) = (
            File(bytes, AtomicUsize::new(0)),
            if is_big { ByteOrder::Big } else { ByteOrder::Little },
        );
        let mut expr = match below(2) {
            0 => Expr::stored(&file, dtype, shape, order),
            _ => Expr::stored(&file.0[..], dtype, shape, order),
        };

        for _ in 0..below(5) {
            let (axis, other) = (below(3), below(3).cast_signed());
            let (start, end) = (below(expr.shape().extents()[axis]), expr.shape().extents()[axis]);
            let (range, axis, kind) =
                (start..start + 1 + below(end - start), axis.cast_signed(), below(4));
            let step = |layout: Layout| match kind {
                0 => layout.swap_axes(axis, other),
                1 => layout.narrow(axis, range.clone()),
                2 => layout.flip(axis),
                _ => Ok(layout),
            };
            numbers =
                pick(&numbers, &step(Layout::contiguous(expr.shape().clone(), Order::C)).unwrap());
            expr = if kind == 3 {
                expr.cast(dtypes[below(5)], Rules::default())
            } else {
                expr.view(&step)
            }
            .unwrap();
        }
        assert!(
            evaluate(&expr.cast(DType::U8, Rules::default()).unwrap(), 1 + case % 3) == numbers,
            "case {case}"
        );
    }
}

#[test]
fn a_column_is_not_read_an_element_at_a_time() {
    let file = File(vec![7; 10_000 * 16], AtomicUsize::new(0));
    let matrix =
        Expr::stored(&file, DType::U8, Shape::new([10_000, 16]).unwrap(), ByteOrder::Little);
    assert_eq!(evaluate(&matrix.view(&|layout| layout.narrow(1, 3..4)).unwrap(), 1), [7; 10_000]);
    assert_eq!(file.1.load(Relaxed), 1);
}
