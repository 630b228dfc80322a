//! Files that people bring and that cannot be read, refused by name.

use crate::bytes::Source;
use crate::error::{Error, Result};

const PYTORCH: &str = "this is a PyTorch pickle, which is not supported; \
    save it from PyTorch with `safetensors.torch.save_file`";

const BY_MAGIC: &[(&[u8], &str)] = &[
    #[cfg(not(feature = "gguf"))]
    (b"GGUF", "this is a GGUF file, which is not supported"),
    (b"\x89HDF\r\n\x1a\n", "this is an HDF5 file, which is not supported"),
    // The pickled magic number of the layout that `torch.save` used before zip.
    #[cfg(not(feature = "pytorch"))]
    (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", PYTORCH),
    (
        b"version https://git-lfs",
        "this is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`",
    ),
];

/// Refuses what is beyond doubt, before a format with no magic number can mistake it for its own.
pub(super) fn refuse_by_magic(head: &[u8]) -> Result<()> {
    let head = without_bom(head);
    match BY_MAGIC.iter().find(|(magic, _)| head.starts_with(magic)) {
        Some((_, message)) => Err(Error::unsupported(message)),
        None => Ok(()),
    }
}

/// The error for a file that no reader recognised, if it looks like something in particular.
pub(super) fn explain(head: &[u8], source: &Source<'_>) -> Option<Error> {
    if let Err(error) = super::json::refuse_utf16(head) {
        return Some(error);
    }
    Some(Error::unsupported(match head {
        [0x80, 2..=5, ..] if cfg!(feature = "pytorch") => {
            "this is a Python pickle that `torch.save` did not write, which is not supported"
        }
        [0x80, 2..=5, ..] => {
            "this is a Python pickle, such as PyTorch writes, which is not supported"
        }
        [b'P', b'K', ..] if !cfg!(feature = "pytorch") && names_a_pickle(head, source) => PYTORCH,
        [0x1f, 0x8b, 8, ..] => {
            "this is a gzip file, as an older .nemo archive is; decompress it first"
        }
        // Protobuf: the IR version, then one of the model's other fields.
        [0x08, 1..=0x20, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42, ..] => {
            "this is an ONNX model, which is not supported"
        }
        _ => return None,
    }))
}

/// Whether a zip's first member, or its directory at the end, mentions PyTorch's `data.pkl`.
fn names_a_pickle(head: &[u8], source: &Source<'_>) -> bool {
    let mut tail = vec![0; source.len().min(1 << 16) as usize];
    let read = source.read_at(source.len() - tail.len() as u64, &mut tail);
    let mentions = |bytes: &[u8]| bytes.windows(8).any(|name| name == b"data.pkl");
    mentions(head) || (read.is_ok() && mentions(&tail))
}

pub(super) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)
}
