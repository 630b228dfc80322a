//! Whatever the planner accepts is written at the planned size, is recognised as its format, and
//! holds the planned tensors under the planned names.

#![no_main]

use ndcast_dtype::DType;
use ndcast_fuzz::Input;
use ndcast_io::{Checkpoint, ConvertOptions, Format, Overflow, Plan, PlannedTensor};
use ndcast_shape::{Order, Shape};
use ndcast_tensor::Tensor;

ndcast_fuzz::target!(check, seeds);

/// Pieces of names and globs that mean something to the planner or to some format.
const PIECES: &[&str] = &[
    "w",
    "_1",
    "arr_0",
    "arg:",
    "weight",
    "_scale",
    ".npy",
    "/",
    "\\",
    "..",
    "\0",
    "\n",
    "{",
    "\"",
    "😀",
    "*",
    "?",
    "[",
    "]",
    "__metadata__",
    "configuration.json",
    "coefficients.bin",
];

fn text(input: &mut Input<'_>) -> String {
    (0..input.below(4)).map(|_| input.pick(PIECES)).collect()
}

fn tensor(input: &mut Input<'_>) -> Tensor {
    let dtype = input.pick(DType::ALL);
    let extents: Vec<usize> = (0..input.below(4)).map(|_| input.below(4)).collect();
    let shape = Shape::new(extents).unwrap();
    let (first, len) = (input.byte(), dtype.storage_len(shape.element_count()).unwrap());
    let bytes = (0..len).map(|at| first.wrapping_mul(at as u8 | 1)).collect();
    let order = if dtype.bits() == 4 { Order::C } else { input.pick(&[Order::C, Order::Fortran]) };
    Tensor::from_bytes(dtype, shape, order, bytes).unwrap()
}

fn options(input: &mut Input<'_>) -> ConvertOptions {
    let lenient = ConvertOptions::new().overflow(Overflow::Native);
    (0..input.below(4)).fold(lenient, |options, _| match input.below(10) {
        0 => options.only(text(input)),
        1 => options.drop(text(input)),
        2 => options.keep(text(input)),
        3 => options.cast(text(input)),
        4 => options.strip_prefix(text(input)),
        5 => options.metadata(text(input), text(input)),
        7 => options.rename(text(input), text(input)),
        8 => options.transpose(text(input)),
        9 => options.max_shard_size(input.byte().into()),
        _ => options.to(input.pick(DType::ALL)),
    })
}

fn check(data: &[u8]) {
    let input = &mut Input(data);
    let format = input.pick(Format::ALL);
    let tensors: Vec<_> = (0..input.below(5)).map(|_| (text(input), tensor(input))).collect();
    let source =
        Checkpoint::from_tensors(tensors.iter().map(|(name, tensor)| (name, tensor.view())))
            .unwrap();
    let plan = match options(input).plan(&source, format) {
        Ok(plan) if format == Format::SafetensorsShards => return check_shards(&source, &plan),
        Ok(plan) => plan,
        Err(_) => return,
    };

    let (file, _) = plan.to_vec().unwrap();
    // BinarySerde is compressed where ND4J would misread it plain.
    assert!(plan.output_len().map_or(format == Format::Nd4jSerde, |len| len == file.len() as u64));
    let written = Checkpoint::from_bytes(&file).unwrap();
    assert_eq!(written.format(), Some(format));
    assert_eq!(written.entries().len() + plan.dropped().count(), tensors.len());
    for (planned, entry) in plan.tensors().zip(written.entries()) {
        assert_eq!((entry.name(), entry.dtype()), (planned.name(), Some(planned.dtype())));
        check_tensor(&source, &planned, &written.read(entry.key()).unwrap());
    }
}

fn check_shards(source: &Checkpoint<'_>, plan: &Plan<'_>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    plan.save(&path).unwrap();
    for planned in plan.tensors() {
        let shard = Checkpoint::open(path.join(planned.file())).unwrap();
        check_tensor(source, &planned, &shard.read(planned.name().unwrap()).unwrap());
    }
    assert_eq!(plan.tensors().count() + plan.dropped().count(), source.entries().len());
}

fn check_tensor(source: &Checkpoint<'_>, planned: &PlannedTensor<'_>, written: &Tensor) {
    let stored = source.read(planned.source().key()).unwrap();
    let cast = stored.view().cast(planned.dtype()).unwrap();
    assert_eq!((written.dtype(), written.shape()), (planned.dtype(), planned.shape()));
    if !planned.is_transposed() {
        return assert_eq!((written.shape(), written.bytes()), (cast.shape(), cast.bytes()));
    }
    let &[ref leading @ .., rows, cols] = cast.shape().extents() else {
        panic!("what is transposed has two axes");
    };
    assert_eq!(written.shape().extents(), [leading, &[cols, rows]].concat());
    for index in 0..cast.shape().element_count() {
        let (plane, row, col) = (index / cols / rows, index / cols % rows, index % cols);
        assert_eq!(element(written, (plane * cols + col) * rows + row), element(&cast, index));
    }
}

fn element(tensor: &Tensor, index: usize) -> Vec<u8> {
    match tensor.dtype().bits() as usize / 8 {
        0 => vec![tensor.bytes()[index / 2] >> (index % 2 * 4) & 0xf],
        size => tensor.bytes()[index * size..][..size].to_vec(),
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let formats = 0..Format::ALL.len() as u8;
    formats.map(|format| vec![format, 1, 1, 0, 20, 2, 2, 3, 7, 1, 1, 6, 21]).collect()
}
