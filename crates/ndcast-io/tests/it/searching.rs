//! The search for scales, zero points, and the importance matrix of a model's folder.

use std::fs;

use ndcast_io::{Checkpoint, ConvertOptions, Error, ErrorKind, Format, Mix, Scheme};
use serde_json::{Value, json};

use crate::layouts::{bytes, told};
use crate::llama::{Llama, WIDTH};
use crate::quantizing::{noise, quantize, to, zero_points};
use crate::support::{assert_fails, le};

const SEARCHED: [Scheme; 3] = [Scheme::Int4Group, Scheme::Int4Asymmetric, Scheme::Nvfp4];

/// Bell-shaped values.
fn weights(count: usize) -> Vec<f32> {
    noise(3 * count).chunks(3).map(|three| three.iter().sum()).collect()
}

#[test]
fn a_search_is_the_default_and_has_less_error() {
    let values = weights(64 * 256);
    for &scheme in Scheme::ALL {
        let [searched, plain] = [false, true]
            .map(|plain| quantize(&values, [64, 256], &to(scheme).plain_scales(plain)).unwrap());
        assert_eq!(quantize(&values, [64, 256], &to(scheme)).unwrap(), searched);
        if SEARCHED.contains(&scheme) {
            assert!(searched.1 < 0.99 * plain.1, "{scheme}: {} against {}", searched.1, plain.1);
        } else {
            assert!(searched == plain, "{scheme}");
        }
    }
}

#[test]
fn zero_points_are_packed_down_columns_with_an_offset() {
    // Each group has sixteen steps of 1, from 0 down to minus its place modulo 16.
    let (rows, across) = (11, 3);
    let group = |place: usize| (0..16).map(move |step| step as f32 - (place % 16) as f32);
    let values = Vec::from_iter((0..rows * across).flat_map(group));
    let options = to(Scheme::Int4Asymmetric).group_size(16);
    let (file, error) = quantize(&values, [rows, 16 * across], &options).unwrap();
    let written = Checkpoint::from_bytes(&file).unwrap();
    assert_eq!((written.read_decoded::<f32>("l.weight").unwrap(), error), (values, 0.0));

    let stored = written.read("l.weight_zero_point").unwrap();
    assert_eq!(stored.shape().extents(), [2, across]);
    let words = [0x52fc_9630_u32, 0x630d_a741, 0x741e_b852, 0xeb8, 0xfc9, 0x0da];
    assert_eq!(stored.to_vec::<i32>().unwrap(), words.map(u32::cast_signed));
    assert_eq!(zero_points(&written, 4), [-8.0, -7.0, -6.0, -5.0]);
}

fn llama() -> Llama {
    let mut llama = Llama::new();
    for (_, _, values) in &mut llama.tensors {
        *values = weights(values.len());
    }
    llama
}

/// For each matrix, every sixteenth column matters most, from the column of the matrix's number on.
fn sums(matrices: usize, columns: usize) -> Vec<f32> {
    let matters = |at: usize| at % columns % 16 == at / columns;
    (0..matrices * columns).map(|at| if matters(at) { 1000.0 } else { 1.0 }).collect()
}

/// Writes an importance matrix with one entry, in the older format.
fn older(llama: &Llama, name: &str, sums: &[f32]) -> std::path::PathBuf {
    let (path, lens) = (llama.path("imatrix.dat"), [name.len(), sums.len()].map(|it| it as i32));
    fs::write(&path, bytes![le(&[1, lens[0]]), name, le(&[1, lens[1]]), le(sums)]).unwrap();
    path
}

/// The same as GGUF, for a stack of two matrices.
#[cfg(feature = "gguf")]
fn newer(llama: &Llama, name: &str, sums: &[f32]) -> std::path::PathBuf {
    let record = |ending: &str, columns: usize, offset: usize| {
        let name = format!("{name}.{ending}");
        let (extents, offset) = (le(&[columns as u64, 2]), le(&[offset as u64]));
        bytes![le(&[name.len() as u64]), name, le(&[2_u32]), extents, le(&[0_u32]), offset]
    };
    let records = [record("in_sum2", sums.len() / 2, 0), record("counts", 1, 4 * sums.len())];
    let mut file = bytes![b"GGUF", le(&[3_u32]), le(&[2_u64, 0]), records.concat()];
    file.resize(file.len().next_multiple_of(32), 0);
    let path = llama.path("imatrix.gguf");
    fs::write(&path, bytes![file, le(sums), le(&[5_f32, 7.0])]).unwrap();
    path
}

/// The weight `name` as it decodes after a conversion of the folder, and what was told.
fn convert(
    llama: &Llama,
    options: &ConvertOptions,
    name: &str,
) -> Result<(Vec<f32>, String), Error> {
    let output = tempfile::tempdir().unwrap();
    let plan = options.plan(&llama.open(), Format::SafetensorsShards)?;
    plan.save(output.path())?;
    Ok((Checkpoint::open(output.path())?.read_decoded(name)?, told(&plan)))
}

/// The squared error of every sixteenth value, from `first` on.
fn error(original: &[f32], decoded: &[f32], first: usize) -> f32 {
    original.iter().zip(decoded).skip(first).step_by(16).map(|(a, b)| (a - b).powi(2)).sum()
}

#[test]
fn an_importance_matrix_lowers_the_error_of_the_columns_that_matter() {
    let (mut llama, name) = (llama(), "model.layers.0.self_attn.o_proj.weight");
    let path = older(&llama, "blk.0.attn_output.weight", &sums(1, WIDTH));
    let original = llama.values("o_proj").clone();
    for scheme in SEARCHED {
        let (blind, _) = convert(&llama, &to(scheme), name).unwrap();
        let (guided, told) = convert(&llama, &to(scheme).imatrix(&path), name).unwrap();
        assert!(error(&original, &guided, 0) < 0.6 * error(&original, &blind, 0), "{scheme}");
        assert!(told.contains("the importance matrix does not cover"), "{told}");
    }
}

#[test]
fn a_guided_weight_is_the_same_on_any_thread_count() {
    // Its rows are an odd number of groups, and are many blocks of work.
    let (mut llama, name) = (llama(), "model.layers.0.mlp.down_proj.weight");
    let original = weights(9001 * 96);
    let tensor = llama.tensors.iter_mut().find(|it| it.0 == name).unwrap();
    (tensor.1, tensor.2) = (vec![9001, 96], original.clone());
    let mut sums = vec![1.0; 96];
    sums[40] = 1000.0;
    let path = older(&llama, "blk.0.ffn_down.weight", &sums);
    let options = to(Scheme::Int4Asymmetric).group_size(32).imatrix(path);
    let [one, five] =
        [1, 5].map(|it| convert(&llama, &options.clone().threads(it), name).unwrap().0);
    assert!(one == five);
    for (original, decoded) in original.chunks(96 * 1000).zip(one.chunks(96 * 1000)).take(9) {
        let error = |column| -> f32 {
            let pairs = original.iter().zip(decoded).skip(column).step_by(96);
            pairs.map(|(a, b)| (a - b).powi(2)).sum()
        };
        assert!(error(40) < 0.6 * error(8).min(error(72)));
    }
}

#[test]
fn each_expert_is_guided_by_its_own_columns() {
    let settings = json!({"model_type": "qwen3_moe", "num_experts": 2, "num_experts_per_tok": 1, "norm_topk_prob": true, "moe_intermediate_size": 64});
    let mut llama = llama().with(settings);
    llama.tensors.retain(|it| !it.0.contains(".mlp."));
    for (leaf, shape) in [("gate_up_proj", [2, 128, WIDTH]), ("down_proj", [2, WIDTH, 64])] {
        let name = format!("model.layers.0.mlp.experts.{leaf}");
        llama.tensors.push((name, shape.into(), weights(shape.iter().product())));
    }
    let stack = llama.values("gate_up_proj").clone();
    let (name, sums) = ("blk.0.ffn_up_exps.weight", sums(2, WIDTH));
    let paths = [
        older(&llama, name, &sums),
        #[cfg(feature = "gguf")]
        newer(&llama, name, &sums),
    ];
    // Out of the model's folder, where they would be taken for weights.
    let elsewhere = tempfile::tempdir().unwrap();
    let paths = paths.map(|path| {
        let moved = elsewhere.path().join(path.file_name().unwrap());
        fs::rename(path, &moved).unwrap();
        moved
    });
    for (path, expert) in paths.iter().flat_map(|path| [(path, 0), (path, 1)]) {
        let name = format!("model.layers.0.mlp.experts.{expert}.up_proj.weight");
        let (decoded, _) = convert(&llama, &to(Scheme::Nvfp4).imatrix(path), &name).unwrap();
        let original = &stack[(128 * expert + 64) * WIDTH..][..64 * WIDTH];
        assert!(error(original, &decoded, expert) < 0.5 * error(original, &decoded, 1 - expert));
    }
}

#[test]
fn an_importance_matrix_is_refused_where_it_cannot_apply() {
    let (llama, name) = (llama(), "model.layers.0.self_attn.o_proj.weight");
    let path = older(&llama, "blk.0.attn_output.weight", &sums(1, WIDTH));
    let guided = to(Scheme::Nvfp4).imatrix(&path);
    let refused = |llama: &Llama, options: &ConvertOptions, words| {
        assert_fails(convert(llama, options, name), ErrorKind::Options, words);
    };
    refused(&llama, &to(Scheme::Fp8Channel).imatrix(&path), "fp8-channel has no search");
    refused(&llama, &ConvertOptions::new().imatrix(&path), "nothing is quantised");
    refused(&llama, &guided.clone().plain_scales(true), "plain scales");
    refused(&llama, &guided.clone().transpose("*.o_proj.weight"), "it is transposed");
    refused(&self::llama().with(json!({"model_type": "opt"})), &guided, "\"opt\" model");
    assert_fails(quantize(&[0.5; 16], [1, 16], &guided), ErrorKind::Options, "no config.json");

    older(&llama, "blk.0.attn_output.weight", &sums(1, 64));
    refused(&llama, &guided, "has 64 columns for it");
    older(&llama, "blk.7.attn_output.weight", &sums(1, WIDTH));
    refused(&llama, &guided, "none of the weights");
    older(&llama, "blk.0.attn_output.weight", &[f32::NAN; WIDTH]);
    assert_fails(convert(&llama, &guided, name), ErrorKind::Malformed, "not finite");
}

#[cfg(feature = "gguf")]
#[test]
fn a_mix_has_no_plain_scales() {
    let options = ConvertOptions::new().mix(Mix::Q4_K_M).plain_scales(true);
    assert_fails(llama().plan(&options), ErrorKind::Options, "no plain scales");
}

#[test]
fn the_config_says_whether_there_are_zero_points() {
    for (scheme, is_symmetric) in [(Scheme::Int4Group, true), (Scheme::Int4Asymmetric, false)] {
        let (llama, output) = (llama(), tempfile::tempdir().unwrap());
        to(scheme).plan(&llama.open(), Format::SafetensorsShards).unwrap().save(&output).unwrap();
        let config: Value =
            serde_json::from_slice(&fs::read(output.path().join("config.json")).unwrap()).unwrap();
        let weights = &config["quantization_config"]["config_groups"]["group_0"]["weights"];
        assert_eq!(weights["symmetric"], is_symmetric);
    }
}
