//! The files that a release writes, and what it reads from them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::scratch::{self, Scratch};
use crate::shell;

/// Writes `files/`, unless it is there already, and describes it in `contents.json`.
pub(super) fn record(ndcast: &Path, folder: &Path) -> Result<()> {
    let files = folder.join("files");
    if !files.exists() {
        write(ndcast, &folder.join("commands.txt"), &files)?;
    }
    let mut contents = Map::new();
    for entry in fs::read_dir(files)? {
        let entry = entry?;
        contents.insert(entry.file_name().display().to_string(), describe(ndcast, &entry.path())?);
    }
    contents.sort_keys();
    Ok(fs::write(folder.join("contents.json"), format!("{:#}\n", Value::from(contents)))?)
}

/// Runs a list of conversions, and keeps their outputs if all succeed.
fn write(ndcast: &Path, list: &Path, files: &Path) -> Result<()> {
    let list = fs::read_to_string(list)
        .with_context(|| format!("write the list of commands, {}", list.display()))?;
    let (scratch, mut outputs) = (Scratch::new(ndcast)?, Vec::new());
    for line in list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let arguments = Vec::from_iter(line.split(' ').map(str::to_owned));
        shell::output(&mut scratch.command(&arguments)?)?;
        let output =
            scratch::output(&arguments).with_context(|| format!("`{line}` writes nothing"))?;
        outputs.push(output.split_once('/').map_or(output, |(folder, _)| folder).to_owned());
    }
    fs::create_dir(files)?;
    outputs.iter().try_for_each(|name| scratch::copy(&scratch.path(name), &files.join(name)))
}

/// A checkpoint's format, metadata and tensors, and its quantised weights as `f32`.
fn describe(ndcast: &Path, path: &Path) -> Result<Value> {
    let listing = shell::output(Command::new(ndcast).args(["inspect", "--json"]).arg(path))?;
    let listing: Value = serde_json::from_str(&listing)?;
    let list = |key| listing[key].as_array().map_or(&[][..], Vec::as_slice);

    let (mut tensors, mut decoded) = (Map::new(), Map::new());
    let stored = Safetensors::convert(ndcast, path, &[])?;
    for tensor in list("tensors") {
        let key = text(&tensor["key"])?;
        tensors.insert(key.into(), summary(text(&tensor["dtype"])?, tensor, stored.bytes(key)?));
    }
    if !list("quantized").is_empty() {
        let floats = Safetensors::convert(ndcast, path, &["--dequantize", "--to", "f32"])?;
        for weight in list("quantized") {
            let name = text(&weight["name"])?;
            decoded.insert(name.into(), summary("f32", weight, floats.bytes(name)?));
        }
    }
    let (format, metadata) = (&listing["format"], &listing["metadata"]);
    Ok(json!({ "format": format, "metadata": metadata, "tensors": tensors, "decoded": decoded }))
}

/// A tensor's dtype, its shape, and the SHA-256 of its little-endian elements in C order.
fn summary(dtype: &str, listed: &Value, bytes: &[u8]) -> Value {
    let digest: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{dtype} {} {digest}", listed["shape"]).into()
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("the listing has {value} in place of a string"))
}

/// A checkpoint as the release converts it to safetensors, which none of today's code need parse.
struct Safetensors {
    header: Value,
    data: Vec<u8>,
}

impl Safetensors {
    fn convert(ndcast: &Path, path: &Path, flags: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("out.safetensors");
        shell::output(Command::new(ndcast).arg("convert").arg(path).arg(&output).args(flags))?;
        let file = fs::read(output)?;
        let (len, rest) = file.split_first_chunk().context("the output has no header")?;
        let (header, data) = rest.split_at(u64::from_le_bytes(*len).try_into()?);
        Ok(Self { header: serde_json::from_slice(header)?, data: data.to_vec() })
    }

    fn bytes(&self, key: &str) -> Result<&[u8]> {
        let [start, end] = serde_json::from_value(self.header[key]["data_offsets"].clone())
            .with_context(|| format!("the release wrote no tensor {key:?}"))?;
        Ok(&self.data[start..end])
    }
}
