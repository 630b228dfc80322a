//! Decompressing into a new buffer, into a given one and as a stream agree, keep to the limit, and
//! give elements that survive being compressed again.
//!
//! The input is an algorithm, a dtype, a count, the size of the stream's reads, and the payload.

#![no_main]

use std::io::Read;

use ndcast_compression::{Algorithm, Compressor, DType, Decompressor, Descriptor, ErrorKind};

ndcast_fuzz::target!(check, seeds);

const LIMIT: u64 = 1 << 16;

fn check(data: &[u8]) {
    let &[algorithm, dtype, low, high, step, ref payload @ ..] = data else {
        return;
    };
    let algorithm = Algorithm::ALL[usize::from(algorithm) % Algorithm::ALL.len()];
    let dtype = DType::ALL[usize::from(dtype) % DType::ALL.len()];
    let count = u16::from_le_bytes([low, high]);
    let Ok(descriptor) = Descriptor::new(algorithm, dtype, count.into(), payload.len() as u64)
    else {
        return;
    };
    let decompressor = Decompressor::new(LIMIT);
    let whole = decompressor.decompress(&descriptor, payload);
    if descriptor.original_len() > LIMIT {
        return assert!(matches!(
            whole.unwrap_err().kind(),
            ErrorKind::Limit | ErrorKind::Malformed
        ));
    }

    let mut given = vec![0; descriptor.original_len() as usize];
    let mut streamed = given.clone();
    let into_given = decompressor.decompress_into(&descriptor, payload, &mut given);
    let as_stream = decompressor.decoder(&descriptor, payload).and_then(|mut decoder| {
        let mut parts = streamed.chunks_mut(usize::from(step) + 1);
        Ok(parts.try_for_each(|part| decoder.read_exact(part))?)
    });
    let Ok(elements) = whole else {
        let kinds =
            [whole.unwrap_err(), into_given.unwrap_err(), as_stream.unwrap_err()].map(|e| e.kind());
        return assert_eq!(kinds, [ErrorKind::Malformed; 3]);
    };
    into_given.and(as_stream).unwrap();
    assert!(given == elements && streamed == elements);

    // A 16-bit float need not hold every value of a lossy payload.
    if algorithm.is_lossy() == Some(false) || matches!(dtype, DType::F32 | DType::F64) {
        let (descriptor, payload) =
            Compressor::new(algorithm).unwrap().compress(dtype, &elements, count.into()).unwrap();
        assert_eq!(decompressor.decompress(&descriptor, &payload).unwrap(), elements);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (i, &algorithm) in (0..).zip(Algorithm::ALL) {
        for (j, &dtype) in (0..).zip(DType::ALL) {
            let elements: Vec<u8> = (0..dtype.storage_len(10).unwrap() as u8).collect();
            if let Ok((_, payload)) =
                Compressor::new(algorithm).and_then(|c| c.compress(dtype, &elements, 10))
            {
                seeds.push([vec![i, j, 10, 0, 6], payload].concat());
            }
        }
    }
    seeds
}
