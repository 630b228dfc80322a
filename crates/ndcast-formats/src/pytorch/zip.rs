//! The zip container, which TorchScript uses too: records under one folder of any name.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use ndcast_dtype::ByteOrder;

use super::saved::{Saved, StorageId};
use super::storage::{Place, Storage};
use crate::bytes::Source;
use crate::bytes::archive::{self, Member};
use crate::error::{Error, Result};
use crate::pickle::Values;

const DATA: &str = "data";
const CONSTANTS: &str = "constants";

pub(super) fn recognises(head: &[u8], source: &Source<'_>) -> bool {
    // A damaged archive is claimed if its first member is the pickle, so that reading it can say why.
    archive::is_zip(head)
        && match archive::members(source) {
            Ok(members) => members.iter().any(|member| folder_of_pickle(member).is_some()),
            Err(_) => head.windows(9).any(|name| name == b"/data.pkl"),
        }
}

/// The folder, with its slash, if the member is the pickle of the saved object.
fn folder_of_pickle(member: &Member) -> Option<&str> {
    let folder = member.name().strip_suffix("data.pkl")?;
    (folder.find('/')? + 1 == folder.len()).then_some(folder)
}

pub(super) struct Records<'s> {
    source: &'s Source<'s>,
    /// That of the archive.
    len: u64,
    /// By their names within the folder.
    members: HashMap<String, Member>,
}

impl<'s> Records<'s> {
    /// Those of the archive that is this `range` of the file.
    pub(super) fn new(source: &'s Source<'s>, range: Range<u64>) -> Result<Self> {
        let len = range.end - range.start;
        let members = archive::members_within(source, range)?;
        archive::allow_absent_crcs(&members);
        let folder = match Vec::from_iter(members.iter().filter_map(folder_of_pickle))[..] {
            [only] => only,
            _ => {
                return Err(Error::malformed("the zip archive does not hold exactly one data.pkl"));
            }
        };
        let record = |member: &Member| {
            Some((member.name().strip_prefix(folder)?.to_owned(), member.clone()))
        };
        Ok(Self { source, len, members: members.iter().filter_map(record).collect() })
    }

    /// The saved object.
    pub(super) fn data(&self) -> Result<Saved> {
        self.load(DATA).map(|saved| saved.expect("the folder was found by this record"))
    }

    /// The constants of the code, if this is TorchScript.
    pub(super) fn constants(&self) -> Result<Option<Saved>> {
        self.load(CONSTANTS)
    }

    /// Reads `STEM.pkl`, whose storages are under `STEM/`.
    fn load(&self, stem: &str) -> Result<Option<Saved>> {
        let Some(pickle) = self.members.get(&format!("{stem}.pkl")) else {
            return Ok(None);
        };
        let byte_order = self.byte_order()?;
        let saved = self.load_member(pickle, stem, byte_order);
        saved.map(Some).map_err(|error| error.in_member(pickle.name()))
    }

    fn load_member(&self, pickle: &Member, stem: &str, byte_order: ByteOrder) -> Result<Saved> {
        self.verify(pickle)?;
        let mut values = Values::new(self.len);
        let root = values.load(&mut pickle.cursor(self.source))?;
        let mut persistent = HashMap::new();
        for storage in StorageId::all(&values) {
            let (id, storage) = storage?;
            let name = format!("{stem}/{}", storage.key);
            let member = self.members.get(&name).ok_or_else(|| {
                Error::malformed(format_args!("the archive lacks the storage {name:?}"))
            })?;
            let (place, range) = (Place::Member(member.clone()), 0..member.len());
            let stored = Storage { element: storage.element, byte_order, place, range };
            let resolved = storage.resolve(&stored).map_err(|error| error.in_member(member.name()));
            persistent.insert(id, resolved?);
        }
        Ok(Saved { values, root, pickle: Place::Member(pickle.clone()), persistent })
    }

    fn byte_order(&self) -> Result<ByteOrder> {
        let Some(member) = self.members.get("byteorder") else {
            return Ok(ByteOrder::Little);
        };
        let mut cursor = member.cursor(self.source);
        match member.len() {
            6 if cursor.array()? == *b"little" => Ok(ByteOrder::Little),
            3 if cursor.array()? == *b"big" => Ok(ByteOrder::Big),
            _ => Err(Error::malformed("the byte order is neither little nor big")
                .in_member(member.name())),
        }
    }

    /// Reading a member to its end checks its CRC.
    fn verify(&self, member: &Member) -> Result<()> {
        let data = member.data(0..member.len());
        io::copy(&mut data.open(self.source)?, &mut io::sink()).map(drop).map_err(Error::reading)
    }
}
