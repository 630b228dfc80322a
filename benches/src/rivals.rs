//! The Rust rivals, each called as its documentation advises.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, PrimitiveArray, types};
use arrow_schema::DataType;
use bytemuck::{CheckedBitPattern, Pod, cast_slice, cast_slice_mut, checked};
use float8::F8E4M3;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use ndarray::{ArrayView1, ArrayViewMut1, Zip};
use ndcast::DType::{self, *};

use crate::inputs::len;
use crate::race::{Entrant, Role, Turn, time};

/// Collects the rivals for one cast of the arena's source.
struct Field {
    lens: [usize; 2],
    entrants: Vec<Entrant<'static>>,
}

impl Field {
    /// A rival that takes whole slices.
    fn slices<S: Pod, D: Pod>(
        &mut self,
        name: &'static str,
        job: impl Fn(&[S], &mut [D]) + 'static,
    ) {
        let job = move |src: &[u8], dst: &mut [u8]| job(cast_slice(src), cast_slice_mut(dst));
        self.entrants.push(Entrant::new(name, Role::Rust, self.lens, job));
    }

    /// A rival that is a plain loop over a conversion of one element.
    fn each<S: Pod, D: Pod>(&mut self, name: &'static str, convert: impl Fn(S) -> D + 'static) {
        self.slices(name, move |src: &[S], dst: &mut [D]| {
            dst.iter_mut().zip(src).for_each(|(dst, &src)| *dst = convert(src));
        });
    }

    /// Rust's `as`, in a plain loop and in ndarray's `Zip`.
    fn by_as<S: Pod, D: Pod>(&mut self, convert: impl Fn(S) -> D + Copy + 'static) {
        self.each("as", convert);
        self.slices("ndarray", move |src: &[S], dst: &mut [D]| {
            Zip::from(ArrayViewMut1::from(dst))
                .and(ArrayView1::from(src))
                .for_each(|dst, &src| *dst = convert(src));
        });
    }

    /// half goes between its two types by way of `f32`.
    fn by_way_of_f32<S: Pod, D: Pod>(&mut self)
    where
        [S]: HalfFloatSliceExt,
        [D]: HalfFloatSliceExt,
    {
        self.slices("half", |src: &[S], dst: &mut [D]| {
            let mut between = [0.0; 1024];
            for (src, dst) in src.chunks(1024).zip(dst.chunks_mut(1024)) {
                src.convert_to_f32_slice(&mut between[..src.len()]);
                dst.convert_from_f32_slice(&between[..src.len()]);
            }
        });
    }
}

/// What C does, and so nnacl: a cast that is undefined out of range.
macro_rules! unchecked {
    ($field:ident, $to:ty) => {{
        $field.by_as(|x: f32| x as $to);
        // SAFETY: the inputs are finite, and clamped to the target's range.
        $field.each("unchecked", |x: f32| unsafe { x.to_int_unchecked::<$to>() });
    }};
}

pub(crate) fn for_cast(from: DType, to: DType, count: usize, src: &[u8]) -> Vec<Entrant<'static>> {
    let mut field = Field { lens: [len(from, count), len(to, count)], entrants: Vec::new() };
    match (from, to) {
        // A Rust `bool` is known to be 0 or 1, so `as` treats it as a byte.
        (Bool | U8, F32) => field.by_as(|x: u8| x as f32),
        (Bool, I32) => field.by_as(|x: u8| x as i32),
        (I32, F32) => field.by_as(|x: i32| x as f32),
        (I32, I64) => field.by_as(|x: i32| x as i64),
        (I64, I32) => field.by_as(|x: i64| x as i32),
        (F64, F32) => field.by_as(|x: f64| x as f32),
        (F32, U8) => unchecked!(field, u8),
        (F32, I16) => unchecked!(field, i16),
        (F32, I32) => unchecked!(field, i32),
        (F32, I64) => unchecked!(field, i64),
        (F16, F32) => field.slices("half", <[f16]>::convert_to_f32_slice),
        (BF16, F32) => field.slices("half", <[bf16]>::convert_to_f32_slice),
        (F32, F16) => field.slices("half", |src, dst: &mut [f16]| dst.convert_from_f32_slice(src)),
        (F32, BF16) => {
            field.slices("half", |src, dst: &mut [bf16]| dst.convert_from_f32_slice(src))
        }
        (F64, F16) => field.slices("half", |src, dst: &mut [f16]| dst.convert_from_f64_slice(src)),
        (BF16, F16) => field.by_way_of_f32::<bf16, f16>(),
        (F16, BF16) => field.by_way_of_f32::<f16, bf16>(),
        (F32, F8E4M3Fn) => field.each("float8", F8E4M3::from_f32),
        (F32, F8E5M2) => field.each("float8", float8::F8E5M2::from_f32),
        (BF16, F8E4M3Fn) => field.each("float8", |x: bf16| F8E4M3::from_f32(x.to_f32())),
        (F8E4M3Fn, F32) => field.each("float8", |x: F8E4M3| x.to_f32()),
        (F8E4M3Fn, BF16) => field.each("float8", |x: F8E4M3| bf16::from_f32(x.to_f32())),
        _ => {}
    }
    field.entrants.extend(arrow(from, to, &src[..field.lens[0]]));
    #[cfg(feature = "numkong")]
    field.entrants.extend(numkong_cast(from, to, field.lens));
    field.entrants
}

/// arrow-cast, on an array that is ready. It allocates its result.
fn arrow(from: DType, to: DType, src: &[u8]) -> Option<Entrant<'static>> {
    fn array<T: types::ArrowPrimitiveType<Native: CheckedBitPattern>>(src: &[u8]) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::from_iter_values(checked::cast_slice(src).iter().copied()))
    }
    let to = match to {
        U8 => DataType::UInt8,
        I16 => DataType::Int16,
        I32 => DataType::Int32,
        I64 => DataType::Int64,
        F16 => DataType::Float16,
        F32 => DataType::Float32,
        _ => return None,
    };
    let array = match from {
        Bool => Arc::new(BooleanArray::from(checked::cast_slice(src).to_vec() as Vec<bool>)),
        U8 => array::<types::UInt8Type>(src),
        I32 => array::<types::Int32Type>(src),
        I64 => array::<types::Int64Type>(src),
        F16 => array::<types::Float16Type>(src),
        F32 => array::<types::Float32Type>(src),
        F64 => array::<types::Float64Type>(src),
        _ => return None,
    };
    let run = move |_: &[u8], dst: &mut [u8], turn: Turn| {
        if let Turn::Check = turn {
            let result = arrow_cast::cast(&array, &to)?.to_data();
            let bytes = result.buffers()[0].as_slice();
            dst[..bytes.len()].copy_from_slice(bytes);
        }
        Ok(time(turn.repeats(), || drop(std::hint::black_box(arrow_cast::cast(&array, &to)))))
    };
    Some(Entrant { name: "arrow", role: Role::Rust, run: Box::new(run) })
}

#[cfg(feature = "numkong")]
fn numkong_cast(from: DType, to: DType, lens: [usize; 2]) -> Option<Entrant<'static>> {
    fn job<S: numkong::CastDtype, D: numkong::CastDtype>(src: &[u8], dst: &mut [u8]) {
        // SAFETY: each of these types is a plain number, or a transparent wrapper of one.
        let (src, dst) = unsafe { (src.align_to::<S>().1, dst.align_to_mut::<D>().1) };
        numkong::cast(src, dst).expect("the lengths are equal");
    }
    macro_rules! with_type {
        ($dtype:expr, |$T:ident| $body:expr) => {
            with_type!($dtype, $T, $body; U8 u8, I16 i16, I32 i32, I64 i64, F32 f32, F64 f64,
                F16 numkong::f16, BF16 numkong::bf16, F8E4M3Fn numkong::e4m3, F8E5M2 numkong::e5m2)
        };
        ($dtype:expr, $T:ident, $body:expr; $($variant:ident $type:ty),*) => {
            match $dtype {
                $(DType::$variant => {
                    type $T = $type;
                    $body
                })*
                _ => return None,
            }
        };
    }
    let job = with_type!(from, |S| with_type!(to, |D| job::<S, D> as fn(&[u8], &mut [u8])));
    Some(Entrant::new("numkong", Role::Rust, lens, job))
}
