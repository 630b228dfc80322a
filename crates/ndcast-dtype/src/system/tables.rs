//! Each system's dtypes, in the order of its own definition.

use super::{Code, Row};
use crate::DType::{self, *};

const fn named(dtype: DType, name: &'static str) -> Row {
    Row { dtype, name, code: None }
}

const fn number(dtype: DType, name: &'static str, code: i32) -> Row {
    Row { dtype, name, code: Some(Code::Number(code)) }
}

const fn text(dtype: DType, name: &'static str, code: &'static str) -> Row {
    Row { dtype, name, code: Some(Code::Text(code)) }
}

const fn sized(dtype: DType, name: &'static str, code: u8) -> Row {
    let bits = dtype.bits() as u8;
    Row { dtype, name, code: Some(Code::Sized { code, bits }) }
}

pub(super) const MXNET: &[Row] = &[
    number(F32, "float32", 0),
    number(F64, "float64", 1),
    number(F16, "float16", 2),
    number(U8, "uint8", 3),
    number(I32, "int32", 4),
    number(I8, "int8", 5),
    number(I64, "int64", 6),
    number(Bool, "bool", 7),
    number(I16, "int16", 8),
    number(U16, "uint16", 9),
    number(U32, "uint32", 10),
    number(U64, "uint64", 11),
    number(BF16, "bfloat16", 12),
];

pub(super) const DJL_MXNET: &[Row] = &[
    number(F32, "float32", 0),
    number(F64, "float64", 1),
    number(U8, "uint8", 3),
    number(I32, "int32", 4),
    number(I64, "int64", 6),
    number(Bool, "bool", 7),
];

pub(super) const DJL: &[Row] = &[
    number(F32, "FLOAT32", 0),
    number(F64, "FLOAT64", 1),
    number(F16, "FLOAT16", 2),
    number(U8, "UINT8", 3),
    number(I32, "INT32", 4),
    number(I8, "INT8", 5),
    number(I64, "INT64", 6),
    number(Bool, "BOOLEAN", 7),
    number(C64, "COMPLEX64", 8),
    number(BF16, "BFLOAT16", 11),
    number(U64, "UINT64", 12),
    number(U32, "UINT32", 13),
    number(U16, "UINT16", 14),
    number(I16, "INT16", 15),
];

pub(super) const ND4J: &[Row] = &[
    number(Bool, "BOOL", 1),
    number(F16, "HALF", 3),
    number(F32, "FLOAT", 5),
    number(F64, "DOUBLE", 6),
    number(I8, "BYTE", 7),
    number(I16, "SHORT", 8),
    number(I32, "INT", 9),
    number(I64, "LONG", 10),
    number(U8, "UBYTE", 11),
    number(U16, "UINT16", 12),
    number(U32, "UINT32", 13),
    number(U64, "UINT64", 14),
    number(BF16, "BFLOAT16", 17),
    named(F16, "FLOAT16"),
    named(F32, "FLOAT32"),
    named(I8, "INT8"),
    named(I16, "INT16"),
    named(I32, "INT32"),
    named(I64, "INT64"),
    named(U8, "UINT8"),
];

pub(super) const MINDSPORE: &[Row] = &[
    number(Bool, "kNumberTypeBool", 30),
    number(I8, "kNumberTypeInt8", 32),
    number(I16, "kNumberTypeInt16", 33),
    number(I32, "kNumberTypeInt32", 34),
    number(I64, "kNumberTypeInt64", 35),
    number(U8, "kNumberTypeUInt8", 37),
    number(U16, "kNumberTypeUInt16", 38),
    number(U32, "kNumberTypeUInt32", 39),
    number(U64, "kNumberTypeUInt64", 40),
    number(F16, "kNumberTypeFloat16", 42),
    number(F32, "kNumberTypeFloat32", 43),
    number(F64, "kNumberTypeFloat64", 44),
    number(BF16, "kNumberTypeBFloat16", 45),
    number(F8E4M3Fn, "kNumberTypeFloat8E4M3FN", 46),
    number(F8E5M2, "kNumberTypeFloat8E5M2", 47),
    number(C64, "kNumberTypeComplex64", 51),
    number(C128, "kNumberTypeComplex128", 52),
    number(I4, "kNumberTypeInt4", 53),
];

pub(super) const BIGDL: &[Row] = &[
    number(I32, "INT32", 0),
    number(I64, "INT64", 1),
    number(F32, "FLOAT", 2),
    number(F64, "DOUBLE", 3),
    number(Bool, "BOOL", 5),
    number(I16, "SHORT", 7),
];

pub(super) const NUMPY: &[Row] = &[
    text(Bool, "bool", "|b1"),
    text(U8, "uint8", "|u1"),
    text(U16, "uint16", "<u2"),
    text(U32, "uint32", "<u4"),
    text(U64, "uint64", "<u8"),
    text(I8, "int8", "|i1"),
    text(I16, "int16", "<i2"),
    text(I32, "int32", "<i4"),
    text(I64, "int64", "<i8"),
    text(F16, "float16", "<f2"),
    text(F32, "float32", "<f4"),
    text(F64, "float64", "<f8"),
    text(C64, "complex64", "<c8"),
    text(C128, "complex128", "<c16"),
    text(BF16, "bfloat16", "<V2"),
    text(F4E2M1, "float4_e2m1fn", "<V1"),
    text(F8E3M4, "float8_e3m4", "<V1"),
    text(F8E4M3Fn, "float8_e4m3fn", "<V1"),
    text(F8E4M3Fnuz, "float8_e4m3fnuz", "<V1"),
    text(F8E5M2, "float8_e5m2", "<f1"),
    text(F8E5M2Fnuz, "float8_e5m2fnuz", "<V1"),
    text(F8E8M0, "float8_e8m0fnu", "<V1"),
    text(I4, "int4", "<V1"),
    text(U4, "uint4", "<V1"),
];

pub(super) const TORCH: &[Row] = &[
    number(U8, "Byte", 0),
    number(I8, "Char", 1),
    number(I16, "Short", 2),
    number(I32, "Int", 3),
    number(I64, "Long", 4),
    number(F16, "Half", 5),
    number(F32, "Float", 6),
    number(F64, "Double", 7),
    number(C64, "ComplexFloat", 9),
    number(C128, "ComplexDouble", 10),
    number(Bool, "Bool", 11),
    number(BF16, "BFloat16", 15),
    number(F8E5M2, "Float8_e5m2", 23),
    number(F8E4M3Fn, "Float8_e4m3fn", 24),
    number(F8E5M2Fnuz, "Float8_e5m2fnuz", 25),
    number(F8E4M3Fnuz, "Float8_e4m3fnuz", 26),
    number(U16, "UInt16", 27),
    number(U32, "UInt32", 28),
    number(U64, "UInt64", 29),
    number(U4, "UInt4", 33),
    number(I4, "Int4", 40),
    number(F8E8M0, "Float8_e8m0fnu", 44),
    number(F4E2M1, "Float4_e2m1fn_x2", 45),
];

pub(super) const ONNX: &[Row] = &[
    number(F32, "FLOAT", 1),
    number(U8, "UINT8", 2),
    number(I8, "INT8", 3),
    number(U16, "UINT16", 4),
    number(I16, "INT16", 5),
    number(I32, "INT32", 6),
    number(I64, "INT64", 7),
    number(Bool, "BOOL", 9),
    number(F16, "FLOAT16", 10),
    number(F64, "DOUBLE", 11),
    number(U32, "UINT32", 12),
    number(U64, "UINT64", 13),
    number(C64, "COMPLEX64", 14),
    number(C128, "COMPLEX128", 15),
    number(BF16, "BFLOAT16", 16),
    number(F8E4M3Fn, "FLOAT8E4M3FN", 17),
    number(F8E4M3Fnuz, "FLOAT8E4M3FNUZ", 18),
    number(F8E5M2, "FLOAT8E5M2", 19),
    number(F8E5M2Fnuz, "FLOAT8E5M2FNUZ", 20),
    number(U4, "UINT4", 21),
    number(I4, "INT4", 22),
    number(F4E2M1, "FLOAT4E2M1", 23),
    number(F8E8M0, "FLOAT8E8M0", 24),
];

pub(super) const DLPACK: &[Row] = &[
    sized(I4, "kDLInt", 0),
    sized(I8, "kDLInt", 0),
    sized(I16, "kDLInt", 0),
    sized(I32, "kDLInt", 0),
    sized(I64, "kDLInt", 0),
    sized(U4, "kDLUInt", 1),
    sized(U8, "kDLUInt", 1),
    sized(U16, "kDLUInt", 1),
    sized(U32, "kDLUInt", 1),
    sized(U64, "kDLUInt", 1),
    sized(F16, "kDLFloat", 2),
    sized(F32, "kDLFloat", 2),
    sized(F64, "kDLFloat", 2),
    sized(BF16, "kDLBfloat", 4),
    sized(C64, "kDLComplex", 5),
    sized(C128, "kDLComplex", 5),
    sized(Bool, "kDLBool", 6),
    sized(F8E3M4, "kDLFloat8_e3m4", 7),
    sized(F8E4M3Fn, "kDLFloat8_e4m3fn", 10),
    sized(F8E4M3Fnuz, "kDLFloat8_e4m3fnuz", 11),
    sized(F8E5M2, "kDLFloat8_e5m2", 12),
    sized(F8E5M2Fnuz, "kDLFloat8_e5m2fnuz", 13),
    sized(F8E8M0, "kDLFloat8_e8m0fnu", 14),
    sized(F4E2M1, "kDLFloat4_e2m1fn", 17),
];

pub(super) const SAFETENSORS: &[Row] = &[
    named(Bool, "BOOL"),
    named(F4E2M1, "F4"),
    named(U8, "U8"),
    named(I8, "I8"),
    named(F8E5M2, "F8_E5M2"),
    named(F8E4M3Fn, "F8_E4M3"),
    named(F8E8M0, "F8_E8M0"),
    named(F8E4M3Fnuz, "F8_E4M3FNUZ"),
    named(F8E5M2Fnuz, "F8_E5M2FNUZ"),
    named(I16, "I16"),
    named(U16, "U16"),
    named(F16, "F16"),
    named(BF16, "BF16"),
    named(I32, "I32"),
    named(U32, "U32"),
    named(F32, "F32"),
    named(C64, "C64"),
    named(F64, "F64"),
    named(I64, "I64"),
    named(U64, "U64"),
];

pub(super) const TENSORFLOW: &[Row] = &[
    number(F32, "DT_FLOAT", 1),
    number(F64, "DT_DOUBLE", 2),
    number(I32, "DT_INT32", 3),
    number(U8, "DT_UINT8", 4),
    number(I16, "DT_INT16", 5),
    number(I8, "DT_INT8", 6),
    number(C64, "DT_COMPLEX64", 8),
    number(I64, "DT_INT64", 9),
    number(Bool, "DT_BOOL", 10),
    number(BF16, "DT_BFLOAT16", 14),
    number(U16, "DT_UINT16", 17),
    number(C128, "DT_COMPLEX128", 18),
    number(F16, "DT_HALF", 19),
    number(U32, "DT_UINT32", 22),
    number(U64, "DT_UINT64", 23),
    number(F8E5M2, "DT_FLOAT8_E5M2", 24),
    number(F8E4M3Fn, "DT_FLOAT8_E4M3FN", 25),
    number(F8E4M3Fnuz, "DT_FLOAT8_E4M3FNUZ", 26),
    number(F8E5M2Fnuz, "DT_FLOAT8_E5M2FNUZ", 28),
    number(I4, "DT_INT4", 29),
    number(U4, "DT_UINT4", 30),
    number(F4E2M1, "DT_FLOAT4_E2M1FN", 33),
];

pub(super) const GGML: &[Row] = &[
    number(F32, "F32", 0),
    number(F16, "F16", 1),
    number(I8, "I8", 24),
    number(I16, "I16", 25),
    number(I32, "I32", 26),
    number(I64, "I64", 27),
    number(F64, "F64", 28),
    number(BF16, "BF16", 30),
];

pub(super) const ARROW: &[Row] = &[
    text(Bool, "boolean", "b"),
    text(I8, "int8", "c"),
    text(U8, "uint8", "C"),
    text(I16, "int16", "s"),
    text(U16, "uint16", "S"),
    text(I32, "int32", "i"),
    text(U32, "uint32", "I"),
    text(I64, "int64", "l"),
    text(U64, "uint64", "L"),
    text(F16, "float16", "e"),
    text(F32, "float32", "f"),
    text(F64, "float64", "g"),
];
