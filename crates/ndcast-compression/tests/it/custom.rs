use std::io::{self, BufRead, Read, Write};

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

/// Stores each block's length and first byte, then the differences from that byte.
struct PerBlock;

impl PerBlock {
    fn check(dtype: DType) -> io::Result<Box<Self>> {
        match dtype {
            DType::U8 => Ok(Box::new(Self)),
            _ => Err(io::Error::new(io::ErrorKind::Unsupported, "it takes only u8")),
        }
    }
}

impl Codec for PerBlock {
    fn name(&self) -> &str {
        "PER_BLOCK"
    }

    fn is_lossy(&self) -> bool {
        false
    }

    fn encoder(&self, dtype: DType, _: u64) -> io::Result<Box<dyn Encode>> {
        Ok(Self::check(dtype)?)
    }

    fn decoder(&self, descriptor: &Descriptor) -> io::Result<Box<dyn Decode>> {
        Ok(Self::check(descriptor.dtype())?)
    }
}

impl Encode for PerBlock {
    fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()> {
        payload.write_all(&(elements.len() as u32).to_le_bytes())?;
        payload.write_all(&elements[..1])?;
        payload.write_all(&Vec::from_iter(elements.iter().map(|x| x.wrapping_sub(elements[0]))))
    }
}

impl Decode for PerBlock {
    fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()> {
        let mut header = [0; 5];
        payload.read_exact(&mut header)?;
        let [len @ .., first] = header;
        assert_eq!(u32::from_le_bytes(len) as usize, elements.len());
        payload.read_exact(elements)?;
        elements.iter_mut().for_each(|x| *x = x.wrapping_add(first));
        Ok(())
    }
}

fn per_block() -> Registry {
    let mut registry = Registry::new();
    registry.register(PerBlock).unwrap();
    registry
}

#[test]
fn a_codec_sees_the_same_blocks_both_ways_whatever_the_caller_reads() {
    let compressor = per_block().compressor("per_block").unwrap();
    let decompressor = Decompressor::new(u64::MAX).registry(per_block());
    for count in [5, 131_072, 131_073, 500_001] {
        let elements = Vec::from_iter((0..count).map(|i| (i % 251) as u8));
        let (descriptor, payload) = compressor.compress(DType::U8, &elements, count).unwrap();
        assert!(decompressor.decompress(&descriptor, &payload).unwrap() == elements);
        for read_len in [3, 4096, 131_071, 131_072, 200_000, count] {
            let mut decoder = decompressor.decoder(&descriptor, &payload[..]).unwrap();
            let mut restored = vec![0; count];
            restored.chunks_mut(read_len).for_each(|part| decoder.read_exact(part).unwrap());
            assert!(restored == elements, "{count} elements, {read_len} at a time");
            assert_eq!(decoder.read(&mut [0]).unwrap(), 0);
        }
    }
}

#[test]
fn a_codec_can_refuse_a_dtype() {
    let compressed = per_block().compressor("per_block").unwrap().compress(DType::I8, &[1], 1);
    let descriptor = Descriptor::custom("per_block", DType::I8, 1, 6).unwrap();
    let restored = Decompressor::new(1).registry(per_block()).decompress(&descriptor, &[0; 6]);
    for error in [compressed.unwrap_err(), restored.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert_eq!(error.to_string(), r#"the codec "PER_BLOCK" does not take this array of i8"#);
        assert_eq!(std::error::Error::source(&error).unwrap().to_string(), "it takes only u8");
    }
}

#[test]
fn a_casts_error_converts_with_its_kind() {
    let error = ndcast_kernels::Caster::new(DType::C64, DType::F32).unwrap_err();
    assert_eq!(ndcast_compression::Error::from(error).kind(), ErrorKind::Unsupported);
    let error = ndcast_kernels::cast(&[1_u8], &mut [0_u8; 2]).unwrap_err();
    assert_eq!(ndcast_compression::Error::from(error).kind(), ErrorKind::Length);
}
