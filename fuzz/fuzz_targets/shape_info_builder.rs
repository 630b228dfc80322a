//! Whatever the builder accepts decodes to the fields that it was given.

#![no_main]

use ndcast_fuzz::Input;
use ndcast_shape_info::{Builder, DType, Flags, Generation, OrderCode, ShapeInfo};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    let mut input = Input(data);
    let (generation, order) = (input.pick(Generation::ALL), input.pick(OrderCode::ALL));
    let dtype =
        input.byte().checked_sub(1).and_then(|index| DType::ALL.get(usize::from(index)).copied());
    let (offset, flags) = (input.integer(), Flags::from_bits(input.integer().cast_unsigned()));
    let (rank, options) = (input.below(ShapeInfo::MAX_RANK + 3), input.byte());
    let shape: Vec<_> = (0..rank).map(|_| input.integer()).collect();
    let strides = (options & 1 != 0).then(|| Vec::from_iter((0..rank).map(|_| input.integer())));
    let ews = (options & 2 != 0).then(|| input.integer());

    let mut builder = Builder::new(&shape).order(order).dtype(dtype).offset(offset).flags(flags);
    builder = builder.six_word_scalar(options & 4 != 0);
    if let Some(strides) = &strides {
        builder = builder.strides(strides);
    }
    if let Some(ews) = ews {
        builder = builder.ews(ews);
    }
    let buffer = match builder.build(generation) {
        Ok(buffer) => buffer,
        Err(error) => return assert!(error.index().is_some()),
    };

    let info = ShapeInfo::with_generation(buffer.words(), generation).expect("what builds decodes");
    assert_eq!(
        (info.shape().to_vec(), info.order(), info.offset()),
        (shape.clone(), order, offset)
    );
    assert_eq!(info.flags(), if shape.contains(&0) { flags | Flags::EMPTY } else { flags });
    assert_eq!(info.dtype(), dtype.filter(|_| !flags.contains(Flags::COMPRESSED)));
    assert_eq!(info.ews(), ews.unwrap_or(info.computed_ews()));
    match strides {
        Some(strides) => assert_eq!(info.strides().to_vec(), strides),
        None => assert!(info.is_empty() || info.computed_ews() == 1),
    }
    if let Ok(layout) = info.to_layout()
        && let Ok(rebuilt) = Builder::from_layout(&layout).dtype(dtype).build(generation)
    {
        assert_eq!(rebuilt.view().to_layout(), Ok(layout));
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let dtypes = 0..=DType::ALL.len() as u8;
    let typed = dtypes.map(|dtype| vec![2, 1, dtype, 0, 0, 3, 0, 2, 3, 4]);
    typed.chain([vec![0, 0, 0, 5, 0, 2, 3, 2, 4, 1, 2, 1], vec![1, 0, 0, 0, 8, 0, 0]]).collect()
}
