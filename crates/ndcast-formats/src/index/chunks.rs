//! Checking that the chunks of a tensor fill it.

use ndcast_shape::Shape;

use super::entry::Chunk;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;

/// Enough for a grid of a million chunks, and yet linear in their number.
const COMPARISONS_PER_CHUNK: u64 = 1024;

/// Fails unless each element of a tensor of this `shape` is in exactly one of the chunks. None is empty.
pub(crate) fn check_chunks(shape: &Shape, chunks: &[Chunk]) -> Result<()> {
    let (extents, mut count) = (shape.extents(), 0_usize);
    let end =
        |it: &Chunk, axis: usize| it.start[axis].saturating_add(it.entry.shape().extents()[axis]);
    for chunk @ Chunk { start, entry } in chunks {
        if [start.len(), entry.shape().rank()] != [extents.len(); 2]
            || (0..extents.len()).any(|axis| end(chunk, axis) > extents[axis])
        {
            let own = entry.shape().extents();
            return Err(Error::malformed(format_args!(
                "the chunk of shape {own:?} at {start:?} is not inside the shape {extents:?}"
            )));
        }
        count = count.saturating_add(entry.shape().element_count());
    }

    // Along the axis that is cut most finely, each chunk has the fewest others beside it.
    let thinness = |&axis: &usize| {
        let sum: u128 = chunks.iter().map(|it| it.entry.shape().extents()[axis] as u128).sum();
        sum / extents[axis].max(1) as u128
    };
    let (along, mut sorted) = ((0..extents.len()).min_by_key(thinness), Vec::from_iter(chunks));
    sorted.sort_by_key(|chunk| along.map(|axis| chunk.start[axis]));
    let limit =
        Limit::new(COMPARISONS_PER_CHUNK * chunks.len() as u64, "pairs of chunks side by side");
    let mut compared = 0;
    for (at, a) in sorted.iter().enumerate() {
        let meet =
            |b: &Chunk, axis: usize| a.start[axis] < end(b, axis) && b.start[axis] < end(a, axis);
        for b in sorted[at + 1..].iter().take_while(|b| along.is_none_or(|axis| meet(b, axis))) {
            compared += 1;
            limit.check(compared)?;
            if (0..extents.len()).all(|axis| meet(b, axis)) {
                let (a, b) = (&a.start, &b.start);
                return Err(Error::malformed(format_args!(
                    "the chunks at {a:?} and {b:?} overlap"
                )));
            }
        }
    }
    if count != shape.element_count() {
        let total = shape.element_count();
        let message = format!("chunks are missing: there are {count} of its {total} elements");
        return Err(Error::new(ErrorKind::Incomplete, message));
    }
    Ok(())
}
