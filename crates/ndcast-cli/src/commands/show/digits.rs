//! Floats with the fewest digits that identify them in their dtype, lined up as NumPy does it.

use ndcast::{Caster, DType, Overflow};

/// The decimal with the fewest digits that rounds to `value` in `dtype`.
fn shortest(value: f64, dtype: DType) -> f64 {
    if dtype == DType::F64 || value == 0.0 || !value.is_finite() {
        return value;
    }
    let bits = |value: f64| {
        let (caster, mut bits) =
            (Caster::new(DType::F64, dtype).ok()?.overflow(Overflow::Error), [0; 4]);
        caster.run(&value.to_ne_bytes(), &mut bits[..dtype.storage_len(1)?], 1).ok().map(|()| bits)
    };
    // Beside a power of two, the nearest decimal may miss where the next one out does not.
    let candidates = |decimals: usize| {
        let text = format!("{:.decimals$e}", value.abs());
        let (digits, exponent) = text.split_once('e')?;
        let (digits, exponent) = (
            digits.replace('.', "").parse::<u64>().ok()?,
            exponent.parse::<i32>().ok()? - decimals as i32,
        );
        Some([digits, digits + 1].map(|digits| {
            format!("{digits}e{exponent}").parse().map_or(value, |it: f64| it.copysign(value))
        }))
    };
    (0..9)
        .filter_map(candidates)
        .flatten()
        .find(|&candidate| bits(candidate) == bits(value))
        .unwrap_or(value)
}

/// Each value as text. All have one width, and their points line up.
pub(super) fn lined_up(values: &[f64], dtype: DType, has_plus: bool) -> Vec<String> {
    let magnitudes =
        values.iter().map(|value| value.abs()).filter(|it| it.is_finite() && *it > 0.0);
    let (least, greatest) =
        magnitudes.fold((f64::MAX, 0.0_f64), |(min, max), it| (min.min(it), max.max(it)));
    let is_scientific = greatest >= 1e8 || least < 1e-4 || greatest / least > 1e3;

    let split = |&value: &f64| {
        let plus = if has_plus && (value.is_sign_positive() || value.is_nan()) { "+" } else { "" };
        let value = shortest(value, dtype);
        let text =
            if is_scientific { format!("{plus}{value:e}") } else { format!("{plus}{value}") };
        let (number, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        (whole.to_lowercase(), fraction.to_owned(), exponent.parse::<i32>().unwrap_or(0))
    };
    let parts: Vec<_> = values.iter().map(split).collect();
    let decimals = parts.iter().map(|(_, fraction, _)| fraction.len()).max().unwrap_or(0);
    let places = if parts.iter().any(|(.., exponent)| exponent.abs() >= 100) { 4 } else { 3 };
    let join = |(value, (whole, fraction, exponent)): (&f64, (String, String, i32))| match value
        .is_finite()
    {
        false => whole,
        true if is_scientific => format!("{whole}.{fraction:0<decimals$}e{exponent:+0places$}"),
        true => format!("{whole}.{fraction:<decimals$}"),
    };
    right_aligned(values.iter().zip(parts).map(join).collect())
}

pub(super) fn right_aligned(cells: Vec<String>) -> Vec<String> {
    let width = cells.iter().map(String::len).max().unwrap_or(0);
    cells.into_iter().map(|cell| format!("{cell:>width$}")).collect()
}
