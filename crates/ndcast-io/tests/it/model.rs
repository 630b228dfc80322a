//! A model's whole folder.

use ndcast_io::{Checkpoint, ConvertOptions, DType, ErrorKind, Format, Model, Overflow};

use crate::support::{assert_fails, convert, dtypes, le, safetensors, try_convert};
use crate::tree::{Tree, weights};

const CONFIG: &str = r#"{"torch_dtype": "float32"}"#;

fn bf16() -> ConvertOptions {
    ConvertOptions::new().to(DType::BF16)
}

fn pipeline() -> Tree {
    let tree = Tree::new();
    tree.write("m/model_index.json", "{}").write("m/.gitattributes", "lfs");
    tree.write("m/.git/HEAD", "ref").write("m/.cache/huggingface/x", "");
    tree.write("m/unet/config.json", CONFIG).write("m/unet/diffusion_pytorch_model.bin", "pickle");
    tree.write("m/unet/diffusion_pytorch_model.safetensors", weights(&["a", "b"]));
    tree.write("m/unet/diffusion_pytorch_model.fp16.safetensors", weights(&["a", "b"]));
    tree.shards("m/text/model.safetensors.index.json", "model-#.safetensors", 2);
    tree.write("m/text/extra.safetensors", weights(&["x", "y"])).write("m/text/tf_model.h5", "");
    tree.write("m/text/onnx/config.json", "{}").write("m/text/training_args.bin", "args");
    tree.write("m/voices/one.pt", "voice");
    std::fs::create_dir(tree.path("m/empty")).unwrap();
    tree
}

#[test]
fn every_checkpoint_is_converted_and_the_rest_is_copied_or_named() {
    let tree = pipeline();
    let model = Model::open(tree.path("m")).unwrap();
    let plan = bf16().plan_model(&model).unwrap();
    let mut left_out: Vec<_> =
        plan.left_out().map(|path| path.to_str().unwrap().replace('\\', "/")).collect();
    left_out.sort();
    let expected =
        [".cache", ".git", "text/onnx", "text/tf_model.h5", "unet/diffusion_pytorch_model.bin"];
    assert_eq!(left_out, expected);
    plan.save(tree.path("out")).unwrap();
    assert!(
        plan.notes()[0].to_string().starts_with("copied as they are")
            && plan.notes()[0].to_string().contains("one.pt")
    );

    let (input, output) = (tree.contents("m"), tree.contents("out"));
    let is_kept = |name: &&String| {
        !expected.iter().any(|left| name.starts_with(&format!("{left}/")) || name == left)
    };
    assert!(output.keys().eq(input.keys().filter(is_kept)), "{:?}", output.keys());
    assert_eq!(plan.output_len(), Some(output.values().map(|bytes| bytes.len() as u64).sum()));
    for (name, bytes) in &output {
        if name.ends_with(".safetensors") {
            assert_eq!(dtypes(bytes), dtypes(&input[name]).replace("f32", "bf16"));
            assert_eq!(Checkpoint::from_bytes(bytes).unwrap().metadata()["format"], "pt");
        } else if name == "unet/config.json" {
            assert_eq!(bytes, br#"{"torch_dtype": "bfloat16"}"#);
        } else if !name.ends_with(".index.json") {
            assert_eq!(bytes, &input[name], "{name}");
        }
    }
}

#[test]
fn only_the_dtypes_of_a_config_change() {
    let tree = Tree::new();
    let config = "\u{feff}{\r\n\t\"z\": 1.10e-05, \"big\": 123456789012345678901234567890,\r\n\
        \"limit\": [0.0, Infinity, -Infinity, NaN], \"note\": \"\\\"dtype\\\": \\\"float32\\\" NaN \\u00e9\",\
        \"dtype\" : \"@\", \"text_config\": {\"torch_dtype\":\"torch.@\", \"dtype\": null},\
        \"parts\": [{\"dtype\": \"@\"}, {\"dtype\": \"int64\"}], \"mamba_dtype\": \"float32\",\
        \"quantization_config\": {\"dtype\": \"float32\"}}";
    tree.write("m/model.safetensors", weights(&["a", "b", "c"]));
    tree.write("m/config.json", config.replace('@', "float32"));
    for (options, dtype) in [
        (bf16(), "bfloat16"),
        (bf16().to(DType::F16).keep("a"), "float16"),
        (bf16().cast("a"), "float32"),
        (bf16().to(DType::F8E4M3Fn), "float32"),
    ] {
        tree.convert_model("m", "out", options.overwrite(true)).unwrap();
        assert_eq!(tree.text("out/config.json"), config.replace('@', dtype));
        assert_eq!(tree.names("out"), ["config.json", "model.safetensors"]);
    }
    tree.write("m/config.json", r#"{"dtype": float32}"#);
    let error =
        assert_fails(tree.convert_model("m", "bad", bf16()), ErrorKind::Malformed, "config.json");
    assert_eq!(error.offset(), Some(11));
}

#[test]
fn a_failure_in_one_checkpoint_leaves_nothing() {
    let tree = pipeline();
    tree.write("m/vae/model.safetensors", safetensors(&[("w", "F32", &[], le(&[1e9_f32]))]));
    let before = tree.contents(".");
    let options = bf16().to(DType::F16).overflow(Overflow::Error).overwrite(true);
    for output in ["out", "m"] {
        assert_fails(
            tree.convert_model("m", output, options.clone()),
            ErrorKind::OutOfRange,
            "vae",
        );
        assert_eq!(tree.contents("."), before);
    }
}

#[test]
fn resharding_in_place_leaves_only_the_new_weights() {
    let tree = pipeline();
    let sized = |size| ConvertOptions::new().max_shard_size(size).overwrite(true);
    let warnings = tree.convert_model("m", "m", sized(8)).unwrap();
    assert!(warnings.contains("\"extra.safetensors\" stays one file"), "{warnings}");
    let names = [
        "config.json",
        "diffusion_pytorch_model-00001-of-00002.safetensors",
        "diffusion_pytorch_model-00002-of-00002.safetensors",
        "diffusion_pytorch_model.bin",
        "diffusion_pytorch_model.fp16-00001-of-00002.safetensors",
        "diffusion_pytorch_model.fp16-00002-of-00002.safetensors",
        "diffusion_pytorch_model.safetensors.index.fp16.json",
        "diffusion_pytorch_model.safetensors.index.json",
    ];
    assert_eq!(tree.names("m/unet"), names);
    tree.convert_model("m", "m", sized(16)).unwrap();
    assert_eq!(dtypes(&tree.read("m/text/model.safetensors")), "t1:f32 t2:f32");
    assert!(tree.names("m").iter().all(|name| !name.contains("-of-") && !name.contains(".index.")));
}

#[test]
fn a_glob_need_match_in_one_checkpoint_only() {
    let tree = pipeline();
    tree.convert_model("m", "out", bf16().keep("x").rename("^t1$", "first")).unwrap();
    assert_eq!(dtypes(&tree.read("out/text/extra.safetensors")), "x:f32 y:bf16");
    assert_fails(tree.convert_model("m", "no", bf16().keep("z")), ErrorKind::NotFound, "\"z\"");
    assert_fails(Model::open(tree.path("m/voices")), ErrorKind::UnknownFormat, "no checkpoint");
}

#[cfg(unix)]
#[test]
fn links_are_copied_as_their_contents() {
    let tree = Tree::new();
    tree.write("blobs/1", weights(&["w"])).write("blobs/2", "words");
    tree.link("m/model.safetensors", "../blobs/1").link("m/vocab.txt", "../blobs/2");
    tree.convert_model("m", "out", bf16()).unwrap();
    assert!(!tree.path("out/vocab.txt").is_symlink());
    assert_eq!(tree.text("out/vocab.txt"), "words");
    tree.link("m/tokenizer.json", "../blobs/3");
    assert_eq!(Model::open(tree.path("m")).unwrap().checkpoints().len(), 1);
    assert_fails(tree.convert_model("m", "again", bf16()), ErrorKind::Io, "tokenizer.json");
    tree.link("m/up", "..");
    assert_fails(Model::open(tree.path("m")), ErrorKind::Unsupported, "a folder that holds it");
}

#[test]
fn a_checkpoint_that_is_opened_by_its_folder_stands_for_the_model() {
    let tree = Tree::new();
    tree.write("m/model.safetensors", weights(&["w"]))
        .write("m/config.json", r#"{"model_type": "t5"}"#);
    assert_eq!(tree.convert("m", "out/", bf16()).unwrap(), "");
    assert_eq!(tree.names("out"), ["config.json", "model.safetensors"]);
    assert!(tree.text("out/config.json").contains(r#""dtype": "bfloat16""#));
}

#[test]
fn a_part_in_a_subfolder_stays_whole_and_a_second_model_stays_out() {
    let (tree, llama) = (Tree::new(), r#"{"model_type": "llama"}"#);
    tree.write("a/model.safetensors", weights(&["x", "y"])).write("a/config.json", llama);
    tree.write("a/2_Dense/model.safetensors", weights(&["w", "b"]))
        .write("a/2_Dense/config.json", "{}");
    tree.write("a/speech_tokenizer/model.safetensors", weights(&["s"]));
    tree.write("a/speech_tokenizer/config.json", r#"{"model_type": "mimi"}"#);
    tree.write("a/BiCodec/model.safetensors", weights(&["c"]))
        .write("a/BiCodec/config.json", llama);
    tree.write("a/mimi/model.safetensors", weights(&["m"]))
        .write("a/mimi/config.json", r#"{"model_type": "mimi"}"#);
    tree.write("a/scaler.pkl", "a preprocessor")
        .write("a/mimi/sampler_head.safetensors", weights(&["h"]));
    let expected = tree.names("a");
    tree.write("a/optimizer.pt", "state").write("a/rng_state_1.pth", "state");
    tree.write("a/checkpoint-500/model.safetensors", "cut short")
        .write("a/checkpoint-500/config.json", llama);
    tree.write("a/runs/bare/model.safetensors", weights(&["x", "y"]));
    tree.convert("a", "a/f16/", bf16()).unwrap();
    let told = tree.convert("a", "a/f32/", ConvertOptions::new()).unwrap();
    assert_eq!(tree.names("a/f32"), expected);
    assert!(
        ["optimizer.pt", "checkpoint-500", "f16"].iter().all(|name| told.contains(name)),
        "{told}"
    );

    tree.convert("a", "small/", bf16().max_shard_size(4)).unwrap();
    assert_eq!(tree.names("small/2_Dense"), ["config.json", "model.safetensors"]);
    assert_fails(tree.convert("a", "a.safetensors", bf16()), ErrorKind::Incomplete, "2_Dense");
}

#[test]
fn with_no_known_loader_fragile_tensors_keep_their_bits() {
    let kept = [
        "rotary.inv_freq",
        "bn.weight",
        "bn.bias",
        "bn.running_mean",
        "bn0_gamma",
        "1_mean",
        "1_var",
    ];
    let cast = ["conv.weight", "norm.weight", "fc.bias"];
    let output = dtypes(&convert(&weights(&[&kept[..], &cast].concat()), bf16()));
    let expected = kept
        .iter()
        .map(|name| format!("{name}:f32"))
        .chain(cast.map(|name| format!("{name}:bf16")));
    assert!(output.split(' ').eq(expected), "{output}");

    let mixed =
        safetensors(&[("w", "BF16", &[32], vec![0; 64]), ("A_log", "F32", &[1], le(&[1_f32]))]);
    assert_eq!(dtypes(&convert(&mixed, bf16().to(DType::F16))), "w:f16 A_log:f32");
    assert_eq!(dtypes(&convert(&mixed, bf16().all_floats(true))), "w:bf16 A_log:bf16");
}

#[test]
fn weights_that_zero_3_left_empty_are_refused() {
    let tensors =
        [("fc.weight", "F32", &[0_usize][..], vec![]), ("norm.weight", "F32", &[1], le(&[1_f32]))];
    assert_fails(
        try_convert(&safetensors(&tensors), bf16(), Format::Npz),
        ErrorKind::Incomplete,
        "ZeRO-3",
    );
    let whole = |name| (name, "F32", &[1_usize, 1][..], le(&[1_f32]));
    let empty = |name| (name, "F32", &[0_usize][..], vec![]);
    let some = ["a.weight", "b.weight", "c.weight"]
        .map(whole)
        .into_iter()
        .chain(["d.weight", "e.weight"].map(empty));
    let result = try_convert(&safetensors(&Vec::from_iter(some)), bf16(), Format::Npz);
    assert_fails(result, ErrorKind::Incomplete, "ZeRO-3");
}

#[test]
fn every_adapter_that_peft_saved_is_converted() {
    let tree = Tree::new();
    for folder in ["a", "a/french"] {
        tree.write(&format!("{folder}/adapter_model.safetensors"), weights(&["lora_A.weight"]));
        tree.write(&format!("{folder}/adapter_config.json"), "{}");
    }
    let expected = tree.write("a/README.md", "").names("a");
    tree.convert("a", "a/f16/", bf16()).unwrap();
    tree.convert("a", "out/", bf16()).unwrap();
    assert_eq!(tree.names("out"), expected);
}
