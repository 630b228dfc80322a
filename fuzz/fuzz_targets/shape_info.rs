//! Whatever decodes re-encodes to the same words, no accessor panics, and a conversion to another
//! generation keeps the array or fails.
//!
//! The first byte picks the word width, the byte order and the generation; the rest is the buffer.

#![no_main]

use ndcast_fuzz::Input;
use ndcast_shape_info::Generation::{Int32, Long, Typed};
use ndcast_shape_info::{
    Builder, ByteOrder, DType, Flags, Generation, Order, OrderCode, ShapeInfo, Words,
};

ndcast_fuzz::target!(check, seeds);

const BYTE_ORDERS: [ByteOrder; 2] = [ByteOrder::Little, ByteOrder::Big];
const NAMED: [Option<Generation>; 4] = [None, Some(Int32), Some(Long), Some(Typed)];

fn check(data: &[u8]) {
    let mut input = Input(data);
    let form = input.below(16);
    let read = [Words::from_i32_bytes, Words::from_i64_bytes][form & 1];
    let Ok(words) = read(input.0, BYTE_ORDERS[form >> 1 & 1]) else {
        return;
    };
    let decoded = match NAMED[form >> 2] {
        Some(generation) => ShapeInfo::with_generation(words, generation),
        None => ShapeInfo::new(words),
    };
    let info = match decoded {
        Ok(info) => info,
        Err(error) => return assert!(error.index().is_some_and(|index| index <= words.len())),
    };
    let encoded = info.to_builder().build(info.generation()).expect("what decodes encodes");
    assert_eq!(encoded.words(), words.to_vec());
    check_accessors(info);
    for &generation in Generation::ALL {
        check_conversion(info, generation);
    }
}

fn check_accessors(info: ShapeInfo<'_>) {
    assert!(info.rank() <= ShapeInfo::MAX_RANK);
    assert_eq!((info.shape().len(), info.strides().len()), (info.rank(), info.rank()));
    let product = info
        .shape()
        .iter()
        .try_fold(1_u64, |product, extent| product.checked_mul(extent.try_into().ok()?));
    assert_eq!(Some(info.length()), product);
    assert_eq!(info.is_scalar(), info.length() == 1);
    assert_eq!(info.rank() == 2, info.is_matrix() || (info.is_vector() && info.rank() != 1));
    assert!(info.is_vector() || !(info.is_row_vector() || info.is_column_vector()));
    assert!(info.dtype().is_none() || info.type_name().is_some());
    assert!(info.explain().to_string().lines().count() > info.words().len());

    let (ews, suggested) = (info.computed_ews(), info.computed_order());
    let Ok(layout) = info.to_layout() else { return };
    assert_eq!(layout.shape().element_count() as u64, info.element_count());
    assert!(suggested != OrderCode::Any || layout.is_contiguous(Order::C));
    let walk = if info.order() == OrderCode::Fortran { layout.transpose() } else { layout };
    for (step, position) in (0..64).zip(walk.positions()).filter(|_| ews > 0) {
        assert_eq!(position as i64, info.offset() + step * ews);
    }
}

fn check_conversion(info: ShapeInfo<'_>, generation: Generation) {
    let dtype = (generation == Typed).then_some(DType::F32);
    let Ok(converted) = info.to_builder().dtype(dtype).build(generation) else {
        return;
    };
    let converted = converted.view();
    let facts = |it: ShapeInfo<'_>| (it.offset(), it.ews().max(0), it.order(), it.element_count());
    assert_eq!(facts(converted), facts(info));
    assert_eq!((converted.shape(), converted.strides()), (info.shape(), info.strides()));
    assert!(converted.flags().contains(info.flags()));
}

fn seeds() -> Vec<Vec<u8>> {
    let builders = [
        Builder::new(&[]),
        Builder::new(&[]).six_word_scalar(true),
        Builder::new(&[]).flags(Flags::EMPTY),
        Builder::new(&[7]).offset(3),
        Builder::new(&[2, 0, 3]),
        Builder::new(&[1, 149]),
        Builder::new(&[2, 3, 4, 5]).order(Order::Fortran),
        Builder::new(&[3, 77, 10]).strides(&[1, 30, 3]),
        Builder::new(&[1; ShapeInfo::MAX_RANK]),
    ];
    let mut seeds = Vec::new();
    for builder in builders {
        let typed = builder.clone().dtype(DType::U8).build(Typed);
        for buffer in [builder.build(Int32), builder.build(Long), typed].into_iter().flatten() {
            let wide = u8::from(buffer.view().generation() != Int32);
            for (form, order) in [wide, wide | 2].into_iter().zip(BYTE_ORDERS) {
                seeds.push([vec![form], buffer.to_bytes(order)].concat());
            }
        }
    }
    seeds
}
