//! AVX-512 F, BW, DQ and VL: Skylake-SP, Zen 4 and later. Two tiers add VBMI, and then BF16.

use core::arch::x86_64::*;

use bytemuck::cast;
use ndcast_dtype::DType::{F32, I8, I16, I32, I64, U8, U16, U32, U64};

use super::{Lane, Simd};
use crate::raw::Output;

cpufeatures::new!(
    cpu, "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx2", "f16c", "fma", "popcnt"
);
cpufeatures::new!(cpu_vbmi, "avx512vbmi");
cpufeatures::new!(cpu_bf16, "avx512bf16");

/// A value is proof of the base features, and of each extension whose parameter is true.
#[derive(Clone, Copy)]
pub(crate) struct Avx512<const VBMI: bool, const BF16: bool>(());

pub(crate) type Base = Avx512<false, false>;
/// Ice Lake and later.
pub(crate) type WithVbmi = Avx512<true, false>;
/// Zen 4, Sapphire Rapids and later.
pub(crate) type WithBf16 = Avx512<true, true>;

impl<const VBMI: bool, const BF16: bool> Avx512<VBMI, BF16> {
    #[inline]
    pub(crate) fn is_available() -> bool {
        cpu::get() && (!VBMI || cpu_vbmi::get()) && (!BF16 || cpu_bf16::get())
    }
}

// Only code that is compiled for a tier's features can call its `new` without `unsafe`.

impl Base {
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,popcnt")]
    pub(crate) fn new() -> Self {
        Self(())
    }
}

impl WithVbmi {
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,popcnt,avx512vbmi")]
    pub(crate) fn new() -> Self {
        Self(())
    }
}

impl WithBf16 {
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,popcnt,avx512vbmi,avx512bf16")]
    pub(crate) fn new() -> Self {
        Self(())
    }
}

/// The indices of a two-register byte permutation: byte `i` of the result is byte `$index` of the
/// pair.
macro_rules! byte_order {
    (|$i:ident| $index:expr) => {
        cast::<[u8; 64], __m512i>(
            const {
                let (mut indices, mut $i) = ([0; 64], 0);
                while $i < 64 {
                    indices[$i] = $index as u8;
                    $i += 1;
                }
                indices
            },
        )
    };
}

/// The indices that transpose 32-bit lanes, taken as four rows of four.
const TRANSPOSED: [u32; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];

/// The lower and upper halves of a register.
#[inline]
#[target_feature(enable = "avx512f")]
fn halves(a: __m512i) -> [__m256i; 2] {
    [_mm512_castsi512_si256(a), _mm512_extracti64x4_epi64::<1>(a)]
}

#[inline]
#[target_feature(enable = "avx512f")]
fn concat(lower: __m256i, upper: __m256i) -> __m512i {
    _mm512_inserti64x4::<1>(_mm512_castsi256_si512(lower), upper)
}

/// Applies an intrinsic on `f32` or `f64` to integer registers.
macro_rules! ps {
    ($op:expr, $a:expr, $b:expr) => {
        $op(_mm512_castsi512_ps($a), _mm512_castsi512_ps($b))
    };
}

macro_rules! pd {
    ($op:expr, $a:expr, $b:expr) => {
        $op(_mm512_castsi512_pd($a), _mm512_castsi512_pd($b))
    };
}

// SAFETY: the only constructors are each tier's `new`, which require its CPU features, and an
// extension's instructions are used only where its parameter is true. `join_lanes128` asks for
// 128-bit lanes 0 to 3, `store_halves` writes both halves through `Output`, and the masks of the
// partial load and store select exactly the bytes of a slice shorter than a register.
unsafe impl<const VBMI: bool, const BF16: bool> Simd for Avx512<VBMI, BF16> {
    type Register = __m512i;
    type Mask = u64;

    #[inline(always)]
    fn join_lanes128(self, lane128: impl Fn(usize) -> [u8; 16]) -> __m512i {
        let [a, b, c, d] = [cast(lane128(0)), cast(lane128(1)), cast(lane128(2)), cast(lane128(3))];
        // SAFETY: `self` proves that the CPU has AVX-512.
        unsafe { concat(_mm256_setr_m128i(a, b), _mm256_setr_m128i(c, d)) }
    }

    #[inline(always)]
    fn load_partial(self, src: &[u8]) -> __m512i {
        // SAFETY: `self` proves that the CPU has AVX-512, and the mask selects no byte past `src`.
        unsafe { _mm512_maskz_loadu_epi8((1 << (src.len() % 64)) - 1, src.as_ptr().cast()) }
    }

    #[inline(always)]
    fn store_partial(self, a: __m512i, dst: &mut Output) {
        // SAFETY: `self` proves that the CPU has AVX-512, and the mask selects no byte past `dst`.
        unsafe { _mm512_mask_storeu_epi8(dst.as_mut_ptr().cast(), (1 << (dst.len() % 64)) - 1, a) }
    }

    #[inline(always)]
    fn store_halves(self, a: __m512i, dst: &mut Output) {
        // SAFETY: `self` proves that the CPU has AVX-512.
        let [lower, upper] = unsafe { halves(a) };
        dst.write(lower);
        dst[32..].write(upper);
    }

    #[inline(always)]
    unsafe fn stream(self, a: __m512i, dst: *mut __m512i) {
        // SAFETY: `self` proves that the CPU has AVX-512, and the caller vouches for `dst`.
        unsafe { _mm512_stream_si512(dst, a) }
    }

    #[inline(always)]
    fn mask_and(self, a: u64, b: u64) -> u64 {
        a & b
    }

    #[inline(always)]
    fn mask_or(self, a: u64, b: u64) -> u64 {
        a | b
    }

    #[inline(always)]
    fn mask_not<T: Lane>(self, a: u64) -> u64 {
        a ^ (u64::MAX >> (64 - 64 / size_of::<T>()))
    }

    #[inline(always)]
    fn any(self, mask: u64) -> bool {
        mask != 0
    }

    #[inline(always)]
    fn count<T: Lane>(self, mask: u64) -> u32 {
        mask.count_ones()
    }

    #[inline(always)]
    fn order_packed<const WAYS: usize>(self, a: __m512i) -> __m512i {
        // SAFETY: `self` proves that the CPU has AVX-512.
        unsafe {
            match WAYS {
                2 => _mm512_permutexvar_epi64(cast([0_u64, 2, 4, 6, 1, 3, 5, 7]), a),
                _ => _mm512_permutexvar_epi32(cast(TRANSPOSED), a),
            }
        }
    }

    #[inline(always)]
    fn order_to_widen<const WAYS: usize>(self, a: __m512i) -> __m512i {
        // SAFETY: `self` proves that the CPU has AVX-512.
        unsafe {
            match WAYS {
                2 => _mm512_permutexvar_epi64(cast([0_u64, 4, 1, 5, 2, 6, 3, 7]), a),
                _ => _mm512_permutexvar_epi32(cast(TRANSPOSED), a),
            }
        }
    }

    intrinsics! {
        fn splat<T>(self, value: T) -> __m512i {
            match size_of::<T>() {
                1 => _mm512_set1_epi8(cast(value)),
                2 => _mm512_set1_epi16(cast(value)),
                4 => _mm512_set1_epi32(cast(value)),
                _ => _mm512_set1_epi64(cast(value)),
            }
        }

        fn and(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_and_si512(a, b)
        }

        fn or(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_or_si512(a, b)
        }

        fn xor(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_xor_si512(a, b)
        }

        fn add<T>(self, a: __m512i, b: __m512i) -> __m512i {
            match T::DTYPE {
                U8 | I8 => _mm512_add_epi8(a, b),
                U16 | I16 => _mm512_add_epi16(a, b),
                U32 | I32 => _mm512_add_epi32(a, b),
                U64 | I64 => _mm512_add_epi64(a, b),
                F32 => _mm512_castps_si512(ps!(_mm512_add_ps, a, b)),
                _ => _mm512_castpd_si512(pd!(_mm512_add_pd, a, b)),
            }
        }

        fn sub<T>(self, a: __m512i, b: __m512i) -> __m512i {
            match T::DTYPE {
                U8 | I8 => _mm512_sub_epi8(a, b),
                U16 | I16 => _mm512_sub_epi16(a, b),
                U32 | I32 => _mm512_sub_epi32(a, b),
                U64 | I64 => _mm512_sub_epi64(a, b),
                F32 => _mm512_castps_si512(ps!(_mm512_sub_ps, a, b)),
                _ => _mm512_castpd_si512(pd!(_mm512_sub_pd, a, b)),
            }
        }

        fn saturating_sub<T>(self, a: __m512i, b: __m512i) -> __m512i {
            match T::DTYPE {
                U8 => _mm512_subs_epu8(a, b),
                _ => _mm512_subs_epu16(a, b),
            }
        }

        fn mul<T>(self, a: __m512i, b: __m512i) -> __m512i {
            match T::DTYPE {
                F32 => _mm512_castps_si512(ps!(_mm512_mul_ps, a, b)),
                _ => _mm512_castpd_si512(pd!(_mm512_mul_pd, a, b)),
            }
        }

        fn div<T>(self, a: __m512i, b: __m512i) -> __m512i {
            match T::DTYPE {
                F32 => _mm512_castps_si512(ps!(_mm512_div_ps, a, b)),
                _ => _mm512_castpd_si512(pd!(_mm512_div_pd, a, b)),
            }
        }

        fn mul_add(self, operands: [__m512i; 3]) -> Option<__m512i> {
            let [a, b, c] = map!(operands, |x| _mm512_castsi512_ps(x));
            Some(_mm512_castps_si512(_mm512_fmadd_ps(a, b, c)))
        }

        fn min<T>(self, a: __m512i, b: __m512i) -> __m512i {
            match T::DTYPE {
                U8 => _mm512_min_epu8(a, b),
                I8 => _mm512_min_epi8(a, b),
                U16 => _mm512_min_epu16(a, b),
                I16 => _mm512_min_epi16(a, b),
                U32 => _mm512_min_epu32(a, b),
                I32 => _mm512_min_epi32(a, b),
                U64 => _mm512_min_epu64(a, b),
                I64 => _mm512_min_epi64(a, b),
                F32 => _mm512_castps_si512(ps!(_mm512_min_ps, a, b)),
                _ => _mm512_castpd_si512(pd!(_mm512_min_pd, a, b)),
            }
        }

        fn max<T>(self, a: __m512i, b: __m512i) -> __m512i {
            match T::DTYPE {
                U8 => _mm512_max_epu8(a, b),
                I8 => _mm512_max_epi8(a, b),
                U16 => _mm512_max_epu16(a, b),
                I16 => _mm512_max_epi16(a, b),
                U32 => _mm512_max_epu32(a, b),
                I32 => _mm512_max_epi32(a, b),
                U64 => _mm512_max_epu64(a, b),
                I64 => _mm512_max_epi64(a, b),
                F32 => _mm512_castps_si512(ps!(_mm512_max_ps, a, b)),
                _ => _mm512_castpd_si512(pd!(_mm512_max_pd, a, b)),
            }
        }

        fn shl<T>(self, a: __m512i, count: u32) -> __m512i {
            match size_of::<T>() {
                2 => _mm512_sllv_epi16(a, self.splat(count as u16)),
                4 => _mm512_sllv_epi32(a, self.splat(count)),
                _ => _mm512_sllv_epi64(a, self.splat(u64::from(count))),
            }
        }

        fn shr<T>(self, a: __m512i, count: u32) -> __m512i {
            match size_of::<T>() {
                2 => _mm512_srlv_epi16(a, self.splat(count as u16)),
                4 => _mm512_srlv_epi32(a, self.splat(count)),
                _ => _mm512_srlv_epi64(a, self.splat(u64::from(count))),
            }
        }

        fn mul_fraction(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_mulhrs_epi16(a, b)
        }

        fn dot(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_madd_epi16(a, b)
        }

        fn eq<T>(self, a: __m512i, b: __m512i) -> u64 {
            match T::DTYPE {
                U8 | I8 => _mm512_cmpeq_epi8_mask(a, b),
                U16 | I16 => _mm512_cmpeq_epi16_mask(a, b).into(),
                U32 | I32 => _mm512_cmpeq_epi32_mask(a, b).into(),
                U64 | I64 => _mm512_cmpeq_epi64_mask(a, b).into(),
                F32 => ps!(_mm512_cmp_ps_mask::<_CMP_EQ_OQ>, a, b).into(),
                _ => pd!(_mm512_cmp_pd_mask::<_CMP_EQ_OQ>, a, b).into(),
            }
        }

        fn lt<T>(self, a: __m512i, b: __m512i) -> u64 {
            match T::DTYPE {
                U8 => _mm512_cmplt_epu8_mask(a, b),
                I8 => _mm512_cmplt_epi8_mask(a, b),
                U16 => _mm512_cmplt_epu16_mask(a, b).into(),
                I16 => _mm512_cmplt_epi16_mask(a, b).into(),
                U32 => _mm512_cmplt_epu32_mask(a, b).into(),
                I32 => _mm512_cmplt_epi32_mask(a, b).into(),
                U64 => _mm512_cmplt_epu64_mask(a, b).into(),
                I64 => _mm512_cmplt_epi64_mask(a, b).into(),
                F32 => ps!(_mm512_cmp_ps_mask::<_CMP_LT_OQ>, a, b).into(),
                _ => pd!(_mm512_cmp_pd_mask::<_CMP_LT_OQ>, a, b).into(),
            }
        }

        fn le<T>(self, a: __m512i, b: __m512i) -> u64 {
            match T::DTYPE {
                F32 => ps!(_mm512_cmp_ps_mask::<_CMP_LE_OQ>, a, b).into(),
                _ => pd!(_mm512_cmp_pd_mask::<_CMP_LE_OQ>, a, b).into(),
            }
        }

        fn unordered<T>(self, a: __m512i, b: __m512i) -> u64 {
            match T::DTYPE {
                F32 => ps!(_mm512_cmp_ps_mask::<_CMP_UNORD_Q>, a, b).into(),
                _ => pd!(_mm512_cmp_pd_mask::<_CMP_UNORD_Q>, a, b).into(),
            }
        }

        fn select<T>(self, mask: u64, yes: __m512i, no: __m512i) -> __m512i {
            match size_of::<T>() {
                1 => _mm512_mask_blend_epi8(mask, no, yes),
                2 => _mm512_mask_blend_epi16(mask as u32, no, yes),
                4 => _mm512_mask_blend_epi32(mask as u16, no, yes),
                _ => _mm512_mask_blend_epi64(mask as u8, no, yes),
            }
        }

        fn shuffle(self, table: __m512i, indices: __m512i) -> __m512i {
            _mm512_shuffle_epi8(table, indices)
        }

        fn look_up_128(self, table: &[u8; 128], indices: __m512i) -> Option<__m512i> {
            let [lower, upper] = cast(*table);
            if VBMI { Some(_mm512_permutex2var_epi8(lower, indices, upper)) } else { None }
        }

        fn look_up_f32(self, table: &[f32; 16], indices: __m512i) -> __m512i {
            _mm512_permutexvar_epi32(indices, cast(*table))
        }

        fn zip_lanes128<T>(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
            match size_of::<T>() {
                1 => [_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)],
                2 => [_mm512_unpacklo_epi16(a, b), _mm512_unpackhi_epi16(a, b)],
                4 => [_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b)],
                _ => [_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b)],
            }
        }

        fn zip<T>(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
            if VBMI && size_of::<T>() == 1 {
                let orders = [byte_order!(|i| i / 2 + i % 2 * 64), byte_order!(|i| 32 + i / 2 + i % 2 * 64)];
                return map!(orders, |order| _mm512_permutex2var_epi8(a, order, b));
            }
            self.zip_lanes128::<T>(self.order_to_widen::<2>(a), self.order_to_widen::<2>(b))
        }

        fn unzip<T>(self, pair: [__m512i; 2]) -> [__m512i; 2] {
            if VBMI && size_of::<T>() <= 2 {
                let orders = [
                    byte_order!(|i| 2 * i - i % size_of::<T>()),
                    byte_order!(|i| 2 * i - i % size_of::<T>() + size_of::<T>()),
                ];
                return map!(orders, |order| _mm512_permutex2var_epi8(pair[0], order, pair[1]));
            }
            let [a, b] = map!(pair, |a| self.shuffle(a, self.join_lanes128(|_| super::evens_first::<T>())));
            [
                _mm512_permutex2var_epi64(a, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), b),
                _mm512_permutex2var_epi64(a, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), b),
            ]
        }

        fn widen<T>(self, a: __m512i) -> [__m512i; 2] {
            map!(halves(a), |half| match T::DTYPE {
                U8 => _mm512_cvtepu8_epi16(half),
                I8 => _mm512_cvtepi8_epi16(half),
                U16 => _mm512_cvtepu16_epi32(half),
                I16 => _mm512_cvtepi16_epi32(half),
                U32 => _mm512_cvtepu32_epi64(half),
                _ => _mm512_cvtepi32_epi64(half),
            })
        }

        fn widen_bytes<T>(self, a: __m512i) -> [__m512i; 4] {
            map!(cast::<_, [__m128i; 4]>(a), |lane128| match T::DTYPE {
                U8 => _mm512_cvtepu8_epi32(lane128),
                _ => _mm512_cvtepi8_epi32(lane128),
            })
        }

        fn widen_flags(self, a: __m512i, set: __m512i) -> Option<[__m512i; 4]> {
            let flags = _mm512_test_epi8_mask(a, a);
            Some(build!(|i| _mm512_maskz_mov_epi32((flags >> (16 * i)) as u16, set)))
        }

        fn pack_lanes128<T>(self, [a, b]: [__m512i; 2]) -> __m512i {
            match T::DTYPE {
                U8 => _mm512_packus_epi16(a, b),
                I8 => _mm512_packs_epi16(a, b),
                _ => _mm512_packs_epi32(a, b),
            }
        }

        fn i32_to_f32(self, a: __m512i) -> __m512i {
            _mm512_castps_si512(_mm512_cvtepi32_ps(a))
        }

        fn u32_to_f32(self, a: __m512i) -> Option<__m512i> {
            Some(_mm512_castps_si512(_mm512_cvtepu32_ps(a)))
        }

        fn int_to_f64<T>(self, a: __m512i) -> Option<__m512i> {
            Some(_mm512_castpd_si512(match T::DTYPE {
                U64 => _mm512_cvtepu64_pd(a),
                _ => _mm512_cvtepi64_pd(a),
            }))
        }

        fn narrow_int_to_f64<T>(self, a: __m512i) -> Option<[__m512i; 2]> {
            Some(map!(halves(a), |half| _mm512_castpd_si512(match T::DTYPE {
                U32 => _mm512_cvtepu32_pd(half),
                _ => _mm512_cvtepi32_pd(half),
            })))
        }

        fn wide_int_to_f32<T>(self, pair: [__m512i; 2]) -> Option<__m512i> {
            let [a, b] = map!(pair, |a| _mm256_castps_si256(match T::DTYPE {
                U64 => _mm512_cvtepu64_ps(a),
                _ => _mm512_cvtepi64_ps(a),
            }));
            Some(concat(a, b))
        }

        fn f32_to_i32(self, a: __m512i) -> __m512i {
            _mm512_cvttps_epi32(_mm512_castsi512_ps(a))
        }

        fn f64_to_int<T>(self, a: __m512i) -> __m512i {
            let x = _mm512_castsi512_pd(a);
            if T::DTYPE == U64 {
                // The instruction already gives the maximum for a value that is too large.
                return _mm512_maskz_cvttpd_epu64(_mm512_cmp_pd_mask::<_CMP_GT_OQ>(x, _mm512_setzero_pd()), x);
            }
            let whole = _mm512_maskz_cvttpd_epi64(_mm512_cmp_pd_mask::<_CMP_ORD_Q>(x, x), x);
            self.select::<T>(self.le::<f64>(self.splat(i64::MAX as f64), a), self.splat(i64::MAX), whole)
        }

        fn trunc_f64(self, a: __m512i) -> __m512i {
            const MODE: i32 = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;
            _mm512_castpd_si512(_mm512_roundscale_pd::<MODE>(_mm512_castsi512_pd(a)))
        }

        fn f32_to_f64(self, a: __m512i) -> [__m512i; 2] {
            map!(halves(a), |half| _mm512_castpd_si512(_mm512_cvtps_pd(_mm256_castsi256_ps(half))))
        }

        fn f64_to_f32(self, pair: [__m512i; 2]) -> __m512i {
            let [a, b] = map!(pair, |a| _mm256_castps_si256(_mm512_cvtpd_ps(_mm512_castsi512_pd(a))));
            concat(a, b)
        }

        fn normal_f32_to_bf16(self, pair: [__m512i; 2]) -> Option<__m512i> {
            let [lower, upper] = map!(pair, |a| _mm512_castsi512_ps(a));
            if BF16 { Some(cast(_mm512_cvtne2ps_pbh(upper, lower))) } else { None }
        }

        fn is_subnormal(self, a: __m512i) -> u64 {
            const SUBNORMAL: i32 = 1 << 5;
            _mm512_fpclass_ps_mask::<SUBNORMAL>(_mm512_castsi512_ps(a)).into()
        }

        fn f16_to_f32(self, a: __m512i) -> [__m512i; 2] {
            map!(halves(a), |half| _mm512_castps_si512(_mm512_cvtph_ps(half)))
        }

        fn f32_to_f16(self, pair: [__m512i; 2]) -> __m512i {
            let [a, b] = map!(pair, |a| _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm512_castsi512_ps(a)));
            concat(a, b)
        }
    }
}
