//! Sharded safetensors.

use std::fs;
use std::path::Path;

use ndcast_dtype::DType;
use ndcast_io::{Checkpoint, ConvertOptions, Error, ErrorKind, Format, Report};
use ndcast_kernels::Overflow;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::layouts::{assert_refused, describe, listing};
use crate::support::{assert_fails, dtypes, le, names_in, safetensors, safetensors_with};

const INDEX: &str = "m.safetensors.index.json";

/// Two shards, with an fp8 weight in one and its scale in the other.
fn sharded() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let first =
        [("l.weight", "F8_E4M3", &[2][..], vec![0x40, 0xc8]), ("a", "F32", &[1], le(&[1_f32]))];
    let second =
        [("l.weight_scale", "F32", &[][..], le(&[0.25_f32])), ("b", "F32", &[1], le(&[1e9_f32]))];
    fs::write(
        folder.path().join("1-of-2.safetensors"),
        safetensors_with(r#"{"format":"pt"}"#, &first),
    )
    .unwrap();
    fs::write(
        folder.path().join("2-of-2.safetensors"),
        safetensors_with(r#"{"part":"2"}"#, &second),
    )
    .unwrap();
    write_index(
        &folder,
        json!({ "metadata": { "total_size": 1, "total_parameters": 5, "by": ["x"] }, "weight_map": weight_map() }),
    );
    folder
}

fn weight_map() -> Value {
    let (first, second) = ("1-of-2.safetensors", "2-of-2.safetensors");
    json!({ "l.weight": first, "a": first, "l.weight_scale": second, "b": second })
}

fn write_index(folder: &TempDir, index: Value) {
    fs::write(folder.path().join(INDEX), index.to_string()).unwrap();
}

fn read_index(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn save(input: &Path, options: ConvertOptions, output: &Path) -> Result<Report, Error> {
    let checkpoint = Checkpoint::open(input)?;
    let plan = options.plan(&checkpoint, Format::for_output(output, None)?)?;
    let report = plan.save(output)?;
    // A plan for a whole model is made again if it is saved as an index.
    assert!(!output.is_dir() || plan.output_len() == Some(report.output_len()));
    Ok(report)
}

fn to_bf16() -> ConvertOptions {
    ConvertOptions::new().to(DType::BF16).keep("l.weight")
}

#[test]
fn shards_merge_into_a_file() {
    let folder = sharded();
    let checkpoint = Checkpoint::open(folder.path()).unwrap();
    assert_eq!(checkpoint.shard_of(checkpoint.entry("b").unwrap()), Some("2-of-2.safetensors"));
    let plan = ConvertOptions::new().plan(&checkpoint, Format::Safetensors).unwrap();
    let (merged, _) = plan.to_vec().unwrap();
    assert_eq!(dtypes(&merged), "l.weight:f8e4m3fn a:f32 l.weight_scale:f32 b:f32");
    assert_eq!(
        listing(&merged),
        describe(&Checkpoint::open(folder.path().join(INDEX)).unwrap()).unwrap()
    );
    assert_eq!(Checkpoint::from_bytes(&merged).unwrap().metadata().len(), 2);
    assert!(plan.notes()[0].to_string().contains(r#"["by"]"#));
}

#[test]
fn each_shard_becomes_one_of_the_same_name_under_a_true_index() {
    let (input, output) = (sharded(), tempfile::tempdir().unwrap());
    let new = output.path().join("deep/er/");
    let report = save(input.path(), to_bf16(), &new).unwrap();
    assert_eq!(names_in(&new), names_in(input.path()));
    let sizes = names_in(&new).into_iter().map(|name| fs::metadata(new.join(name)).unwrap().len());
    assert_eq!(report.output_len(), sizes.sum::<u64>());
    let second = fs::read(new.join("2-of-2.safetensors")).unwrap();
    assert_eq!(dtypes(&second), "l.weight_scale:f32 b:bf16");
    assert_eq!(
        Checkpoint::from_bytes(&second).unwrap().metadata().keys().collect::<Vec<_>>(),
        ["format", "part"]
    );
    let metadata = json!({ "total_size": 10, "total_parameters": 5, "by": ["x"] });
    assert_eq!(
        read_index(&new.join(INDEX)),
        json!({ "metadata": metadata, "weight_map": weight_map() })
    );

    let index = output.path().join("other.index.json");
    save(input.path(), ConvertOptions::new().only("l.*").strip_prefix("l."), &index).unwrap();
    let index = read_index(&index);
    assert_eq!(
        index["weight_map"],
        json!({ "weight": "1-of-2.safetensors", "weight_scale": "2-of-2.safetensors" })
    );
    assert_eq!(index["metadata"], json!({ "total_size": 6, "total_parameters": 3, "by": ["x"] }));
}

#[test]
fn one_file_becomes_one_shard() {
    let (input, output) = (sharded(), tempfile::tempdir().unwrap());
    save(&input.path().join("2-of-2.safetensors"), ConvertOptions::new(), output.path()).unwrap();
    assert_eq!(names_in(output.path()), ["2-of-2.safetensors", "model.safetensors.index.json"]);
    assert_eq!(Checkpoint::open(output.path()).unwrap().entries().len(), 2);
}

#[test]
fn a_failure_in_the_last_shard_leaves_nothing_behind() {
    let folder = sharded();
    let before = describe(&Checkpoint::open(folder.path()).unwrap()).unwrap();
    let failing = to_bf16().to(DType::F16).overflow(Overflow::Error).overwrite(true);
    for output in [folder.path().join("new/deep/"), folder.path().to_owned()] {
        assert_fails(
            save(folder.path(), failing.clone(), &output),
            ErrorKind::OutOfRange,
            r#""b""#,
        );
    }
    assert_fails(
        save(folder.path(), to_bf16(), &folder.path().join("x.index.json")),
        ErrorKind::Exists,
        "1-of-2",
    );
    assert_eq!(names_in(folder.path()), ["1-of-2.safetensors", "2-of-2.safetensors", INDEX]);
    assert_eq!(describe(&Checkpoint::open(folder.path()).unwrap()).unwrap(), before);

    save(folder.path(), to_bf16().overwrite(true), folder.path()).unwrap();
    assert_eq!(
        describe(&Checkpoint::open(folder.path()).unwrap()).unwrap()[1],
        "a bf16 [1] [128, 63]"
    );
}

#[test]
fn a_scale_in_another_shard_still_counts() {
    let folder = sharded();
    let widen = ConvertOptions::new().to(DType::BF16);
    let whole = Checkpoint::open(folder.path()).unwrap();
    assert_fails(widen.plan(&whole, Format::SafetensorsShards), ErrorKind::Scale, "l.weight_scale");
    let part = Checkpoint::open(folder.path().join("1-of-2.safetensors")).unwrap();
    assert_fails(widen.plan(&part, Format::Safetensors), ErrorKind::Incomplete, "another shard");
}

#[test]
fn a_shards_name_cannot_leave_the_folder() {
    let folder = sharded();
    let absolute = folder.path().join("1-of-2.safetensors");
    for name in
        ["../x.safetensors", "a/../../x", r"..\x", "C:x", "", ".", absolute.to_str().unwrap()]
    {
        write_index(&folder, json!({ "weight_map": { "a": name } }));
        assert_fails(Checkpoint::open(folder.path()), ErrorKind::Malformed, "not inside");
    }
}

#[test]
fn an_index_is_held_to_its_shards() {
    let folder = sharded();
    let open = |weight_map: Value| {
        write_index(&folder, json!({ "weight_map": weight_map }));
        Checkpoint::open(folder.path())
    };
    assert_fails(
        open(json!({ "a": "2-of-2.safetensors", "l.weight": "1-of-2.safetensors" })),
        ErrorKind::Malformed,
        "does not hold it",
    );
    assert_fails(open(json!({ "a": "gone.safetensors" })), ErrorKind::Io, "gone.safetensors");
    fs::write(folder.path().join("lfs"), "version https://git-lfs.github.com/spec/v1\n").unwrap();
    assert_fails(open(json!({ "a": "lfs" })), ErrorKind::Unsupported, "Git LFS");
    fs::write(folder.path().join("twin"), safetensors(&[("a", "U8", &[], vec![0])])).unwrap();
    assert_fails(
        open(json!({ "a": "twin", "l.weight": "1-of-2.safetensors" })),
        ErrorKind::Malformed,
        "both",
    );

    let partial = open(json!({ "a": "1-of-2.safetensors" })).unwrap();
    assert_eq!(partial.entries().len(), 2);
    assert!(partial.warnings()[0].to_string().contains("l.weight"));
    assert_refused(br#"{"weight_map":{}}"#, ErrorKind::Unsupported, "by its path");
    assert_refused(br#"{"layers":2}"#, ErrorKind::Malformed, "shard index");
}

#[test]
fn an_index_may_have_a_bom_and_crlf() {
    let folder = sharded();
    let text = serde_json::to_string_pretty(&json!({ "weight_map": weight_map() })).unwrap();
    fs::write(folder.path().join(INDEX), format!("\u{feff}\r\n{}\r\n", text.replace('\n', "\r\n")))
        .unwrap();
    assert_eq!(Checkpoint::open(folder.path()).unwrap().entries().len(), 4);
}

#[test]
fn a_folder_must_say_which_file_is_meant() {
    let folder = sharded();
    fs::remove_file(folder.path().join(INDEX)).unwrap();
    assert_fails(Checkpoint::open(folder.path()), ErrorKind::Ambiguous, "name the file");
    fs::remove_file(folder.path().join("1-of-2.safetensors")).unwrap();
    assert_eq!(Checkpoint::open(folder.path()).unwrap().format(), Some(Format::Safetensors));
    fs::remove_file(folder.path().join("2-of-2.safetensors")).unwrap();
    assert_fails(Checkpoint::open(folder.path()), ErrorKind::UnknownFormat, "no shard index");
}
