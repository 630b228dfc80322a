use ndcast_shape_info::ErrorKind::{Extent, Layout, Length, Order, Overflow, Rank, Syntax};
use ndcast_shape_info::{
    ByteOrder, DType, Flags, Generation, OrderCode, Shape, ShapeInfo, ShapeInfoBuf, Words,
};

use crate::fault;

fn info(words: &[i64]) -> ShapeInfo<'_> {
    ShapeInfo::new(words).unwrap()
}

#[test]
fn shape_and_strides_are_read() {
    let matrix = ShapeInfo::new(&[2, 5, 5, 5, 1, 0, 1, 99]).unwrap();
    assert_eq!((matrix.shape().to_vec(), matrix.strides().to_vec()), (vec![5, 5], vec![5, 1]));
    assert_eq!(
        (matrix.offset(), matrix.ews(), matrix.order(), matrix.length()),
        (0, 1, OrderCode::C, 25)
    );
    let cube = ShapeInfo::new(&[3, 5, 5, 5, 25, 5, 1, 0, 1, 99]).unwrap();
    assert_eq!((cube.shape().to_vec(), cube.strides().to_vec()), (vec![5, 5, 5], vec![25, 5, 1]));
}

#[test]
fn unaligned_bytes_of_either_width_and_order_read_alike() {
    let narrow = [2, 3, 4, -4, 1, 0, -1, 102];
    let wide = narrow.map(i64::from);
    let cases = [
        (ByteOrder::Little, narrow.map(i32::to_le_bytes), wide.map(i64::to_le_bytes)),
        (ByteOrder::Big, narrow.map(i32::to_be_bytes), wide.map(i64::to_be_bytes)),
    ];
    for (order, four, eight) in cases {
        let (four, eight) =
            ([&[0], four.as_flattened()].concat(), [&[0], eight.as_flattened()].concat());
        assert_eq!(
            ShapeInfo::new(Words::from_i32_bytes(&four[1..], order).unwrap()),
            ShapeInfo::new(&narrow)
        );
        assert_eq!(
            ShapeInfo::new(Words::from_i64_bytes(&eight[1..], order).unwrap()),
            Ok(info(&wide))
        );
        assert_eq!(fault(Words::from_i64_bytes(&eight, order)), (Length, 8));
    }
}

#[test]
fn the_generation_is_inferred_unless_named() {
    assert_eq!(ShapeInfo::new(&[1, 2, 1, 7, 1, 99]).unwrap().generation(), Generation::Int32);
    assert_eq!(info(&[1, 2, 1, 0, 1, 99]).generation(), Generation::Long);
    let words = [1, 2, 1, 8192, 1, 99];
    let read = |info: ShapeInfo<'_>| (info.generation(), info.dtype(), info.offset());
    assert_eq!(read(ShapeInfo::new(&words).unwrap()), (Generation::Typed, Some(DType::F32), 0));
    let named = |generation| read(ShapeInfo::with_generation(&words, generation).unwrap());
    assert_eq!(named(Generation::Int32), (Generation::Int32, None, 8192));
    assert_eq!(named(Generation::Long), (Generation::Long, None, 0));
}

#[test]
fn dtype_bits_are_read_in_the_order_of_nd4j() {
    let read = |extras: i64| {
        let words = [0, extras, 1, 99];
        (info(&words).dtype(), info(&words).type_name())
    };
    assert_eq!(read(8_421_376), (Some(DType::U8), Some("UBYTE")));
    assert_eq!(read(4096 | 2048), (Some(DType::F16), Some("HALF")));
    assert_eq!(read(524_288 | 32768), (Some(DType::Bool), Some("BOOL")));
    assert_eq!(read(1_048_576), (None, Some("UTF8")));
    assert_eq!(read(8192 | 4), (None, Some("COMPRESSED")));
}

#[test]
fn rank_zero_is_a_scalar_unless_flagged_empty() {
    for words in [&[0, 8192, 1, 99][..], &[0, 0, 1, 8192, 1, 99]] {
        let scalar = info(words);
        assert_eq!(
            (scalar.rank(), scalar.dtype(), scalar.element_count()),
            (0, Some(DType::F32), 1)
        );
        assert_eq!(scalar.to_layout().unwrap().shape(), &[]);
    }
    let empty = info(&[0, 131_080, 1, 99]);
    assert_eq!((empty.flags(), empty.length(), empty.element_count()), (Flags::EMPTY, 1, 0));
    assert_eq!(empty.to_layout().unwrap().shape(), &[0]);
    assert_eq!(info(&[2, 0, 3, 0, 0, 8200, 0, 99]).to_layout().unwrap().shape(), &[0, 3]);
}

#[test]
fn a_fault_names_its_word() {
    let refused = |words: &[i64]| fault(ShapeInfo::new(words));
    assert_eq!(refused(&[]), (Length, 0));
    assert_eq!(refused(&[-1, 0, 1, 99]), (Rank, 0));
    assert_eq!(refused(&[33; 70]), (Rank, 0));
    assert_eq!(refused(&[i64::MAX]), (Rank, 0));
    assert_eq!(refused(&[2, 5, 5, 5, 1, 0, 1]), (Length, 7));
    assert_eq!(refused(&[1, 5, 1, 0, 1, 99, 99]), (Length, 6));
    assert_eq!(refused(&[0, 0, 8192, 1, 99]), (Length, 4));
    assert_eq!(refused(&[2, 0, -1, 5, 1, 0, 1, 99]), (Extent, 2));
    assert_eq!(refused(&[1, 5, 1, 0, 1, 67]), (Order, 5));
    assert_eq!(refused(&[1, 5, 1, 0, 1, 99 + (1 << 32)]), (Order, 5));
    assert_eq!(refused(&[2, 1 << 32, 1 << 32, 1, 1, 0, 1, 99]), (Overflow, 2));
    let named = |words: &[i64]| fault(ShapeInfo::with_generation(words, Generation::Int32));
    assert_eq!(named(&[1, 5, 1 << 31, 0, 1, 99]), (Overflow, 2));
    assert_eq!(named(&[0, 0, 1, 0, 1, 99]), (Length, 4));
}

#[test]
fn the_highest_rank_is_read() {
    let words = [&[32][..], &[1; 64], &[8192, 1, 99]].concat();
    assert_eq!(info(&words).rank(), ShapeInfo::MAX_RANK);
}

#[test]
fn comparison_covers_the_whole_content() {
    let vector = info(&[1, 5, 1, 0, 1, 99]);
    assert!(vector.content_eq(&[1_i32, 5, 1, 0, 1, 99]));
    for other in [&[][..], &[1_i64, 5, 1], &[1, 5, 1, 0, 1, 102], &[1, 5, 1, 0, 1, 99, 0]] {
        assert!(!vector.content_eq(other));
    }
}

#[test]
fn predicates_answer_as_the_static_helpers() {
    let answers = |shape: &[i64]| {
        let words = [&[shape.len() as i64], shape, shape, &[0, 1, 99]].concat();
        let it = info(&words);
        [it.is_scalar(), it.is_vector(), it.is_row_vector(), it.is_column_vector(), it.is_matrix()]
            .map(u8::from)
    };
    assert_eq!(answers(&[]), [1, 0, 0, 0, 0]);
    assert_eq!(answers(&[1]), [1, 1, 1, 0, 0]);
    assert_eq!(answers(&[1, 1]), [1, 1, 1, 1, 0]);
    assert_eq!(answers(&[5, 1]), [0, 1, 0, 1, 0]);
    assert_eq!(answers(&[0, 5]), [0, 1, 0, 0, 0]);
    assert_eq!(answers(&[2, 5]), [0, 0, 0, 0, 1]);
    assert_eq!(answers(&[1, 1, 1]), [1, 0, 0, 0, 0]);
}

#[test]
fn the_element_wise_stride_is_recomputed_from_the_strides() {
    assert_eq!(info(&[2, 3, 4, 20, 5, 0, -1, 99]).computed_ews(), 5);
    assert_eq!(info(&[2, 3, 4, 1, 3, 0, 1, 99]).computed_ews(), -1);
    assert_eq!(info(&[2, 3, 4, 1, 3, 8192, 1, 99]).computed_ews(), 0);
    assert_eq!(info(&[3, 3, 1, 4, 2, 9, 6, 8192, 0, 102]).computed_ews(), 2);
    assert_eq!(info(&[2, 2, 2, 0, i64::MIN, 8192, 0, 99]).computed_ews(), 0);
}

#[test]
fn a_layout_follows_the_strides_and_not_the_order() {
    let layout = ShapeInfo::new(&[2, 2, 3, 1, 2, 4, -1, 99]).unwrap().to_layout().unwrap();
    assert_eq!(layout.positions().collect::<Vec<_>>(), [4, 6, 8, 5, 7, 9]);
    let reversed = info(&[1, 3, -1, 8192, -1, 99]);
    assert_eq!(fault(reversed.to_layout()), (Layout, 2));
    assert_eq!(reversed.to_layout_at(2).unwrap().positions().collect::<Vec<_>>(), [2, 1, 0]);
    assert_eq!(fault(info(&[1, 3, 1, 8200, 1, 99]).to_layout()), (Layout, 3));
}

#[test]
fn decoding_allocates_nothing() {
    let words = [&[32][..], &[1; 64], &[8192, 1, 99]].concat();
    let decode = || {
        let info = info(&words);
        assert_eq!((info.shape().iter().sum::<i64>(), info.computed_ews()), (32, 1));
        assert_eq!(info.dtype(), Some(DType::F32));
        assert!(ShapeInfo::new(&words[1..]).is_err());
    };
    assert_eq!(allocation_counter::measure(decode).count_total, 0);
}

#[test]
fn an_offset_with_a_dtype_bit_is_still_an_offset() {
    let read = |third_last: i32| {
        let words = [2, 1, 784, 784, 1, third_last, 1, 99];
        let text: ShapeInfoBuf = format!("{words:?}").parse().unwrap();
        let info = ShapeInfo::new(&words).unwrap();
        assert_eq!(text.view(), info);
        (info.generation(), info.dtype(), info.offset())
    };
    // Rows of an MNIST batch; two dtypes; an unsigned float; empty, but with elements; quantized.
    let rows = (1..2000).map(|row| row * 784);
    for offset in rows.chain([4096 | 2048, 1 << 23 | 8192, 8192 | 8, 3072]) {
        assert_eq!(read(offset), (Generation::Int32, None, offset.into()));
    }
    assert_eq!(read(2048), (Generation::Typed, Some(DType::BF16), 0));
    assert_eq!(read(8_421_376), (Generation::Typed, Some(DType::U8), 0));
    assert_eq!(read(1 << 25 | 8192), (Generation::Typed, Some(DType::F32), 0));
    let empty = ShapeInfo::new(&[2, 0, 3, 0, 0, 8200, 0, 99]).unwrap();
    assert_eq!(empty.dtype(), Some(DType::F32));
}

#[test]
fn words_iterate_and_compare_by_value() {
    let words = Words::from(&[3_i32, -1, 4]);
    assert_eq!(Vec::from_iter(&words), [3, -1, 4]);
    assert_eq!((words.into_iter().len(), words.into_iter().next_back()), (3, Some(4)));
    let values = vec![3_i64, -1, 4];
    assert!(words == values && words == values[..] && words == values.as_slice());
    assert!(words != values[..2] && words > Words::from(&values[..2]));
    assert!(words < Words::from(&[3_i64, 0]));
}

#[test]
fn an_order_is_made_from_its_letter() {
    let orders = ['c', 'F', 'a'].map(|letter| OrderCode::try_from(letter).unwrap());
    assert_eq!(orders, [OrderCode::C, OrderCode::Fortran, OrderCode::Any]);
    assert_eq!(OrderCode::try_from('ţ').unwrap_err().kind(), Syntax);
}

#[test]
fn a_shapes_error_converts_with_its_message() {
    let cause = Shape::new([usize::MAX]).unwrap_err();
    let error = ndcast_shape_info::Error::from(cause.clone());
    assert_eq!((error.kind(), error.to_string()), (Overflow, cause.to_string()));
}
