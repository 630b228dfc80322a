//! The zip, the legacy stream, the tar, TorchScript and shards.

use std::fs;
use std::io::Write;

use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};

use super::*;
use crate::layouts::{assert_refused, describe, listing, readable_cuts, warnings};
use crate::support::{le, npy, unframed};

/// Calls `patch` with the fields of each header of a zip, from the method on, and the member's place.
fn patch_headers(file: &mut [u8], mut patch: impl FnMut(&mut [u8], usize)) {
    let number = |file: &[u8], at: usize, len| {
        file[at..at + len].iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
    };
    let mut central = number(file, file.len() - 6, 4);
    for position in 0..number(file, file.len() - 12, 2) {
        let local = number(file, central + 42, 4);
        patch(&mut file[local + 8..], position);
        patch(&mut file[central + 10..], position);
        central += 46 + number(file, central + 28, 2) + number(file, central + 30, 2);
    }
}

pub(super) fn deflated_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let deflate = |(_, content): &(&str, &[u8])| {
        let mut encoder =
            flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(content).unwrap();
        encoder.finish().unwrap()
    };
    let streams = Vec::from_iter(members.iter().map(deflate));
    let named = members.iter().zip(&streams).map(|((name, _), stream)| (*name, &stream[..]));
    let mut file = zip_of(&Vec::from_iter(named));
    patch_headers(&mut file, |fields, position| {
        let (_, content) = members[position];
        fields[0] = 8;
        fields[6..10].copy_from_slice(&crc32fast::hash(content).to_le_bytes());
        fields[14..18].copy_from_slice(&(content.len() as u32).to_le_bytes());
    });
    file
}

#[test]
fn crcs_are_checked_unless_all_are_zero() {
    let mut file = file_with(&dict(&[("w", scalar(1))]), b"abcdef");
    let at = file.windows(6).position(|bytes| bytes == b"abcdef").unwrap();
    file[at + 5] = b'z';
    assert_refused(&file, ErrorKind::Malformed, "CRC");
    patch_headers(&mut file, |fields, position| {
        if position == 1 {
            fields[6..10].fill(0);
        }
    });
    assert_refused(&file, ErrorKind::Malformed, "CRC");
    patch_headers(&mut file, |fields, _| fields[6..10].fill(0));
    assert_eq!(listing(&file), ["w u8 [] [98]"]);

    let mut file = file_of(&dict(&[("name", scalar(1))]));
    let at = file.windows(4).position(|bytes| bytes == b"name").unwrap();
    file[at] = b'g';
    assert_refused(&file, ErrorKind::Malformed, "member \"m/data.pkl\": the data does not match");
}

#[test]
fn a_big_endian_zip_is_swapped_by_dtype() {
    let v3 =
        rebuilt("v3", &storage("storage.Untyped", "0", 4), 0, [&[], &[]], &global("torch.uint32"));
    let negated = rebuilt(
        "v2",
        &storage("Short", "0", 2),
        0,
        [&[2], &[1]],
        &dict(&[("neg", b"\x88".to_vec())]),
    );
    let pickle = pickled(&dict(&[("v3", v3), ("negated", negated)]));
    let file = |order| {
        zip_of(&[("a/data.pkl", &pickle), ("a/byteorder", order), ("a/data/0", &[1, 0, 0, 2])])
    };
    assert_eq!(
        listing(&file(b"big")),
        ["v3 u32 [] [2, 0, 0, 1]", "negated i16 [2] [0, 255, 254, 255]"]
    );
    assert_refused(&file(b"middle"), ErrorKind::Malformed, "byte order");
}

#[test]
fn a_storage_that_looks_like_an_npy_does_not_make_an_npz() {
    let file = file_with(&scalar(1), &npy("|u1", "()", &[7]));
    assert_eq!(listing(&file), ["arr_0 u8 [] [78]"]);
}

/// Inflating the storage again for each view would be gigabytes of work: minutes, unoptimised.
#[test]
fn many_views_of_a_deflated_storage_are_read_in_any_order() {
    const SIDE: i64 = 800;
    let value =
        |row: i64, column: i64| ((row * SIDE + column) as u32).wrapping_mul(0x9e37_79b9) >> 12;
    let all = le(&Vec::from_iter((0..SIDE * SIDE).map(|at| value(0, at))));
    let whole = storage("Int", "0", SIDE * SIDE);
    let folder = tempfile::tempdir().unwrap();
    // The first row or column of each order, the step to the next, and whether they are columns.
    let orders = [(0, 1, false), (SIDE - 1, -1, false), (0, 1, true)];
    let (mut views, mut expected) = (Vec::new(), Vec::new());
    for (first, step, are_columns) in orders {
        let (mut list, mut values) = (Vec::new(), Vec::new());
        for at in (0..SIDE).map(|n| first + n * step) {
            let (offset, count, stride) =
                if are_columns { (at, 20, 40 * SIDE) } else { (at * SIDE, SIDE, 1) };
            list.push(rebuilt("v2", &whole, offset, [&[count], &[stride]], b""));
            values.extend((0..count).map(|n| value(0, offset + n * stride)));
        }
        views.push(tuple(&list));
        expected.push(le(&values));
    }
    let file = deflated_zip(&[("m/data.pkl", &pickled(&tuple(&views))), ("m/data/0", &all)]);
    let path = folder.path().join("views.pt");
    fs::write(&path, &file).unwrap();
    for (order, expected) in expected.iter().enumerate() {
        for checkpoint in [Checkpoint::open(&path).unwrap(), Checkpoint::from_bytes(&file).unwrap()]
        {
            assert_eq!(checkpoint.entries()[0].compression(), Some("deflate"));
            let options = ConvertOptions::new().only(format!("{order}.*"));
            let (output, _) =
                options.plan(&checkpoint, Format::Safetensors).unwrap().to_vec().unwrap();
            assert!(unframed(&output).1 == expected, "order {order}");
        }
    }
}

#[test]
fn a_deflated_storage_that_is_short_is_refused_with_or_without_crcs() {
    let pickle = pickled(&dict(&[("w", view(4, &[2], &[1]))]));
    for has_crcs in [true, false] {
        let mut file = deflated_zip(&[("m/data.pkl", &pickle), ("m/data/0", &[1; 5])]);
        patch_headers(&mut file, |fields, position| {
            fields[14] += position as u8;
            fields[6..10].iter_mut().for_each(|byte| *byte *= u8::from(has_crcs));
        });
        assert_refused(&file, ErrorKind::Malformed, "tensor \"w\"");
    }
}

#[test]
fn torchscript_has_its_constants_only_if_it_is_frozen() {
    let script = |attributes: &[(&str, Vec<u8>)]| {
        zip_of(&[
            ("s/data.pkl", &pickled(&instance("__torch__.Net", &dict(attributes)))),
            ("s/data/0", &[0, 1, 2, 3, 4, 5]),
            ("s/constants.pkl", &pickled(&tuple(&[scalar(2)]))),
            ("s/constants/0", &[9, 8, 7, 6, 5, 4]),
        ])
    };
    assert_eq!(listing(&script(&[])), ["CONSTANTS.c0 u8 [] [7]"]);
    let file = script(&[("fc", instance("__torch__.Linear", &dict(&[("weight", scalar(2))])))]);
    assert_eq!(listing(&file), ["fc.weight u8 [] [2]"]);
    assert!(warnings(&file).contains("constants of the code are left out"));
    assert_eq!(Checkpoint::from_bytes(&file).unwrap().version(), Some("TorchScript"));
}

const MAGIC: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";

fn legacy(magic: &[u8], object: &[u8], storages: &[(&str, u64, &[u8])]) -> Vec<u8> {
    let keys = tuple(&Vec::from_iter(storages.iter().map(|(key, ..)| text(key))));
    let data =
        Vec::from_iter(storages.iter().map(|(_, count, data)| bytes![count.to_le_bytes(), data]));
    bytes![
        magic,
        pickled(&int(1001)),
        pickled(b"}"),
        pickled(object),
        pickled(&keys),
        data.concat()
    ]
}

#[test]
fn a_legacy_stream_counts_elements_and_stores_them_in_the_order_of_its_list() {
    let part = tuple(&[text("part"), int(1), int(2)]);
    let id =
        [text("storage"), global("torch.cuda.ShortStorage"), text("b"), text("cpu"), int(3), part];
    let class =
        bytes![tuple(&[text("module"), global("a.Net"), text("a.py"), text("source")]), b"Q"];
    let tensors = dict(&[
        ("a", storage("Byte", "a", 2)),
        ("b", rebuilt("v2", &bytes![tuple(&id), b"Q"], 1, [&[1], &[1]], b"")),
    ]);
    let object = bytes![class, b")\x81", tensors, b"b"];
    let storages = [("b", 3, &[1, 2, 3, 4, 5, 6][..]), ("a", 2, &[7, 8])];
    let framed = bytes![b"\x80\x04\x95\x0d\0\0\0\0\0\0\0", MAGIC[2..]];
    for magic in [MAGIC, &framed, b"L119547037146038801333356L\n."] {
        let file = legacy(magic, &object, &storages);
        assert_eq!(listing(&file), ["a u8 [2] [7, 8]", "b i16 [1] [5, 6]"]);
        assert_eq!(readable_cuts(&file), [0; 0]);
    }
    assert_refused(
        &legacy(MAGIC, &object, &storages[..1]),
        ErrorKind::Malformed,
        "lacks the storage \"a\"",
    );
    assert_refused(
        &legacy(MAGIC, &object, &[("a", 1, &[7])]),
        ErrorKind::Malformed,
        "has 1 elements, not 2",
    );
}

fn tar_member(name: &str, kind: u8, stated_len: usize, content: &[u8]) -> Vec<u8> {
    let mut member = vec![0; 512 + content.len().next_multiple_of(512)];
    let size = format!("{stated_len:011o}");
    for (at, field) in [
        (0, name.as_bytes()),
        (124, size.as_bytes()),
        (156, &[kind]),
        (257, b"ustar"),
        (512, content),
    ] {
        member[at..][..field.len()].copy_from_slice(field);
    }
    member
}

#[test]
fn a_tar_keeps_its_tensors_apart_from_the_object() {
    let record = |key, second, class| pickled(&tuple(&[int(key), second, global(class)]));
    let storages = bytes![
        pickled(&int(1)),
        record(10, text("cpu"), "torch.ShortStorage"),
        le(&[6_u64]),
        le(&[0_i16, 1, 2, 3, 4, 5]),
        pickled(&tuple(&[ints(&[11, 10, 1, 5])])),
    ];
    let tensors = bytes![
        pickled(&int(1)),
        record(20, int(11), "torch.ShortTensor"),
        le(&[2_u64, 2, 2, 1, 2, 1])
    ];
    let object = pickled(&dict(&[("w", bytes![text("20"), b"Q"])]));
    let size = format!("11 size={}\n", storages.len());
    let member = |name, content: &[u8]| tar_member(name, b'0', content.len(), content);
    let start =
        bytes![member("sys_info", b"}."), member("pickle", &object), member("tensors", &tensors)];
    let file = bytes![
        start,
        tar_member("pax", b'x', size.len(), size.as_bytes()),
        tar_member("storages", b'0', 0, &storages)
    ];
    assert_eq!(listing(&file), ["w i16 [2, 2] [2, 0, 4, 0, 3, 0, 5, 0]"]);
    assert_refused(&start, ErrorKind::Malformed, "lacks the member \"storages\"");
    assert_refused(&file[..file.len() - 500], ErrorKind::Malformed, "cut short");
    assert_refused(&member("notes", b"words"), ErrorKind::UnknownFormat, "none of the known");
}

#[test]
fn shards_are_opened_by_their_index_or_their_folder() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("1.bin"), file_of(&dict(&[("a", scalar(1))]))).unwrap();
    fs::write(
        path("2.bin"),
        legacy(MAGIC, &dict(&[("b", storage("Byte", "k", 1))]), &[("k", 1, &[9])]),
    )
    .unwrap();
    let index = path("pytorch_model.bin.index.json");
    fs::write(&index, r#"{"weight_map": {"a": "1.bin", "b": "2.bin"}}"#).unwrap();
    for path in [&*index, folder.path()] {
        let checkpoint = Checkpoint::open(path).unwrap();
        assert_eq!(checkpoint.format(), Some(Format::PyTorchShards));
        assert_eq!(describe(&checkpoint).unwrap(), ["a u8 [] [1]", "b u8 [1] [9]"]);
    }
}

#[test]
fn a_nemo_archive_gives_its_weights() {
    let weights = file_of(&dict(&[("w", scalar(4))]));
    let config = tar_member("./model_config.yaml", b'0', 4, b"a: 1");
    let file = bytes![config, tar_member("./model_weights.ckpt", b'0', weights.len(), &weights)];
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    assert_eq!(
        (checkpoint.version(), checkpoint.view("w").unwrap().bytes()),
        (Some("NeMo"), &[4][..])
    );
    assert_refused(&config, ErrorKind::Unsupported, "no model_weights.ckpt");
}
