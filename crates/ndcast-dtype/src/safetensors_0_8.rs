//! Conversions to and from the `Dtype` of safetensors 0.8.

extern crate alloc;

use alloc::string::ToString;

use safetensors::Dtype;

use crate::error::{Cause, Quote};
use crate::{DType, Error, System};

const PAIRS: &[(DType, Dtype)] = &[
    (DType::Bool, Dtype::BOOL),
    (DType::U8, Dtype::U8),
    (DType::U16, Dtype::U16),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::F4E2M1, Dtype::F4),
    (DType::F8E4M3Fn, Dtype::F8_E4M3),
    (DType::F8E4M3Fnuz, Dtype::F8_E4M3FNUZ),
    (DType::F8E5M2, Dtype::F8_E5M2),
    (DType::F8E5M2Fnuz, Dtype::F8_E5M2FNUZ),
    (DType::F8E8M0, Dtype::F8_E8M0),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
    (DType::C64, Dtype::C64),
];

/// Fails for the 6-bit floats.
impl TryFrom<Dtype> for DType {
    type Error = Error;

    fn try_from(theirs: Dtype) -> Result<Self, Error> {
        match PAIRS.iter().find(|pair| pair.1 == theirs) {
            Some(&(ours, _)) => Ok(ours),
            None => Err(Error(Cause::Safetensors(Quote::new(&theirs.to_string())))),
        }
    }
}

/// Fails for a dtype that the format lacks.
impl TryFrom<DType> for Dtype {
    type Error = Error;

    fn try_from(ours: DType) -> Result<Self, Error> {
        match PAIRS.iter().find(|pair| pair.0 == ours) {
            Some(&(_, theirs)) => Ok(theirs),
            None => Err(Error(Cause::Lacks(System::Safetensors, ours))),
        }
    }
}
