//! An npz archive reads as it is listed, and survives being rewritten.

#![no_main]

use std::io::{Cursor, Write};

use ndcast_fuzz::{check_file, sample_files};
use ndcast_io::{ConvertOptions, Format};
use zip::write::SimpleFileOptions;

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Npz);
    // A changed member fails its CRC, so try the bytes as a member that has the right one too.
    if data.starts_with(b"\x93NUMPY") {
        check_file(&stored(data), Format::Npz);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let options = ConvertOptions::new();
    let arrays = sample_files(Format::Npy, &options);
    let deflated = arrays.iter().map(|array| deflated(array)).collect();
    [sample_files(Format::Npz, &options), deflated, arrays].concat()
}

fn stored(content: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("w.npy", SimpleFileOptions::default()).unwrap();
    archive.write_all(content).unwrap();
    archive.finish().unwrap().into_inner()
}

/// An archive whose member is one literal block of deflate.
fn deflated(content: &[u8]) -> Vec<u8> {
    let len = content.len() as u16;
    let mut file = stored(&[&[1], &len.to_le_bytes()[..], &(!len).to_le_bytes(), content].concat());
    let plain = stored(content);
    let central = file.windows(4).rposition(|magic| magic == b"PK\x01\x02").unwrap();
    // In both headers, the CRC and the inflated size lie at the same distances from the method.
    for method in [8, central + 10] {
        file[method] = 8;
        file[method + 6..][..4].copy_from_slice(&plain[14..18]);
        file[method + 14..][..4].copy_from_slice(&plain[22..26]);
    }
    file
}
