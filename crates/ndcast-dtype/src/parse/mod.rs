//! Parsing a dtype from its many spellings.

mod typo;
mod words;

use core::str::FromStr;

use crate::error::{Cause, DTypeSet, Quote};
use crate::{DType, Error, Kind, System};
use words::Words;

/// No spelling is longer; longer text is refused unread.
const MAX_LEN: usize = 64;

impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let quote = Quote::new(text);
        let text = unwrap(text);
        let parsed = if text.len() > MAX_LEN {
            Err(Cause::Unknown(quote))
        } else if let Some(code) = text.strip_prefix(['<', '>', '=', '|']) {
            numpy_code(code, quote)
        } else {
            name(text, quote)
        };
        parsed.map_err(Error)
    }
}

/// Takes off spaces, quotes, and the `dtype(...)` that NumPy prints.
fn unwrap(text: &str) -> &str {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\'' | '"' | '\u{feff}');
    let text = text.trim_matches(is_padding);
    let inner = text.strip_prefix("dtype(").and_then(|text| text.strip_suffix(')'));
    inner.unwrap_or(text).trim_matches(is_padding)
}

/// Parses a NumPy code after its byte-order character, as in `<f4`: a kind, and a size in bytes.
fn numpy_code(code: &str, quote: Quote) -> Result<DType, Cause> {
    match code.as_bytes() {
        [b'U' | b'S', ..] => Err(Cause::Foreign(quote, "NumPy's code for text")),
        [b'V', ..] | b"f1" => Err(Cause::Foreign(quote, "NumPy's code for opaque bytes")),
        b"f16" | b"c32" => Err(Cause::Foreign(quote, "NumPy's code for a long double")),
        _ => numpy_number(code).ok_or(Cause::Unknown(quote)),
    }
}

fn numpy_number(code: &str) -> Option<DType> {
    let (letter, bytes) = code.split_at_checked(1)?;
    let bits = bytes.parse::<u32>().ok()?.checked_mul(8)?;
    let kind = match letter {
        "b" | "B" => Kind::Bool,
        "u" => Kind::Unsigned,
        "i" | "I" => Kind::Signed,
        "f" | "F" if bits > 8 => Kind::Float,
        "c" | "C" => Kind::Complex,
        _ => return None,
    };
    let mut all = DType::ALL.iter().copied();
    all.find(|dtype| dtype.kind() == kind && dtype.bits() == bits)
}

fn name(text: &str, quote: Quote) -> Result<DType, Cause> {
    let (settled, word) = split_module(text).ok_or(Cause::Unknown(quote))?;
    if let Some(dtype) = meanings(spellings_of(settled), word).single() {
        return Ok(dtype);
    }
    let meanings = meanings(spellings(), word);
    if let Some(dtype) = meanings.single() {
        Ok(dtype)
    } else if meanings != DTypeSet::default() {
        Err(Cause::Ambiguous(quote, meanings))
    } else if let Some((_, what)) = words::FOREIGN.iter().find(|(name, _)| same_word(name, word)) {
        Err(Cause::Foreign(quote, what))
    } else {
        // `i2` is far more likely NumPy's code without its byte-order character than a typo for
        // `i4`.
        let nearest = numpy_number(word).or_else(|| typo::nearest(word, spellings()));
        Err(nearest.map_or(Cause::Unknown(quote), |dtype| Cause::Typo(quote, dtype)))
    }
}

/// Splits a module prefix off a name. For `torch.float`, it returns the meanings that `torch` gives
/// to ambiguous words, and `float`.
fn split_module(text: &str) -> Option<(Words, &str)> {
    let Some((module, word)) = text.rsplit_once('.').or_else(|| text.rsplit_once("::")) else {
        return Some((&[], text));
    };
    let (_, settled) = words::MODULES.iter().find(|(name, _)| same_word(name, module))?;
    Some((settled, word))
}

fn meanings(spellings: impl Iterator<Item = (&'static str, DType)>, word: &str) -> DTypeSet {
    let matching = spellings.filter(|(spelling, _)| same_word(spelling, word));
    matching.map(|(_, dtype)| dtype).collect()
}

/// Every spelling with each of its meanings: ours, then the systems', then the informal ones.
fn spellings() -> impl Iterator<Item = (&'static str, DType)> {
    let ours = DType::ALL.iter().map(|&dtype| (dtype.name(), dtype));
    let rows = System::ALL.iter().flat_map(|system| system.rows());
    ours.chain(rows.map(|row| (row.name, row.dtype))).chain(spellings_of(words::COMMON))
}

fn spellings_of(words: Words) -> impl Iterator<Item = (&'static str, DType)> {
    words.iter().flat_map(|&(word, dtypes)| dtypes.iter().map(move |&dtype| (word, dtype)))
}

/// Whether two words differ only in letter case and separators.
pub(crate) fn same_word(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

fn letters(word: &str) -> impl Iterator<Item = u8> + Clone {
    let kept = word.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' '));
    kept.map(|byte| byte.to_ascii_lowercase())
}
