//! Finding what a conversion broke, with `compare`, `inspect` and `convert`'s summary.

use serde_json::json;

use crate::folder::Folder;

fn name(layer: usize) -> String {
    format!("model.layers.{layer}.self_attn.q_proj.weight")
}

/// Writes 40 layers of 32 × 32, each as `change` leaves it.
fn layers(folder: &Folder, file: &str, change: impl Fn(usize, &mut Vec<f32>)) {
    let layer = |layer: usize| {
        let mut values: Vec<_> = (0..1024).map(|at| ((at * at + layer) as f32).sin()).collect();
        change(layer, &mut values);
        (name(layer), values)
    };
    let layers: Vec<_> = (0..40).rev().map(layer).collect();
    folder.floats(
        file,
        &Vec::from_iter(layers.iter().map(|(name, values)| (&**name, &[32, 32][..], &values[..]))),
    );
}

fn with_faults() -> Folder {
    let folder = Folder::new();
    layers(&folder, "good.safetensors", |_, _| {});
    layers(&folder, "faulty.safetensors", |layer, values| match layer {
        3 => values.iter_mut().for_each(|value| *value *= 2.0),
        7 => values[3 * 32 + 5] = f32::NAN,
        12 => values.fill(0.0),
        20 => *values = (0..1024).map(|at| values[at % 32 * 32 + at / 32]).collect(),
        _ => {}
    });
    folder.run("convert faulty.safetensors bad.safetensors --to bf16").exits(0);
    folder
}

#[test]
fn compare_puts_four_faults_first_and_names_them() {
    let folder = with_faults();
    let run = folder.run("compare good.safetensors bad.safetensors").exits(1);
    let lines: Vec<_> = run.stdout.lines().collect();
    assert!(lines.len() <= 24, "{}", run.stdout);
    let faults = [(7, "[3, 5]"), (20, "transposed?"), (12, "B is all zeros"), (3, "B is 2 × A")];
    for (line, (layer, words)) in lines[1..].iter().zip(faults) {
        assert!(line.starts_with(&name(layer)) && line.contains(words), "{line}");
    }
    for flags in ["--exact-cast", "--rms 0.01"] {
        folder
            .run(&format!("compare good.safetensors bad.safetensors {flags}"))
            .exits(1)
            .prints("4 of 40");
        folder
            .run(&format!(
                "compare bad.safetensors good.safetensors {flags} --only *.1?.* --drop *.12.*"
            ))
            .exits(0)
            .prints("9 tensors");
    }
    folder.run("compare good.safetensors bad.safetensors --rms 0.0001").exits(1).prints("40 of 40");
}

#[test]
fn compare_gives_the_rms_error_the_cosine_and_the_worst_index() {
    let folder = Folder::new();
    folder.floats("a.safetensors", &[("net.w", &[1, 2], &[3.0, 0.0]), ("net.z", &[1], &[0.0])]);
    folder.floats("b.safetensors", &[("w", &[1, 2], &[3.0, 4.0]), ("z", &[1], &[-0.0])]);
    folder
        .run("compare a.safetensors b.safetensors")
        .exits(1)
        .tells(r"no names match")
        .tells(r"--rename '^net\.' ''");
    let renamed = "compare a.safetensors b.safetensors --rename ^net.(.) ${1} --json";
    let found = folder.run(renamed).exits(1).json()["tensors"][0].take();
    let figures =
        ["key", "relative_rms_error", "cosine", "worst_index"].map(|key| found[key].clone());
    assert_eq!(figures, [json!("w"), json!(0.8), json!(0.6), json!([0, 1])]);
    folder.run(&format!("{renamed} --only z")).exits(0);
    folder.run(&format!("{renamed} --only z --exact-cast")).exits(1);
}

#[test]
fn a_quantised_file_is_compared_once_decoded() {
    let folder = with_faults();
    let summary = folder.json("convert good.safetensors q.safetensors --quantize int8-channel");
    let error = summary["relative_rms_error"].as_f64().unwrap();
    assert!((0.002..0.005).contains(&error), "{error}");
    folder.run("compare good.safetensors q.safetensors --rms 0.005").exits(0).prints("40 tensors");
    folder.run("compare good.safetensors q.safetensors --rms 0.001").exits(1);
    folder.run("compare good.safetensors q.safetensors --dequantize --rms 0.005").exits(0);
    folder.run("convert q.safetensors plain.safetensors --dequantize --to f16").exits(0);
    folder
        .run("compare q.safetensors plain.safetensors --dequantize")
        .exits(0)
        .prints("40 tensors");
}

#[test]
fn inspect_sorts_by_number_folds_and_ends_with_what_is_amiss() {
    let folder = with_faults();
    let run = folder.run("inspect bad.safetensors --stats").exits(0);
    let rows: Vec<_> = run.stdout.lines().filter(|line| line.starts_with("model")).collect();
    assert!(rows.iter().map(|row| row.split(' ').next().unwrap()).eq((0..40).map(name)));
    assert!(run.stdout.lines().all(|line| line.chars().count() <= 120));
    let ending = format!("All zeros: {}\nNaNs: 1, in {}\nInfinities: 0\n", name(12), name(7));
    assert!(run.stdout.ends_with(&ending), "{}", run.stdout);
    let folded = folder.run("inspect bad.safetensors --fold --drop *.[57].*").exits(0);
    folded.prints("layers.{0..4,6,8..39}.self_attn.q_proj.weight  38").prints("38,912");
}

#[test]
fn convert_sums_up_its_losses_and_picks_out_a_ruined_tensor() {
    let folder = Folder::new();
    layers(&folder, "small.safetensors", |layer, values| {
        values.fill(1.0);
        values[..if layer == 9 { 1000 } else { 1 }].fill(1e-20);
    });
    let refused = folder.run("convert small.safetensors out.safetensors --to f16").exits(1);
    refused.tells("1000 of its 1024 values are too small").tells("--overflow native");
    let command = "convert small.safetensors out.safetensors --to f16 --overflow native --force";
    let run = folder.run(command).exits(0).tells("1039 values became zero, 2.54% of those cast");
    assert_eq!(run.stderr.lines().count(), 2, "{}", run.stderr);
    run.tells(&format!(
        "tensor {:?}: 0 values overflowed, and 1000 non-zero values became zero: most",
        name(9)
    ));
    assert_eq!(folder.run(&format!("{command} --verbose")).exits(0).stderr.lines().count(), 41);
}
