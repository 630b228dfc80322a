//! Which steps take one dtype to another, and which kernels run them. All of it is worked out at
//! compile time: a pair that no kernels cover does not build.

use ndcast_dtype::DType::{self, *};
use ndcast_dtype::Kind;

use crate::kernel::{KERNELS, Kernel};
use crate::steps::Step::{self, *};

/// The kernels of one cast, in order. A plain copy has none.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    len: u8,
    kernels: [u8; 7],
}

/// What a route must do about values that are out of range.
#[derive(Clone, Copy)]
pub(crate) enum RangeHandling {
    Nothing,
    Saturate,
    /// Count them and the values that underflow to zero, and saturate if the cast asks for it.
    Count,
}

const DTYPES: usize = DType::ALL.len();

static ROUTES: [[[Route; 3]; DTYPES]; DTYPES] = {
    let mut routes = [[[Route::COPY; 3]; DTYPES]; DTYPES];
    let mut i = 0;
    while i < DTYPES * DTYPES {
        let (from, to) = (DType::ALL[i / DTYPES], DType::ALL[i % DTYPES]);
        routes[from as usize][to as usize] =
            Route::for_each_handling(from.component(), to.component());
        i += 1;
    }
    routes
};

impl Route {
    const COPY: Self = Self { len: 0, kernels: [0; _] };

    #[inline]
    pub(crate) const fn of(from: DType, to: DType, handling: RangeHandling) -> Self {
        ROUTES[from as usize][to as usize][handling as usize]
    }

    #[inline]
    pub(crate) const fn is_copy(&self) -> bool {
        self.len == 0
    }

    /// The route's kernel, if it has exactly one.
    #[inline]
    pub(crate) const fn only_kernel(&self) -> Option<&'static Kernel> {
        if self.len == 1 { Some(&KERNELS[self.kernels[0] as usize]) } else { None }
    }

    #[inline]
    pub(crate) fn kernels(&self) -> impl ExactSizeIterator<Item = &'static Kernel> {
        self.kernels[..self.len.into()].iter().map(|&i| &KERNELS[usize::from(i)])
    }

    const fn for_each_handling(from: DType, to: DType) -> [Self; 3] {
        let plain = Self::covering(Path::between(from, to, false));
        if !can_lose(from, to) {
            return [plain; 3];
        }
        let checked = Self::covering(Path::between(from, to, true));
        let saturates_anyway = match to.float_format() {
            Some(format) => to.bits() <= 8 && format.is_signed(),
            None => matches!(from.kind(), Kind::Float),
        };
        [plain, if saturates_anyway { plain } else { checked }, checked]
    }

    const fn covering(path: Path) -> Self {
        let mut route = Self::COPY;
        let mut steps = path.steps.split_at(path.len).0;
        while let [first, ..] = steps {
            let kernel = longest_kernel(*first, steps);
            route.kernels[route.len as usize] = kernel as u8;
            route.len += 1;
            steps = steps.split_at(KERNELS[kernel].steps.len()).1;
        }
        route
    }
}

/// The index of the kernel that matches the longest prefix of `steps`.
const fn longest_kernel(first: Step, steps: &[Step]) -> usize {
    let (mut best, mut best_len) = (0, 0);
    let mut i = 0;
    while i < KERNELS.len() {
        let own = KERNELS[i].steps;
        if own[0] as u8 == first as u8 && own.len() > best_len && own.len() <= steps.len() {
            let mut same = 1;
            while same < own.len() && own[same] as u8 == steps[same] as u8 {
                same += 1;
            }
            if same == own.len() {
                (best, best_len) = (i, same);
            }
        }
        i += 1;
    }
    assert!(best_len > 0, "no kernel starts a route's remaining steps");
    best
}

/// Whether some value is out of the target's range, or becomes zero.
const fn can_lose(from: DType, to: DType) -> bool {
    let lacks_specials = match (from.float_format(), to.float_format()) {
        (Some(from), Some(to)) => {
            (from.has_infinity() && !to.has_infinity()) || (from.has_nan() && !to.has_nan())
        }
        (Some(_), None) => true,
        (None, _) => false,
    };
    let narrower =
        from.min() < to.min() || from.max() > to.max() || from.min_positive() < to.min_positive();
    (lacks_specials || narrower) && !matches!(to, Bool)
}

/// The steps so far, and the dtype that they give.
#[derive(Clone, Copy)]
struct Path {
    steps: [Step; 10],
    len: usize,
    at: DType,
}

impl Path {
    const fn between(from: DType, to: DType, checked: bool) -> Self {
        let path = Self { steps: [PackNibbles; _], len: 0, at: from };
        let same = from as u8 == to as u8;
        if same && from.bits() > 4 && !matches!(from, Bool) {
            return path;
        }
        let path = match from {
            Bool => path.then(NonZero8, U8),
            U4 => path.then(UnpackU4, U8),
            I4 => path.then(UnpackI4, I8),
            F4E2M1 => path.then(UnpackI4, F4E2M1),
            _ => path,
        };
        let path = match (from.kind(), to.kind()) {
            _ if same => path,
            (_, Kind::Bool) => path.decode().into_bool(),
            (_, Kind::Float) => path.decode().into_float(from, to, checked),
            (Kind::Float, _) => path.decode().float_into_integer(to, checked),
            _ => path.check_if(checked).resize(to),
        };
        if to.bits() == 4 { path.then(PackNibbles, to) } else { path }
    }

    /// Adds a step, or merges it with the last one if some step does both more quickly.
    const fn then(mut self, step: Step, at: DType) -> Self {
        let (kept, step) = match (self.steps.split_at(self.len).0, step) {
            ([kept @ .., NonZero8], U8ToU32) => (kept, BoolToU32),
            ([kept @ .., BoolToU32], I32ToF32) => (kept, BoolToF32),
            ([kept @ .., MiniToBF16], BF16ToF32) => (kept, MiniToF32),
            ([kept @ .., E4M3FnToBF16], BF16ToF32) => (kept, E4M3FnToF32),
            ([kept @ .., BF16ToF32], F32ToF16) => (kept, BF16ToF16),
            ([kept @ .., CheckBF16ToF32], F32ToF16) => (kept, CheckBF16ToF16),
            unmerged => unmerged,
        };
        let len = kept.len();
        self.steps[len] = step;
        Self { len: len + 1, at, ..self }
    }

    const fn check_if(self, checked: bool) -> Self {
        let step = match self.at {
            _ if !checked => return self,
            U8 => CheckU8,
            I8 => CheckI8,
            U16 => CheckU16,
            I16 => CheckI16,
            U32 => CheckU32,
            I32 => CheckI32,
            U64 => CheckU64,
            I64 => CheckI64,
            BF16 => CheckBF16,
            F32 => CheckF32,
            _ => CheckF64,
        };
        self.then(step, self.at)
    }

    /// Widens an 8- or 4-bit float to `bf16`.
    const fn decode(self) -> Self {
        match self.at {
            F8E8M0 => self.then(E8M0ToBF16, BF16),
            F8E4M3Fn => self.then(E4M3FnToBF16, BF16),
            at if matches!(at.kind(), Kind::Float) && at.bits() <= 8 => self.then(MiniToBF16, BF16),
            _ => self,
        }
    }

    /// Extends or wraps an integer to the size of `to`, or to a byte.
    const fn resize(self, to: DType) -> Self {
        let bits = if to.bits() < 8 { 8 } else { to.bits() };
        let path = match (self.at, self.at.bits()) {
            (_, now) if now == bits => return self,
            (_, 64) => self.then(Wrap64To32, U32),
            (_, 32) if bits < 32 => self.then(Wrap32To16, U16),
            (_, 16) if bits < 16 => self.then(Wrap16To8, U8),
            (U8, _) if bits == 16 => self.then(U8ToU16, U16),
            (I8, _) if bits == 16 => self.then(I8ToI16, I16),
            (U8, _) => self.then(U8ToU32, U32),
            (I8, _) => self.then(I8ToI32, I32),
            (U16, _) => self.then(U16ToU32, U32),
            (I16, _) => self.then(I16ToI32, I32),
            (U32, _) => self.then(U32ToU64, U64),
            _ => self.then(I32ToI64, I64),
        };
        path.resize(to)
    }

    const fn into_bool(self) -> Self {
        match self.at.bits() {
            8 => self.then(NonZero8, Bool),
            16 => self.then(NonZero16, U16).then(Wrap16To8, Bool),
            32 => self.then(NonZero32, I32).then(SaturateToU8, Bool),
            _ => self.then(NonZero64, U64).then(Wrap64To32, I32).then(SaturateToU8, Bool),
        }
    }

    /// Converts to the intermediate float: `f32` if that holds the value exactly, else `f64`. A
    /// 64-bit integer is rounded to odd.
    const fn into_pivot(self, checked: bool) -> Self {
        let path = match self.at {
            BF16 if checked => return self.then(CheckBF16ToF32, F32),
            F32 | F64 => self,
            BF16 => self.then(BF16ToF32, F32),
            F16 => self.then(F16ToF32, F32),
            I32 => self.then(I32ToF64, F64),
            U32 => self.then(U32ToF64, F64),
            I64 => self.then(OddI64, I64).then(I64ToF64, F64),
            U64 => self.then(OddU64, U64).then(U64ToF64, F64),
            _ => self.resize(I32).then(I32ToF32, F32),
        };
        path.check_if(checked)
    }

    const fn into_float(self, from: DType, to: DType, checked: bool) -> Self {
        let path = match (self.at, to) {
            (BF16, BF16) => return self,
            (BF16, _) if to.bits() <= 8 && !matches!(to, F8E8M0) => {
                return self.check_if(checked).then(BF16ToMini, to);
            }
            (I32, F32) => return self.then(I32ToF32, to),
            (U32, F32) => return self.then(U32ToF32, to),
            (I64, F32) => return self.then(I64ToF32, to),
            (U64, F32) => return self.then(U64ToF32, to),
            (I64, F64) => return self.then(I64ToF64, to),
            (U64, F64) => return self.then(U64ToF64, to),
            (U8 | I8 | U16 | I16, F64) => return self.resize(I32).then(I32ToF64, to),
            _ => self.into_pivot(checked),
        };
        let path = match (path.at, to) {
            (F32, F64) => return path.then(F32ToF64, to),
            (F64, F64) | (F32, _) => path,
            (_, F32) => path.then(F64ToF32, to),
            // Integers often have trailing zero bits, which would keep `F64ToUntiedF32` on its slow
            // path.
            _ if !matches!(from, F64) => path.then(F64ToOddF32, F32),
            (_, F8E8M0) => path.then(KeepPositive, F64).then(F64ToUntiedF32, F32),
            _ => path.then(F64ToUntiedF32, F32),
        };
        match to {
            F32 | F64 => path,
            F16 => path.then(F32ToF16, to),
            BF16 => path.then(F32ToBF16, to),
            F8E8M0 => path.then(F32ToE8M0, to),
            _ => path.then(F32ToMini, to),
        }
    }

    const fn float_into_integer(self, to: DType, checked: bool) -> Self {
        let path = self.into_pivot(checked);
        let path = match (path.at, to) {
            (F32, I64) => return path.then(F32ToI64, to),
            (F32, I32) => return path.then(F32ToI32, to),
            (F32, I16) => return path.then(F32ToI32, I32).then(SaturateToI16, to),
            (F32, I8) => return path.then(F32ToI32, I32).then(SaturateToI8, to),
            (F32, U8) => return path.then(F32ToI32, I32).then(SaturateToU8, to),
            (F32, U16 | U4 | I4) => {
                return path.then(F32ToI32, I32).then(SaturateI32, I32).resize(to);
            }
            (F32, _) => path.then(F32ToF64, F64),
            _ => path,
        };
        match to {
            I64 => path.then(F64ToI64, to),
            U64 => path.then(F64ToU64, to),
            _ => path.then(F64To32Bits, U32).resize(to),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_is_on_some_route() {
        for kernel in KERNELS {
            let mut used = ROUTES.iter().flatten().flatten().flat_map(Route::kernels);
            assert!(used.any(|used| used.steps == kernel.steps), "{:?}", kernel.steps);
        }
    }

    #[test]
    fn nnacls_ten_casts_are_fused() {
        for (from, to) in [
            (Bool, F32),
            (U8, F32),
            (I32, F32),
            (F16, F32),
            (F32, F16),
            (F32, I32),
            (F32, I64),
            (I32, I64),
            (F32, I16),
            (Bool, I32),
        ] {
            let routes = ROUTES[from as usize][to as usize];
            assert_eq!(routes.map(|route| route.len), [1; 3], "{from} to {to}");
        }
    }
}
