use std::io::{self, BufRead};

use ndcast_compression::Algorithm::{self, Float8, Float16, Gzip, Int8, Noop, UInt8};
use ndcast_compression::{Codec, Decode, Descriptor, Encode, Overflow, Registry};
use ndcast_dtype::DType::{self, F32, I32};
use ndcast_io::Format::{Nd4j, Nd4jSerde};
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, OpenOptions};
use ndcast_shape_info::Generation::{self, Int32, Long, Typed};
use ndcast_tensor::{Tensor, TensorView};

use super::*;
use crate::layouts::{convert, listing, round_trip_dtypes, tensor_of, write};

pub(super) fn options(
    generation: Generation,
    algorithm: impl Into<Option<Algorithm>>,
) -> ConvertOptions {
    let options = ConvertOptions::new().generation(generation);
    algorithm.into().into_iter().fold(options, ConvertOptions::compression)
}

fn floats(values: &[f32]) -> Checkpoint<'_> {
    let view = TensorView::from_slice(ndcast_shape::Shape::new([1, values.len()]).unwrap(), values)
        .unwrap();
    Checkpoint::from_tensors([("w", view)]).unwrap()
}

#[test]
fn each_generation_round_trips_its_own_dtypes() {
    let dtypes = [
        (Typed, "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 bf16 f32 f64"),
        (Long, "i32 i64 f16 f32 f64"),
        (Int32, "i32 f16 f32 f64"),
    ];
    for format in [Nd4j, Nd4jSerde] {
        for (generation, expected) in dtypes {
            for algorithm in [None, Some(Gzip)] {
                assert_eq!(round_trip_dtypes(&options(generation, algorithm), format), expected);
            }
        }
        assert_eq!(round_trip_dtypes(&options(Typed, Noop), format), dtypes[0].1);
    }
}

#[test]
fn files_are_laid_out_as_nd4j_lays_them() {
    let written = |options: ConvertOptions, format| {
        convert(&floats(&[1.0, -2.0]), &options.overflow(Overflow::Native), format).unwrap().0
    };
    let words = |extras| [2, 1, 2, 1, 1, extras, 1, 99];
    let elements = [0x3f80_0000, 0xc000_0000];
    for (generation, mode, extras) in [(Typed, TYPED, F32_BITS), (Long, LONG, 0), (Int32, INT32, 0)]
    {
        let (shape, typed) = (shape_record(mode, &words(extras)), generation == Typed);
        let plain = record(mode, 2, "FLOAT", &be32(&elements));
        assert_eq!(written(options(generation, None), Nd4j), bytes![shape, plain]);
        let info = if generation == Int32 { le32(&words(0)) } else { le64(&words(extras)) };
        assert_eq!(
            written(options(generation, None), Nd4jSerde),
            bytes![le32(&[2, 1]), info, le32(&elements)]
        );
        let (ordinal, dtype) = if typed { (10, le32(&[1])) } else { (4, vec![]) };
        let head = bytes![le32(&[2, ordinal]), info];
        let noop = bytes![head, le32(&[0, 5]), le64(&[8, 8, 2, 4]), dtype, le32(&elements)];
        assert_eq!(written(options(generation, Noop), Nd4jSerde), noop);

        if !typed {
            let lossy = compressed("UINT8", [2, 8, 2], None, &[1, 0]);
            assert_eq!(written(options(generation, UInt8), Nd4j), bytes![shape, lossy]);
            let lossy = bytes![head, le32(&[1, 3]), le64(&[8, 2, 2, 4]), [1, 0xfe]];
            assert_eq!(written(options(generation, Int8), Nd4jSerde), lossy);
        }
    }
    assert_eq!(written(ConvertOptions::new(), Nd4j), written(options(Typed, None), Nd4j));
}

#[test]
fn a_view_is_saved_as_its_own_elements() {
    let grid: Vec<u8> = (1..=9).collect();
    let layout = ndcast_shape::Layout::new(ndcast_shape::Shape::new([2, 2]).unwrap(), &[3, 1], 4);
    let corner = TensorView::new(DType::U8, layout.unwrap(), &grid).unwrap();
    let checkpoint = Checkpoint::from_tensors([("w", corner)]).unwrap();
    let shape = shape_record(TYPED, &[2, 2, 2, 2, 1, U8_BITS, 1, 99]);
    let expected = bytes![shape, record(TYPED, 4, "UBYTE", &[5, 6, 8, 9])];
    assert_eq!(convert(&checkpoint, &ConvertOptions::new(), Nd4j).unwrap().0, expected);
}

#[test]
fn a_lossy_codec_follows_the_conversions_rules() {
    let checkpoint = floats(&[0.001, 100.0]);
    let run = |options: ConvertOptions| options.plan(&checkpoint, Nd4j).unwrap().to_vec();
    let (file, report) = run(options(Long, Float8).overflow(Overflow::Saturate)).unwrap();
    assert!(file.ends_with(&[0, 0x6f]));
    assert_eq!((report.total_losses().overflowed(), report.total_losses().vanished()), (1, 1));

    let error = run(options(Long, Float8).overflow(Overflow::Error)).unwrap_err();
    assert_eq!((error.kind(), error.index()), (ErrorKind::OutOfRange, Some(1)));
    let error = run(options(Long, Float16).exact(true)).unwrap_err();
    assert_eq!((error.kind(), error.index()), (ErrorKind::Inexact, Some(0)));
}

#[test]
fn gzip_gives_the_same_bytes_on_any_number_of_threads() {
    let tensor = tensor_of(F32, &[1000, 700]);
    let file = |threads| write(&tensor, &options(Typed, Gzip).threads(threads), Nd4j).unwrap().0;
    assert!(file(1) == file(3));
}

#[test]
fn what_cannot_be_written_is_refused_by_the_plan() {
    let kind = |tensor: Tensor, options: ConvertOptions, format| {
        let checkpoint = Checkpoint::from_tensors([("w", tensor.view())]).unwrap();
        options.plan(&checkpoint, format).unwrap_err().kind()
    };
    assert_eq!(kind(tensor_of(I32, &[2]), options(Long, Int8), Nd4j), ErrorKind::Unsupported);
    assert_eq!(kind(tensor_of(F32, &[0]), options(Long, None), Nd4j), ErrorKind::Unsupported);
    assert_eq!(kind(tensor_of(F32, &[1; 33]), options(Typed, None), Nd4j), ErrorKind::Unsupported);
    assert_eq!(
        kind(tensor_of(F32, &[2]), options(Typed, Algorithm::Custom), Nd4j),
        ErrorKind::Options
    );
    assert_eq!(
        kind(tensor_of(F32, &[2]), options(Typed, Gzip), ndcast_io::Format::Npy),
        ErrorKind::Options
    );
}

/// Inverts each byte.
struct Invert;

impl Codec for Invert {
    fn name(&self) -> &str {
        "Invert"
    }

    fn is_lossy(&self) -> bool {
        false
    }

    fn encoder(&self, _: DType, _: u64) -> io::Result<Box<dyn Encode>> {
        Ok(Box::new(Self))
    }

    fn decoder(&self, _: &Descriptor) -> io::Result<Box<dyn Decode>> {
        Ok(Box::new(Self))
    }
}

impl Encode for Invert {
    fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()> {
        elements.iter().try_for_each(|byte| payload.write_all(&[!byte]))
    }
}

impl Decode for Invert {
    fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()> {
        payload.read_exact(elements)?;
        elements.iter_mut().for_each(|byte| *byte = !*byte);
        Ok(())
    }
}

#[test]
fn a_custom_codec_goes_into_a_stream_under_its_own_name() {
    let mut registry = Registry::new();
    registry.register(Invert).unwrap();
    let options = ConvertOptions::new().custom_compression(registry.clone(), "invert");
    let tensor = tensor_of(DType::U8, &[2]);
    assert_eq!(write(&tensor, &options, Nd4jSerde).unwrap_err().kind(), ErrorKind::Options);

    let (file, _) = write(&tensor, &options, Nd4j).unwrap();
    assert!(file.ends_with(&compressed("INVERT", [2, 2, 2], Some(6), &[0xff, 0xfe])));
    assert!(listing(&file)[0].contains("\"INVERT\", and no codec has that name"));
    let checkpoint = OpenOptions::new().registry(registry).open_bytes(&file).unwrap();
    assert_eq!(checkpoint.read("arr_0").unwrap().bytes(), [0, 1]);
}
