//! The traits of a codec, and the registry of custom ones.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead, Write};
use std::sync::Arc;

use ndcast_dtype::DType;

use crate::error::{Error, Fault, Quote};
use crate::{Algorithm, Compressor, Descriptor};

/// The most bytes of elements that a codec is handed at once: small enough to stay in cache.
pub(crate) const BLOCK: usize = 128 << 10;

/// A compression scheme of your own, which ND4J calls `CUSTOM`.
///
/// It makes an [`Encode`] or a [`Decode`] for each array. They work a block at a time, so that an
/// array of any size needs little memory. Lengths and limits are checked for them. [`Registry`]
/// shows a whole codec.
pub trait Codec: Send + Sync {
    /// The name that streams store. Letter case is ignored, as in ND4J.
    fn name(&self) -> &str;

    /// Whether values can change.
    fn is_lossy(&self) -> bool;

    /// Starts compressing `count` elements of `dtype`.
    ///
    /// # Errors
    ///
    /// If the codec does not take such an array. Use [`io::ErrorKind::Unsupported`] for that, which
    /// the caller sees as [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported).
    fn encoder(&self, dtype: DType, count: u64) -> io::Result<Box<dyn Encode>>;

    /// Starts restoring an array. The descriptor may come from a file: do not trust its sizes when
    /// allocating.
    ///
    /// # Errors
    ///
    /// If the codec cannot have made such a payload. It refuses a dtype as
    /// [`encoder`](Self::encoder) does.
    fn decoder(&self, descriptor: &Descriptor) -> io::Result<Box<dyn Decode>>;
}

/// Names the codec and the dtype in an error by which the codec refuses an array.
pub(crate) fn name_refusal(codec: &dyn Codec, dtype: DType, source: io::Error) -> io::Error {
    if source.kind() != io::ErrorKind::Unsupported {
        return source;
    }
    Error::from(Fault::Refused { name: Quote::new(codec.name()), dtype, source }).into()
}

/// The state of a [`Codec`] while it compresses one array.
pub trait Encode: Send {
    /// Takes the next block: whole elements, in native byte order. An array is always split into
    /// the same blocks.
    ///
    /// # Errors
    ///
    /// If writing to `payload` fails, or the codec does.
    fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()>;

    /// Writes whatever was held back. It is called once, after the last block.
    ///
    /// # Errors
    ///
    /// As for [`encode`](Self::encode).
    fn finish(&mut self, payload: &mut dyn Write) -> io::Result<()> {
        let _ = payload;
        Ok(())
    }
}

/// The state of a [`Codec`] while it restores one array.
pub trait Decode: Send {
    /// Fills all of `elements` with the next block, in native byte order. The blocks are those that
    /// [`Encode::encode`] was given, however the caller reads.
    ///
    /// # Errors
    ///
    /// If reading `payload` fails. For a damaged payload use [`io::ErrorKind::InvalidData`] or
    /// [`io::ErrorKind::UnexpectedEof`].
    fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()>;

    /// Reads and checks any trailer. It is called once, after the last element, and must leave
    /// nothing of the payload unread.
    ///
    /// # Errors
    ///
    /// As for [`decode`](Self::decode).
    fn finish(&mut self, payload: &mut dyn BufRead) -> io::Result<()> {
        let _ = payload;
        Ok(())
    }
}

/// Custom codecs, by name. It is a plain value, and cheap to clone; there is no global one.
///
/// ```
/// # use std::io::{self, BufRead, Write};
/// use ndcast_compression::{Codec, DType, Decode, Decompressor, Descriptor, Encode, Registry};
///
/// struct Verbatim;
///
/// impl Codec for Verbatim {
///     fn name(&self) -> &str { "VERBATIM" }
///     fn is_lossy(&self) -> bool { false }
///     fn encoder(&self, _: DType, _: u64) -> io::Result<Box<dyn Encode>> { Ok(Box::new(Self)) }
///     fn decoder(&self, _: &Descriptor) -> io::Result<Box<dyn Decode>> { Ok(Box::new(Self)) }
/// }
/// impl Encode for Verbatim {
///     fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()> {
///         payload.write_all(elements)
///     }
/// }
/// impl Decode for Verbatim {
///     fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()> {
///         payload.read_exact(elements)
///     }
/// }
///
/// let mut registry = Registry::new();
/// registry.register(Verbatim)?;
/// let (descriptor, payload) = registry.compressor("verbatim")?.compress(DType::U8, &[1, 2], 2)?;
/// let decompressor = Decompressor::new(1024).registry(registry);
/// assert_eq!(decompressor.decompress(&descriptor, &payload)?, [1, 2]);
/// # Ok::<(), ndcast_compression::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Registry {
    codecs: Arc<BTreeMap<String, Arc<dyn Codec>>>,
}

impl Registry {
    /// A registry with no codecs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a codec under its name.
    ///
    /// # Errors
    ///
    /// If the name is taken, by an [`Algorithm`] or another codec, or is not 1 to 255 printable
    /// ASCII characters without spaces.
    pub fn register(&mut self, codec: impl Codec + 'static) -> Result<(), Error> {
        let name = codec.name().to_ascii_uppercase();
        let refuse = |why| Err(Fault::BadName(Quote::new(codec.name()), why).into());
        if !(1..=255).contains(&name.len()) || !name.bytes().all(|b| b.is_ascii_graphic()) {
            return refuse("a name is 1 to 255 printable ASCII characters, without spaces");
        }
        if name.parse::<Algorithm>().is_ok() || self.codecs.contains_key(&name) {
            return refuse("the name is taken");
        }
        Arc::make_mut(&mut self.codecs).insert(name, Arc::new(codec));
        Ok(())
    }

    /// Whether a codec goes by `name`, in any letter case.
    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_ok()
    }

    /// A compressor that uses the codec named `name`, in any letter case.
    ///
    /// # Errors
    ///
    /// If there is no such codec.
    pub fn compressor(&self, name: &str) -> Result<Compressor, Error> {
        Ok(Compressor::custom(self.get(name)?.clone()))
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Arc<dyn Codec>, Error> {
        let codec = self.codecs.get(&name.to_ascii_uppercase());
        codec.ok_or_else(|| Fault::Unregistered(Quote::new(name)).into())
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.codecs.keys()).finish()
    }
}
