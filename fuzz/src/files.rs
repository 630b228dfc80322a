//! The properties that hold for a file of any format, and files to start from.

use std::io::{Cursor, Write};

use ndcast_dtype::DType;
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format, Overflow};
use ndcast_shape::{Order, Shape};
use ndcast_tensor::Tensor;

use crate::assert_refusal_is_justified;

/// Files that expand to more are only listed, to keep the fuzzer quick.
const MAX_READ: u64 = 1 << 18;

/// Whatever opens as `format` gives the tensors that it lists, or an error. If it gives them all,
/// writing them in that format and reading them again changes nothing, or is refused for a
/// reason that the file shows.
pub fn check_file(data: &[u8], format: Format) {
    let checkpoint = match Checkpoint::from_bytes(data) {
        Ok(checkpoint) => checkpoint,
        Err(error) => return assert_ne!(error.kind(), ErrorKind::Io, "{error}"),
    };
    if checkpoint.format() != Some(format) || checkpoint.storage_len() > MAX_READ {
        return;
    }
    let Some(before) = tensors(&checkpoint) else {
        return;
    };
    let target = if format.is_writable() { format } else { Format::Safetensors };
    let everything = ConvertOptions::new().only("*");
    let options = if checkpoint.networks().is_empty() { ConvertOptions::new() } else { everything };
    let plan = match options.plan(&checkpoint, target) {
        Ok(plan) => plan,
        Err(error) => return assert_refusal_is_justified(&checkpoint, target, &error),
    };
    let (file, _) = plan.to_vec().expect("what was read and planned is written");
    assert!(plan.output_len().is_none_or(|len| len == file.len() as u64));
    let rewritten = Checkpoint::from_bytes(&file).expect("what was written opens");
    assert_eq!(rewritten.format(), Some(target));
    assert_eq!(tensors(&rewritten), Some(before));
}

/// Each entry's dtype, shape and bytes, if all can be read.
fn tensors(checkpoint: &Checkpoint<'_>) -> Option<Vec<(DType, Shape, Vec<u8>)>> {
    let read = |entry: &ndcast_io::Entry| {
        let tensor = checkpoint.read(entry.key()).ok()?;
        assert_eq!((Some(tensor.dtype()), tensor.shape()), (entry.dtype(), entry.shape()));
        assert_eq!(Some(tensor.bytes().len() as u64), entry.storage_len());
        Some((tensor.dtype(), tensor.shape().clone(), tensor.bytes().to_vec()))
    };
    // One that fails must not hide those after it.
    let all: Vec<_> = checkpoint.entries().iter().map(read).collect();
    all.into_iter().collect()
}

/// An archive of these members, each stored with its right CRC.
pub fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Small files that the format's writer makes under `options`: one for each of some tensors, and
/// one of them all, as far as the format holds them.
pub fn sample_files(format: Format, options: &ConvertOptions) -> Vec<Vec<u8>> {
    let kinds: [(DType, &[usize]); 5] = [
        (DType::F32, &[2, 3]),
        (DType::F64, &[]),
        (DType::I32, &[2, 1, 2]),
        (DType::F16, &[0, 2]),
        (DType::Bool, &[3]),
    ];
    let tensors = kinds.map(|(dtype, extents)| {
        let shape = Shape::new(extents).unwrap();
        let bytes = vec![1; dtype.storage_len(shape.element_count()).unwrap()];
        Tensor::from_bytes(dtype, shape, Order::C, bytes).unwrap()
    });
    let write = |tensors: &[Tensor]| {
        let named = tensors.iter().map(|tensor| (tensor.dtype().name(), tensor.view()));
        let checkpoint = Checkpoint::from_tensors(named).unwrap();
        // The values are tiny, and a lossy algorithm makes them zero.
        let options = options.clone().overflow(Overflow::Native);
        Some(options.plan(&checkpoint, format).ok()?.to_vec().unwrap().0)
    };
    tensors.chunks(1).chain([&tensors[..]]).filter_map(write).collect()
}

/// As [`sample_files`], in each of ND4J's generations and under each of its algorithms; then the
/// forms that are read but not written.
pub fn nd4j_files(format: Format) -> Vec<Vec<u8>> {
    let mut files = Vec::new();
    for &generation in ndcast_shape_info::Generation::ALL {
        let options = ConvertOptions::new().generation(generation);
        files.extend(sample_files(format, &options));
        for &algorithm in ndcast_compression::Algorithm::ALL {
            files.extend(
                sample_files(format, &options.clone().compression(algorithm)).into_iter().take(1),
            );
        }
    }
    let is_wanted = |file: &&[u8]| Checkpoint::from_bytes(file).unwrap().format() == Some(format);
    files.extend(READ_ONLY_ND4J.iter().copied().filter(is_wanted).map(Vec::from));
    files
}

macro_rules! released {
    ($($name:literal),* $(,)?) => {
        &[$(include_bytes!(concat!("../../crates/ndcast-cli/tests/released/0.2.0/files/", $name))),*]
    };
}

/// Files that a release wrote, and that no ND4J reads.
const READ_ONLY_ND4J: &[&[u8]] = released![
    "noop.nd4j",
    "long-noop.nd4j",
    "typed-float8.nd4j",
    "typed-float16.nd4j",
    "typed-int8.nd4j",
    "typed-int16.nd4j",
    "typed-uint8.nd4j",
    "typed-float8-of-bf16.nd4j",
    "typed-float16.serde",
    "long-uint8.serde",
    "noop-f64.serde",
    "plain-bool.serde",
    "plain-empty.serde",
    "plain-i64.serde",
];
