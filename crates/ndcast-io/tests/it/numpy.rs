//! npy and npz.

use std::io::{self, Write};

use ndcast_dtype::DType;
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format, OpenOptions};
use zip::write::SimpleFileOptions;

use crate::layouts::{assert_refused, bytes, describe, listing, readable_cuts, warnings};
use crate::support::{
    assert_fails, convert, le, npy, npy_with, safetensors, try_convert, unframed,
};

pub(crate) fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// An archive of one deflated member, which says that it inflates to `len` bytes.
fn deflated(content: &[u8], len: u32) -> Vec<u8> {
    let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(content).unwrap();
    let mut file = zip_of(&[("w.npy", &encoder.finish().unwrap())]);
    let central = file.windows(4).rposition(|magic| magic == b"PK\x01\x02").unwrap();
    for method in [8, central + 10] {
        file[method] = 8;
        file[method + 6..][..4].copy_from_slice(&crc32fast::hash(content).to_le_bytes());
        file[method + 14..][..4].copy_from_slice(&len.to_le_bytes());
    }
    file
}

fn fortran(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy_with(&format!("{{'descr':'{descr}','fortran_order':True,'shape':{shape}}}"), data)
}

#[test]
fn fortran_order_becomes_c_order() {
    let output = convert(&fortran("|u1", "(2,3)", &[1, 4, 2, 5, 3, 6]), ConvertOptions::new());
    assert_eq!(listing(&output), ["arr_0 u8 [2, 3] [1, 2, 3, 4, 5, 6]"]);
}

#[test]
fn fortran_order_is_right_across_tiles() {
    // A tile holds 2^20 of these elements: several rows of the first shape, and part of one of the second.
    for [rows, columns] in [[1100_u64, 1001], [2, (1 << 20) + 5]] {
        let stored =
            (0..rows * columns).flat_map(|at| (at % rows * columns + at / rows).to_be_bytes());
        let file = fortran(">u8", &format!("({rows},{columns})"), &stored.collect::<Vec<_>>());
        let tensor = Checkpoint::from_bytes(&file).unwrap().read("arr_0").unwrap();
        assert!(
            tensor
                .bytes()
                .as_chunks()
                .0
                .iter()
                .map(|&word| u64::from_ne_bytes(word))
                .eq(0..rows * columns)
        );
    }
}

#[test]
fn big_endian_elements_are_swapped_and_nothing_else() {
    let data = |descr, shape, data| {
        unframed(&convert(&npy(descr, shape, data), ConvertOptions::new())).1.to_vec()
    };
    assert_eq!(
        data(">f4", "(2,)", &[0x3f, 0xc0, 0, 0, 0x7f, 0x80, 0, 1]),
        [0, 0, 0xc0, 0x3f, 1, 0, 0x80, 0x7f]
    );
    assert_eq!(data(">c8", "()", &[1, 2, 3, 4, 5, 6, 7, 8]), [4, 3, 2, 1, 8, 7, 6, 5]);
}

#[test]
fn any_spelling_of_the_header_is_read() {
    for dict in [
        "{'descr': '<u2', 'fortran_order': False, 'shape': (1,), }    \n",
        r#"{"shape":(1L,),"fortran_order":False,"descr":"=u2"}"#,
        "{ u'descr' : u'uint16' ,\r\n\t'fortran_order' : True , # a remark\n 'shape' : ( (+1) , ) }",
    ] {
        assert_eq!(listing(&npy_with(dict, &[1, 2])), ["arr_0 u16 [1] [1, 2]"], "{dict}");
    }
    let dict = "{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}";
    for major in [2, 3] {
        let file =
            bytes![b"\x93NUMPY", [major, 0], (dict.len() as u32).to_le_bytes(), dict, [0, 1, 200]];
        assert_eq!(listing(&file), ["arr_0 bool [3] [0, 1, 1]"]);
    }
}

#[test]
fn a_bad_header_is_refused() {
    for (file, words) in [
        (npy("|u1", "(1)", &[0]), "no shape that is a tuple"),
        (npy("|u1", "(-1,)", &[0]), "extent -1"),
        (npy("|u1", "(1.5,)", &[0]), "at byte 62: the npy header is invalid"),
        (npy_with("{'descr': '|u1', 'shape': ()}", &[0]), "not a dict of"),
        (npy_with("{'descr': '|u1", &[0]), "closing quote"),
        (npy("<f4", "(500, 500)", &[0; 8]), "needs 1000000 bytes of data, but has 8"),
    ] {
        assert_refused(&file, ErrorKind::Malformed, words);
    }
    assert_refused(&npy_with(&"[".repeat(60_000), &[]), ErrorKind::Limit, "nesting");
    assert_refused(b"\x93NUMPY\x04\x00", ErrorKind::Unsupported, "version 4.0");
    assert!(readable_cuts(&npy("<u2", "(2,)", &[0; 4])).is_empty());
}

#[test]
fn bytes_after_the_array_earn_a_warning() {
    let file = npy("|u1", "(1,)", &[1, 2, 3]);
    assert!(warnings(&file).contains("2 bytes"));
    let (_, planned) = try_convert(&file, ConvertOptions::new(), Format::Npy).unwrap();
    assert_eq!(planned, warnings(&file));
}

#[test]
fn opaque_elements_need_the_user_to_name_them() {
    let file = npy("<V2", "(1,)", &[0xc0, 0x3f]);
    assert_fails(Checkpoint::from_bytes(&file).unwrap().read("arr_0"), ErrorKind::Opaque, "bf16");
    assert!(listing(&npy("<f1", "(1,)", &[0]))[0].contains("f8e5m2"));

    let assuming = |dtype| OpenOptions::new().assume(dtype);
    let mut value = [0_f32];
    assuming(DType::BF16).open_bytes(&file).unwrap().read_into("arr_0", &mut value).unwrap();
    assert_eq!(value, [1.5]);
    assert_eq!(assuming(DType::F8E5M2).open_bytes(&file).unwrap().entries()[0].dtype(), None);

    let nibbles = |data| describe(&assuming(DType::I4).open_bytes(&npy("<V1", "(3,)", data))?);
    assert_eq!(nibbles(&[0x1, 0xf, 0x7]).unwrap(), ["arr_0 i4 [3] [241, 7]"]);
    assert_fails(nibbles(&[0x1, 0x38, 0x7]), ErrorKind::Malformed, "0x38");
}

#[test]
fn a_dtype_that_numpy_lacks_is_refused_with_a_suggestion() {
    for (name, bytes, wider) in [("BF16", 2, DType::F32), ("F8_E4M3", 1, DType::F16)] {
        let file = safetensors(&[("w", name, &[1], vec![0; bytes])]);
        let error = assert_fails(
            try_convert(&file, ConvertOptions::new(), Format::Npy),
            ErrorKind::MissingDType,
            "npy",
        );
        assert_eq!((error.tensor(), error.suggested_dtype()), (Some("w"), Some(wider)));
        try_convert(&file, ConvertOptions::new().to(wider), Format::Npy).unwrap();
    }
}

#[test]
fn an_npy_is_written_as_numpy_writes_it() {
    let file = safetensors(&[("a", "I16", &[2], le(&[1_i16, -2])), ("b", "U8", &[], vec![1])]);
    assert_fails(
        try_convert(&file, ConvertOptions::new(), Format::Npy),
        ErrorKind::TensorCount,
        "not 2",
    );
    let (output, warnings) =
        try_convert(&file, ConvertOptions::new().only("a"), Format::Npy).unwrap();
    let dict = format!("{:117}\n", "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }");
    assert_eq!(output, npy_with(&dict, &[1, 0, 254, 255]));
    assert!(warnings.contains(r#"name "a""#));
}

#[test]
fn npz_keeps_order_and_odd_names() {
    let file = safetensors(&[
        ("z/../权.npy", "U8", &[1], vec![1]),
        ("", "U16", &[0], vec![]),
        ("a/", "I8", &[], vec![2]),
    ]);
    let (archive, _) = try_convert(&file, ConvertOptions::new(), Format::Npz).unwrap();
    assert_eq!(listing(&archive), listing(&file));
    assert!(readable_cuts(&archive).is_empty());

    let nul = safetensors(&[(r"a\u0000b", "U8", &[], vec![1])]);
    assert_fails(
        try_convert(&nul, ConvertOptions::new(), Format::Npz),
        ErrorKind::Unsupported,
        "NUL",
    );
}

#[test]
fn members_that_are_not_arrays_are_listed() {
    let array = npy("|u1", "(1,)", &[4]);
    let file = zip_of(&[
        ("._bare.npy", b"resource fork"),
        ("bare", &array),
        ("text.npy", &npy("<U1", "()", &[0; 4])),
    ]);
    assert_eq!(
        listing(&file),
        [
            "._bare []: it is a member that holds no npy array",
            "bare u8 [1] [4]",
            "text []: it holds text"
        ]
    );
}

#[test]
fn a_damaged_member_fails_its_crc() {
    let mut file = zip_of(&[("w.npy", &npy("|u1", "(4,)", b"DATA"))]);
    let at = file.windows(4).position(|data| data == b"DATA").unwrap();
    file[at] ^= 1;
    assert_eq!(Checkpoint::from_bytes(&file).unwrap().entries().len(), 1);
    assert_refused(&file, ErrorKind::Malformed, "CRC");
}

#[test]
fn a_deflated_member_is_held_to_its_size() {
    let array = npy("|u1", "(3,)", &[1, 2, 3]);
    assert_eq!(listing(&deflated(&array, array.len() as u32)), ["w u8 [3] [1, 2, 3]"]);
    let short = npy("|u1", "(1000,)", &[1, 2, 3]);
    assert_refused(
        &deflated(&short, 2000),
        ErrorKind::Malformed,
        "needs 1000 bytes of data, but has 3",
    );
    assert_refused(
        &deflated(&npy("|u1", "(1000000000,)", &[]), 2_000_000_000),
        ErrorKind::Limit,
        "limit",
    );
}
