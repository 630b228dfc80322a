//! Other systems' names and codes for the dtypes.

mod tables;

use core::fmt;
use core::str::FromStr;

use crate::error::{Cause, DTypeSet, Quote};
use crate::{DType, Error};

/// How a system writes a dtype in its files or its C interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Code<'a> {
    /// The value of an enum.
    Number(i32),
    /// NumPy's `descr` on a little-endian machine, or Arrow's format string.
    Text(&'a str),
    /// DLPack's `DLDataType`, with one lane.
    Sized {
        /// The `DLDataTypeCode`.
        code: u8,
        /// The width of an element.
        bits: u8,
    },
}

impl fmt::Display for Code<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Sized { code, bits } => write!(f, "{code},{bits}"),
        }
    }
}

/// One name of a dtype in a system. The first row of a dtype has its own name; others are aliases.
pub(crate) struct Row {
    pub(crate) dtype: DType,
    pub(crate) name: &'static str,
    code: Option<Code<'static>>,
}

macro_rules! systems {
    ($($(#[$doc:meta])* $variant:ident $name:literal $table:ident;)*) => {
        /// A framework or format with names of its own for the dtypes.
        ///
        /// Look-ups match exactly, letter case included, and never give a near match. For text
        /// that a person typed, parse a [`DType`] instead.
        ///
        /// ```
        /// use ndcast_dtype::{Code, DType, System};
        ///
        /// assert_eq!(System::Torch.dtype_of_name("Byte"), Some(DType::U8));
        /// assert_eq!(System::Nd4j.dtype_of_name("BYTE"), Some(DType::I8));
        /// assert_eq!(System::Arrow.code_of(DType::U8), Ok(Code::Text("C")));
        ///
        /// let error = System::DjlMxnet.name_of(DType::F16).unwrap_err();
        /// assert_eq!(error.to_string(), "djl-mxnet has no dtype f16");
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum System {
            $($(#[$doc])* $variant,)*
        }

        impl System {
            /// Every system.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling that `Display` prints.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(crate) const fn rows(self) -> &'static [Row] {
                match self {
                    $(Self::$variant => tables::$table,)*
                }
            }
        }
    };
}

systems! {
    /// MXNet: Python's names and mshadow's type flags.
    Mxnet "mxnet" MXNET;
    /// DJL's bridge to MXNet, `MxDataType`, which has six of MXNet's types.
    DjlMxnet "djl-mxnet" DJL_MXNET;
    /// DJL: the constants of `DataType` and their ordinals.
    Djl "djl" DJL;
    /// ND4J: the constants of `DataType` and their native ids, which are not Java's ordinals.
    Nd4j "nd4j" ND4J;
    /// MindSpore's `TypeId`, as of 2.10. Codes above 44 differ in older versions.
    MindSpore "mindspore" MINDSPORE;
    /// BigDL's protobuf `DataType`.
    BigDl "bigdl" BIGDL;
    /// NumPy with `ml_dtypes`, which stores a four-bit element in a whole byte.
    NumPy "numpy" NUMPY;
    /// PyTorch's `ScalarType`. One element of its four-bit float is a pair of ours.
    Torch "torch" TORCH;
    /// ONNX's `TensorProto.DataType`.
    Onnx "onnx" ONNX;
    /// DLPack's `DLDataType`. Most of its names stand for several widths.
    DlPack "dlpack" DLPACK;
    /// safetensors, which has names but no codes.
    Safetensors "safetensors" SAFETENSORS;
    /// TensorFlow's `DataType`.
    TensorFlow "tensorflow" TENSORFLOW;
    /// ggml and GGUF, without their block types.
    Ggml "ggml" GGML;
    /// Arrow's C data interface. Its booleans take one bit each.
    Arrow "arrow" ARROW;
}

impl System {
    /// The dtype that this system calls `name`; `None` if that is not exactly one of ours.
    pub fn dtype_of_name(self, name: &str) -> Option<DType> {
        let named = self.rows().iter().filter(|row| row.name == name);
        named.map(|row| row.dtype).collect::<DTypeSet>().single()
    }

    /// The dtype that has this code; `None` if that is not exactly one of ours.
    ///
    /// NumPy's `<V1`, `<V2` and `<f1` give `None`: `ml_dtypes` writes them, but they do not say
    /// what they hold.
    pub fn dtype_of_code(self, code: Code<'_>) -> Option<DType> {
        if matches!(code, Code::Text("<V1" | "<V2" | "<f1")) {
            return None;
        }
        let row = self.rows().iter().find(|row| row.code == Some(code))?;
        Some(row.dtype)
    }

    /// This system's name for a dtype.
    ///
    /// # Errors
    ///
    /// If the system lacks the dtype.
    pub fn name_of(self, dtype: DType) -> Result<&'static str, Error> {
        Ok(self.row(dtype)?.name)
    }

    /// This system's code for a dtype.
    ///
    /// # Errors
    ///
    /// If the system lacks the dtype, or has no codes.
    pub fn code_of(self, dtype: DType) -> Result<Code<'static>, Error> {
        self.row(dtype)?.code.ok_or(Error(Cause::NoCode(self, dtype)))
    }

    fn row(self, dtype: DType) -> Result<&'static Row, Error> {
        let row = self.rows().iter().find(|row| row.dtype == dtype);
        row.ok_or(Error(Cause::Lacks(self, dtype)))
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for System {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut all = Self::ALL.iter().copied();
        all.find(|system| crate::parse::same_word(system.name(), text.trim()))
            .ok_or_else(|| Error(Cause::UnknownSystem(Quote::new(text))))
    }
}
