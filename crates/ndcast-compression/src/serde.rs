//! An algorithm is serialised as its name, and a descriptor as the arguments that make it.

use core::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Algorithm;

/// Writes the name that `Display` prints.
impl Serialize for Algorithm {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Takes what [`Algorithm::parse_strict`] does, so not the aliases `FP16` and `FP32`.
impl<'de> Deserialize<'de> for Algorithm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Name)
    }
}

struct Name;

impl Visitor<'_> for Name {
    type Value = Algorithm;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a compression algorithm")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Algorithm, E> {
        Algorithm::parse_strict(text).map_err(E::custom)
    }
}

#[cfg(feature = "codecs")]
mod descriptor {
    use serde::de::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::{Algorithm, DType, Descriptor};

    #[derive(Serialize, Deserialize)]
    #[serde(rename = "Descriptor", expecting = "a compression descriptor", deny_unknown_fields)]
    struct Fields {
        algorithm: Algorithm,
        codec: Option<String>,
        dtype: DType,
        element_count: u64,
        compressed_len: u64,
    }

    /// Writes `algorithm`, `codec` (a custom codec's name, or none), `dtype`, `element_count` and
    /// `compressed_len`.
    impl Serialize for Descriptor {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let fields = Fields {
                algorithm: self.algorithm(),
                codec: (self.algorithm() == Algorithm::Custom).then(|| self.name().into()),
                dtype: self.dtype(),
                element_count: self.element_count(),
                compressed_len: self.compressed_len(),
            };
            fields.serialize(serializer)
        }
    }

    /// Checks the fields as [`Descriptor::new`] and [`Descriptor::custom`] do.
    impl<'de> Deserialize<'de> for Descriptor {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let Fields { algorithm, codec, dtype, element_count, compressed_len } =
                Fields::deserialize(deserializer)?;
            let descriptor = match (algorithm, codec) {
                (_, None) => Self::new(algorithm, dtype, element_count, compressed_len),
                (Algorithm::Custom, Some(name)) => {
                    Self::custom(&name, dtype, element_count, compressed_len)
                }
                (_, Some(_)) => {
                    let message = format_args!("only CUSTOM names a codec, not {algorithm}");
                    return Err(D::Error::custom(message));
                }
            };
            descriptor.map_err(D::Error::custom)
        }
    }
}
