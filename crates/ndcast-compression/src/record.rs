//! The header of ND4J's data record, which streams are made of and GZIP wraps.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use crate::error::{Error, Fault, Quote};

/// The word that opens a data record. It tells which ND4J wrote the record, and how wide the count is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RecordMode {
    /// `DIRECT`: up to 1.0.0-beta, with a 32-bit count.
    Direct,
    /// `HEAP`: up to 1.0.0-beta, with a 32-bit count.
    Heap,
    /// `JAVACPP`: up to 1.0.0-beta, and compressed records up to beta3, with a 32-bit count.
    JavaCpp,
    /// `LONG_SHAPE`: 1.0.0-beta2 and beta3, with a 64-bit count.
    LongShape,
    /// `MIXED_DATA_TYPES`: from 1.0.0-beta4, with a 64-bit count.
    #[default]
    MixedDataTypes,
}

impl RecordMode {
    /// Every mode, oldest first.
    pub const ALL: &[Self] =
        &[Self::Direct, Self::Heap, Self::JavaCpp, Self::LongShape, Self::MixedDataTypes];

    /// The word as it is stored.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Direct => "DIRECT",
            Self::Heap => "HEAP",
            Self::JavaCpp => "JAVACPP",
            Self::LongShape => "LONG_SHAPE",
            Self::MixedDataTypes => "MIXED_DATA_TYPES",
        }
    }

    const fn has_wide_count(self) -> bool {
        matches!(self, Self::LongShape | Self::MixedDataTypes)
    }
}

impl fmt::Display for RecordMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for RecordMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let named = |mode: &Self| mode.name().eq_ignore_ascii_case(text.trim());
        Self::ALL
            .iter()
            .copied()
            .find(named)
            .ok_or_else(|| Fault::UnknownMode(Quote::new(text)).into())
    }
}

/// What precedes the big-endian elements of an ND4J data record: a mode, a count and a type's name.
///
/// ```
/// use ndcast_compression::{RecordHeader, RecordMode};
///
/// let bytes = RecordHeader::new(RecordMode::JavaCpp, 3, "FLOAT")?.to_bytes();
/// assert_eq!(bytes, b"\0\x07JAVACPP\0\0\0\x03\0\x05FLOAT");
/// assert_eq!(RecordHeader::read(&bytes[..])?.type_name(), "FLOAT");
/// # Ok::<(), ndcast_compression::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordHeader {
    mode: RecordMode,
    count: u64,
    type_name: String,
}

/// Longer than any mode or type name of ND4J's.
const MAX_WORD: usize = 32;

impl RecordHeader {
    /// The header of `count` elements of the type that ND4J calls `type_name`.
    ///
    /// # Errors
    ///
    /// If the count does not fit the mode's field, or the name is not like one of ND4J's.
    pub fn new(mode: RecordMode, count: u64, type_name: &str) -> Result<Self, Error> {
        let limit = if mode.has_wide_count() { i64::MAX as u64 } else { i32::MAX as u64 };
        if count > limit {
            return Err(Fault::RecordCount { mode, count, limit }.into());
        }
        if type_name.len() > MAX_WORD || !type_name.bytes().all(|b| b.is_ascii_graphic()) {
            let name = Quote::new(type_name);
            return Err(Error::malformed(format_args!("{name} is not a type's name")));
        }
        Ok(Self { mode, count, type_name: type_name.to_owned() })
    }

    /// Reads a header, and not a byte more.
    ///
    /// # Errors
    ///
    /// If the bytes are not a header, or the reader fails.
    pub fn read(mut reader: impl Read) -> Result<Self, Error> {
        let mode: RecordMode = read_word(&mut reader)?.parse().map_err(Error::malformed)?;
        let count = if mode.has_wide_count() {
            i64::from_be_bytes(read_array(&mut reader)?)
        } else {
            i32::from_be_bytes(read_array(&mut reader)?).into()
        };
        let count = u64::try_from(count)
            .map_err(|_| Error::malformed(format_args!("a record's count is {count}")))?;
        Self::new(mode, count, &read_word(&mut reader)?)
    }

    /// Reads the header inside a GZIP payload. Before 1.0.0-beta4 nothing else gives its dtype.
    ///
    /// # Errors
    ///
    /// If the payload does not start as one of GZIP's, or the reader fails.
    pub fn read_gzipped(payload: impl Read) -> Result<Self, Error> {
        crate::builtin::gzip_header(&mut io::BufReader::with_capacity(512, payload))
    }

    /// The header as it is stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        let word = |word: &str| [&(word.len() as u16).to_be_bytes(), word.as_bytes()].concat();
        let count = self.count.to_be_bytes();
        let count = &count[if self.mode.has_wide_count() { 0 } else { 4 }..];
        [&word(self.mode.name()), count, &word(&self.type_name)].concat()
    }

    /// The mode.
    pub fn mode(&self) -> RecordMode {
        self.mode
    }

    /// The number of elements. In a `COMPRESSED` record they are the payload's bytes.
    pub fn element_count(&self) -> u64 {
        self.count
    }

    /// ND4J's name for the elements' type, such as `FLOAT` or `COMPRESSED`.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }
}

fn read_word(reader: &mut impl Read) -> Result<String, Error> {
    let len = usize::from(u16::from_be_bytes(read_array(reader)?));
    if len > MAX_WORD {
        return Err(Error::malformed(format_args!(
            "a record's header holds a word of {len} bytes"
        )));
    }
    let word = &mut [0; MAX_WORD][..len];
    fill(reader, word)?;
    Ok(String::from_utf8_lossy(word).into_owned())
}

fn read_array<const N: usize>(reader: &mut impl Read) -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    fill(reader, &mut bytes)?;
    Ok(bytes)
}

fn fill(reader: &mut impl Read, bytes: &mut [u8]) -> Result<(), Error> {
    reader.read_exact(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::malformed("a record's header is cut short"),
        _ => error.into(),
    })
}
