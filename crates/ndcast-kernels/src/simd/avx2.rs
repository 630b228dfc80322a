//! AVX2 with F16C and FMA: Haswell, Zen and later.

use core::arch::x86_64::*;

use bytemuck::cast;
use ndcast_dtype::DType::*;

use super::{Lane, Simd};
use crate::raw::{self, Output};

cpufeatures::new!(cpu, "avx2", "f16c", "fma", "popcnt");

#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

impl Avx2 {
    #[inline]
    pub(crate) fn is_available() -> bool {
        cpu::get()
    }

    /// Only code that is compiled for these features can call this without `unsafe`.
    #[inline]
    #[target_feature(enable = "avx2,f16c,fma,popcnt")]
    pub(crate) fn new() -> Self {
        Self(())
    }
}

/// The lower and upper halves of a register.
#[inline]
#[target_feature(enable = "avx2")]
fn halves(a: __m256i) -> [__m128i; 2] {
    [_mm256_castsi256_si128(a), _mm256_extracti128_si256::<1>(a)]
}

/// Swaps the middle two 64-bit quarters, to correct for instructions that work within 128-bit
/// lanes.
#[inline]
#[target_feature(enable = "avx2")]
fn swap_middle(a: __m256i) -> __m256i {
    _mm256_permute4x64_epi64::<0b11_01_10_00>(a)
}

/// Applies an intrinsic on `f32` or `f64` to integer registers.
macro_rules! ps {
    ($op:expr, $($a:expr),*) => {
        _mm256_castps_si256($op($(_mm256_castsi256_ps($a)),*))
    };
}

macro_rules! pd {
    ($op:expr, $($a:expr),*) => {
        _mm256_castpd_si256($op($(_mm256_castsi256_pd($a)),*))
    };
}

// SAFETY: the only constructor is `new`, which requires the CPU features. `join_lanes128` asks for
// 128-bit lanes 0 and 1, and `store_halves` writes both halves through `Output`.
unsafe impl Simd for Avx2 {
    type Register = __m256i;
    type Mask = __m256i;

    const SOFT_F16: usize = 1;

    #[inline(always)]
    fn join_lanes128(self, lane128: impl Fn(usize) -> [u8; 16]) -> __m256i {
        let [a, b] = [cast(lane128(0)), cast(lane128(1))];
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { _mm256_setr_m128i(a, b) }
    }

    #[inline(always)]
    fn load_quarters(self, src: &[u8]) -> __m256i {
        let [a, b, c, d] = build!(|i| raw::read(&src[8 * i..]));
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { _mm256_setr_epi64x(a, b, c, d) }
    }

    #[inline(always)]
    fn store_halves(self, a: __m256i, dst: &mut Output) {
        // SAFETY: `self` proves that the CPU has AVX2.
        let [lower, upper] = unsafe { halves(a) };
        dst.write(lower);
        dst[16..].write(upper);
    }

    #[inline(always)]
    unsafe fn stream(self, a: __m256i, dst: *mut __m256i) {
        // SAFETY: `self` proves that the CPU has AVX2, and the caller vouches for `dst`.
        unsafe { _mm256_stream_si256(dst, a) }
    }

    #[inline(always)]
    fn mask_and(self, a: __m256i, b: __m256i) -> __m256i {
        self.and(a, b)
    }

    #[inline(always)]
    fn mask_or(self, a: __m256i, b: __m256i) -> __m256i {
        self.or(a, b)
    }

    #[inline(always)]
    fn mask_not<T: Lane>(self, a: __m256i) -> __m256i {
        self.xor(a, self.splat(-1_i8))
    }

    #[inline(always)]
    fn zip<T: Lane>(self, a: __m256i, b: __m256i) -> [__m256i; 2] {
        self.zip_lanes128::<T>(self.order_to_widen::<2>(a), self.order_to_widen::<2>(b))
    }

    #[inline(always)]
    fn order_packed<const WAYS: usize>(self, a: __m256i) -> __m256i {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe {
            match WAYS {
                2 => swap_middle(a),
                _ => _mm256_permutevar8x32_epi32(a, cast([0, 4, 1, 5, 2, 6, 3, 7])),
            }
        }
    }

    #[inline(always)]
    fn order_to_widen<const WAYS: usize>(self, a: __m256i) -> __m256i {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe {
            match WAYS {
                2 => swap_middle(a),
                _ => _mm256_permutevar8x32_epi32(a, cast([0, 2, 4, 6, 1, 3, 5, 7])),
            }
        }
    }

    intrinsics! {
        fn splat<T>(self, value: T) -> __m256i {
            match size_of::<T>() {
                1 => _mm256_set1_epi8(cast(value)),
                2 => _mm256_set1_epi16(cast(value)),
                4 => _mm256_set1_epi32(cast(value)),
                _ => _mm256_set1_epi64x(cast(value)),
            }
        }

        fn and(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_and_si256(a, b)
        }

        fn or(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_or_si256(a, b)
        }

        fn xor(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_xor_si256(a, b)
        }

        fn add<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                U8 | I8 => _mm256_add_epi8(a, b),
                U16 | I16 => _mm256_add_epi16(a, b),
                U32 | I32 => _mm256_add_epi32(a, b),
                U64 | I64 => _mm256_add_epi64(a, b),
                F32 => ps!(_mm256_add_ps, a, b),
                _ => pd!(_mm256_add_pd, a, b),
            }
        }

        fn sub<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                U8 | I8 => _mm256_sub_epi8(a, b),
                U16 | I16 => _mm256_sub_epi16(a, b),
                U32 | I32 => _mm256_sub_epi32(a, b),
                U64 | I64 => _mm256_sub_epi64(a, b),
                F32 => ps!(_mm256_sub_ps, a, b),
                _ => pd!(_mm256_sub_pd, a, b),
            }
        }

        fn saturating_sub<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                U8 => _mm256_subs_epu8(a, b),
                _ => _mm256_subs_epu16(a, b),
            }
        }

        fn mul<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                F32 => ps!(_mm256_mul_ps, a, b),
                _ => pd!(_mm256_mul_pd, a, b),
            }
        }

        fn div<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                F32 => ps!(_mm256_div_ps, a, b),
                _ => pd!(_mm256_div_pd, a, b),
            }
        }

        fn mul_add(self, [a, b, c]: [__m256i; 3]) -> Option<__m256i> {
            Some(ps!(_mm256_fmadd_ps, a, b, c))
        }

        fn min<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                U8 => _mm256_min_epu8(a, b),
                I8 => _mm256_min_epi8(a, b),
                U16 => _mm256_min_epu16(a, b),
                I16 => _mm256_min_epi16(a, b),
                U32 => _mm256_min_epu32(a, b),
                I32 => _mm256_min_epi32(a, b),
                U64 | I64 => self.select::<T>(self.lt::<T>(a, b), a, b),
                F32 => ps!(_mm256_min_ps, a, b),
                _ => pd!(_mm256_min_pd, a, b),
            }
        }

        fn max<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                U8 => _mm256_max_epu8(a, b),
                I8 => _mm256_max_epi8(a, b),
                U16 => _mm256_max_epu16(a, b),
                I16 => _mm256_max_epi16(a, b),
                U32 => _mm256_max_epu32(a, b),
                I32 => _mm256_max_epi32(a, b),
                U64 | I64 => self.select::<T>(self.lt::<T>(a, b), b, a),
                F32 => ps!(_mm256_max_ps, a, b),
                _ => pd!(_mm256_max_pd, a, b),
            }
        }

        fn shl<T>(self, a: __m256i, count: u32) -> __m256i {
            match size_of::<T>() {
                2 => _mm256_sll_epi16(a, _mm_cvtsi32_si128(count as i32)),
                4 => _mm256_sllv_epi32(a, self.splat(count)),
                _ => _mm256_sllv_epi64(a, self.splat(u64::from(count))),
            }
        }

        fn shr<T>(self, a: __m256i, count: u32) -> __m256i {
            match size_of::<T>() {
                2 => _mm256_srl_epi16(a, _mm_cvtsi32_si128(count as i32)),
                4 => _mm256_srlv_epi32(a, self.splat(count)),
                _ => _mm256_srlv_epi64(a, self.splat(u64::from(count))),
            }
        }

        fn mul_fraction(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_mulhrs_epi16(a, b)
        }

        fn dot(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_madd_epi16(a, b)
        }

        fn eq<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                U8 | I8 => _mm256_cmpeq_epi8(a, b),
                U16 | I16 => _mm256_cmpeq_epi16(a, b),
                U32 | I32 => _mm256_cmpeq_epi32(a, b),
                U64 | I64 => _mm256_cmpeq_epi64(a, b),
                F32 => ps!(_mm256_cmp_ps::<_CMP_EQ_OQ>, a, b),
                _ => pd!(_mm256_cmp_pd::<_CMP_EQ_OQ>, a, b),
            }
        }

        fn lt<T>(self, a: __m256i, b: __m256i) -> __m256i {
            // There are only signed comparisons: move unsigned lanes into their range.
            let [a, b] = map!([a, b], |x| match T::DTYPE {
                U8 | U16 | U32 | U64 => self.xor(x, self.splat(T::from_int(1 << (8 * size_of::<T>() - 1)))),
                _ => x,
            });
            match T::DTYPE {
                U8 | I8 => _mm256_cmpgt_epi8(b, a),
                U16 | I16 => _mm256_cmpgt_epi16(b, a),
                U32 | I32 => _mm256_cmpgt_epi32(b, a),
                U64 | I64 => _mm256_cmpgt_epi64(b, a),
                F32 => ps!(_mm256_cmp_ps::<_CMP_LT_OQ>, a, b),
                _ => pd!(_mm256_cmp_pd::<_CMP_LT_OQ>, a, b),
            }
        }

        fn le<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                F32 => ps!(_mm256_cmp_ps::<_CMP_LE_OQ>, a, b),
                _ => pd!(_mm256_cmp_pd::<_CMP_LE_OQ>, a, b),
            }
        }

        fn unordered<T>(self, a: __m256i, b: __m256i) -> __m256i {
            match T::DTYPE {
                F32 => ps!(_mm256_cmp_ps::<_CMP_UNORD_Q>, a, b),
                _ => pd!(_mm256_cmp_pd::<_CMP_UNORD_Q>, a, b),
            }
        }

        fn select<T>(self, mask: __m256i, yes: __m256i, no: __m256i) -> __m256i {
            match size_of::<T>() {
                1 | 2 => _mm256_blendv_epi8(no, yes, mask),
                4 => ps!(_mm256_blendv_ps, no, yes, mask),
                _ => pd!(_mm256_blendv_pd, no, yes, mask),
            }
        }

        fn any(self, mask: __m256i) -> bool {
            _mm256_movemask_epi8(mask) != 0
        }

        fn count<T>(self, mask: __m256i) -> u32 {
            match size_of::<T>() {
                4 => _mm256_movemask_ps(_mm256_castsi256_ps(mask)).count_ones(),
                8 => _mm256_movemask_pd(_mm256_castsi256_pd(mask)).count_ones(),
                size => _mm256_movemask_epi8(mask).count_ones() / size as u32,
            }
        }

        fn shuffle(self, table: __m256i, indices: __m256i) -> __m256i {
            _mm256_shuffle_epi8(table, indices)
        }

        fn look_up_f32(self, table: &[f32; 16], indices: __m256i) -> __m256i {
            let [lower, upper] = map!(cast::<_, [__m256i; 2]>(*table), |half| _mm256_permutevar8x32_epi32(half, indices));
            self.select::<f32>(_mm256_slli_epi32::<28>(indices), upper, lower)
        }

        fn zip_lanes128<T>(self, a: __m256i, b: __m256i) -> [__m256i; 2] {
            match size_of::<T>() {
                1 => [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)],
                2 => [_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)],
                4 => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
                _ => [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)],
            }
        }

        fn unzip<T>(self, pair: [__m256i; 2]) -> [__m256i; 2] {
            let [a, b] = map!(pair, |a| self.shuffle(a, self.join_lanes128(|_| super::evens_first::<T>())));
            map!(self.zip_lanes128::<u64>(a, b), |half| swap_middle(half))
        }

        fn widen<T>(self, a: __m256i) -> [__m256i; 2] {
            map!(halves(a), |half| match T::DTYPE {
                U8 => _mm256_cvtepu8_epi16(half),
                I8 => _mm256_cvtepi8_epi16(half),
                U16 => _mm256_cvtepu16_epi32(half),
                I16 => _mm256_cvtepi16_epi32(half),
                U32 => _mm256_cvtepu32_epi64(half),
                _ => _mm256_cvtepi32_epi64(half),
            })
        }

        fn widen_bytes<T>(self, a: __m256i) -> [__m256i; 4] {
            map!(cast::<_, [i64; 4]>(a), |quarter| match T::DTYPE {
                U8 => _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(quarter)),
                _ => _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(quarter)),
            })
        }

        fn widen_flags(self, a: __m256i, set: __m256i) -> Option<[__m256i; 4]> {
            Some(map!(self.widen_bytes::<u8>(a), |flags| _mm256_sign_epi32(set, flags)))
        }

        fn pack_lanes128<T>(self, [a, b]: [__m256i; 2]) -> __m256i {
            match T::DTYPE {
                U8 => _mm256_packus_epi16(a, b),
                I8 => _mm256_packs_epi16(a, b),
                _ => _mm256_packs_epi32(a, b),
            }
        }

        fn i32_to_f32(self, a: __m256i) -> __m256i {
            _mm256_castps_si256(_mm256_cvtepi32_ps(a))
        }

        fn f32_to_i32(self, a: __m256i) -> __m256i {
            _mm256_cvttps_epi32(_mm256_castsi256_ps(a))
        }

        fn f64_to_int<T>(self, a: __m256i) -> __m256i {
            // Shift the significand into place. A count out of range, as for NaN, gives zero.
            let significand = self.or(self.shl::<u64>(a, 11), self.splat(i64::MIN));
            let exponent = self.shr::<u64>(self.shl::<u64>(a, 1), 53);
            let whole = _mm256_srlv_epi64(significand, self.sub::<u64>(self.splat(1023 + 63_u64), exponent));
            let negative = self.lt::<i64>(a, self.splat(0_i64));
            if T::DTYPE == U64 {
                let too_large = self.le::<f64>(self.splat(u64::MAX as f64), a);
                return self.or(_mm256_andnot_si256(negative, whole), too_large);
            }
            let too_large = self.le::<f64>(self.splat(i64::MAX as f64), self.and(a, self.splat(i64::MAX)));
            let signed = self.sub::<i64>(self.xor(whole, negative), negative);
            self.select::<T>(too_large, self.xor(self.splat(i64::MAX), negative), signed)
        }

        fn trunc_f64(self, a: __m256i) -> __m256i {
            pd!(_mm256_round_pd::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>, a)
        }

        fn f32_to_f64(self, a: __m256i) -> [__m256i; 2] {
            map!(halves(a), |half| _mm256_castpd_si256(_mm256_cvtps_pd(_mm_castsi128_ps(half))))
        }

        fn f64_to_f32(self, pair: [__m256i; 2]) -> __m256i {
            let [a, b] = map!(pair, |a| _mm_castps_si128(_mm256_cvtpd_ps(_mm256_castsi256_pd(a))));
            _mm256_setr_m128i(a, b)
        }

        fn f16_to_f32(self, a: __m256i) -> [__m256i; 2] {
            map!(halves(a), |half| _mm256_castps_si256(_mm256_cvtph_ps(half)))
        }

        fn f32_to_f16(self, pair: [__m256i; 2]) -> __m256i {
            let [a, b] = map!(pair, |a| _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_castsi256_ps(a)));
            _mm256_setr_m128i(a, b)
        }
    }
}
