//! The first command that a user types gives the right model, or refuses.

use std::fs;

use crate::folder::Folder;

const BIAS: &str = "model.layers.3.mlp.gate.e_score_correction_bias";

/// Writes a model of this type to `path`.
fn model(folder: &Folder, path: &str, model_type: &str) {
    fs::create_dir_all(folder.path(path)).unwrap();
    let tensors: [(&str, &[usize], &[f32]); 3] = [
        ("fc.weight", &[1, 2], &[0.1, 0.2]),
        ("wo.weight", &[1, 2], &[0.1, 0.2]),
        (BIAS, &[2], &[4.991, 5.011]),
    ];
    folder.floats(&format!("{path}/model.safetensors"), &tensors);
    let config = format!(r#"{{"model_type": "{model_type}", "dtype": "float32"}}"#);
    fs::write(folder.path(&format!("{path}/config.json")), config).unwrap();
    fs::write(folder.path(&format!("{path}/tokenizer.json")), "{}").unwrap();
}

#[test]
fn a_folder_gives_a_model_with_what_its_loader_keeps_in_f32() {
    for (model_type, flags, [fc, wo, bias]) in [
        ("deepseek_v3", "--to bf16", ["bf16", "bf16", "f32"]),
        ("deepseek_v3", "--to bf16 --dequantize", ["bf16", "bf16", "f32"]),
        ("deepseek_v3", "--to bf16 --all-floats", ["bf16", "bf16", "bf16"]),
        ("deepseek_v3", "--to bf16 --cast *bias", ["f32", "f32", "bf16"]),
        ("t5", "--to f16", ["f16", "f32", "f16"]),
        ("t5", "--to bf16", ["bf16", "bf16", "bf16"]),
        ("no-such-type", "--to f16", ["f16", "f16", "f32"]),
    ] {
        let folder = Folder::new();
        model(&folder, "m", model_type);
        let run = folder.run(&format!("convert m out-1.5b {flags}")).exits(0);
        assert_eq!(run.stderr, "");
        assert_eq!(
            folder.dtypes("out-1.5b"),
            format!("fc.weight:{fc} wo.weight:{wo} {BIAS}:{bias}")
        );
        assert_eq!(
            run.stdout.contains("Kept 1 tensor in full precision"),
            fc != "f32" && [wo, bias].contains(&"f32")
        );
        assert!(folder.path("out-1.5b/tokenizer.json").is_file());
        folder.run("compare m out-1.5b --exact-cast").exits(0);
    }
}

#[test]
fn inspect_and_compare_take_a_pipeline() {
    let folder = Folder::new();
    model(&folder, "p/unet", "llama");
    model(&folder, "p/vae", "llama");
    fs::write(folder.path("p/model_index.json"), r#"{"unet": [], "vae": []}"#).unwrap();
    folder.run("convert p p/half --to bf16").exits(0);
    let listing = folder.json("inspect p --only fc.*");
    let parts = listing["tensors"].as_array().unwrap().iter().map(|tensor| &tensor["part"]);
    assert!(parts.eq(["unet", "vae"].iter()), "{listing}");
    folder.run("compare p p/half --exact-cast").exits(0).prints("6 tensors");
    folder.run("compare p p/half").exits(1).prints("vae/fc.weight");
}

#[test]
fn a_cast_that_would_wipe_out_the_weights_is_refused() {
    let folder = Folder::new();
    folder.floats("w.safetensors", &[("w", &[2, 2], &[1e-4, -2e-4, 3e-4, 1.0])]);
    for dtype in ["i8", "u16", "bool", "f4e2m1", "f8e4m3fn"] {
        folder
            .run(&format!("convert w.safetensors o.safetensors --to {dtype}"))
            .exits(1)
            .tells("--quantize");
        assert!(!folder.path("o.safetensors").exists());
        folder
            .run(&format!("convert w.safetensors {dtype}.safetensors --to {dtype} --cast w"))
            .exits(0);
    }
    folder.run("convert w.safetensors w.npy").exits(0);
    folder.run("convert w.npy i.npy --to i8").exits(0);
}

#[test]
fn a_few_values_that_become_zero_are_a_figure_and_no_warning() {
    let (folder, mut values) = (Folder::new(), vec![1.0; 2000]);
    values[7] = 1e-20;
    folder.floats("w.safetensors", &[("w", &[2, 1000], &values)]);
    let run = folder.run("convert w.safetensors o.safetensors --to f16").exits(0);
    assert_eq!(run.prints("1 of 2,000 values became zero").stderr, "");
}

#[test]
fn an_output_is_what_its_name_says() {
    let folder = Folder::new();
    model(&folder, "m", "llama");
    let before = folder.names();
    for (arguments, words) in [
        ("in.safetensors out.ckpt", "--format"),
        ("in.safetensors out.pt --format safetensors", "says PyTorch"),
        ("m x.onnx --quantize fp8-channel", "ONNX"),
        ("m X.H5 --to f16", "HDF5"),
    ] {
        folder.run(&format!("convert {arguments}")).exits(1).tells(words);
    }
    assert_eq!(folder.names(), before);
    folder.run("convert in.safetensors a.ckpt --format mindspore").exits(0);
    assert_eq!(folder.json("convert a.ckpt b.ckpt")["format"], "mindspore");
}

#[test]
fn a_suggested_flag_works_as_typed_and_names_only_its_tensor() {
    for (name, other) in [("w[0]", "w0"), ("-w", "w"), ("a*", "ab"), ("e\u{1b}[1m", "e")] {
        let folder = Folder::new();
        folder.floats("w.safetensors", &[(name, &[1], &[1e9]), (other, &[1], &[1.0])]);
        let command = "convert w.safetensors o.safetensors --to f16";
        let told = folder.run(command).exits(1).stderr;
        let flag = told.split("hint: ").nth(1).unwrap().split(" leaves").next().unwrap();
        folder.run(&format!("{command} {}", flag.replace('\'', ""))).exits(0);
        assert!(folder.dtypes("o.safetensors").ends_with(&format!(":f32 {other}:f16")));
    }
}

#[test]
fn a_usage_error_spells_out_escape_codes() {
    let run =
        Folder::new().run("inspect a b\u{1b}]0;x\u{7}\u{202e}").exits(2).tells(r"b\u{1b}]0;x");
    assert!(!run.stderr.contains(['\u{1b}', '\u{7}', '\u{202e}']));
}

#[test]
fn a_lora_takes_its_strength_after_a_colon() {
    let folder = Folder::new();
    fs::create_dir(folder.path("a")).unwrap();
    folder.floats("base.safetensors", &[("fc.weight", &[1, 1], &[1.0])]);
    let pair: [(&str, &[usize], &[f32]); 2] =
        [("fc.lora_A.weight", &[1, 1], &[2.0]), ("fc.lora_B.weight", &[1, 1], &[4.0])];
    folder.floats("a/adapter_model.safetensors", &pair);
    folder
        .run("convert base.safetensors out.safetensors --lora a")
        .exits(1)
        .tells("adapter_config.json");

    fs::write(
        folder.path("a/adapter_config.json"),
        r#"{"peft_type": "LORA", "r": 1, "lora_alpha": 1}"#,
    )
    .unwrap();
    folder.run("convert base.safetensors out.safetensors --lora a --lora a/:-0.25").exits(0);
    assert_eq!(folder.json("show out.safetensors fc.weight")["values"], serde_json::json!([[7.0]]));
}
