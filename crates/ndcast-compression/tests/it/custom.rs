use std::io::{self, BufRead, Write};

use ndcast_compression::{
    Algorithm, Codec, DType, Decode, Decompressor, Descriptor, Encode, ErrorKind, Registry,
};

/// Keeps the high half of each byte.
struct Coarse(&'static str);

impl Codec for Coarse {
    fn name(&self) -> &str {
        self.0
    }

    fn is_lossy(&self) -> bool {
        true
    }

    fn encoder(&self, _: DType, _: u64) -> io::Result<Box<dyn Encode>> {
        Ok(Box::new(Self(self.0)))
    }

    fn decoder(&self, _: &Descriptor) -> io::Result<Box<dyn Decode>> {
        Ok(Box::new(Self(self.0)))
    }
}

impl Encode for Coarse {
    fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()> {
        elements.iter().try_for_each(|byte| payload.write_all(&[byte & 0xf0]))
    }
}

impl Decode for Coarse {
    fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()> {
        payload.read_exact(elements)
    }
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.register(Coarse("Coarse")).unwrap();
    registry
}

#[test]
fn a_codec_is_found_by_name_in_its_own_registry_only() {
    let compressor = registry().compressor("cOARSE").unwrap();
    assert!(compressor.is_lossy());
    let (descriptor, payload) = compressor.compress(DType::U8, &[0x12, 0xff], 2).unwrap();
    assert_eq!((descriptor.algorithm(), descriptor.name()), (Algorithm::Custom, "COARSE"));

    let bare = Decompressor::new(2);
    assert_eq!(bare.decompress(&descriptor, &payload).unwrap_err().kind(), ErrorKind::Codec);
    assert_eq!(bare.registry(registry()).decompress(&descriptor, &payload).unwrap(), [0x10, 0xf0]);
}

#[test]
fn taken_and_unstorable_names_are_refused() {
    for name in ["coarse", "gzip", "UNIT8", "fp16", "custom", "", "two words", "größe"] {
        assert_eq!(
            registry().register(Coarse(name)).unwrap_err().kind(),
            ErrorKind::Codec,
            "{name}"
        );
    }
}

#[test]
fn a_codec_is_held_to_its_descriptor() {
    let decompressor = Decompressor::new(u64::MAX).registry(registry());
    for count in [0, 2, 4, 1 << 60] {
        let descriptor = Descriptor::custom("coarse", DType::U8, count, 3).unwrap();
        let error = decompressor.decompress(&descriptor, &[0; 3]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Malformed);
    }
}
