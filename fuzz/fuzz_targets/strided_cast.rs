//! A cast through any layout and byte order equals gathering the elements one by one and casting
//! them as a run: the same bytes and counts, or the same refusal.

#![no_main]

use ndcast_fuzz::Input;
use ndcast_tensor::{
    ByteOrder, Caster, DType, Layout, Order, Overflow, Shape, TensorCaster, TensorView,
};

ndcast_fuzz::target!(check, seeds);

const MOST_ELEMENTS: usize = 5000;

fn check(data: &[u8]) {
    let mut input = Input(data);
    let (from, to) = (input.pick(DType::ALL), input.pick(DType::ALL));
    let (overflow, order) = (input.pick(Overflow::ALL), input.pick(Order::ALL));
    let byte_order = input.pick(&[ByteOrder::Little, ByteOrder::Big]);
    let axes = (0..input.below(5)).map(|_| (usize::from(input.byte()), input.integer() as isize));
    let (extents, strides): (Vec<_>, Vec<_>) = axes.unzip();
    let layout = Shape::new(extents)
        .and_then(|shape| Layout::new(shape, &strides, input.integer() as usize));
    let (Ok(layout), Ok(caster)) = (layout, Caster::new(from, to)) else {
        return;
    };
    let (count, reach) = (layout.shape().element_count(), layout.span().end);
    if count.max(reach) > MOST_ELEMENTS {
        return;
    }
    let filler = input.0.iter().chain(&[0]).cycle();
    let bytes: Vec<_> = filler.take(from.storage_len(reach).unwrap()).copied().collect();
    let Ok(view) = TensorView::new(from, layout.clone(), &bytes) else {
        return assert_eq!(from.bits(), 4);
    };
    let (view, caster) = (view.with_byte_order(byte_order), caster.overflow(overflow));

    let mut dst = vec![0xa5; to.storage_len(count).unwrap()];
    let mut expected = dst.clone();
    let result = TensorCaster::new(caster).order(order).run_counting(&view, &mut dst);
    if to.bits() == 4 && !Layout::contiguous(layout.shape().clone(), order).is_contiguous(Order::C)
    {
        return assert!(result.is_err());
    }
    let in_c_order = caster.run_counting(&gather(&view, &layout), &mut expected, count);
    assert_eq!(result.map_err(|error| error.cast_error().unwrap().clone()), in_c_order);
    if in_c_order.is_ok() {
        if order == Order::Fortran {
            caster.run(&gather(&view, &layout.transpose()), &mut expected, count).unwrap();
        }
        assert_eq!(dst, expected);
    }
}

fn gather(view: &TensorView<'_>, walk: &Layout) -> Vec<u8> {
    let (dtype, mut bytes) = (view.dtype(), view.bytes().to_vec());
    let (width, parts) =
        (dtype.component().bits() as usize, (dtype.bits() / dtype.component().bits()) as usize);
    if view.byte_order() == ByteOrder::Big {
        bytes.chunks_mut(width.div_ceil(8)).for_each(<[u8]>::reverse);
    }
    let all = ndcast_reference::unpack(dtype, &bytes, walk.span().end);
    ndcast_reference::pack(
        dtype,
        walk.positions().flat_map(|at| &all[at * parts..][..parts]).copied(),
    )
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (dtype, &order) in (0..DType::ALL.len() as u8).zip(Order::ALL.iter().cycle()) {
        let layout = Layout::contiguous(Shape::new([6, 17, 3]).unwrap(), order);
        let axes = layout.shape().extents().iter().zip(layout.strides());
        let axes = Vec::from_iter(axes.flat_map(|(&extent, &stride)| [extent as u8, stride as u8]));
        seeds.push(
            [&[dtype, dtype ^ 1, dtype, dtype / 2, dtype / 4, 3], &axes[..], &[0, 1, 2, 3, 0x7f]]
                .concat(),
        );
    }
    seeds
}
