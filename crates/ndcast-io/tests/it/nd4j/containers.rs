use std::io::Cursor;

use ndcast_io::{Checkpoint, ErrorKind};

use super::*;
use crate::layouts::{assert_refused, listing, readable_cuts, warnings};

fn normalizer(kind: &str, has_labels: bool, settings: &[f64]) -> Vec<u8> {
    let settings: Vec<u8> = settings.iter().flat_map(|value| value.to_be_bytes()).collect();
    let arrays: Vec<_> = (1..=if has_labels { 4 } else { 2 }).map(|i| vector(&[i])).collect();
    bytes![
        utf("NORMALIZER"),
        be32(&[1]),
        utf(kind),
        [u8::from(has_labels)],
        settings,
        arrays.concat()
    ]
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::STORE);
    for (name, content) in members {
        zip.start_file(*name, stored).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn metadata(file: &[u8]) -> String {
    format!("{:?}", Checkpoint::from_bytes(file).unwrap().metadata())
}

#[test]
fn a_dataset_names_the_arrays_that_its_flags_announce() {
    let file = bytes![[1 | 2 | 16], vector(&[1]), vector(&[2]), vector(&[3])];
    assert_eq!(
        listing(&file),
        ["features u8 [1] [1]", "labels u8 [1] [2]", "labels_mask u8 [1] [3]"]
    );
    assert_eq!(readable_cuts(&file), [0; 0]);

    let file = bytes![[1 | 4 | 8 | 64], vector(&[1]), vector(&[2]), [0xac, 0xed, 0, 5]];
    assert_eq!(
        listing(&file),
        ["features u8 [1] [1]", "labels u8 [1] [1]", "features_mask u8 [1] [2]"]
    );
    assert!(warnings(&file).contains("label names"));
}

#[test]
fn a_normalizer_gives_its_statistics_and_its_range() {
    let standardize = normalizer("STANDARDIZE", false, &[]);
    assert_eq!(listing(&standardize), ["features_mean u8 [1] [1]", "features_std u8 [1] [2]"]);

    let min_max = normalizer("MIN_MAX", true, &[-1.0, 0.5]);
    assert_eq!(listing(&min_max)[2..], ["labels_min u8 [1] [3]", "labels_max u8 [1] [4]"]);
    assert_eq!(metadata(&min_max), r#"{"target_max": "0.5", "target_min": "-1"}"#);
    assert_eq!(readable_cuts(&min_max), [0; 0]);
    assert_refused(&normalizer("MULTI_HYBRID", false, &[]), ErrorKind::Unsupported, "MULTI_HYBRID");
}

#[test]
fn a_model_zip_gives_its_arrays_and_its_configuration() {
    let file = zip(&[
        ("configuration.json", b"{}"),
        ("coefficients.bin", &vector(&[7, 8])),
        ("updaterState.bin", &vector(&[9])),
        ("normalizer.bin", &normalizer("MIN_MAX", false, &[0.0, 1.0])),
        ("preprocessor.bin", b"\xac\xed"),
    ]);
    let expected = [
        "coefficients u8 [2] [7, 8]",
        "updater_state u8 [1] [9]",
        "normalizer.features_min u8 [1] [1]",
        "normalizer.features_max u8 [1] [2]",
        "preprocessor.bin []: it is a member that holds no array",
    ];
    assert_eq!(listing(&file), expected);
    assert_eq!(
        metadata(&file),
        r#"{"configuration.json": "{}", "normalizer.target_max": "1", "normalizer.target_min": "0"}"#
    );
    assert_eq!(readable_cuts(&file), [0; 0]);
}

#[test]
fn a_model_can_lack_parameters_or_have_a_normalizer_of_another_kind() {
    let other = normalizer("IMAGE_VGG16", false, &[]);
    let file =
        zip(&[("coefficients.bin", b""), ("noParams.marker", b""), ("normalizer.bin", &other)]);
    let [line] = &listing(&file)[..] else { panic!("one entry") };
    assert!(line.starts_with("normalizer []:") && line.contains("IMAGE_VGG16"), "{line}");
    assert_refused(&zip(&[("coefficients.bin", b"")]), ErrorKind::Malformed, "coefficients.bin");
}

#[test]
fn a_members_crc_is_checked_under_a_codec_too() {
    let payload = [0x77; 4];
    let info = shape_record(LONG, &[1, 4, 1, 0, 1, 99]);
    for stream in [vector(&payload), bytes![info, compressed("INT8", [4, 16, 4], None, &payload)]] {
        let mut file = zip(&[("coefficients.bin", &stream)]);
        let at = file.windows(4).position(|bytes| bytes == payload).unwrap();
        file[at] ^= 1;
        assert_refused(&file, ErrorKind::Malformed, "CRC");
    }
}

#[test]
fn a_damaged_member_leaves_the_coefficients_readable() {
    for member in ["updaterState.bin", "normalizer.bin"] {
        let lines = listing(&zip(&[("coefficients.bin", &vector(&[7])), (member, &[])]));
        assert_eq!(lines[0], "coefficients u8 [1] [7]");
        assert!(lines[1].contains("cut short"), "{lines:?}");
    }
}
