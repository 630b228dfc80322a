//! The spellings that no system's table has.

use crate::DType::{self, *};

/// Words and what they can mean, beside the systems' own names.
pub(super) type Words = &'static [(&'static str, &'static [DType])];

const FLOAT8: &[DType] = &[F8E3M4, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0];

pub(super) const COMMON: Words = &[
    ("fp16", &[F16]),
    ("fp32", &[F32]),
    ("fp64", &[F64]),
    ("single", &[F32]),
    ("fp4", &[F4E2M1]),
    ("e2m1", &[F4E2M1]),
    ("fp4e2m1", &[F4E2M1]),
    ("f4e2m1fn", &[F4E2M1]),
    ("e3m4", &[F8E3M4]),
    ("fp8e3m4", &[F8E3M4]),
    ("e4m3", &[F8E4M3Fn]),
    ("e4m3fn", &[F8E4M3Fn]),
    ("fp8e4m3", &[F8E4M3Fn]),
    ("fp8e4m3fn", &[F8E4M3Fn]),
    ("e4m3fnuz", &[F8E4M3Fnuz]),
    ("fp8e4m3fnuz", &[F8E4M3Fnuz]),
    ("e5m2", &[F8E5M2]),
    ("fp8e5m2", &[F8E5M2]),
    ("e5m2fnuz", &[F8E5M2Fnuz]),
    ("fp8e5m2fnuz", &[F8E5M2Fnuz]),
    ("e8m0", &[F8E8M0]),
    ("fp8e8m0", &[F8E8M0]),
    ("f8e8m0fnu", &[F8E8M0]),
    ("ushort", &[U16]),
    ("ulong", &[U64]),
    ("longlong", &[I64]),
    ("ulonglong", &[U64]),
    ("csingle", &[C64]),
    ("cdouble", &[C128]),
    ("char", &[U8, I8]),
    ("int", &[I32, I64]),
    ("uint", &[U32, U64]),
    ("float", &[F32, F64]),
    ("cfloat", &[C64, C128]),
    ("complex", &[C64, C128]),
    ("fp8", FLOAT8),
    ("float8", FLOAT8),
    // NumPy counts bytes where safetensors counts bits.
    ("f4", &[F4E2M1, F32]),
    ("f8", FLOAT8),
    ("f8", &[F64]),
];

const NUMPY: Words = &[
    ("byte", &[I8]),
    ("intc", &[I32]),
    ("uintc", &[U32]),
    ("int", &[I64]),
    ("uint", &[U64]),
    ("float", &[F64]),
    ("cfloat", &[C128]),
    ("complex", &[C128]),
];

const TORCH: Words = &[("byte", &[U8]), ("int", &[I32]), ("float", &[F32]), ("cfloat", &[C64])];

const ONNX: Words = &[("float", &[F32])];

/// Module prefixes, such as `torch`, each with the meanings that it gives to ambiguous words.
pub(super) const MODULES: &[(&str, Words)] = &[
    ("np", NUMPY),
    ("numpy", NUMPY),
    ("torch", TORCH),
    ("TensorProto", ONNX),
    ("onnx.TensorProto", ONNX),
    ("ml_dtypes", &[]),
    ("jnp", &[]),
    ("jax.numpy", &[]),
    ("tf", &[]),
    ("tensorflow", &[]),
    ("ms", &[]),
    ("mstype", &[]),
    ("mindspore", &[]),
    ("DataType", &[]),
    ("DType", &[]),
];

/// Types that ndcast lacks, listed so that they are not reported as typos of similar names.
pub(super) const FOREIGN: &[(&str, &str)] = &[
    ("float8_e4m3", "an 8-bit float with infinities (not f8e4m3fn)"),
    ("float8_e4m3b11fnuz", "an 8-bit float with a bias of 11"),
    ("float8_e5m3fnu", "an unsigned 8-bit float"),
    ("float6_e2m3fn", "a 6-bit float"),
    ("float6_e3m2fn", "a 6-bit float"),
    ("F6_E2M3", "a 6-bit float"),
    ("F6_E3M2", "a 6-bit float"),
    ("int1", "a 1-bit integer"),
    ("uint1", "a 1-bit integer"),
    ("int2", "a 2-bit integer"),
    ("uint2", "a 2-bit integer"),
    ("qint8", "a quantised integer"),
    ("quint8", "a quantised integer"),
    ("qint32", "a quantised integer"),
    ("tf32", "NVIDIA's 19-bit float"),
    ("f128", "a 128-bit float"),
    ("float128", "a long double"),
    ("longdouble", "a long double"),
    ("complex32", "a pair of f16"),
    ("complex256", "a pair of long doubles"),
    ("str", "text"),
    ("string", "text"),
    ("utf8", "text"),
    ("object", "a Python object"),
];
