//! GGUF files, laid out field by field.

use std::fs;

use ndcast_io::metadata::{Array, Value};
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};

use crate::corpus::{check_entry, for_each_file};
use crate::layouts::{assert_refused, bytes, describe, listing, readable_cuts, warnings};
use crate::support::{assert_fails, try_convert};

/// A version, and whether the file is big-endian.
#[derive(Clone, Copy)]
struct Dialect(u32, bool);

const USUAL: Dialect = Dialect(3, false);
const DIALECTS: [Dialect; 4] = [Dialect(1, false), Dialect(2, false), USUAL, Dialect(3, true)];

/// A name, the stored extents, a type and an offset.
type Record<'a> = (&'a str, &'a [u64], u64, u64);

impl Dialect {
    fn number(self, value: u64, len: usize) -> Vec<u8> {
        if self.1 {
            value.to_be_bytes()[8 - len..].into()
        } else {
            value.to_le_bytes()[..len].into()
        }
    }

    fn count(self, count: u64) -> Vec<u8> {
        self.number(count, if self.0 == 1 { 4 } else { 8 })
    }

    fn string(self, text: impl AsRef<[u8]>) -> Vec<u8> {
        bytes![self.count(text.as_ref().len() as u64), text]
    }

    fn array(self, kind: u64, count: u64, items: &[u8]) -> Vec<u8> {
        bytes![self.number(kind, 4), self.count(count), items]
    }

    fn pair(self, key: &str, kind: u64, value: &[u8]) -> Vec<u8> {
        bytes![self.string(key), self.number(kind, 4), value]
    }

    fn header(self, pairs: &[Vec<u8>], records: &[Record<'_>]) -> Vec<u8> {
        let counts = [records.len(), pairs.len()].map(|count| self.count(count as u64));
        let mut header =
            bytes![b"GGUF", self.number(self.0.into(), 4), counts.concat(), pairs.concat()];
        for &(name, extents, kind, offset) in records {
            header.extend(bytes![self.string(name), self.number(extents.len() as u64, 4)]);
            header.extend(extents.iter().flat_map(|&extent| self.count(extent)));
            header.extend(bytes![self.number(kind, 4), self.number(offset, 8)]);
        }
        header
    }

    fn file(self, pairs: &[Vec<u8>], records: &[Record<'_>], data: &[u8]) -> Vec<u8> {
        let mut file = self.header(pairs, records);
        file.resize(file.len().next_multiple_of(32), 0);
        bytes![file, data]
    }
}

#[test]
fn every_version_and_byte_order_gives_the_same_tensors() {
    for dialect in DIALECTS {
        let shorts = Vec::from_iter((1..=3).flat_map(|value| dialect.number(value, 2)));
        let data = bytes![shorts, [0; 26], dialect.number(0x3fc0, 2)];
        let file = dialect.file(
            &[],
            &[("w", &[3, 1], 25, 0), ("s", &[], 30, 32), ("e", &[0], 0, 64)],
            &data,
        );
        assert_eq!(
            listing(&file),
            ["w i16 [1, 3] [1, 0, 2, 0, 3, 0]", "s bf16 [] [192, 63]", "e f32 [0] []"]
        );
        assert_eq!(Checkpoint::from_bytes(&file).unwrap().version(), Some(&*dialect.0.to_string()));
        assert_eq!(readable_cuts(&file), [0; 0]);
    }
}

#[test]
fn the_metadata_sets_the_alignment() {
    let header = |alignment| {
        USUAL.header(
            &[USUAL.pair("general.alignment", 4, &USUAL.number(alignment, 4))],
            &[("w", &[], 24, 0)],
        )
    };
    for (alignment, start) in [(1, 82), (24, 96), (256, 256)] {
        let mut file = header(alignment);
        file.resize(start, 0);
        assert_eq!(listing(&bytes![file, [7]]), ["w i8 [] [7]"]);
    }
    for alignment in [0, 12] {
        assert_refused(&header(alignment), ErrorKind::Malformed, "general.alignment");
    }
}

#[test]
fn scalars_and_short_arrays_are_kept_and_long_arrays_summed_up() {
    for d in DIALECTS {
        let inner = d.array(2, 1, &d.number(7, 2));
        let cases = [
            (0, vec![255], "255"),
            (1, vec![255], "-1"),
            (2, d.number(0xfffe, 2), "65534"),
            (3, d.number(0xfffe, 2), "-2"),
            (4, d.number(0xffff_fffd, 4), "4294967293"),
            (5, d.number(0xffff_fffd, 4), "-3"),
            (6, d.number(1e-5_f32.to_bits().into(), 4), "1e-5"),
            (7, vec![1], "true"),
            (8, d.string("a \"b\""), "a \"b\""),
            (9, d.array(8, 2, &bytes![d.string("a"), d.string("\n")]), r#"["a", "\n"]"#),
            (9, d.array(9, 2, &inner.repeat(2)), "[[7], [7]]"),
            (9, d.array(6, 5000, &[0; 20_000]), "<array of 5000 × f32>"),
            (9, d.array(8, 900, &d.string("token").repeat(900)), "<array of 900 × string>"),
            (9, d.array(8, 1, &d.string([0xff])), "<array of 1 × string>"),
            (10, d.number(u64::MAX, 8), "18446744073709551615"),
            (11, d.number(u64::MAX, 8), "-1"),
            (12, d.number(f64::NEG_INFINITY.to_bits(), 8), "-inf"),
        ];
        let pairs = (10..)
            .zip(&cases)
            .map(|(key, (kind, value, _))| d.pair(&key.to_string(), *kind, value));
        let file = d.file(&Vec::from_iter(pairs), &[("w", &[1], 24, 0)], &[7]);
        let (output, told) =
            try_convert(&file, ConvertOptions::new(), Format::Safetensors).unwrap();
        let output = Checkpoint::from_bytes(&output).unwrap();
        assert_eq!(Vec::from_iter(output.metadata().values()), cases.map(|(.., text)| text));
        assert!(told.contains("such as \"21\", only the length"), "{told}");
        assert_eq!(warnings(&file), "");
    }
}

#[test]
fn blocks_are_listed_by_type_and_size() {
    let records = [("q", &[64, 3][..], 2, 0), ("new", &[5], 99, 128), ("w", &[1], 24, 160)];
    let file = USUAL.file(&[], &records, &[7; 161]);
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    let listed = checkpoint.entries().iter().map(|entry| (entry.type_name(), entry.packed_len()));
    assert_eq!(Vec::from_iter(listed), [("Q4_0", Some(108)), ("type 99", None), ("I8", None)]);
    assert_eq!(checkpoint.entries()[0].shape().extents(), [3, 64]);

    let convert = |options| try_convert(&file, options, Format::Safetensors);
    let error = assert_fails(convert(ConvertOptions::new()), ErrorKind::Unconvertible, "Q4_0");
    assert!(error.to_string().contains("decod"));
    assert_eq!(listing(&convert(ConvertOptions::new().only("w")).unwrap().0), ["w i8 [1] [7]"]);
}

#[test]
fn a_broken_header_is_refused_with_its_place() {
    let (malformed, limit) = (ErrorKind::Malformed, ErrorKind::Limit);
    let tensors = |records: &[Record<'_>]| USUAL.file(&[], records, &[0; 64]);
    let pair = |kind, value: &[u8]| USUAL.file(&[USUAL.pair("k", kind, value)], &[], &[]);
    let flag = USUAL.pair("k", 7, &[1]);
    for (file, kind, words) in [
        (Dialect(4, true).file(&[], &[], &[]), ErrorKind::Unsupported, "GGUF version 4"),
        (bytes![b"GGUF\x03\0\0\0", [0xff; 16]], limit, "tensors"),
        // Its count of tensors reads as `{"`, which opens a safetensors header.
        (bytes![b"GGUF\x03\0\0\0{\"", [0; 14]], malformed, "at byte 24: cut short"),
        (tensors(&[("w", &[17], 0, 0)]), malformed, "tensor \"w\": at byte 24: cut short"),
        (tensors(&[("w", &[1], 0, u64::MAX - 31)]), malformed, "cut short"),
        (tensors(&[("w", &[1], 0, 4)]), malformed, "not a multiple of 32"),
        (tensors(&[("w", &[16, 2], 8, 0)]), malformed, "whole number of Q8_0 blocks"),
        (tensors(&[("w", &[1 << 40, 1 << 40], 8, 0)]), malformed, "shape"),
        (tensors(&[("w", &[1; 65], 0, 0)]), limit, "65 axes"),
        (tensors(&[("w", &[1], 0, 0), ("w", &[1], 0, 32)]), malformed, "listed twice"),
        (tensors(&[("a", &[1], 0, 32), ("b", &[32], 8, 0)]), malformed, "overlaps that of \"b\""),
        (USUAL.file(&[flag.clone(), flag], &[], &[]), malformed, "\"k\" twice"),
        (pair(13, &[]), malformed, "13 is not a type"),
        (pair(8, &USUAL.count(1 << 40)), limit, "bytes of header"),
        (pair(9, &USUAL.array(10, 1 << 62, &[])), limit, "bytes of header"),
        (pair(9, &USUAL.array(9, 1, &[]).repeat(40)), limit, "nesting"),
    ] {
        assert_refused(&file, kind, words);
    }
}

fn part(number: u64, tensor_count: u64, names: &[&str]) -> Vec<u8> {
    let pairs = [
        USUAL.pair("split.no", 2, &USUAL.number(number, 2)),
        USUAL.pair("split.count", 2, &USUAL.number(3, 2)),
        USUAL.pair("split.tensors.count", 5, &USUAL.number(tensor_count, 4)),
        USUAL.pair("general.name", 8, &USUAL.string(number.to_string())),
    ];
    let records = Vec::from_iter(names.iter().map(|&name| (name, &[][..], 24, 0)));
    USUAL.file(&pairs, &records, &[number as u8])
}

#[test]
fn a_split_model_is_opened_by_any_part_or_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let path = |number| folder.path().join(format!("m-0000{number}-of-00003.gguf"));
    fs::write(path(1), part(0, 2, &[])).unwrap();
    fs::write(path(2), part(1, 2, &["a"])).unwrap();
    let error = assert_fails(Checkpoint::open(path(1)), ErrorKind::Io, "cannot open");
    assert_eq!(error.path(), Some(&*path(3)));
    for (last, words) in [
        (part(1, 2, &["b"]), "not part 3 of 3"),
        (part(2, 5, &["b"]), "not part 3 of 3"),
        (part(2, 2, &["a"]), "two of the parts"),
        (part(2, 2, &[]), "hold 1 tensors, not 2"),
    ] {
        fs::write(path(3), last).unwrap();
        assert_fails(Checkpoint::open(path(1)), ErrorKind::Malformed, words);
    }

    fs::write(path(3), part(2, 2, &["b"])).unwrap();
    for name in [path(1), path(3), folder.path().to_owned()] {
        let whole = Checkpoint::open(name).unwrap();
        assert_eq!(describe(&whole).unwrap(), ["a i8 [] [1]", "b i8 [] [2]"]);
        assert_eq!(*whole.metadata(), [("general.name".to_owned(), "0".to_owned())].into());
    }
    assert_refused(&part(1, 2, &["a"]), ErrorKind::Incomplete, "-00002-of-00003.gguf");
}

#[test]
fn a_scale_beside_nvfp4_blocks_is_applied() {
    // Four scales of 1, and codes of 1.
    let block = bytes![[0x38; 4], [0x22; 32]];
    for scales in [&[0.25_f32][..], &[0.25, 8.0]] {
        let records: [Record<'_>; 2] = [
            ("blk.0.up.weight", &[64, 1, 2], 40, 0),
            ("blk.0.up.scale", &[scales.len() as u64], 0, 96),
        ];
        let file =
            USUAL.file(&[], &records, &bytes![block, block, [0; 24], crate::support::le(scales)]);
        let output = crate::support::convert(&file, ConvertOptions::new().dequantize(true));
        let output = Checkpoint::from_bytes(&output).unwrap();
        assert_eq!(output.entries().len(), 1);
        let expected = [[scales[0]; 64], [scales[scales.len() - 1]; 64]].concat();
        assert_eq!(output.read_vec::<f32>("blk.0.up.weight").unwrap(), expected);
    }
}

#[test]
fn a_tensor_that_comfyui_reshaped_has_its_own_shape() {
    let file = |last| {
        let extents = [USUAL.number(2, 4), USUAL.number(last, 4)].concat();
        let pair = USUAL.pair("comfy.gguf.orig_shape.w", 9, &USUAL.array(5, 2, &extents));
        USUAL.file(&[pair], &[("w", &[6, 1], 24, 0)], &[1, 2, 3, 4, 5, 6])
    };
    assert_eq!(listing(&file(3)), ["w i8 [2, 3] [1, 2, 3, 4, 5, 6]"]);
    assert_refused(&file(4), ErrorKind::Malformed, "not a shape of 6 elements");
}

#[test]
fn interleaved_rows_do_not_get_transformers_names() {
    let file = |architecture| {
        let pair = USUAL.pair("general.architecture", 8, &USUAL.string(architecture));
        USUAL.file(&[pair], &[("blk.0.attn_q.weight", &[1], 24, 0)], &[1])
    };
    let rename = |file: &[u8]| {
        try_convert(file, ConvertOptions::new().rename("attn_q", "q_proj"), Format::Safetensors)
    };
    assert_fails(rename(&file("llama")), ErrorKind::Unsupported, "interleaves");
    rename(&file("qwen2")).unwrap();
}

/// The manifest has no values for these tensors. The hashes are of the `f32` that Python's gguf 0.19 gives.
const FROM_CODE_BOOKS: [(&str, &str); 7] = [
    ("iq2_xxs", "65c447eca340058e8f6450d63918e3d48c4c3d5a3d53ce0d2e94e91fafe37b14"),
    ("iq2_xs", "d03553419763dbbe9cd0c258e884522e33fda37fc0f3141b904098327bfa5ba8"),
    ("iq2_s", "bff66529f7b573a0c095b3d212a0079f8a17909ac11bea437aa40cdbd5744815"),
    ("iq3_xxs", "54e86f589dbbb8f321dbfa9a7170f63e867a3e73a045f6ec925cb892bc09101a"),
    ("iq3_s", "7aad81d8ebcb031cf9418d1d333d44274a0347802b1d17dfae15369154a8850a"),
    ("iq1_s", "9a00acb4255ae24f2c955eaee4789ebc4c07b2afd9098cd3d924b5440e040178"),
    ("iq1_m", "41d8f1b4aea4499cdde42c28cf923f120a956b50321921c66927b5e5d13cc42a"),
];

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn gguf_files_give_their_manifests_types_and_values() {
    for_each_file("gguf", |path, rows| {
        let checkpoint = Checkpoint::open(path).unwrap();
        let rows = if rows[0]["dtype"] == "none" { &[] } else { rows };
        assert_eq!(checkpoint.entries().len(), rows.len());
        for (entry, row) in checkpoint.entries().iter().zip(rows) {
            assert_eq!([entry.key(), entry.type_name()], [&row["tensor name"], &row["ggml type"]]);
            assert_eq!(format!("{:?}", entry.shape().extents()).replace(' ', ""), row["shape"]);
            let dtype = if entry.packed_len().is_some() { "refuse" } else { &row["dtype"] };
            check_entry(&checkpoint, entry, dtype, &row["shape"], &row["sha256"]);
            let options = ndcast_io::ConvertOptions::new().dequantize(true).only(entry.key());
            let decoded = crate::layouts::convert(&checkpoint, &options, Format::Safetensors);
            let known = FROM_CODE_BOOKS.iter().find(|it| it.0 == entry.key());
            let (dtype, sha256) =
                known.map_or((&*row["dtype"], &*row["sha256"]), |it| ("f32", it.1));
            assert_eq!(decoded.is_err(), dtype == "refuse", "{entry:?}");
            if let Ok((file, _)) = decoded {
                let file = Checkpoint::from_bytes(&file).unwrap();
                check_entry(&file, &file.entries()[0], dtype, &row["shape"], sha256);
            }
        }
    });
}

#[test]
fn a_runtime_gets_the_vocabulary_and_the_blocks() {
    for d in DIALECTS {
        let tokens = d.array(8, 900, &bytes![d.string([0xff]), d.string("token").repeat(899)]);
        let pairs = [d.pair("tokens", 9, &tokens), d.pair("layers", 4, &d.number(30, 4))];
        let blocks = Vec::from_iter(0..108);
        let file = d.file(&pairs, &[("w", &[64, 3], 2, 0)], &blocks);
        let checkpoint = Checkpoint::from_bytes(&file).unwrap();

        assert_eq!(checkpoint.metadata_value("layers"), Some(&Value::U32(30)));
        let Some(Value::Array(Array::Text(tokens))) = checkpoint.metadata_value("tokens") else {
            panic!("no vocabulary")
        };
        assert_eq!(
            (tokens.len(), tokens[0].as_bytes(), tokens[899].as_str()),
            (900, &[0xff][..], Some("token"))
        );

        let view = checkpoint.view("w").unwrap();
        assert_eq!((view.layout().shape().extents(), view.bytes()), (&[3, 36][..], &blocks[..]));
        assert_eq!(
            checkpoint.locate("w").unwrap().range(),
            file.len() as u64 - 108..file.len() as u64
        );
        assert_eq!(checkpoint.entries()[0].block_type().unwrap().name(), "Q4_0");
    }
}

#[test]
fn big_endian_blocks_are_listed_as_decodable_only_if_they_are() {
    let file = |type_id: u32, block: &[u8]| {
        let mut file = [&b"GGUF"[..], &3_u32.to_be_bytes()].concat();
        // One tensor, no metadata, and a name of one byte.
        file.extend([1_u64, 0, 1].map(u64::to_be_bytes).as_flattened());
        file.extend([&b"w"[..], &1_u32.to_be_bytes(), &32_u64.to_be_bytes()].concat());
        file.extend([&type_id.to_be_bytes()[..], &0_u64.to_be_bytes()].concat());
        file.resize(file.len().next_multiple_of(32), 0);
        [&file, block].concat()
    };
    let q8_0 = file(8, &[&[0x40, 0][..], &[3; 32]].concat());
    let checkpoint = Checkpoint::from_bytes(&q8_0).unwrap();
    assert_eq!(checkpoint.quantized_weights()[0].undecodable(), None);
    assert_eq!(checkpoint.read_decoded::<f32>("w").unwrap(), [6.0; 32]);

    let q4_1 = file(3, &[0; 20]);
    let checkpoint = Checkpoint::from_bytes(&q4_1).unwrap();
    let reason = "the GGUF type Q4_1 has no big-endian form";
    assert_eq!(checkpoint.quantized_weights()[0].undecodable(), Some(reason));
    let error = checkpoint.read_decoded::<f32>("w").unwrap_err();
    assert!(error.to_string().contains(reason), "{error}");
}
