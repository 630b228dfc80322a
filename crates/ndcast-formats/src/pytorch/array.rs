//! NumPy arrays, whose elements lie within the pickle.

use ndcast_dtype::{ByteOrder, DType};
use ndcast_shape::{Layout, Order, Shape};

use super::latin1::Latin1;
use super::saved::Saved;
use super::view::numbers;
use crate::bytes::Data;
use crate::error::{Error, Result};
use crate::index::{self, Entry};
use crate::pickle::{Id, Span, Value, Values};
use crate::reader::checked_shape;

/// Whether calling this global makes an array.
pub(super) fn is_array(module: &str, name: &str) -> bool {
    let module = module.strip_prefix("numpy.core.").or(module.strip_prefix("numpy._core."));
    matches!(
        (module, name),
        (Some("multiarray"), "_reconstruct") | (Some("numeric"), "_frombuffer")
    )
}

pub(super) fn entry(saved: &Saved, arguments: &[Id], state: Option<Id>) -> Result<Entry> {
    let values = &saved.values;
    let other = |shape, reason: &str| Ok(Entry::other("ndarray", shape, reason));
    let (content, dtype, shape, order) = match (state.and_then(|id| values.sequence(id)), arguments)
    {
        (Some(&[_version, shape, dtype, fortran, content]), _) => {
            let is_c = matches!(values[fortran], Value::Bool(false) | Value::Int(0));
            (content, dtype, shape, if is_c { Order::C } else { Order::Fortran })
        }
        (None, &[content, dtype, shape, order])
            if matches!(values.text(order), Some("C" | "F")) =>
        {
            (
                content,
                dtype,
                shape,
                if values.text(order) == Some("C") { Order::C } else { Order::Fortran },
            )
        }
        _ => return other(Shape::scalar(), "it is a NumPy array in a form that is not known"),
    };
    let shape = checked_shape(&numbers(values, shape)?)?;
    let Some((type_name, dtype, byte_order)) = element_type(values, dtype) else {
        return other(shape, "it is a NumPy array of text, objects, dates or records");
    };

    let (count, place) = (shape.element_count(), &saved.pickle);
    let data = match (&values[content], values.call(content)) {
        (Value::Bytes(span), _) => {
            check_len(span, index::storage_len(dtype, count)?, 1)?;
            place.data(span.range.clone())
        }
        (_, Some(("_codecs", "encode", &[text, codec])))
            if values.text(codec) == Some("latin1") =>
        {
            let Value::Text(span) = &values[text] else {
                return Err(Error::malformed("the array's data is not a string"));
            };
            check_len(span, index::storage_len(dtype, count)?, 2)?;
            Data::Transformed(Box::new(Latin1(place.data(span.range.clone()))))
        }
        // Python 3 writes empty bytes as a call.
        _ if count == 0 => place.data(0..0),
        _ => return Err(Error::malformed("the array's data is not a string")),
    };
    let entry = Entry::dense(dtype, type_name, shape.clone(), data).byte_order(byte_order);
    entry.strided(Layout::contiguous(shape, order), count)
}

/// A string must be able to hold `expected` bytes, each of which takes up to `widest`.
fn check_len(span: &Span, expected: u64, widest: u64) -> Result<()> {
    let len = span.range.end - span.range.start;
    if !(expected..=expected.saturating_mul(widest)).contains(&len) {
        let message = format!("the array needs {expected} bytes of data, but its string has {len}");
        return Err(Error::malformed(message).at(span.range.start));
    }
    Ok(())
}

/// The code, such as `<f4`, and the meaning of a pickled `numpy.dtype` of numbers.
fn element_type(values: &Values, id: Id) -> Option<(String, DType, ByteOrder)> {
    let ("numpy", "dtype", &[code, ..]) = values.call(id)? else {
        return None;
    };
    let mark = values.text(*values.sequence(values.object(id)?.state?)?.get(1)?)?;
    let byte_order = match mark {
        "<" | "|" => ByteOrder::Little,
        ">" => ByteOrder::Big,
        _ => return None,
    };
    let code = values.text(code)?;
    let dtype = match code {
        "b1" => DType::Bool,
        "u1" => DType::U8,
        "u2" => DType::U16,
        "u4" => DType::U32,
        "u8" => DType::U64,
        "i1" => DType::I8,
        "i2" => DType::I16,
        "i4" => DType::I32,
        "i8" => DType::I64,
        "f2" => DType::F16,
        "f4" => DType::F32,
        "f8" => DType::F64,
        "c8" => DType::C64,
        "c16" => DType::C128,
        _ => return None,
    };
    Some((format!("{mark}{code}"), dtype, byte_order))
}
