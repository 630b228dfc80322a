//! Opening a `torch.distributed.checkpoint`, whose tensors are cut among the files of several ranks.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::joined::{Joined, MOST_OPEN};
use crate::bytes::{Cursor, Data, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::index::{Chunk, Container, Entry, check_chunks};
use crate::pickle::Values;
use crate::pytorch::metadata::{self, Listed, ListedChunk};
use crate::shard_index::inside_folder;
use crate::{Format, limits, pytorch};

/// Opens the files that the `.metadata` in `source` names.
pub(super) fn open(source: Source<'_>) -> Result<Joined<'_>> {
    let Some(folder) = source.path().and_then(Path::parent).map(Path::to_owned) else {
        return Err(Error::unsupported("a distributed checkpoint must be opened by its path"));
    };
    let mut values = Values::new(source.len());
    let root = values.load(&mut Cursor::new(&source))?;
    let mut tensors = metadata::tensors(&values, root)?;
    // The ranks' lists are run together, but a network's tensors must be neighbours.
    tensors.sort_by(|a, b| a.within.cmp(&b.within));

    let joined = Joined {
        format: Some(Format::PyTorchDistributed),
        sources: vec![source],
        ..Joined::default()
    };
    let (mut opener, mut names) =
        (Opener { folder: &folder, joined, files: HashMap::new() }, HashSet::new());
    for tensor in &tensors {
        let entry = match names.insert(tensor.name) {
            true => opener.entry(tensor),
            false => Err(Error::malformed("it is listed twice")),
        };
        opener.joined.index.push(entry.map_err(|error| error.in_tensor(tensor.name))?)?;
    }
    let index = &mut opener.joined.index;
    index.nesting.tensors = 0..tensors.len();
    (index.nesting.inner, index.has_unread_bytes) = (containers(&tensors, 0, 0), true);
    Ok(opener.joined)
}

struct Opener<'o, 'a> {
    folder: &'o Path,
    joined: Joined<'a>,
    /// The position of each file among the sources, and how many of its bytes no chunk has taken.
    files: HashMap<&'o str, (usize, u64)>,
}

impl<'o> Opener<'o, '_> {
    fn entry(&mut self, tensor: &Listed<'o>) -> Result<Entry> {
        let (type_name, shape) = (tensor.type_name.to_owned(), tensor.shape.clone());
        let Some(dtype) = tensor.dtype else {
            return Ok(Entry::other(type_name, shape, "its dtype is not read in chunks")
                .named(tensor.name));
        };
        let chunks = tensor.chunks.iter().map(|chunk| self.chunk(tensor, chunk));
        let mut chunks = chunks.collect::<Result<Vec<_>>>()?;
        check_chunks(&shape, &chunks)?;
        Ok(match chunks.len() {
            0 => Entry::dense(dtype, type_name, shape, Data::Range(0..0)).named(tensor.name),
            1 => chunks.remove(0).entry,
            _ => Entry::in_chunks(dtype, chunks, shape),
        })
    }

    fn chunk(&mut self, tensor: &Listed<'_>, chunk: &ListedChunk<'o>) -> Result<Chunk> {
        let (ListedChunk { start, shape, file, range }, sources) =
            (chunk, &mut self.joined.sources);
        if !self.files.contains_key(file) {
            limits::SHARDS.check(sources.len() as u64)?;
            let mut source = Source::open(&self.folder.join(inside_folder(file)?))?;
            if sources.len() >= MOST_OPEN {
                source.close();
            }
            self.files.insert(file, (sources.len(), source.len()));
            sources.push(source);
        }
        let (position, free) = self.files.get_mut(file).expect("it has been opened");
        let (source, len) = (&sources[*position], range.end - range.start);
        let placed = |error: Error| error.at(range.start).in_file(source.path());
        *free = free.checked_sub(len).filter(|_| range.end <= source.len()).ok_or_else(|| {
            let message = format!("the file is too short for the chunk at {start:?}");
            placed(Error::new(ErrorKind::Incomplete, message))
        })?;

        let mut entry =
            pytorch::read_lone_tensor(source, range.clone()).map_err(placed)?.named(tensor.name);
        if (entry.dtype(), entry.shape()) != (tensor.dtype, shape) {
            let (found, listed) = (entry.type_name(), tensor.type_name);
            let message = format!(
                "the chunk at {start:?} is {found} {}, and is listed as {listed} {shape}",
                entry.shape()
            );
            return Err(placed(Error::malformed(message)));
        }
        entry.source = *position as u32;
        Ok(Chunk { start: start.clone(), entry })
    }
}

/// The containers at one `depth` round some tensors, of which the first has the position `first`.
fn containers(tensors: &[Listed<'_>], mut first: usize, depth: usize) -> Vec<Container> {
    let groups = tensors.chunk_by(|a, b| a.within.get(depth) == b.within.get(depth));
    let container = |group: &[Listed<'_>]| {
        let tensors = first..first + group.len();
        first = tensors.end;
        let keys = group[0].within.get(..=depth)?;
        let inner = containers(group, tensors.start, depth + 1);
        Some(Container { path: keys.join("."), key: keys[depth].clone(), tensors, inner })
    };
    groups.filter_map(container).collect()
}
