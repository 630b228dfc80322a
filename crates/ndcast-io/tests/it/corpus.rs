//! Files that the frameworks themselves wrote, held to the manifests beside them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ndcast_io::{Checkpoint, ConvertOptions, Entry, Format};
use sha2::{Digest, Sha256};

/// One line of a manifest, by the names of its columns.
pub(crate) type Row = BTreeMap<String, String>;

/// Calls `check` with each file of a corpus folder and its rows. Every file must have some.
pub(crate) fn for_each_file(name: &str, mut check: impl FnMut(&Path, &[Row])) {
    let shared = std::env::var_os("NDCAST_SHARED").expect("NDCAST_SHARED is set");
    let folder = PathBuf::from(shared).join("corpus").join(name);
    let manifest = fs::read_to_string(folder.join("MANIFEST.tsv")).unwrap();
    let mut lines = manifest.lines().map(|line| line.split('\t').map(str::to_owned));
    let columns: Vec<String> = lines.next().unwrap().collect();
    let mut files = BTreeMap::<String, Vec<Row>>::new();
    for cells in lines {
        let row: Row = columns.iter().cloned().zip(cells).collect();
        files.entry(row["file"].clone()).or_default().push(row);
    }
    for file in fs::read_dir(&folder).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        // The later parts of a split GGUF model have their rows under the first.
        let is_part = name.ends_with(".gguf") && name.contains("-of-");
        assert!(
            name.ends_with(".tsv") || is_part || files.contains_key(&name),
            "{name} has no rows"
        );
    }
    assert!(!files.is_empty());
    for (file, rows) in files {
        println!("{file}");
        check(&folder.join(file), &rows);
    }
}

/// Holds an entry to a manifest's dtype (or `refuse`), extents and SHA-256.
pub(crate) fn check_entry(
    checkpoint: &Checkpoint<'_>,
    entry: &Entry,
    dtype: &str,
    shape: &str,
    sha256: &str,
) {
    let key = entry.key();
    let bytes = crate::layouts::elements(checkpoint, key);
    if dtype == "refuse" {
        assert!(entry.dtype().is_none() && entry.unconvertible().is_some(), "{key}");
        assert_eq!(bytes.unwrap_err().tensor(), Some(key));
        return;
    }
    let extents: Vec<usize> = (shape.split(|c: char| !c.is_ascii_digit()))
        .filter_map(|extent| extent.parse().ok())
        .collect();
    assert_eq!(entry.dtype().map(|dtype| dtype.name()), Some(dtype), "{key}");
    assert_eq!(entry.shape().extents(), extents, "{key}");
    let digest: String =
        Sha256::digest(bytes.unwrap()).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(digest, sha256, "{key}");
}

/// Checks a folder whose manifest has a row for each tensor, by name. `#n` is a nameless tensor
/// and `*` the whole file.
pub(crate) fn check_folder(name: &str) {
    for_each_file(name, |path, rows| {
        let opened = Checkpoint::open(path);
        if rows[0]["tensor name"] == "*" {
            match &*rows[0]["dtype"] {
                "none" => assert!(opened.unwrap().entries().is_empty()),
                _ => assert_eq!(opened.unwrap_err().path(), Some(path)),
            }
            return;
        }
        let checkpoint = opened.unwrap();
        assert_eq!(checkpoint.entries().len(), rows.len());
        for (position, row) in rows.iter().enumerate() {
            let expected = &*row["tensor name"];
            // The safetensors manifest is sorted by name, and the others are in file order.
            let entry = match name {
                "safetensors" => checkpoint.entry(expected).unwrap(),
                _ => &checkpoint.entries()[position],
            };
            let expected = if expected == format!("#{position}") {
                path.file_stem().unwrap().to_str().filter(|_| rows.len() == 1)
            } else {
                Some(expected)
            };
            assert_eq!(entry.name(), expected);
            check_entry(&checkpoint, entry, &row["dtype"], &row["shape"], &row["sha256"]);
        }
    });
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn safetensors_files_give_their_manifests_values() {
    check_folder("safetensors");
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn pytorch_files_give_their_manifests_values() {
    check_folder("pytorch");
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn numpy_files_give_their_manifests_values() {
    check_folder("npy");
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn an_npy_comes_out_byte_for_byte_as_numpy_wrote_it() {
    let mut checked = 0;
    for_each_file("npy", |path, rows| {
        let name = &rows[0]["file"];
        let unusual = ["be_", "fortran_", "version_"].iter().any(|prefix| name.starts_with(prefix));
        if name.ends_with(".npy")
            && !unusual
            && rows[0]["source"] == "written by NumPy 2.4.6"
            && rows[0]["dtype"] != "refuse"
        {
            let checkpoint = Checkpoint::open(path).unwrap();
            let (bytes, _) =
                ConvertOptions::new().plan(&checkpoint, Format::Npy).unwrap().to_vec().unwrap();
            assert_eq!(bytes, fs::read(path).unwrap());
            checked += 1;
        }
    });
    assert!(checked > 15);
}
