//! An importance matrix: for each weight, how much each of its columns matters.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use ndcast_formats::InputFile;
use ndcast_formats::limits::NAME;
use ndcast_model::gguf::Columns;

use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::warning::{Warning, WarningKind, listed};

/// The file that `llama-imatrix` writes. Only its list of entries is held.
pub(super) struct Imatrix(HashMap<String, Importance>);

/// One weight's entry.
#[derive(Clone, Debug)]
pub(crate) struct Importance {
    /// How many columns it has, in all its matrices.
    len: usize,
    place: Place,
}

/// The part of an entry that is for one of a folder's matrices.
#[derive(Debug)]
pub(crate) struct Guide {
    importance: Importance,
    columns: Columns,
}

#[derive(Clone, Debug)]
enum Place {
    /// The file, and the weight's name. Each matrix has sums of squares, and a count of what went into them.
    Gguf(Checkpoint<'static>, String),
    /// The older format has values at an offset, and a count of calls.
    Older(Arc<InputFile>, u64, usize),
}

impl Imatrix {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let (file, mut magic) = (InputFile::open(path)?, [0; 4]);
        let entries = match file.read_at(0, &mut magic) {
            Ok(()) if magic == *b"GGUF" => Checkpoint::open(path).map(|file| list_gguf(&file)),
            _ => list_older(&Arc::new(file)),
        };
        entries.map(Self).map_err(|error| error.in_file(path))
    }

    /// The entry for a weight with these extents, if it has one.
    pub(super) fn of(&self, name: &str, extents: &[usize]) -> Result<Option<Importance>> {
        let (Some(entry), [stack @ .., _, cols]) = (self.0.get(name), extents) else {
            return Ok(None);
        };
        let needed = stack.iter().product::<usize>() * cols;
        if entry.len != needed {
            let message = format!(
                "the importance matrix has {} columns for it, and not {needed}: it is another model's",
                entry.len
            );
            return Err(Error::options(message).in_tensor(name));
        }
        Ok(Some(entry.clone()))
    }

    /// What it has for a folder's matrix with `count` of these `columns`, if anything.
    pub(super) fn guide(&self, columns: Columns, count: usize) -> Result<Option<Guide>> {
        let importance = self.of(&columns.tensor, &[columns.matrices, 1, count])?;
        Ok(importance.map(|importance| Guide { importance, columns }))
    }
}

/// Refuses a matrix that guides no weight, and gives the note for those that it leaves `unguided`.
pub(super) fn check_coverage(guides_any: bool, unguided: &[&str]) -> Result<Option<Warning>> {
    if !guides_any {
        return Err(Error::options(
            "the importance matrix has none of the weights that are quantised: it is another model's",
        ));
    }
    let message = || format!("the importance matrix does not cover {}", listed(unguided, 3));
    Ok((!unguided.is_empty()).then(|| Warning::new(WarningKind::NoEffect, message())))
}

impl Importance {
    /// Each column's mean square. In a matrix that was never used, all matter alike.
    pub(super) fn read(&self) -> Result<Vec<f32>> {
        self.read_part(0..self.len)
    }

    /// The same for a range of the columns of all its matrices.
    fn read_part(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let (mut sums, counts) = match &self.place {
            Place::Gguf(file, name) => {
                let key = format!("{name}.in_sum2");
                let rows = file.entry(&key).and_then(|it| it.shape().extents().first().copied());
                let row_len = (self.len / rows.unwrap_or(1).max(1)).max(1);
                let rows = range.start / row_len..range.end.div_ceil(row_len);
                let sums = file.read_slice::<f32>(&key, 0, rows)?;
                (
                    sums[range.start % row_len..][..range.len()].to_vec(),
                    file.read_vec::<f32>(&format!("{name}.counts"))?,
                )
            }
            Place::Older(file, offset, calls) => {
                let mut bytes = vec![0; 4 * range.len()];
                file.read_at(offset + 4 * range.start as u64, &mut bytes)?;
                (
                    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
                    vec![(*calls).max(1) as f32],
                )
            }
        };
        if !self.len.is_multiple_of(counts.len())
            || !sums.iter().chain(&counts).all(|it| (0.0..f32::INFINITY).contains(it))
        {
            return Err(Error::new(
                ErrorKind::Malformed,
                "its entry in the importance matrix is not finite sums of squares and their counts",
            ));
        }
        for (sum, at) in sums.iter_mut().zip(range) {
            let count = counts[at / (self.len / counts.len())];
            *sum = if count >= 1.0 { *sum / count } else { 1.0 };
        }
        Ok(sums)
    }
}

impl Guide {
    /// Each column's mean square, in the folder's order.
    pub(super) fn read(&self) -> Result<Vec<f32>> {
        let len = self.importance.len / self.columns.matrices;
        let start = self.columns.matrix * len;
        let squares = self.importance.read_part(start..start + len)?;
        self.columns.in_folder_order(squares).ok_or_else(|| {
            Error::new(ErrorKind::Malformed, "it does not have as many columns as the config says")
        })
    }
}

fn list_gguf(file: &Checkpoint<'static>) -> HashMap<String, Importance> {
    let entries = file.entries().iter().filter_map(|entry| {
        Some((entry.key().strip_suffix(".in_sum2")?, entry.shape().element_count()))
    });
    entries
        .map(|(name, len)| {
            (name.to_owned(), Importance { len, place: Place::Gguf(file.clone(), name.to_owned()) })
        })
        .collect()
}

/// A count of entries; and for each a name, a count of calls, and its values. Each list starts with its length.
fn list_older(file: &Arc<InputFile>) -> Result<HashMap<String, Importance>> {
    let invalid =
        || Error::new(ErrorKind::Malformed, "it is not an importance matrix, or is cut short");
    let skip = |offset: &mut u64, len: u64| {
        let end = Some(*offset + len).filter(|&end| end <= file.size()).ok_or_else(invalid)?;
        Ok::<_, Error>(std::mem::replace(offset, end))
    };
    let count = |offset: &mut u64| {
        let mut bytes = [0; 4];
        file.read_at(skip(offset, 4)?, &mut bytes)?;
        usize::try_from(i32::from_le_bytes(bytes)).map_err(|_| invalid())
    };
    let (mut entries, mut offset) = (HashMap::new(), 0);
    for _ in 0..count(&mut offset)? {
        let len = Some(count(&mut offset)?)
            .filter(|&len| (1..=NAME.max).contains(&(len as u64)))
            .ok_or_else(invalid)?;
        let mut name = vec![0; len];
        file.read_at(skip(&mut offset, len as u64)?, &mut name)?;
        let (calls, len) = (count(&mut offset)?, count(&mut offset)?);
        let place = Place::Older(Arc::clone(file), skip(&mut offset, 4 * len as u64)?, calls);
        entries.insert(String::from_utf8(name).map_err(|_| invalid())?, Importance { len, place });
    }
    Ok(entries)
}
