//! Metadata with types, as GGUF has it.

use std::fmt;
use std::sync::Arc;

/// A string as a file holds it. It is nearly always UTF-8, but a vocabulary may have a token that is not.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Text(Arc<[u8]>);

impl Text {
    /// The string, if it is UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(&self.0).ok()
    }

    /// Its bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl<T: Into<Vec<u8>>> From<T> for Text {
    fn from(bytes: T) -> Self {
        Self(bytes.into().into())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(f)
    }
}

macro_rules! types {
    ($($variant:ident($item:ty),)*) => {
        /// A value of the metadata, with the type that the file gives it.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Value {
            $(#[doc = concat!("One `", stringify!($item), "`.")] $variant($item),)*
        }

        /// A list of values that have one type.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Array {
            $(#[doc = concat!("Each is one `", stringify!($item), "`.")] $variant(Vec<$item>),)*
        }

                impl From<Value> for Array {
            /// A list of one.
            fn from(value: Value) -> Self {
                match value {
                    $(Value::$variant(item) => Self::$variant(vec![item]),)*
                }
            }
        }

        impl Array {
            /// How many items it has.
            pub fn len(&self) -> usize {
                match self {
                    $(Self::$variant(items) => items.len(),)*
                }
            }

            /// A copy of each item.
            pub fn values(&self) -> Box<dyn Iterator<Item = Value> + '_> {
                match self {
                    $(Self::$variant(items) => Box::new(items.iter().cloned().map(Value::$variant)),)*
                }
            }
        }
    };
}

types! {
    U8(u8), I8(i8), U16(u16), I16(i16), U32(u32), I32(i32), U64(u64), I64(i64), F32(f32), F64(f64),
    Bool(bool), Text(Text), Array(Array),
}

impl Array {
    /// Whether it has no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Value {
    /// The number, if it is an integer of any width that is not negative.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::U8(number) => Some(number.into()),
            Self::U16(number) => Some(number.into()),
            Self::U32(number) => Some(number.into()),
            Self::U64(number) => Some(number),
            Self::I8(number) => number.try_into().ok(),
            Self::I16(number) => number.try_into().ok(),
            Self::I32(number) => number.try_into().ok(),
            Self::I64(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// The number, if it is a float of either width.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::F32(number) => Some(number.into()),
            Self::F64(number) => Some(number),
            _ => None,
        }
    }

    /// The string, if it is one and is UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { text.as_str() } else { None }
    }

    /// The list, if it is one.
    pub fn as_array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }
}
