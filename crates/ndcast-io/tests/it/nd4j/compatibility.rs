//! What is written is a file that some ND4J reads.

use ndcast_compression::Algorithm::{self, Float8, Float16, Gzip, Int8, Int16, Noop, UInt8};
use ndcast_dtype::DType::{BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use ndcast_io::Format::{Nd4j, Nd4jSerde};
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind};
use ndcast_shape_info::Generation::{Int32, Long, Typed};
use ndcast_tensor::{Layout, Shape, TensorView};

use super::writing::options;
use crate::layouts::{tensor_of, write};
use crate::support::assert_fails;

const LOSSY: [Algorithm; 5] = [Float8, Float16, Int8, Int16, UInt8];
const MATRIX: &[usize] = &[2, 2];
const EMPTY: &[usize] = &[2, 0];

#[test]
fn a_lossy_codec_is_written_in_the_long_generation_by_default() {
    let tensor = tensor_of(F32, MATRIX);
    let streams = LOSSY.map(|algorithm| (algorithm, Nd4j));
    for (algorithm, format) in streams.into_iter().chain([(Float16, Nd4jSerde)]) {
        let by_default = write(&tensor, &ConvertOptions::new().compression(algorithm), format);
        assert_eq!(by_default.unwrap(), write(&tensor, &options(Long, algorithm), format).unwrap());
    }
}

#[test]
fn a_lossy_codec_is_refused_where_no_nd4j_reads_it() {
    let matrix = tensor_of(F32, MATRIX);
    for algorithm in LOSSY {
        let typed = write(&matrix, &options(Typed, algorithm), Nd4j);
        assert_fails(typed, ErrorKind::Options, "would read the long generation");

        let by_default = ConvertOptions::new().compression(algorithm);
        let bf16 = write(&tensor_of(BF16, MATRIX), &by_default, Nd4j);
        let error = assert_fails(bf16, ErrorKind::MissingDType, "beta3, which has no bf16");
        assert_eq!(error.suggested_dtype(), Some(F32));
        write(&tensor_of(BF16, MATRIX), &by_default.clone().to(F32), Nd4j).unwrap();

        let empty = write(&tensor_of(F32, EMPTY), &by_default, Nd4j);
        assert_fails(empty, ErrorKind::Unsupported, "has no empty arrays");
    }
    let typed = write(&matrix, &options(Typed, Float16), Nd4jSerde);
    assert_fails(typed, ErrorKind::Options, "would read the long generation");
    for generation in [Int32, Long, Typed] {
        let uint8 = write(&matrix, &options(generation, UInt8), Nd4jSerde);
        assert_fails(uint8, ErrorKind::Options, "would read UINT8 from a stream");
    }
}

#[test]
fn noop_that_nd4j_would_misread_means_no_compression() {
    let cases = [
        (Nd4j, Typed, F32, MATRIX),
        (Nd4j, Long, F32, MATRIX),
        (Nd4j, Int32, I32, MATRIX),
        (Nd4jSerde, Typed, F64, MATRIX),
        (Nd4jSerde, Long, I32, MATRIX),
        (Nd4jSerde, Typed, I64, MATRIX),
        (Nd4jSerde, Typed, F32, EMPTY),
    ];
    for (format, generation, dtype, extents) in cases {
        let tensor = tensor_of(dtype, extents);
        let written = |algorithm| write(&tensor, &options(generation, algorithm), format).unwrap();
        assert_eq!(written(Some(Noop)), written(None), "{format} {generation} {dtype}");
    }
}

#[test]
fn binary_serde_has_gzip_exactly_where_nd4j_would_misread_it_plain() {
    let cases = [
        (Typed, &[I64, Bool, BF16, U16, U32, U64][..], MATRIX, Some("GZIP")),
        (Typed, &[F32, U8], EMPTY, Some("GZIP")),
        (Typed, &[F16, F32, F64, I8, U8, I16, I32], MATRIX, None),
        (Long, &[F16, I64], MATRIX, Some("GZIP")),
        (Long, &[F32, F64, I32], MATRIX, None),
        (Int32, &[F16], MATRIX, Some("GZIP")),
        (Int32, &[F32, F64, I32], MATRIX, None),
    ];
    for (generation, dtypes, extents, compression) in cases {
        for &dtype in dtypes {
            let tensor = tensor_of(dtype, extents);
            let (file, _) = write(&tensor, &options(generation, None), Nd4jSerde).unwrap();
            let written = Checkpoint::from_bytes(&file).unwrap();
            assert_eq!(written.entries()[0].compression(), compression, "{generation} {dtype}");
        }
    }
}

#[test]
fn binary_serde_of_2_gib_is_refused() {
    let plan = |len: usize, format| {
        let layout = Layout::new(Shape::new([len]).unwrap(), &[0], 0).unwrap();
        let view = TensorView::new(U8, layout, &[0]).unwrap();
        let checkpoint = Checkpoint::from_tensors([("w", view)]).unwrap();
        ConvertOptions::new().plan(&checkpoint, format).map(|plan| plan.output_len())
    };
    let longest = i32::MAX as usize - 56;
    assert_eq!(plan(longest, Nd4jSerde).unwrap(), Some(i32::MAX as u64));
    assert_fails(plan(longest + 1, Nd4jSerde), ErrorKind::Unsupported, "2 GiB");
    plan(longest + 1, Nd4j).unwrap();
}

#[test]
fn the_plan_warns_only_to_say_which_nd4j_reads_the_file() {
    let cases = [
        (Nd4j, Typed, None, BF16, EMPTY, ""),
        (Nd4j, Typed, Some(Gzip), I64, MATRIX, ""),
        (Nd4j, Typed, Some(Noop), F32, MATRIX, ""),
        (Nd4j, Int32, None, F32, MATRIX, ""),
        (Nd4jSerde, Typed, Some(Gzip), BF16, EMPTY, ""),
        (Nd4jSerde, Typed, Some(Noop), F32, MATRIX, ""),
        (Nd4jSerde, Typed, Some(Noop), F64, MATRIX, ""),
        (Nd4jSerde, Typed, None, I64, MATRIX, ""),
        (Nd4j, Long, Some(Float16), F32, MATRIX, "only ND4J 1.0.0-beta2 and beta3"),
        (Nd4j, Int32, Some(Gzip), F32, MATRIX, "only ND4J 0.6.0 to 1.0.0-beta3"),
        (Nd4jSerde, Long, None, F32, MATRIX, "only ND4J 1.0.0-beta2 and beta3"),
        (Nd4jSerde, Int32, None, F32, MATRIX, "only ND4J 0.9.0 to 1.0.0-beta can"),
        (Nd4j, Long, None, F64, MATRIX, "f32 unless set"),
        (Nd4j, Int32, None, F32, &[2], "0.9.1 cannot read an array of rank 1"),
    ];
    for (format, generation, algorithm, dtype, extents, words) in cases {
        let (_, all) =
            write(&tensor_of(dtype, extents), &options(generation, algorithm), format).unwrap();
        let warnings: String = all.lines().filter(|line| line.contains("ND4J")).collect();
        assert!(
            warnings.contains(words) && warnings.is_empty() == words.is_empty(),
            "{words}: {warnings}"
        );
    }
}
