//! GZIP: one gzip member around a whole data record.

use std::io::{self, BufRead, Read, Write};

use flate2::write::GzEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};
use ndcast_dtype::{DType, System};
use ndcast_kernels::swap_bytes;

use crate::error::{Error, Fault};
use crate::{Decode, Descriptor, Encode, RecordHeader, RecordMode};

/// Converts elements between native byte order and a record's, which is big-endian.
fn reorder(dtype: DType, elements: &mut [u8]) -> Result<(), Error> {
    Ok(swap_bytes(dtype, elements).map_err(Fault::Cast)?)
}

fn type_name(dtype: DType) -> &'static str {
    System::Nd4j.name_of(dtype).expect("GZIP is only given the dtypes that ND4J has")
}

pub(super) struct Deflate {
    dtype: DType,
    gzip: GzEncoder<Vec<u8>>,
    scratch: Vec<u8>,
}

impl Deflate {
    pub(super) fn new(dtype: DType, count: u64, mode: RecordMode) -> Result<Self, Error> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(&RecordHeader::new(mode, count, type_name(dtype))?.to_bytes())?;
        Ok(Self { dtype, gzip, scratch: Vec::new() })
    }

    fn drain(&mut self, payload: &mut dyn Write) -> io::Result<()> {
        payload.write_all(self.gzip.get_ref())?;
        self.gzip.get_mut().clear();
        Ok(())
    }
}

impl Encode for Deflate {
    fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()> {
        elements.clone_into(&mut self.scratch);
        reorder(self.dtype, &mut self.scratch)?;
        self.gzip.write_all(&self.scratch)?;
        self.drain(payload)
    }

    fn finish(&mut self, payload: &mut dyn Write) -> io::Result<()> {
        self.gzip.try_finish()?;
        self.drain(payload)
    }
}

/// A gzip member that is being inflated. It checks the member's CRC and length at its end.
struct Member {
    stream: Decompress,
    ended: bool,
}

impl Member {
    fn new() -> Self {
        Self { stream: Decompress::new_gzip(15), ended: false }
    }

    fn reader<'a>(&'a mut self, payload: &'a mut dyn BufRead) -> MemberReader<'a> {
        MemberReader { member: self, payload }
    }
}

struct MemberReader<'a> {
    member: &'a mut Member,
    payload: &'a mut dyn BufRead,
}

impl Read for MemberReader<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let Member { stream, ended } = self.member;
        while !*ended && !output.is_empty() {
            let (read, written) = (stream.total_in(), stream.total_out());
            let status = stream
                .decompress(self.payload.fill_buf()?, output, FlushDecompress::None)
                .map_err(|error| Error::malformed(format_args!("damaged GZIP payload: {error}")))?;
            let (read, written) = (stream.total_in() - read, stream.total_out() - written);
            self.payload.consume(read as usize);
            *ended = status == Status::StreamEnd;
            if written > 0 {
                return Ok(written as usize);
            }
            if read == 0 && !*ended {
                return Err(Error::malformed("the GZIP payload is cut short").into());
            }
        }
        Ok(0)
    }
}

pub(crate) fn read_header(payload: &mut dyn BufRead) -> Result<RecordHeader, Error> {
    RecordHeader::read(Member::new().reader(payload))
}

pub(super) struct Inflate {
    dtype: DType,
    count: u64,
    member: Member,
}

impl Inflate {
    pub(super) fn new(descriptor: &Descriptor) -> Self {
        Self { dtype: descriptor.dtype(), count: descriptor.element_count(), member: Member::new() }
    }

    /// The record's elements, once its header has been found to agree with the descriptor.
    fn elements<'a>(&'a mut self, payload: &'a mut dyn BufRead) -> Result<MemberReader<'a>, Error> {
        if self.member.stream.total_out() == 0 {
            let header = RecordHeader::read(self.member.reader(payload))?;
            let (count, name) = (header.element_count(), header.type_name());
            let expected = type_name(self.dtype);
            if (count, name) != (self.count, expected) {
                return Err(Error::malformed(format_args!(
                    "the GZIP payload holds {count} of {name}, but its descriptor says {} of {expected}",
                    self.count
                )));
            }
        }
        Ok(self.member.reader(payload))
    }
}

impl Decode for Inflate {
    fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()> {
        self.elements(payload)?.read_exact(elements)?;
        Ok(reorder(self.dtype, elements)?)
    }

    fn finish(&mut self, payload: &mut dyn BufRead) -> io::Result<()> {
        match self.elements(payload)?.read(&mut [0])? {
            0 => Ok(()),
            _ => Err(Error::malformed("the GZIP payload goes on after its last element").into()),
        }
    }
}
