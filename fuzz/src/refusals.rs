//! When the planner may refuse to write a checkpoint as it is. The conditions are stated here again,
//! from what each format holds, so that a wrong refusal is a finding.

use ndcast_dtype::{DType, Kind, System};
use ndcast_io::metadata::Value;
use ndcast_io::{Checkpoint, Entry, Error, ErrorKind, Format};

/// The most bytes in a name, in all but GGUF.
const MAX_NAME_LEN: usize = 65_535;

/// Panics unless something in `checkpoint` justifies the `error` with which a plan to write it
/// in `format`, with no cast, was refused.
#[track_caller]
pub fn assert_refusal_is_justified(checkpoint: &Checkpoint<'_>, format: Format, error: &Error) {
    let entry = error.tensor().and_then(|key| checkpoint.entry(key));
    let is_justified = match (error.kind(), entry) {
        (ErrorKind::Unconvertible | ErrorKind::Opaque, Some(entry)) => entry.dtype().is_none(),
        (ErrorKind::MissingDType, Some(entry)) => {
            entry.dtype().is_some_and(|dtype| lacks_dtype(format, dtype))
        }
        // DeepSpeed saves such a weight where it keeps the values elsewhere.
        (ErrorKind::Incomplete, Some(entry)) => {
            entry.key().ends_with("weight") && entry.shape().extents() == [0]
        }
        // Arrays that follow each other in such a file are all read, but only one is written.
        (ErrorKind::TensorCount, None) => {
            matches!(format, Format::Npy | Format::Nd4j | Format::Nd4jSerde)
                && checkpoint.entries().len() != 1
        }
        (ErrorKind::Ambiguous, None) => checkpoint.networks().len() > 1,
        (ErrorKind::Unsupported, Some(entry)) => cannot_hold(format, entry),
        (ErrorKind::Unsupported, None) => {
            checkpoint.entries().is_empty() && matches!(format, Format::Djl | Format::MindSpore)
        }
        (ErrorKind::Limit, Some(entry)) => is_past_a_limit(format, entry),
        (ErrorKind::Limit, None) => {
            format == Format::Gguf && alignment(checkpoint).is_some_and(|len| len > 1 << 20)
        }
        (ErrorKind::Options, None) => {
            format == Format::Gguf && !alignment(checkpoint).is_some_and(u32::is_power_of_two)
        }
        _ => false,
    };
    assert!(is_justified, "nothing justifies this {:?} for {format}: {error}", error.kind());
}

/// A format is written with every dtype that is read from it, but for those that its framework misreads.
fn lacks_dtype(format: Format, dtype: DType) -> bool {
    match format {
        Format::Safetensors => System::Safetensors.name_of(dtype).is_err(),
        Format::Djl => dtype == DType::C64,
        Format::MindSpore => match dtype.kind() {
            Kind::Complex => true,
            Kind::Float => dtype.bits() < 16,
            _ => dtype.bits() < 8,
        },
        _ => false,
    }
}

fn cannot_hold(format: Format, entry: &Entry) -> bool {
    let has_half_a_byte = entry.dtype().is_some_and(|dtype| dtype.bits() == 4)
        && entry.shape().element_count() % 2 == 1;
    match format {
        Format::Safetensors => entry.key() == "__metadata__" || has_half_a_byte,
        Format::Npz => entry.key().contains('\0'),
        Format::MindSpore => entry.shape().extents() == [0],
        _ => false,
    }
}

fn is_past_a_limit(format: Format, entry: &Entry) -> bool {
    match format {
        Format::Gguf => entry.key().len() > 63 || entry.shape().rank() > 4,
        Format::Npz => entry.key().len() + ".npy".len() > MAX_NAME_LEN,
        _ => false,
    }
}

/// A GGUF file's alignment, unless it is of a type that libggml does not take.
fn alignment(checkpoint: &Checkpoint<'_>) -> Option<u32> {
    match checkpoint.metadata_value("general.alignment") {
        None => Some(32),
        Some(&Value::U32(len)) => Some(len),
        Some(_) => None,
    }
}
