use std::io::{Read, Write};

use bytemuck::cast_slice;
use ndcast_compression::{
    Algorithm, Compressor, DType, Decompressor, Descriptor, Error, ErrorKind, Overflow,
    RecordHeader, RecordMode,
};

fn compressor(algorithm: Algorithm) -> Compressor {
    Compressor::new(algorithm).unwrap()
}

fn built_in() -> impl Iterator<Item = Algorithm> {
    Algorithm::ALL.iter().copied().filter(|&a| a != Algorithm::Custom)
}

fn restore(descriptor: &Descriptor, payload: &[u8]) -> Result<Vec<u8>, Error> {
    Decompressor::new(u64::MAX).decompress(descriptor, payload)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Small whole numbers, which every algorithm keeps.
fn ramp(count: usize) -> Vec<f32> {
    (0..count).map(|i| (i * i % 13) as f32).collect()
}

#[test]
fn lossy_payloads_are_little_endian_casts() {
    let values = [1.0_f32, -3.7, 300.0, 1e10, f32::NEG_INFINITY];
    let cases: [(_, &[u8]); 5] = [
        (Algorithm::Float8, &[0x30, 0xce, 0x70, 0x70, 0xf0]),
        (Algorithm::Float16, &[0, 0x3c, 0x66, 0xc3, 0xb0, 0x5c, 0, 0x7c, 0, 0xfc]),
        (Algorithm::Int8, &[1, 0xfd, 127, 127, 0x80]),
        (Algorithm::Int16, &[1, 0, 0xfd, 0xff, 0x2c, 1, 0xff, 0x7f, 0, 0x80]),
        (Algorithm::UInt8, &[1, 0, 255, 255, 0]),
    ];
    for (algorithm, expected) in cases {
        let compressed = compressor(algorithm).compress(DType::F32, cast_slice(&values), 5);
        assert_eq!(compressed.unwrap().1, expected, "{algorithm}");
    }
}

#[test]
fn f64_is_rounded_once() {
    let compress = |algorithm, value: f64| {
        compressor(algorithm).compress(DType::F64, &value.to_ne_bytes(), 1).unwrap().1
    };
    assert_eq!(compress(Algorithm::Int8, 2.999_999_999_99), [2]);
    let above_a_tie = 1.0 + 1.0 / f64::from(1 << 11) + 1.0 / f64::from(1 << 30);
    assert_eq!(compress(Algorithm::Float16, above_a_tie), [0x01, 0x3c]);
}

#[test]
fn the_overflow_policy_applies_and_errors_give_the_index() {
    let mut values = ramp(100_000);
    values[70_001] = 1e6;
    for algorithm in built_in().filter(|a| a.is_lossy() == Some(true)) {
        let strict = compressor(algorithm).overflow(Overflow::Error);
        let src = cast_slice(&values);
        let errors = [
            strict.compress(DType::F32, src, values.len()).unwrap_err(),
            strict.compress_into(DType::F32, src, &mut vec![0; 200_000], values.len()).unwrap_err(),
        ];
        for error in errors {
            assert_eq!((error.kind(), error.index()), (ErrorKind::OutOfRange, Some(70_001)));
        }
    }
    let saturating = compressor(Algorithm::Float8).overflow(Overflow::Saturate);
    assert_eq!(saturating.compress(DType::F32, &99_f32.to_ne_bytes(), 1).unwrap().1, [0x6f]);
}

#[test]
fn buffers_and_streams_agree_wherever_the_stream_is_cut() {
    for count in [0, 1, 5, 32_768, 70_001] {
        let values = ramp(count);
        let src: &[u8] = cast_slice(&values);
        for algorithm in built_in() {
            let compressor = compressor(algorithm);
            let (descriptor, payload) = compressor.compress(DType::F32, src, count).unwrap();
            assert_eq!(descriptor.compressed_len(), payload.len() as u64);
            assert_eq!(restore(&descriptor, &payload).unwrap(), src);

            let mut dst = vec![0; payload.len() + 3];
            let filled = compressor.compress_into(DType::F32, src, &mut dst, count).unwrap();
            assert_eq!((&filled, &dst[..payload.len()]), (&descriptor, &payload[..]));
            let decompressor = Decompressor::new(src.len() as u64);
            let mut dst = vec![0; src.len()];
            decompressor.decompress_into(&descriptor, &payload, &mut dst).unwrap();
            assert_eq!(dst, src);

            for cut in [7, 4099, 200_003] {
                let mut encoder = compressor.encoder(DType::F32, count as u64, Vec::new()).unwrap();
                src.chunks(cut).for_each(|part| encoder.write_all(part).unwrap());
                assert_eq!(encoder.finish().unwrap(), (descriptor.clone(), payload.clone()));

                let mut decoder = decompressor.decoder(&descriptor, &payload[..]).unwrap();
                let mut dst = vec![0; src.len()];
                dst.chunks_mut(cut).for_each(|part| decoder.read_exact(part).unwrap());
                assert_eq!((&dst[..], decoder.read(&mut [0]).unwrap()), (src, 0));
            }
        }
    }
}

#[test]
fn gzip_wraps_a_big_endian_record() {
    let cases: [(_, &[u8]); 2] = [
        (RecordMode::JavaCpp, b"\0\x07JAVACPP\0\0\0\x02\0\x05SHORT\x01\x02\xff\xfe"),
        (RecordMode::LongShape, b"\0\x0aLONG_SHAPE\0\0\0\0\0\0\0\x02\0\x05SHORT\x01\x02\xff\xfe"),
    ];
    for (mode, expected) in cases {
        let compressor = compressor(Algorithm::Gzip).record_mode(mode);
        let (_, payload) =
            compressor.compress(DType::I16, cast_slice(&[0x102_i16, -2]), 2).unwrap();
        let mut record = Vec::new();
        flate2::read::GzDecoder::new(&payload[..]).read_to_end(&mut record).unwrap();
        assert_eq!(record, expected);
        assert_eq!(RecordHeader::read_gzipped(&payload[..]).unwrap().mode(), mode);
    }
}

#[test]
fn each_algorithm_takes_its_own_dtypes() {
    for &dtype in DType::ALL {
        let src: Vec<u8> = (0..dtype.storage_len(6).unwrap() as u8).collect();
        let (descriptor, payload) = compressor(Algorithm::Noop).compress(dtype, &src, 6).unwrap();
        assert_eq!(restore(&descriptor, &payload).unwrap(), src);
    }
    for (algorithm, dtype) in [(Algorithm::Float16, DType::I32), (Algorithm::Gzip, DType::C64)] {
        let error = compressor(algorithm).compress(dtype, &[], 0).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
    assert_eq!(Compressor::new(Algorithm::Custom).unwrap_err().kind(), ErrorKind::Codec);
}

#[test]
fn wrong_buffer_lengths_are_errors() {
    for algorithm in built_in() {
        let compressor = compressor(algorithm);
        let (descriptor, payload) = compressor.compress(DType::F32, &[0; 8], 2).unwrap();
        let encoder = || compressor.encoder(DType::F32, 2, Vec::new()).unwrap();
        let errors = [
            compressor.compress(DType::F32, &[0; 7], 2).unwrap_err(),
            compressor.compress_into(DType::F32, &[0; 8], &mut [0], 2).unwrap_err(),
            encoder().finish().unwrap_err(),
            encoder().write_all(&[0; 9]).unwrap_err().into(),
            Decompressor::new(99).decompress_into(&descriptor, &payload, &mut [0; 9]).unwrap_err(),
        ];
        assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Length; 5], "{algorithm}");
    }
}

#[test]
fn only_noop_may_state_a_length_of_zero() {
    let noop = Descriptor::new(Algorithm::Noop, DType::U8, 3, 0).unwrap();
    assert_eq!(restore(&noop, &[1, 2, 3]).unwrap(), [1, 2, 3]);
    assert_eq!(restore(&noop, &[]).unwrap_err().kind(), ErrorKind::Malformed);
    for (algorithm, len) in [(Algorithm::Noop, 11), (Algorithm::Int8, 0), (Algorithm::Int16, 3)] {
        let error = Descriptor::new(algorithm, DType::F32, 3, len).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Malformed);
    }
}

#[test]
fn a_payload_cut_at_any_length_is_malformed() {
    for algorithm in built_in() {
        let compressed = compressor(algorithm).compress(DType::F32, cast_slice(&ramp(9)), 9);
        let (descriptor, payload) = compressed.unwrap();
        for len in 0..payload.len() {
            let mut decoder = Decompressor::new(99).decoder(&descriptor, &payload[..len]).unwrap();
            let streamed = decoder.read_exact(&mut [0; 36]).unwrap_err().into();
            for error in [streamed, restore(&descriptor, &payload[..len]).unwrap_err()] {
                assert_eq!(error.kind(), ErrorKind::Malformed, "{algorithm} at {len}");
            }
            assert!(decoder.read(&mut [0; 36]).is_err());
        }
    }
}

#[test]
fn a_gzip_payload_must_agree_with_its_descriptor() {
    let record = |count: u8, name: &[u8; 5], elements: &[u8]| {
        gzip(&[&b"\0\x04HEAP\0\0\0"[..], &[count, 0, 5], name, elements].concat())
    };
    let read = |count, payload: &[u8]| {
        restore(&Descriptor::new(Algorithm::Gzip, DType::U8, count, payload.len() as u64)?, payload)
    };
    let good = record(2, b"UBYTE", &[1, 2]);
    assert_eq!(read(2, &good).unwrap(), [1, 2]);

    let mut bad_checksum = good.clone();
    bad_checksum[good.len() - 8] ^= 1;
    let bad = [
        (2, bad_checksum),
        (2, [&good[..], &[0]].concat()),
        (2, record(2, b"FLOAT", &[1, 2])),
        (2, record(2, b"UBYTE", &[1])),
        (2, record(2, b"UBYTE", &[1; 100_000])),
        (0, good.clone()),
        (1 << 60, good),
    ];
    for (count, payload) in bad {
        assert_eq!(read(count, &payload).unwrap_err().kind(), ErrorKind::Malformed);
    }
}

#[test]
fn record_modes_parse_by_name() {
    for &mode in RecordMode::ALL {
        assert_eq!(format!(" {mode}").to_lowercase().parse::<RecordMode>().unwrap(), mode);
    }
    assert_eq!("STACK".parse::<RecordMode>().unwrap_err().kind(), ErrorKind::UnknownName);
    let unknown = RecordHeader::read(&b"\0\x05STACK"[..]).unwrap_err();
    assert_eq!(unknown.kind(), ErrorKind::Malformed);
}

#[test]
fn a_count_must_fit_its_record() {
    let old = compressor(Algorithm::Gzip).record_mode(RecordMode::JavaCpp);
    let error = old.encoder(DType::F32, 1 << 31, Vec::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}
