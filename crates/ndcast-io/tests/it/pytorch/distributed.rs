//! Folders of `torch.distributed.checkpoint`.

use std::fs;

use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};
use tempfile::TempDir;

use super::*;
use crate::support::{assert_fails, dtypes, names_in};

const MODULE: &str = "torch.distributed.checkpoint.metadata";

/// A chunk's start, its extents, and its bytes in C order.
type Chunk<'c> = (&'c [i64], &'c [i64], &'c [u8]);

fn object(class: &str, fields: &[(&str, Vec<u8>)]) -> Vec<u8> {
    instance(&format!("{MODULE}.{class}"), &dict(fields))
}

fn size(numbers: &[i64]) -> Vec<u8> {
    call("torch.Size", &[ints(numbers)])
}

/// Tensors of `u8`, whose chunks go to three ranks in turn. A `/` in a name parts the keys of nested dicts.
fn folder_of(tensors: &[(&str, &[i64], &[Chunk<'_>])]) -> TempDir {
    let (folder, mut files) = (tempfile::tempdir().unwrap(), [vec![], vec![], vec![]]);
    let (mut listed, mut paths, mut records) = (Vec::new(), Vec::new(), Vec::new());
    for &(path, extents, chunks) in tensors {
        let (name, mut boxes) = (text(&path.replace('/', ".")), Vec::new());
        for (rank, &(start, own, data)) in (0..3).cycle().zip(chunks) {
            let strides = Vec::from_iter((1..=own.len()).map(|axis| own[axis..].iter().product()));
            let saved =
                rebuilt("v2", &storage("Byte", "0", data.len() as i64), 0, [own, &strides], b"");
            let saved = file_with(&saved, data);
            let place = [
                ("relative_path", text(&format!("__{rank}_0.distcp"))),
                ("offset", int(files[rank].len() as i64)),
                ("length", int(saved.len() as i64)),
            ];
            records
                .extend(object("MetadataIndex", &[("fqn", name.clone()), ("offset", size(start))]));
            records.extend(object("_StorageInfo", &place));
            boxes.push(object(
                "ChunkStorageMetadata",
                &[("offsets", size(start)), ("sizes", size(own))],
            ));
            files[rank].extend(saved);
        }
        let properties =
            instance(&format!("{MODULE}.TensorProperties"), &tuple(&[global("torch.uint8")]));
        let fields =
            [("properties", properties), ("size", size(extents)), ("chunks", tuple(&boxes))];
        listed.extend(bytes![name, object("TensorStorageMetadata", &fields)]);
        paths.extend(bytes![name, tuple(&Vec::from_iter(path.split('/').map(text)))]);
    }
    listed.extend(bytes![text("epoch"), object("BytesStorageMetadata", &[])]);
    let fields =
        [("state_dict_metadata", listed), ("planner_data", paths), ("storage_data", records)];
    let trap =
        ("storage_meta", call("os.mkdir", &[text(folder.path().join("made").to_str().unwrap())]));
    let fields =
        [&fields.map(|(key, pairs)| (key, bytes![b"}(", pairs, b"u"]))[..], &[trap]].concat();
    fs::write(folder.path().join(".metadata"), pickled(&object("Metadata", &fields))).unwrap();
    for (rank, file) in files.iter().enumerate() {
        fs::write(folder.path().join(format!("__{rank}_0.distcp")), file).unwrap();
    }
    folder
}

/// Three boxes that are no grid, and hold 0 to 8.
const BOXES: [Chunk<'_>; 3] = [
    (&[1, 1], &[2, 2], &[4, 5, 7, 8]),
    (&[0, 0], &[1, 3], &[0, 1, 2]),
    (&[1, 0], &[2, 1], &[3, 6]),
];

fn replace_in(folder: &TempDir, file: &str, old: &[u8], new: &[u8]) {
    let (path, len) = (folder.path().join(file), old.len());
    let content = fs::read(&path).unwrap();
    let at = content.windows(len).position(|it| it == old).unwrap();
    fs::write(path, bytes![&content[..at], new, &content[at + len..]]).unwrap();
}

#[test]
fn chunks_of_any_shape_are_gathered_and_nothing_is_run() {
    let folder = folder_of(&[
        ("boxes", &[3, 3], &BOXES),
        ("uneven", &[3], &[(&[0], &[2], &[1, 2]), (&[2], &[1], &[3]), (&[3], &[0], &[])]),
        ("scalar", &[], &[(&[], &[], &[9])]),
        ("empty", &[0, 2], &[(&[0, 0], &[0, 2], &[])]),
    ]);
    for path in [folder.path(), &folder.path().join(".metadata")] {
        let checkpoint = Checkpoint::open(path).unwrap();
        assert_eq!(checkpoint.format(), Some(Format::PyTorchDistributed));
        let all =
            checkpoint.entries().iter().map(|it| checkpoint.read_vec::<u8>(it.key()).unwrap());
        assert_eq!(Vec::from_iter(all), [&[0, 1, 2, 3, 4, 5, 6, 7, 8][..], &[1, 2, 3], &[9], &[]]);
        assert_eq!(
            checkpoint.read_slice::<f32>("boxes", 1, 0..2).unwrap(),
            [0., 1., 3., 4., 6., 7.]
        );
        assert_fails(checkpoint.locate("boxes"), ErrorKind::Unsupported, "chunks");
    }
    assert!(!folder.path().join("made").exists());
}

#[test]
fn only_the_network_is_written_wherever_its_tensors_are_listed() {
    let names = ["app/model/fc.weight", "app/optim/state/fc.weight/exp_avg", "app/model/fc.bias"];
    let folder = folder_of(&names.map(|name| (name, &[3_i64, 3][..], &BOXES[..])));
    fs::write(folder.path().join("config.json"), "{}").unwrap();
    let output = tempfile::tempdir().unwrap();
    ConvertOptions::new().convert(folder.path(), output.path()).unwrap();
    assert_eq!(names_in(output.path()), ["config.json", "model.safetensors"]);
    assert_eq!(
        dtypes(&fs::read(output.path().join("model.safetensors")).unwrap()),
        "fc.weight:u8 fc.bias:u8"
    );
}

#[test]
fn chunks_must_fill_their_tensor_exactly() {
    let [a, b, c] = BOXES;
    let faults: [(&[Chunk<'_>], _, _); 5] = [
        (&[a, b], ErrorKind::Incomplete, "7 of its 9 elements"),
        (&[a, b, (&[1, 1], c.1, c.2)], ErrorKind::Incomplete, "listed twice"),
        (&[a, b, (&[0, 0, 0], c.1, c.2)], ErrorKind::Malformed, "not inside"),
        (&[a, b, (&[2, 0], c.1, c.2)], ErrorKind::Malformed, "not inside"),
        (&[a, b, (&[1, 2], c.1, c.2)], ErrorKind::Malformed, "overlap"),
    ];
    for (chunks, kind, words) in faults {
        let error = assert_fails(
            Checkpoint::open(folder_of(&[("w", &[3, 3], chunks)]).path()),
            kind,
            words,
        );
        assert_eq!(error.tensor(), Some("w"));
    }
}

#[test]
fn the_files_must_be_as_they_are_listed() {
    let whole = || folder_of(&[("w", &[3, 3], &BOXES)]);
    let faults: [(&[u8], &[u8], _, _); 3] = [
        (b"__1_0.distcp", b"../_0.distcp", ErrorKind::Malformed, "not inside"),
        (b"__1_0.distcp", b"__7_0.distcp", ErrorKind::Io, "__7_0.distcp"),
        (b"uint8", b"int8", ErrorKind::Malformed, "is listed as int8"),
    ];
    for (old, new, kind, words) in faults {
        let folder = whole();
        replace_in(&folder, ".metadata", old, new);
        assert_fails(Checkpoint::open(folder.path()), kind, words);
    }

    let folder = whole();
    replace_in(&folder, "__0_0.distcp", &[4, 5, 7, 8], &[4; 4]);
    let error = assert_fails(
        Checkpoint::open(folder.path()).unwrap().read("w"),
        ErrorKind::Malformed,
        "CRC",
    );
    assert!(error.path().unwrap().ends_with("__0_0.distcp"));
    fs::write(folder.path().join("__0_0.distcp"), "PK").unwrap();
    assert_fails(Checkpoint::open(folder.path()), ErrorKind::Incomplete, "too short");
    fs::remove_file(folder.path().join(".metadata")).unwrap();
    assert_fails(Checkpoint::open(folder.path()), ErrorKind::Incomplete, "no .metadata");
}
