//! Under any `.metadata`, a distributed checkpoint reaches no file outside its folder, and each element of a
//! tensor comes from a chunk.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use ndcast_fuzz::{assert_refusal_is_justified, zip_of};
use ndcast_io::{Checkpoint, ConvertOptions, Format};

ndcast_fuzz::target!(check, seeds);

/// The extents of the chunks in each file.
const SHAPES: [&[u8]; 5] = [&[1, 3], &[2, 1], &[2, 2], &[3], &[]];

/// Holds the files `a` and `b`, whose elements are 1 and 2; `c` is beside it, and has 3.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    // Several processes may run this target at once.
    let folder = env::current_exe()
        .unwrap()
        .with_file_name(format!("distributed-files/{}/in", process::id()));
    fs::create_dir_all(&folder).unwrap();
    for (file, value) in [("a", 1), ("b", 2), ("../c", 3)] {
        fs::write(folder.join(file), SHAPES.map(|shape| saved(shape, value)).concat()).unwrap();
    }
    folder
});

fn check(data: &[u8]) {
    fs::write(FOLDER.join(".metadata"), data).unwrap();
    let Ok(checkpoint) = Checkpoint::open(&*FOLDER) else { return };
    if checkpoint.format() != Some(Format::PyTorchDistributed) {
        return;
    }
    for entry in checkpoint.entries().iter().filter(|entry| entry.dtype().is_some()) {
        let tensor = checkpoint.read(entry.key()).expect("the files are sound");
        assert_eq!(Some(tensor.bytes().len() as u64), entry.storage_len());
        assert!(tensor.bytes().iter().all(|value| matches!(value, 1 | 2)));
    }
    match ConvertOptions::new().plan(&checkpoint, Format::Safetensors) {
        Ok(plan) => assert_eq!(plan.output_len(), Some(plan.to_vec().unwrap().0.len() as u64)),
        Err(error) => assert_refusal_is_justified(&checkpoint, Format::Safetensors, &error),
    }
}

fn numbers(numbers: &[u8]) -> Vec<u8> {
    [&b"("[..], &Vec::from_iter(numbers.iter().flat_map(|&number| [b'K', number])), b"t"].concat()
}

fn text(text: &str) -> Vec<u8> {
    [&[b'U', text.len() as u8], text.as_bytes()].concat()
}

/// What `torch.save` writes of a tensor of `u8`, in Fortran order.
fn saved(shape: &[u8], value: u8) -> Vec<u8> {
    let strides = Vec::from_iter((0..shape.len()).map(|axis| shape[..axis].iter().product()));
    let start = b"ctorch._utils\n_rebuild_tensor\n((U\x07storagectorch\nByteStorage\nU\x010U\x03cpuK\x04tQK\0";
    let pickle = [&start[..], &numbers(shape), &numbers(&strides), b"tR."].concat();
    zip_of(&[("m/data.pkl", &pickle), ("m/data/0", &[value; 4])])
}

fn object(class: &str, state: &[u8]) -> Vec<u8> {
    [b"ctorch.distributed.checkpoint.metadata\n", class.as_bytes(), b"\n)\x81", state, b"b"]
        .concat()
}

fn dict<const N: usize>(pairs: [(&str, Vec<u8>); N]) -> Vec<u8> {
    [&b"}("[..], &pairs.map(|(key, value)| [text(key), value].concat()).concat(), b"u"].concat()
}

/// The metadata of one tensor. Each chunk is its start, the position of its extents in [`SHAPES`], and its file.
fn metadata(extents: &[u8], chunks: &[(&[u8], usize, &str)]) -> Vec<u8> {
    let offset =
        |end: usize| SHAPES[..end].iter().map(|shape| saved(shape, 1).len()).sum::<usize>();
    let int = |number: usize| [&b"M"[..], &(number as u16).to_le_bytes()].concat();
    let (mut boxes, mut records) = (b"(".to_vec(), b"(".to_vec());
    for &(start, at, file) in chunks {
        let (offset, len) = (int(offset(at)), int(offset(at + 1) - offset(at)));
        boxes.extend(object(
            "C",
            &dict([("offsets", numbers(start)), ("sizes", numbers(SHAPES[at]))]),
        ));
        records.extend(object("I", &dict([("fqn", text("model.w")), ("offset", numbers(start))])));
        records.extend(object(
            "S",
            &dict([("relative_path", text(file)), ("offset", offset), ("length", len)]),
        ));
    }
    boxes.push(b'l');
    records.push(b'd');
    let properties = object("P", b"ctorch\nuint8\n\x85");
    let tensor = dict([("properties", properties), ("size", numbers(extents)), ("chunks", boxes)]);
    let items = [
        ("model.w", object("TensorStorageMetadata", &tensor)),
        ("n", object("BytesStorageMetadata", b"}")),
    ];
    let paths = dict([("model.w", b"U\x05modelU\x01w\x86".to_vec())]);
    let fields = dict([
        ("state_dict_metadata", dict(items)),
        ("planner_data", paths),
        ("storage_data", records),
    ]);
    [b"\x80\x02", &object("Metadata", &fields)[..], b"."].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    vec![
        metadata(&[3, 3], &[(&[0, 0], 0, "a"), (&[1, 0], 1, "b"), (&[1, 1], 2, "./a")]),
        metadata(&[6], &[(&[3], 3, "a"), (&[0], 3, "b")]),
        metadata(&[], &[(&[], 4, "a")]),
        metadata(&[0, 2], &[]),
        metadata(&[3], &[(&[0], 3, "../c")]),
    ]
}
