//! Suggestions for misspelt dtype names.

use super::{MAX_LEN, letters};
use crate::DType;

/// The dtype whose spelling has the smallest edit distance, if that is small enough to suggest. The
/// first spelling wins a tie.
pub(super) fn nearest(
    word: &str,
    spellings: impl Iterator<Item = (&'static str, DType)>,
) -> Option<DType> {
    let slips = spellings.map(|(spelling, dtype)| (distance(spelling, word), dtype));
    let (slips, dtype) = slips.min_by_key(|&(slips, _)| slips)?;
    (slips <= (word.len() / 3).min(3)).then_some(dtype)
}

/// The edit distance: how many insertions, deletions, substitutions and adjacent swaps turn
/// `spelling` into `word`, which has at most `MAX_LEN` letters.
fn distance(spelling: &str, word: &str) -> usize {
    let mut two_back = [0; MAX_LEN + 1];
    let mut one_back: [usize; MAX_LEN + 1] = core::array::from_fn(|j| j);
    let mut previous_a = None;
    for (i, a) in letters(spelling).enumerate() {
        let mut row = [i + 1; MAX_LEN + 1];
        let mut previous_b = None;
        for (j, b) in letters(word).enumerate() {
            let mut best = (one_back[j] + usize::from(a != b)).min(one_back[j + 1].min(row[j]) + 1);
            if previous_a == Some(b) && previous_b == Some(a) {
                best = best.min(two_back[j - 1] + 1);
            }
            row[j + 1] = best;
            previous_b = Some(b);
        }
        (two_back, one_back, previous_a) = (one_back, row, Some(a));
    }
    one_back[letters(word).count()]
}
