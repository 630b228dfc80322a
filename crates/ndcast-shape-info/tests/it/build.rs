use ndcast_shape_info::ErrorKind::{Extent, Length, Overflow, Rank, Unsupported};
use ndcast_shape_info::Generation::{Int32, Long, Typed};
use ndcast_shape_info::{
    Builder, ByteOrder, DType, Flags, Generation, Layout, Order, OrderCode, Shape, ShapeInfo, Words,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::fault;

#[track_caller]
fn built(builder: Builder, generation: Generation) -> Vec<i64> {
    builder.build(generation).unwrap().words().to_vec()
}

fn decoded(words: &[i64], generation: Generation) -> Builder {
    ShapeInfo::with_generation(words, generation).unwrap().to_builder()
}

#[test]
fn strides_that_disagree_with_the_order_are_kept() {
    let builder = Builder::new(&[2, 4]).strides(&[1, 2]).ews(1).order(OrderCode::C);
    let narrow = builder.clone().offset(0).build(Int32).unwrap().to_i32_words().unwrap();
    let wide = built(builder.dtype(DType::F64), Typed);
    assert_eq!(narrow, [2, 2, 4, 1, 2, 0, 1, 99]);
    assert_eq!(wide, [2, 2, 4, 1, 2, 16384, 1, 99]);
    for (words, dtype) in [(Words::from(&narrow), None), (Words::from(&wide), Some(DType::F64))] {
        let info = ShapeInfo::new(words).unwrap();
        assert!(info.shape() == [2, 4] && info.strides() == [1, 2]);
        assert_eq!(
            (info.ews(), info.order(), info.offset(), info.dtype()),
            (1, OrderCode::C, 0, dtype)
        );
        assert!(!info.is_vector());
    }
}

#[test]
fn defaults_are_those_of_nd4j() {
    let f32 = |shape: &[i64]| Builder::new(shape).dtype(DType::F32);
    assert_eq!(built(f32(&[1, 149]), Typed), [2, 1, 149, 1, 1, 8192, 1, 99]);
    assert_eq!(
        built(f32(&[2, 1, 3]).order(Order::Fortran), Typed),
        [3, 2, 1, 3, 1, 2, 2, 8192, 1, 102]
    );
    assert_eq!(built(f32(&[]), Typed), [0, 8192, 1, 99]);
    assert_eq!(built(f32(&[]).six_word_scalar(true), Typed), [0, 0, 1, 8192, 1, 99]);
    assert_eq!(built(f32(&[]).flags(Flags::EMPTY), Typed), [0, 8200, 1, 99]);
    assert_eq!(built(f32(&[0]), Typed), [1, 0, 0, 8200, 0, 99]);
    assert_eq!(built(f32(&[0, 3]), Typed), [2, 0, 3, 0, 0, 8200, 0, 99]);
}

#[test]
fn each_dtype_of_nd4j_reads_back_and_the_rest_are_refused() {
    let builds = |&&dtype: &&DType| match Builder::new(&[]).dtype(dtype).build(Typed) {
        Ok(buffer) => buffer.view().dtype() == Some(dtype),
        refused => {
            assert_eq!(fault(refused), (Unsupported, 1));
            false
        }
    };
    let names: Vec<_> = DType::ALL.iter().filter(builds).map(|dtype| dtype.name()).collect();
    assert_eq!(names.join(" "), "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 bf16 f32 f64");
}

#[test]
fn bad_fields_name_their_word() {
    assert_eq!(fault(Builder::new(&[1; 33]).build(Long)), (Rank, 0));
    assert_eq!(fault(Builder::new(&[2, -3]).build(Long)), (Extent, 2));
    assert_eq!(fault(Builder::new(&[2, 3]).strides(&[1]).build(Long)), (Length, 3));
    assert_eq!(fault(Builder::new(&[1 << 40; 3]).build(Long)), (Overflow, 2));
    assert_eq!(fault(Builder::new(&[1 << 31]).build(Long).unwrap().to_i32_words()), (Overflow, 1));
}

#[test]
fn no_element_wise_stride_is_translated_between_generations() {
    let (old, new) = ([2, 2, 3, 6, 1, 0, -1, 99], [2, 2, 3, 6, 1, 8192, 0, 99]);
    assert_eq!(built(decoded(&old, Int32), Long), old);
    assert_eq!(built(decoded(&old, Long).dtype(DType::F32), Typed), new);
    assert_eq!(built(decoded(&new, Typed).dtype(None), Int32), old);
}

#[test]
fn a_conversion_that_would_lose_something_is_refused() {
    let refused = |builder: Builder, to| fault(builder.build(to));
    assert_eq!(refused(decoded(&[1, 2, 1, 7, 1, 99], Int32), Long), (Unsupported, 3));
    assert_eq!(refused(decoded(&[1, 2, 1, 0, 1, 99], Long), Typed), (Unsupported, 3));
    assert_eq!(refused(decoded(&[1, 2, 1, 8192, 1, 99], Typed), Long), (Unsupported, 3));
    assert_eq!(refused(decoded(&[1, 1 << 31, 1, 0, 1, 99], Long), Int32), (Overflow, 1));
    assert_eq!(
        refused(decoded(&[1, 0, 0, 8200, 0, 99], Typed).dtype(None), Long),
        (Unsupported, 1)
    );
    assert_eq!(refused(decoded(&[0, 8200, 1, 99], Typed).dtype(None), Int32), (Unsupported, 1));
    assert_eq!(refused(decoded(&[0, 8192 | 16, 1, 99], Typed).dtype(None), Long), (Unsupported, 1));
    // This was f32 to its writer, and would be f64 if its bits were copied.
    let empty = decoded(&[0, 16392, 1, 99], Long);
    assert_eq!(refused(empty.clone(), Typed), (Unsupported, 1));
    assert_eq!(built(empty.dtype(DType::F32), Typed), [0, 8200, 1, 99]);
}

#[test]
fn new_strides_renew_a_decoded_element_wise_stride() {
    assert_eq!(built(decoded(&[1, 4, 1, 0, 1, 99], Long).strides(&[3]), Long), [1, 4, 3, 0, 3, 99]);
}

#[test]
fn a_layout_survives_the_round_trip() {
    let square = Layout::contiguous(Shape::new([3, 3]).unwrap(), Order::C);
    let corner = square.slice(0, 1..).unwrap().slice(1, 1..).unwrap();
    let buffer = Builder::from_layout(&corner).build(Int32).unwrap();
    assert_eq!(buffer.words(), [2, 2, 2, 3, 1, 4, -1, 99]);
    assert_eq!(buffer.view().to_layout(), Ok(corner.clone()));
    assert_eq!(fault(Builder::from_layout(&corner).build(Long)), (Unsupported, 5));
}

fn buffers() -> impl Strategy<Value = Vec<i64>> {
    let word = || prop_oneof![-2..9_i64, any::<i32>().prop_map(i64::from), any::<i64>()];
    let tail = (word(), word(), select(vec![97, 99, 102]));
    (vec((0..6_i64, word()), 0..8), vec(word(), 2), any::<bool>(), tail).prop_map(
        |(axes, filler, padded, tail)| {
            let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            let filler = if padded && shape.is_empty() { filler } else { vec![] };
            [vec![shape.len() as i64], shape, strides, filler, vec![tail.0, tail.1, tail.2]]
                .concat()
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn decoding_then_encoding_gives_the_same_words(words in buffers()) {
        prop_assert!(ShapeInfo::with_generation(&words, Typed).is_ok());
        for &generation in Generation::ALL {
            let Ok(info) = ShapeInfo::with_generation(&words, generation) else { continue };
            let buffer = info.to_builder().build(generation)?;
            prop_assert_eq!(buffer.words(), &words);
            let read = if generation == Int32 { Words::from_i32_bytes } else { Words::from_i64_bytes };
            let bytes = buffer.to_bytes(ByteOrder::Big);
            prop_assert_eq!(read(&bytes, ByteOrder::Big)?, info.words());
        }
    }
}
