//! The checkpoints that real quantisers wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use ndcast_io::{Checkpoint, ConvertOptions, DType, ErrorKind, Format, Model, Scheme, Slice};

use crate::corpus::check_entry;
use crate::layouts::convert;
use crate::support::assert_fails;

const REFUSED: [(&str, &str); 2] = [("comfy-nvfp4", "ComfyUI"), ("quanto-int4", "quanto")];

fn corpus(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("NDCAST_SHARED").expect("NDCAST_SHARED is set"))
        .join("corpus/scaled")
        .join(name)
}

fn table(name: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(corpus(name)).unwrap();
    text.lines().skip(1).map(|line| line.split('\t').map(str::to_owned).collect()).collect()
}

fn manifest() -> BTreeMap<String, Vec<Vec<String>>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    table("MANIFEST.tsv")
        .into_iter()
        .for_each(|row| folders.entry(row[0].clone()).or_default().push(row));
    assert!(folders.len() >= 40);
    folders
}

#[test]
#[ignore = "needs the corpus"]
fn every_checkpoint_decodes_to_its_manifests_values() {
    for (folder, rows) in manifest() {
        println!("{folder}");
        let model = Model::open(corpus(&folder)).unwrap();
        for (dtype, column) in [(DType::F32, 4), (DType::BF16, 5)] {
            let plan = ConvertOptions::new().dequantize(true).to(dtype).plan_model(&model);
            if let Some((_, name)) = REFUSED.iter().find(|(refused, _)| *refused == folder) {
                assert_fails(plan, ErrorKind::Scale, name);
                continue;
            }
            let output = tempfile::tempdir().unwrap();
            plan.unwrap().save(&output).unwrap();
            let decoded = Checkpoint::open(&output).unwrap();
            for row in &rows {
                check_entry(
                    &decoded,
                    decoded.entry(&row[2]).unwrap(),
                    dtype.name(),
                    &row[3],
                    &row[column],
                );
            }
            for entry in decoded.entries() {
                assert_eq!(entry.dtype(), Some(dtype), "{entry:?}");
                assert!(
                    !entry.key().contains("scale") || entry.key().ends_with("norm.scale"),
                    "{entry:?}"
                );
            }
            assert!(decoded.metadata().keys().eq(["format"]));
            for file in fs::read_dir(&output).unwrap().map(|file| file.unwrap().path()) {
                if file.extension().unwrap() == "json" {
                    let json: serde_json::Value =
                        serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
                    assert!(
                        file.ends_with("config.json") && !json.to_string().contains("quant"),
                        "{file:?}"
                    );
                }
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn any_part_of_a_weight_decodes_as_the_whole_does() {
    for folder in
        manifest().keys().filter(|folder| REFUSED.iter().all(|(refused, _)| refused != folder))
    {
        let checkpoint = Checkpoint::open(corpus(folder)).unwrap();
        for entry in
            checkpoint.decoded_entries().into_iter().filter(|entry| entry.shape().rank() >= 2)
        {
            let whole = checkpoint.read_part(entry, &[], DType::F32).unwrap();
            let whole = Checkpoint::from_tensors([("w", whole.view())]).unwrap();
            for last in [Slice::from(3..38), Slice::new().start(-2).step(-5), Slice::from(1..)] {
                let slices =
                    &[Slice::from(1..), Slice::from(1..), last][3 - entry.shape().rank()..];
                let expected = whole.read_part(&whole.entries()[0], slices, DType::F32).unwrap();
                let part = checkpoint.read_part(entry, slices, DType::F32).unwrap();
                assert!(part.bytes() == expected.bytes(), "{folder} {entry:?} {slices:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn no_checkpoint_is_damaged_by_a_plain_cast() {
    for (folder, rows) in manifest() {
        let checkpoint = Checkpoint::open(corpus(&folder)).unwrap();
        let names = checkpoint.quantized_weights().iter().map(|weight| weight.name());
        assert_eq!(
            BTreeSet::from_iter(names),
            rows.iter().map(|row| &*row[2]).collect(),
            "{folder}"
        );
        let ordinary: BTreeSet<_> = checkpoint
            .entries()
            .iter()
            .map(|entry| entry.key())
            .filter(|key| {
                ["norm", "embed", "lm_head", "bias", "router", "sinks"]
                    .iter()
                    .any(|word| key.contains(word))
                    && !key.ends_with("biases")
                    || (folder == "gpt-oss-mxfp4" && key.contains("self_attn"))
            })
            .collect();
        for dtype in [DType::F16, DType::BF16, DType::F32] {
            let file =
                match convert(&checkpoint, &ConvertOptions::new().to(dtype), Format::Safetensors) {
                    Ok((file, _)) => file,
                    Err(error) => {
                        assert!(
                            error.to_string().contains("as decoding does")
                                && !folder.starts_with("torchao"),
                            "{error}"
                        );
                        continue;
                    }
                };
            let cast = Checkpoint::from_bytes(&file).unwrap();
            for key in checkpoint
                .entries()
                .iter()
                .map(|entry| entry.key())
                .filter(|key| !ordinary.contains(key))
            {
                let (old, new) = (checkpoint.read(key).unwrap(), cast.read(key).unwrap());
                assert!((old.dtype(), old.bytes()) == (new.dtype(), new.bytes()), "{folder} {key}");
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn our_error_is_no_larger_than_the_librarys() {
    let schemes = [
        ("block-fp8", Scheme::Fp8Block, None),
        ("block-fp8-edge", Scheme::Fp8Block, None),
        ("ct-fp8-channel", Scheme::Fp8Channel, None),
        ("ct-fp8-tensor", Scheme::Fp8Tensor, None),
        ("ct-int4-group", Scheme::Int4Group, Some(32)),
        ("ct-int4-group-asym", Scheme::Int4Asymmetric, Some(32)),
        ("ct-int4-group128-f16", Scheme::Int4Group, None),
        ("ct-int8-channel", Scheme::Int8Channel, None),
        ("ct-mxfp4", Scheme::Mxfp4, None),
        ("ct-mxfp8", Scheme::Mxfp8, None),
        ("ct-nvfp4", Scheme::Nvfp4, None),
    ];
    let sources: BTreeMap<_, _> =
        table("SOURCES.tsv").into_iter().map(|row| (row[0].clone(), row[1].clone())).collect();
    for (folder, scheme, group) in schemes {
        let (source, output) = (corpus(&sources[folder]), tempfile::tempdir().unwrap());
        let options = group.into_iter().fold(
            ConvertOptions::new().quantize(scheme).plain_scales(true),
            ConvertOptions::group_size,
        );
        options.plan_model(&Model::open(&source).unwrap()).unwrap().save(&output).unwrap();
        let [source, ours, theirs] = [source, output.path().to_owned(), corpus(folder)]
            .map(|path| Checkpoint::open(path).unwrap());
        assert_eq!(ours.quantized_weights().len(), theirs.quantized_weights().len());
        for weight in theirs.quantized_weights() {
            let values = source.read_vec::<f64>(weight.name()).unwrap();
            let error = |checkpoint: &Checkpoint<'_>| -> f64 {
                let decoded = checkpoint.read_decoded::<f64>(weight.name()).unwrap();
                decoded.iter().zip(&values).map(|(a, b)| (a - b).powi(2)).sum()
            };
            println!("{folder} {} {:.6}", weight.name(), (error(&ours) / error(&theirs)).sqrt());
            assert!(error(&ours) <= error(&theirs), "{folder} {weight:?}");
            for key in weight.keys().skip(1) {
                let (ours, theirs) = (ours.read(key).unwrap(), theirs.read(key).unwrap());
                assert!(
                    (ours.dtype(), ours.shape(), ours.bytes())
                        == (theirs.dtype(), theirs.shape(), theirs.bytes()),
                    "{folder} {key}"
                );
            }
        }
    }
}
