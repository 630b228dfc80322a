//! Telling formats apart by content, and outputs by name.

use std::fs;

use ndcast_io::{Checkpoint, ErrorKind, Format};

use crate::layouts::assert_refused;
use crate::numpy::zip_of;
use crate::support::{assert_fails, framed, npy};

#[test]
fn content_decides_not_the_extension() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("array.safetensors");
    fs::write(&path, npy("|u1", "()", &[1])).unwrap();
    let checkpoint = Checkpoint::open(&path).unwrap();
    assert_eq!(checkpoint.format(), Some(Format::Npy));
    assert_eq!(checkpoint.entries()[0].name(), Some("array"));
}

#[test]
fn no_header_length_makes_safetensors_look_like_something_else() {
    for len in 2..5000 {
        let file = framed(&format!("{:len$}", "{}"), &[]);
        assert_eq!(
            Checkpoint::from_bytes(&file).unwrap().format(),
            Some(Format::Safetensors),
            "{len}"
        );
    }
}

#[test]
fn foreign_files_are_refused_by_name() {
    for (file, name) in [
        (&b"\x80\x04\x95\x10\0\0\0\0\0\0\0}\x94."[..], "pickle"),
        (b"\x08\x09\x12\x07pytorch\x1a\x032.1", "ONNX"),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0", "HDF5"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer"),
    ] {
        assert_refused(file, ErrorKind::Unsupported, name);
    }
    assert_refused(b"", ErrorKind::UnknownFormat, "empty");
    assert_refused(b"just some words", ErrorKind::UnknownFormat, "safetensors");
    assert_refused(&zip_of(&[("a.txt", b"words")]), ErrorKind::UnknownFormat, "npz");
}

#[test]
fn an_outputs_format_follows_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let format = |path, named| Format::for_output(folder.path().join(path), named);
    assert_eq!(format("a.NPZ", None).unwrap(), Format::Npz);
    assert_eq!(format("a.bin", Some(Format::Npy)).unwrap(), Format::Npy);
    assert_fails(format("a.npz", Some(Format::Npy)), ErrorKind::Options, "says npz");
    for path in ["", "new/", "m.safetensors.index.json"] {
        assert_eq!(format(path, None).unwrap(), Format::SafetensorsShards);
        assert_eq!(format(path, Some(Format::Safetensors)).unwrap(), Format::SafetensorsShards);
    }
    assert_fails(format("npz", None), ErrorKind::UnknownFormat, ".npz");
    assert_fails(format("new/", Some(Format::Npz)), ErrorKind::Options, "folder");
    for &format in Format::ALL {
        assert_eq!(
            format!(" {} ", format.name().to_uppercase()).parse::<Format>().unwrap(),
            format
        );
    }
}
