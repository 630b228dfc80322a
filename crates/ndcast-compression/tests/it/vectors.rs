//! The lossy codecs against the codes that ND4J 1.0.0-beta3 gave.

use std::path::PathBuf;

use ndcast_compression::{Algorithm, Compressor, DType, Decompressor, Descriptor};

fn hex(text: &str) -> u32 {
    u32::from_str_radix(text, 16).unwrap()
}

fn decode(algorithm: Algorithm, payload: &[u8]) -> f32 {
    let descriptor = Descriptor::new(algorithm, DType::F32, 1, payload.len() as u64).unwrap();
    let bytes = Decompressor::new(4).decompress(&descriptor, payload).unwrap();
    f32::from_ne_bytes(bytes.try_into().unwrap())
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn codes_match_nd4j_wherever_it_is_right() {
    let shared =
        PathBuf::from(std::env::var_os("NDCAST_SHARED").expect("NDCAST_SHARED is not set"));
    let table = std::fs::read_to_string(shared.join("corpus/nd4j/codec-vectors.tsv")).unwrap();
    assert!(table.lines().count() > 256);
    for row in table.lines().skip(1) {
        let [codec, input, code, decoded, note] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("bad row: {row}");
        };
        let algorithm: Algorithm = codec.parse().unwrap();
        let payload = |code: u32, digits: usize| code.to_le_bytes()[..digits / 2].to_vec();
        let theirs = payload(hex(code), code.len());

        let (ours, expected) = (decode(algorithm, &theirs), f32::from_bits(hex(decoded)));
        assert!(
            ours.to_bits() == expected.to_bits() || ours.is_nan() && expected.is_nan(),
            "{row}"
        );
        if input == "-" {
            continue;
        }

        let input = f32::from_bits(hex(input));
        let compressor = Compressor::new(algorithm).unwrap();
        let (_, ours) = compressor.compress(DType::F32, &input.to_ne_bytes(), 1).unwrap();
        if let Some(correct) = note.strip_prefix("faulty:correct=") {
            assert_eq!(ours, payload(hex(correct), code.len()), "{row}");
        } else if note == "undefined" {
            let clamped = match algorithm {
                Algorithm::Int8 => f32::from(input as i8),
                Algorithm::Int16 => f32::from(input as i16),
                _ => f32::from(input as u8),
            };
            assert_eq!(decode(algorithm, &ours), clamped, "{row}");
        } else if input.is_nan() {
            assert!(decode(algorithm, &ours).is_nan(), "{row}");
        } else {
            assert_eq!(ours, theirs, "{row}");
        }
    }
}
