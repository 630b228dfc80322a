//! NumPy's type strings, such as `<f4`.

use ndcast_dtype::{ByteOrder, Code, DType, System};

/// The other spellings that NumPy loads. C's `long` is taken to have 64 bits, as on Linux and macOS.
const ALIASES: [(DType, &str); 14] = [
    (DType::Bool, "? bool bool_"),
    (DType::I8, "b byte"),
    (DType::U8, "B ubyte"),
    (DType::I16, "h short"),
    (DType::U16, "H ushort"),
    (DType::I32, "i intc"),
    (DType::U32, "I uintc"),
    (DType::I64, "l q p n int int_ intp long longlong"),
    (DType::U64, "L Q P N uint uintp ulong ulonglong"),
    (DType::F16, "e half"),
    (DType::F32, "f single"),
    (DType::F64, "d float double"),
    (DType::C64, "F csingle"),
    (DType::C128, "D complex cdouble"),
];

/// Splits `<f4` into its byte order and `f4`. A file that states no order is little-endian.
pub(super) fn split_order(descr: &str) -> (ByteOrder, &str) {
    match descr.strip_prefix('>') {
        Some(code) => (ByteOrder::Big, code),
        None => (ByteOrder::Little, descr.strip_prefix(['<', '|', '=']).unwrap_or(descr)),
    }
}

/// The type string of a dtype that NumPy itself has.
pub(super) fn descr_of(dtype: DType) -> Option<&'static str> {
    match System::NumPy.code_of(dtype) {
        Ok(Code::Text(descr)) if opaque_width(split_order(descr).1).is_none() => Some(descr),
        _ => None,
    }
}

pub(super) fn plain_dtype(code: &str) -> Option<DType> {
    let has_code =
        |&dtype: &DType| descr_of(dtype).is_some_and(|descr| split_order(descr).1 == code);
    let by_name = || System::NumPy.dtype_of_name(code).filter(|&dtype| descr_of(dtype).is_some());
    let by_alias = || ALIASES.iter().find(|(_, names)| names.split(' ').any(|name| name == code));
    (DType::ALL.iter().copied().find(has_code))
        .or_else(by_name)
        .or_else(|| by_alias().map(|&(dtype, _)| dtype))
}

/// The bytes in an element, for the type strings under which the types that NumPy lacks are saved.
pub(super) fn opaque_width(code: &str) -> Option<u32> {
    match code {
        "V1" | "f1" => Some(1),
        "V2" | "?2" => Some(2),
        _ => None,
    }
}

pub(super) fn opaque_reason(descr: &str, code: &str) -> String {
    let (writer, usual) = match code {
        "V2" => ("ml_dtypes", "bf16"),
        "?2" => ("ND4J", "bf16"),
        "f1" => ("ml_dtypes", "f8e5m2"),
        _ => ("ml_dtypes", "its 8- and 4-bit types"),
    };
    format!("the type {descr:?} does not say what its bytes hold ({writer} writes it for {usual})")
}

pub(super) fn other_reason(descr: &str, code: &str) -> String {
    let held = match code.as_bytes() {
        [b'O', ..] => "pickled Python objects",
        [b'S' | b'U', ..] => "text",
        [b'M' | b'm', ..] => "dates or times",
        [b'[' | b'(', ..] => "records",
        b"f12" | b"f16" | b"c24" | b"c32" | b"g" | b"G" => "long doubles",
        _ => return format!("the type {descr:?} is not supported"),
    };
    format!("it holds {held}")
}
