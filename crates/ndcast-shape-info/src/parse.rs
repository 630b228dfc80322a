//! Reading a buffer that was pasted from a log or from source.

use core::ops::Range;
use core::str::FromStr;

use crate::buffer::OwnedWords;
use crate::error::{Error, Reason};
use crate::view::PADDED_SCALAR_LEN;
use crate::{Flags, Generation, OrderCode, ShapeInfoBuf, extras};

const OPENING: [char; 4] = ['[', '{', '(', '<'];
const CLOSING: [char; 4] = [']', '}', ')', '>'];
const SHORTEST_BUFFER: usize = 4;

impl ShapeInfoBuf {
    /// Reads a buffer that was pasted from a log or from source.
    ///
    /// Words are separated by any brackets, quotes, commas, semicolons or spaces. Each is an
    /// integer, which may be hexadecimal or end in `L`, `LL` or `.0`; the last may be a letter, as
    /// in `'c'`. If there is other text too, the buffer is the one bracketed list in it.
    ///
    /// Unless `generation` names one, a third-last word that holds one dtype, with flags that fit
    /// the array, means `Typed`. Failing that, a word that can be an offset means `Int32`, and
    /// anything else is read as `i64` words are by [`ShapeInfo::new`](crate::ShapeInfo::new).
    ///
    /// ```
    /// use ndcast_shape_info::{DType, ShapeInfoBuf};
    ///
    /// let pasted = "long[] info = {2L, 3L, 4L, 4L, 1L, 8192L, 1L, 'c'};";
    /// assert_eq!(ShapeInfoBuf::parse(pasted, None)?.view().dtype(), Some(DType::F32));
    /// # Ok::<(), ndcast_shape_info::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the text holds no list of integers, or more than one, or the buffer is not valid.
    pub fn parse(text: &str, generation: Option<Generation>) -> Result<Self, Error> {
        let words = match words(text, 0..text.len()) {
            Ok(words) => words,
            Err(error) => words(text, only_list(text)?.ok_or(error)?)?,
        };
        let mut buffer = Self::decode(words, generation)?;
        if generation.is_none() && buffer.holds_an_offset() {
            buffer.facts.generation = Generation::Int32;
        }
        Ok(buffer)
    }

    /// Text has no word width to tell `Int32` from the others. But `Long` keeps 0 in the third-last
    /// word of every buffer but that of a shapeless empty array, and few words are `Typed` extras.
    fn holds_an_offset(&self) -> bool {
        let info = self.view();
        let (word, is_shapeless) = (info.words().at(info.extras_index()), info.rank() == 0);
        let is_extras = match info.generation() {
            Generation::Typed if is_shapeless && info.words().len() == PADDED_SCALAR_LEN => true,
            Generation::Typed => extras::is_plausible(word, is_shapeless || info.length() == 0),
            _ => is_shapeless && info.flags().contains(Flags::EMPTY),
        };
        word > 0 && !is_extras && info.words().check_i32().is_ok()
    }
}

/// [`ShapeInfoBuf::parse`], inferring the generation.
impl FromStr for ShapeInfoBuf {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text, None)
    }
}

/// Each token of a part of the text, with its byte offset.
fn tokens(text: &str, part: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
    let parts_words = |c: char| {
        c.is_whitespace()
            || OPENING.contains(&c)
            || CLOSING.contains(&c)
            || ",;'\"`\u{feff}".contains(c)
    };
    let tokens = text[part].split(parts_words).filter(|token| !token.is_empty());
    tokens.map(|token| (token.as_ptr().addr() - text.as_ptr().addr(), token))
}

fn words(text: &str, part: Range<usize>) -> Result<OwnedWords, Error> {
    let mut tokens = tokens(text, part).peekable();
    let mut words = OwnedWords::new();
    while let Some((offset, token)) = tokens.next() {
        let letter = token.parse().ok().filter(|_| tokens.peek().is_none() && !words.is_empty());
        let word = integer(token).or(letter.map(OrderCode::word));
        words.push(word.ok_or(Reason::NotAWord { index: words.len(), offset })?);
    }
    Ok(words)
}

fn integer(token: &str) -> Option<i64> {
    let token = token.trim_end_matches(['L', 'l']);
    let token = token.strip_suffix(".0").unwrap_or(token);
    if let Some(hex) = token.strip_prefix("0x").or(token.strip_prefix("0X")) {
        return u64::from_str_radix(hex, 16).ok().map(u64::cast_signed);
    }
    match token.strip_prefix('−') {
        Some(magnitude) => 0_i64.checked_sub_unsigned(magnitude.parse().ok()?),
        None => token.parse().ok(),
    }
}

/// The inside of the one innermost pair of brackets that starts with a number and is long enough
/// to be a buffer.
fn only_list(text: &str) -> Result<Option<Range<usize>>, Error> {
    let (mut start, mut found) = (None, None);
    for (offset, c) in text.char_indices() {
        if OPENING.contains(&c) {
            start = Some(offset + 1);
        } else if let Some(start) = start.take_if(|_| CLOSING.contains(&c)) {
            let mut tokens = tokens(text, start..offset);
            let numeric = tokens.next().is_some_and(|(_, token)| integer(token).is_some());
            let long_enough = 1 + tokens.count() >= SHORTEST_BUFFER;
            if numeric && long_enough && found.replace(start..offset).is_some() {
                return Err(Reason::SecondBuffer(start - 1).into());
            }
        }
    }
    Ok(found)
}
