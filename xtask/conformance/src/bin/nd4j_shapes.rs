//! The shape-info codec against ND4J 1.0.0-M2.1's static helpers, on generated layouts.

use anyhow::{Result, bail};
use ndcast_conformance::{Driver, commas};
use ndcast_dtype::{Code, DType, System};
use ndcast_shape_info::{Builder, Generation, OrderCode};

const CASES: usize = 5000;

fn main() -> Result<()> {
    let mut driver = Driver::from_args()?;
    let dtypes =
        DType::ALL.iter().filter_map(|&dtype| Some((dtype, System::Nd4j.name_of(dtype).ok()?)));
    let mut random = Random(1);
    let (mut jobs, mut expected) = (Vec::new(), Vec::new());
    for (dtype, name) in dtypes.cycle().take(CASES) {
        let (shape, strides) = random.layout();
        // ND4J labels every scalar `c`.
        let fortran = !shape.is_empty() && random.below(2) == 1;
        let order = if fortran { OrderCode::Fortran } else { OrderCode::C };
        jobs.push(format!("{name}\t{}\t{}\t{order}", commas(&shape), commas(&strides)));
        expected.push(answer(dtype, &shape, &strides, order)?);
    }
    for ((job, ours), theirs) in jobs.iter().zip(expected).zip(driver.ask(&jobs)?) {
        driver.check(job, &ours, &theirs);
    }
    driver.finish()
}

fn answer(dtype: DType, shape: &[i64], strides: &[i64], order: OrderCode) -> Result<String> {
    let builder = Builder::new(shape).dtype(dtype).order(order);
    let default = builder.build(Generation::Typed)?;
    let buffer = builder.strides(strides).build(Generation::Typed)?;
    let info = buffer.view();
    let Code::Number(code) = System::Nd4j.code_of(dtype)? else { bail!("{dtype} has no number") };
    let predicates = [
        info.is_scalar(),
        info.is_vector(),
        info.is_row_vector(),
        info.is_column_vector(),
        info.is_matrix(),
    ];
    Ok(format!(
        "{code}\t{:?}\t{}\t{}\t{}\t{}",
        // ND4J stores strides of 0 for an empty, whatever it is given.
        if info.is_empty() { default.words() } else { buffer.words() },
        info.length(),
        predicates.map(|holds| holds.to_string()).join("\t"),
        info.computed_order(),
        if info.is_empty() {
            "-".to_owned()
        } else {
            format!("{:?}", default.view().strides().to_vec())
        },
    ))
}

/// A linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    /// A shape, with strides that are dense, permuted or gapped.
    fn layout(&mut self) -> (Vec<i64>, Vec<i64>) {
        let rank = self.below(6);
        let shape: Vec<i64> =
            (0..rank).map(|_| [0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 9][self.below(12)]).collect();
        let mut axes: Vec<usize> = (0..rank).collect();
        match self.below(3) {
            0 => axes.reverse(),
            1 => (1..rank).for_each(|axis| axes.swap(axis, self.below(axis + 1))),
            _ => {}
        }
        let (mut strides, mut stride) = (vec![0; rank], 1);
        for axis in axes {
            stride *= [1, 1, 1, 1, 1, 2, 3][self.below(7)];
            strides[axis] = stride;
            stride *= shape[axis].max(1);
        }
        (shape, strides)
    }
}
