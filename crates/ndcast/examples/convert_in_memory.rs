//! What a service does with an upload: turns an MXNet checkpoint into f16 safetensors, in memory.
//!
//! ```text
//! cargo run -p ndcast --features io --example convert_in_memory -- model-0000.params
//! ```
//!
//! Without an argument, it makes up a small checkpoint.

use std::error::Error;
use std::{env, fs, thread};

use ndcast::io::{self, Checkpoint, ConvertOptions, ErrorKind, Format};
use ndcast::shape::Shape;
use ndcast::tensor::TensorView;
use ndcast::{DType, Overflow};

/// The most that one request may make the service hold.
const MAX_RESPONSE_LEN: u64 = 1 << 30;

/// An HTTP status, and the reason for it.
#[derive(Debug)]
struct Refusal(u16, String);

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::UnknownFormat | ErrorKind::Unsupported => 415,
            ErrorKind::Limit => 413,
            _ => 422,
        };
        Self(status, error.to_string())
    }
}

fn handle(upload: &[u8]) -> Result<Vec<u8>, Refusal> {
    let checkpoint = Checkpoint::from_bytes(upload)?;
    if checkpoint.format() != Some(Format::Mxnet) {
        return Err(Refusal(415, "the upload is not an MXNet checkpoint".into()));
    }
    let plan = ConvertOptions::new()
        .to(DType::F16)
        .overflow(Overflow::Error)
        .strip_prefix("arg:")
        .strip_prefix("aux:")
        .plan(&checkpoint, Format::Safetensors)?;
    if plan.output_len().is_none_or(|len| len > MAX_RESPONSE_LEN) {
        return Err(Refusal(413, "the result would be too large".into()));
    }

    let (response, report) = plan.to_vec()?;
    for warning in report.warnings() {
        eprintln!("warning: {warning}");
    }
    for (name, losses) in report.losses() {
        eprintln!("warning: {name:?}: values that became zero: {}", losses.vanished());
    }
    Ok(response)
}

fn made_up_checkpoint() -> Result<Vec<u8>, Box<dyn Error>> {
    let weight = TensorView::from_slice(Shape::new([2, 2])?, &[0.5_f32, -1.25, 3.0, 1e-9])?;
    let mean = TensorView::from_slice(Shape::new([2])?, &[0.1_f32, 0.2])?;
    let checkpoint = Checkpoint::from_tensors([("arg:fc_weight", weight), ("aux:bn_mean", mean)])?;
    Ok(ConvertOptions::new().plan(&checkpoint, Format::Mxnet)?.to_vec()?.0)
}

fn main() -> Result<(), Box<dyn Error>> {
    serve(match env::args_os().nth(1) {
        Some(path) => fs::read(path)?,
        None => made_up_checkpoint()?,
    })
}

#[test]
fn runs() -> Result<(), Box<dyn Error>> {
    serve(made_up_checkpoint()?)
}

fn serve(upload: Vec<u8>) -> Result<(), Box<dyn Error>> {
    let worker = thread::spawn(move || handle(&upload));
    let response = worker.join().expect("the handler does not panic");
    let response = response.map_err(|Refusal(status, reason)| format!("{status}: {reason}"))?;

    for entry in Checkpoint::from_bytes(&response)?.entries() {
        println!("{}: {} {}", entry.key(), entry.type_name(), entry.shape());
    }
    println!("{} bytes of safetensors", response.len());
    Ok(())
}
