//! Any chain of views agrees with naive indexing: a table that holds each element's position.

#![no_main]

use ndcast_fuzz::Input;
use ndcast_shape::{ErrorKind, Layout, Order, Shape, Slice};

ndcast_fuzz::target!(check, seeds);

const MOST_ELEMENTS: usize = 512;

/// The extents, and the position of each element in C order.
struct Table(Vec<usize>, Vec<i128>);

/// Every index of a shape, in C order.
fn indexes(extents: &[usize]) -> Vec<Vec<usize>> {
    extents.iter().fold(vec![vec![]], |heads, &extent| {
        let longer =
            |head: &Vec<usize>| Vec::from_iter((0..extent).map(|i| [head, &[i][..]].concat()));
        heads.iter().flat_map(longer).collect()
    })
}

impl Table {
    fn at(&self, index: &[usize]) -> i128 {
        self.1[index.iter().zip(&self.0).fold(0, |flat, (i, extent)| flat * extent + i)]
    }

    /// The table whose element at each index is this one's at `source(index)`.
    fn view(&self, extents: Vec<usize>, source: impl Fn(Vec<usize>) -> Vec<usize>) -> Self {
        let positions =
            indexes(&extents).into_iter().map(|index| self.at(&source(index))).collect();
        Self(extents, positions)
    }

    fn transpose(&self) -> Self {
        let reverse = |list: Vec<usize>| list.into_iter().rev().collect();
        self.view(reverse(self.0.clone()), reverse)
    }

    fn take(&self, axis: usize, taken: &[usize]) -> Self {
        let mut extents = self.0.clone();
        extents[axis] = taken.len();
        self.view(extents, |mut index| {
            index[axis] = taken[index[axis]];
            index
        })
    }

    /// Whether any strides and offset give this table.
    fn is_strided(&self) -> bool {
        indexes(&self.0).iter().all(|index| {
            let along = |axis: usize| {
                let mut unit = vec![0; index.len()];
                unit[axis] = index[axis].min(1);
                (self.at(&unit) - self.1[0]) * index[axis] as i128
            };
            self.at(index) == self.1[0] + (0..index.len()).map(along).sum::<i128>()
        })
    }
}

fn check(data: &[u8]) {
    let mut input = Input(data);
    let extents: Vec<_> = (0..input.below(5)).map(|_| input.below(5)).collect();
    let strides: Vec<_> = extents.iter().map(|_| input.integer() as isize).collect();
    let offset = input.integer() as usize;
    let position = |index: &Vec<usize>| {
        let steps = index.iter().zip(&strides).map(|(&i, &stride)| i as i128 * stride as i128);
        offset as i128 + steps.sum::<i128>()
    };
    let mut table = Table(extents.clone(), indexes(&extents).iter().map(position).collect());
    let layout = Layout::new(Shape::new(extents).unwrap(), &strides, offset);
    assert_eq!(layout.is_ok(), table.1.iter().all(|at| (0..=isize::MAX as i128).contains(at)));
    let Ok(mut layout) = layout else { return };
    for _ in 0..input.below(6) {
        (layout, table) = step(&mut input, layout, table);
        compare(&layout, &table);
    }
}

fn step(input: &mut Input<'_>, layout: Layout, table: Table) -> (Layout, Table) {
    let rank = table.0.len();
    let (operation, axis) = (input.below(7), input.below(rank.max(1)));
    let signed = axis as isize - input.pick(&[0, rank as isize]);
    match operation {
        0 if rank > 0 => {
            let [start, stop, step] = [(); 3].map(|()| input.integer() as isize);
            let Ok(view) = layout.slice(signed, Slice::new().start(start).stop(stop).step(step))
            else {
                assert_eq!(step, 0);
                return (layout, table);
            };
            (view, table.take(axis, &python_slice(table.0[axis], start, stop, step)))
        }
        1 if rank > 0 => {
            let reversed = Vec::from_iter((0..table.0[axis]).rev());
            (layout.flip(signed).unwrap(), table.take(axis, &reversed))
        }
        2 if rank > 0 && table.0[axis] > 0 => {
            let index = input.below(table.0[axis]);
            let mut table = table.take(axis, &[index]);
            table.0.remove(axis);
            (layout.select(signed, index as isize).unwrap(), table)
        }
        3 if rank > 0 => {
            let mut axes = Vec::from_iter(0..rank as isize);
            let mut extents = table.0.clone();
            axes.swap(0, axis);
            extents.swap(0, axis);
            let swapped = table.view(extents, |mut index| {
                index.swap(0, axis);
                index
            });
            (layout.permute(&axes).unwrap(), swapped)
        }
        4 if table.1.len() <= MOST_ELEMENTS / 4 => {
            let mut table = table;
            table.0.insert(axis, 1);
            let table = table.take(axis, &vec![0; input.below(4)]);
            let unsqueezed = layout.unsqueeze(axis as isize).unwrap();
            (unsqueezed.broadcast_to(&Shape::new(&table.0).unwrap()).unwrap(), table)
        }
        5 => reshape(input, layout, table),
        _ => (layout.transpose(), table.transpose()),
    }
}

fn python_slice(extent: usize, start: isize, stop: isize, step: isize) -> Vec<usize> {
    let [start, stop] =
        [start, stop].map(|bound| bound as i128 + if bound < 0 { extent as i128 } else { 0 });
    let all = 0..extent;
    let within: Vec<_> = match step {
        1.. => all.filter(|&i| (start..stop).contains(&(i as i128))).collect(),
        _ => all.rev().filter(|&i| (stop + 1..=start).contains(&(i as i128))).collect(),
    };
    within.into_iter().step_by(step.unsigned_abs()).collect()
}

fn reshape(input: &mut Input<'_>, layout: Layout, table: Table) -> (Layout, Table) {
    let request = [input.below(5) as isize, -1, input.below(5) as isize];
    let (Ok(shape), order) = (layout.shape().reshape(&request), input.pick(Order::ALL)) else {
        return (layout, table);
    };
    let extents = shape.extents().iter().copied();
    let reshaped = match order {
        Order::C => Table(extents.collect(), table.1.clone()),
        Order::Fortran => Table(extents.rev().collect(), table.transpose().1).transpose(),
    };
    match layout.reshape(&shape, order) {
        Ok(view) => (view, reshaped),
        Err(error) => {
            assert!(error.kind() == ErrorKind::NeedsCopy && !reshaped.is_strided());
            (layout, table)
        }
    }
}

fn compare(layout: &Layout, table: &Table) {
    let expected: Vec<_> = table.1.iter().map(|&at| at as usize).collect();
    assert_eq!(layout.shape().extents(), table.0);
    assert_eq!(Vec::from_iter(layout.positions()), expected);
    assert_eq!(Vec::from_iter(layout.merge_axes().positions()), expected);
    assert!(
        indexes(&table.0)
            .iter()
            .flat_map(|index| layout.position(index))
            .eq(expected.iter().copied())
    );

    let dense = |table: &Table| table.1.windows(2).all(|pair| pair[1] == pair[0] + 1);
    assert_eq!(layout.is_contiguous(Order::C), dense(table));
    assert_eq!(layout.is_contiguous(Order::Fortran), dense(&table.transpose()));
    let needed = expected.iter().max().map_or(0, |last| last + 1);
    assert!(layout.check_bounds(needed).is_ok());
    assert!(needed == 0 || layout.check_bounds(needed - 1).is_err());
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for &order in Order::ALL {
        let layout = Layout::contiguous(Shape::new([2, 3, 4]).unwrap(), order);
        let strides = Vec::from_iter(layout.strides().iter().map(|&stride| stride as u8));
        for operation in 0..7 {
            seeds.push([&[3, 2, 3, 4], &strides[..], &[0, 1, operation, 1, 0, 2, 3, 1]].concat());
        }
    }
    seeds
}
