//! Merging LoRA adapters. The numbers are small and exact, and the sums were worked out by hand.

use std::fs;
use std::path::{Path, PathBuf};

use ndcast_io::{Checkpoint, ConvertOptions, DType, Error, ErrorKind, bf16};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::llama::{Llama, VOCABULARY, WIDTH};
use crate::support::{Spec, assert_fails, le, names_in, safetensors};

fn floats<'a>(name: &'a str, extents: &'a [usize], values: &[f32]) -> Spec<'a> {
    (name, "F32", extents, le(values))
}

/// Writes an adapter of rank 1 whose scale is 1, unless the `settings` say otherwise.
fn write_adapter(folder: &Path, settings: &Value, tensors: &[Spec<'_>]) {
    let mut config =
        json!({"peft_type": "LORA", "r": 1, "lora_alpha": 1, "some_new_setting": null});
    config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    let names = Vec::from_iter(tensors.iter().map(|it| format!("base_model.model.{}", it.0)));
    let tensors = names.iter().zip(tensors).map(|(name, it)| (&**name, it.1, it.2, it.3.clone()));
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("adapter_config.json"), config.to_string()).unwrap();
    fs::write(folder.join("adapter_model.safetensors"), safetensors(&Vec::from_iter(tensors)))
        .unwrap();
}

/// A base in `base`, and the options that merge its adapters so far into `out`.
struct Work(TempDir, ConvertOptions);

impl Work {
    fn new(config: &Value, tensors: &[Spec<'_>]) -> Self {
        let work = Self(tempfile::tempdir().unwrap(), ConvertOptions::new().overwrite(true));
        fs::create_dir(work.path("base")).unwrap();
        fs::write(work.path("base/config.json"), config.to_string()).unwrap();
        fs::write(work.path("base/model.safetensors"), safetensors(tensors)).unwrap();
        work
    }

    /// One layer of two outputs and three inputs.
    fn linear() -> Self {
        let weight = floats("net.fc.weight", &[2, 3], &[1., 2., 3., 4., 5., 6.]);
        Self::new(&json!({}), &[weight, floats("net.fc.bias", &[2], &[1., 1.])])
    }

    /// Three tokens, whose head is tied and is not stored.
    fn tied(model_type: &str) -> Self {
        let config =
            json!({"model_type": model_type, "vocab_size": 3, "tie_word_embeddings": true});
        Self::new(&config, &[floats(EMBEDDING, &[3, 1], &[1., 2., 3.])])
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn with(self, name: &str, strength: f64, settings: &Value, tensors: &[Spec<'_>]) -> Self {
        let folder = self.path(name);
        write_adapter(&folder, settings, tensors);
        Self(self.0, self.1.lora_scaled(folder, strength))
    }

    fn adapted(self, settings: &Value, tensors: &[Spec<'_>]) -> Self {
        self.with("adapter", 1.0, settings, tensors)
    }

    fn run(&self) -> Result<Checkpoint<'static>, Error> {
        self.1.convert(self.path("base"), self.path("out"))?;
        Checkpoint::open(self.path("out"))
    }

    #[track_caller]
    fn values(&self, name: &str) -> Vec<f32> {
        self.run().unwrap().read_vec(name).unwrap()
    }

    fn config(&self) -> Value {
        serde_json::from_slice(&fs::read(self.path("out/config.json")).unwrap()).unwrap()
    }
}

const EMBEDDING: &str = "model.embed_tokens.weight";

/// Their product is [[1, 0, -1], [2, 0, -2]].
fn pair() -> Vec<Spec<'static>> {
    vec![
        floats("net.fc.lora_A.weight", &[1, 3], &[1., 0., -1.]),
        floats("net.fc.lora_B.weight", &[2, 1], &[1., 2.]),
    ]
}

#[test]
fn the_config_and_the_strength_give_the_scale() {
    let four = [
        floats("net.fc.lora_A.weight", &[4, 3], &[0.25, 0., -0.25].repeat(4)),
        floats("net.fc.lora_B.weight", &[2, 4], &[1., 1., 1., 1., 2., 2., 2., 2.]),
    ];
    for (settings, strength, scale) in [
        (json!({"r": 4, "lora_alpha": 8}), 1.0, 2.0),
        (json!({"r": 4, "lora_alpha": 8}), -0.5, -1.0),
        (json!({"r": 4, "lora_alpha": 8, "use_rslora": true}), 1.0, 4.0),
        (
            json!({"rank_pattern": {"c": 2, "f.": 4, "fc": 3}, "alpha_pattern": {"^fc": 1, "^net.fc": 2}}),
            1.0,
            0.5,
        ),
    ] {
        let found = Work::linear().with("a", strength, &settings, &four).values("net.fc.weight");
        assert_eq!(
            found,
            [1. + scale, 2., 3. - scale, 4. + 2. * scale, 5., 6. - 2. * scale],
            "{settings}"
        );
    }
}

#[test]
fn several_adapters_are_summed_and_rounded_once() {
    // Each adds less than half of the last place, and both together add more.
    let small =
        [floats("fc.lora_A.weight", &[1, 1], &[0.003]), floats("fc.lora_B.weight", &[1, 1], &[1.])];
    let work = Work::new(&json!({}), &[("fc.weight", "BF16", &[1, 1], le(&[bf16::ONE]))]);
    let mut work = work.with("a", 1.0, &json!({}), &small).with("b", 1.0, &json!({}), &small);
    assert_eq!(work.run().unwrap().entries()[0].dtype(), Some(DType::BF16));
    assert_eq!(work.values("fc.weight"), [1.0078125]);
    work.1 = work.1.to(DType::F16);
    assert_eq!(work.values("fc.weight"), [1.0 + 6.0 / 1024.0]);
}

#[test]
fn biases_and_saved_modules_replace_the_bases_or_join_them() {
    let more = [
        floats("net.fc.base_layer.bias", &[2], &[5., 6.]),
        floats("net.fc.lora_B.bias", &[2], &[1., -1.]),
        floats("score.weight", &[1, 2], &[7., 8.]),
    ];
    let settings = json!({"lora_alpha": 2, "lora_bias": true, "task_type": "SEQ_CLS"});
    let work = Work::linear().adapted(&settings, &[&pair()[..], &more].concat());
    assert_eq!([work.values("net.fc.bias"), work.values("score.weight")], [[7., 4.], [7., 8.]]);
}

#[test]
fn dora_gives_each_output_its_magnitude_however_the_weight_is_stored() {
    let adapter = [
        floats("transformer.c_proj.lora_A.weight", &[1, 2], &[0., 1.]),
        floats("transformer.c_proj.lora_B.weight", &[2, 1], &[4., 0.]),
        floats("transformer.c_proj.lora_magnitude_vector", &[2], &[10., 1.]),
    ];
    let plain = [6., 8., 0., 1.];
    let flipped = [6., 0., 8., 1.];
    for (model_type, flag, expected) in
        [("other", false, plain), ("other", true, flipped), ("gpt2", false, flipped)]
    {
        let work = Work::new(
            &json!({"model_type": model_type}),
            &[floats("c_proj.weight", &[2, 2], &[3., 0., 0., 2.])],
        );
        let work = work.adapted(&json!({"use_dora": true, "fan_in_fan_out": flag}), &adapter);
        assert_eq!(work.values("c_proj.weight"), expected, "{model_type} {flag}");
    }
}

#[test]
fn a_convolution_takes_its_kernel_from_a() {
    let adapter = [
        floats("conv.lora_A.weight", &[1, 1, 1, 2], &[1., 2.]),
        floats("conv.lora_B.weight", &[2, 1, 1, 1], &[1., 10.]),
    ];
    let work = Work::new(&json!({}), &[floats("conv.weight", &[2, 1, 1, 2], &[1.; 4])]);
    assert_eq!(work.adapted(&json!({}), &adapter).values("conv.weight"), [2., 3., 11., 21.]);
}

#[test]
fn a_quantised_base_is_decoded() {
    let config = json!({"dtype": "bfloat16", "quantization_config": {"quant_method": "fp8"}});
    let codes = |name| (name, "F8_E4M3", &[2_usize, 3][..], vec![0x40; 6]);
    let scale = |name| floats(name, &[], &[0.25]);
    let base = [
        codes("net.fc.weight"),
        scale("net.fc.weight_scale"),
        codes("b.weight"),
        scale("b.weight_scale"),
    ];
    let work = Work::new(&config, &base).adapted(&json!({}), &pair());
    assert_eq!(work.values("net.fc.weight"), [1.5, 0.5, -0.5, 2.5, 0.5, -1.5]);
    assert_eq!(
        Vec::from_iter(work.run().unwrap().entries().iter().map(|it| it.dtype())),
        [Some(DType::BF16); 2]
    );
    assert_eq!(
        (work.values("b.weight"), work.config()),
        (vec![0.5; 6], json!({"dtype": "bfloat16"}))
    );
}

#[test]
fn a_tied_head_is_untied_only_if_it_no_longer_equals_the_embedding() {
    let embedding = [
        floats("model.embed_tokens.lora_embedding_A", &[1, 3], &[1., 0., 2.]),
        floats("model.embed_tokens.lora_embedding_B", &[1, 1], &[2.]),
    ];
    let head = [
        floats("lm_head.lora_A.weight", &[1, 1], &[2.]),
        floats("lm_head.lora_B.weight", &[3, 1], &[1., 0., 2.]),
    ];
    let (old, new) = ([1., 2., 3.], [3., 2., 7.]);
    for (adapter, expected) in [(&embedding, [new, old]), (&head, [old, new])] {
        let work = Work::tied("llama").adapted(&json!({}), adapter);
        assert_eq!([work.values(EMBEDDING), work.values("lm_head.weight")], expected);
        assert_eq!(work.config()["tie_word_embeddings"], false);
    }
    let both = Work::tied("llama").adapted(&json!({}), &[embedding.clone(), head.clone()].concat());
    let headless =
        Work::tied("llama").adapted(&json!({"task_type": "FEATURE_EXTRACTION"}), &embedding);
    for work in [both, headless] {
        assert_eq!(
            (work.values(EMBEDDING), work.run().unwrap().entries().len()),
            (new.to_vec(), 1)
        );
        assert_eq!(work.config()["tie_word_embeddings"], true);
    }
    assert_fails(
        Work::tied("t5").adapted(&json!({}), &head).run(),
        ErrorKind::Unsupported,
        "cannot untie",
    );
}

#[test]
fn a_vocabulary_that_grew_comes_with_its_tokenizer() {
    let grown = [floats(EMBEDDING, &[4, 1], &[1., 2., 3., 4.])];
    let work = Work::tied("llama").adapted(&json!({}), &grown);
    for (file, text) in [
        ("base/vocab.json", "old"),
        ("base/README.md", "old"),
        ("adapter/tokenizer.json", "new"),
        ("adapter/README.md", "new"),
    ] {
        fs::write(work.path(file), text).unwrap();
    }
    assert_eq!(work.values(EMBEDDING), [1., 2., 3., 4.]);
    assert_eq!(
        work.config(),
        json!({"model_type": "llama", "vocab_size": 4, "tie_word_embeddings": true})
    );
    assert_eq!(
        names_in(&work.path("out")),
        ["README.md", "config.json", "model.safetensors", "tokenizer.json"]
    );
    assert_eq!(fs::read_to_string(work.path("out/README.md")).unwrap(), "old");

    let alone = Work::tied("llama").adapted(&json!({"modules_to_save": ["embed_tokens"]}), &grown);
    assert_fails(alone.run(), ErrorKind::Malformed, "3 tokens, and the embedding 4");
    let other = [floats(EMBEDDING, &[4, 1], &[1., 2., 3., 5.])];
    assert_fails(
        work.with("other", 1.0, &json!({}), &other).run(),
        ErrorKind::Options,
        "different values",
    );
}

#[test]
fn a_gguf_file_is_that_of_the_merged_model() {
    let (mut llama, folder) = (Llama::new(), tempfile::tempdir().unwrap());
    let (a, b) = (vec![0.5; WIDTH], Vec::from_iter((0..64_u8).map(f32::from)));
    let rows = vec![0.25; (VOCABULARY + 1) * WIDTH];
    let adapter = [
        floats("model.layers.0.self_attn.k_proj.lora_A.weight", &[1, WIDTH], &a),
        floats("model.layers.0.self_attn.k_proj.lora_B.weight", &[64, 1], &b),
        floats(EMBEDDING, &[VOCABULARY + 1, WIDTH], &rows),
    ];
    let mut tokenizer = llama.tokenizer.clone();
    tokenizer["added_tokens"][1]["id"] = VOCABULARY.into();
    write_adapter(folder.path(), &json!({}), &adapter);
    fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string()).unwrap();
    let merged = llama.gguf(&ConvertOptions::new().lora(folder.path())).unwrap();

    llama
        .values("k_proj")
        .iter_mut()
        .zip(0..)
        .for_each(|(value, at)| *value += 0.5 * b[at / WIDTH]);
    llama.tensors[0] = (EMBEDDING.to_owned(), vec![VOCABULARY + 1, WIDTH], rows);
    llama.tokenizer = tokenizer;
    assert!(
        llama.with(json!({"vocab_size": VOCABULARY + 1})).gguf(&ConvertOptions::new()).unwrap()
            == merged
    );
}

#[test]
fn what_is_not_known_or_does_not_fit_is_refused_by_name() {
    use ErrorKind::{Malformed, Scale, Unsupported};

    for (settings, kind, words) in [
        (json!({"peft_type": "LOHA"}), Unsupported, "LOHA"),
        (json!({"some_new_setting": 2}), Unsupported, "some_new_setting"),
        (json!({"init_lora_weights": "pissa_niter_4"}), Unsupported, "pissa_niter_4"),
        (json!({"alpha_pattern": {"(": 1}}), Unsupported, "cannot be matched"),
        (json!({"use_rslora": "yes"}), Malformed, "use_rslora"),
        (json!({"use_dora": true}), Malformed, "lacks DoRA's magnitudes"),
        (json!({"r": 2}), Malformed, "its rank is 1"),
    ] {
        assert_fails(Work::linear().adapted(&settings, &pair()).run(), kind, words);
    }
    let [a, b] = <[_; 2]>::try_from(pair()).unwrap();
    let elsewhere =
        [("fd.lora_A.weight", a.1, a.2, a.3.clone()), ("fd.lora_B.weight", b.1, b.2, b.3.clone())];
    for (tensors, kind, words) in [
        (vec![], Malformed, "no tensors"),
        (vec![a.clone()], Malformed, "lacks lora_A or lora_B"),
        (elsewhere.to_vec(), Malformed, "\"fd.weight\", which the base lacks"),
        (vec![floats("stray", &[], &[1.])], Malformed, "stray"),
        (vec![floats("net.fc.lora_E", &[], &[1.])], Malformed, "lora_E"),
        (vec![floats("net.fc.bias", &[1], &[1.])], Malformed, "its shape is [1]"),
        (vec![a.clone(), floats(b.0, &[1, 2], &[1., 2.])], Malformed, "does not fit"),
        (vec![a.clone(), floats(b.0, &[1, 1], &[1.])], Malformed, "shape [1, 3]"),
        (
            vec![floats(a.0, &[1, 2], &[1.; 2]), floats(b.0, &[3, 1], &[1.; 3])],
            Malformed,
            "shape [3, 2]",
        ),
        (vec![a.clone(), (b.0, "I8", b.2, vec![1, 2])], Unsupported, "floats are needed"),
        (vec![a.clone(), floats(b.0, b.2, &[1., f32::NAN])], Scale, "NaN"),
    ] {
        let work = Work::linear().adapted(&json!({}), &tensors);
        assert_fails(work.run(), kind, words);
        assert!(!work.path("out").exists());
    }
    assert_fails(
        Work::linear().with("a", f64::NAN, &json!({}), &pair()).run(),
        ErrorKind::Options,
        "strength",
    );
}

#[test]
fn no_adapter_is_left_where_a_loader_would_apply_it_again() {
    for folder in ["base", "base/adapter"] {
        let work = Work::linear().with(folder, 1.0, &json!({}), &pair());
        assert_eq!(work.values("net.fc.weight"), [2., 2., 2., 6., 5., 4.]);
        assert_eq!(names_in(&work.path("out")), ["config.json", "model.safetensors"]);
    }
    let work = Work::linear().adapted(&json!({}), &pair());
    for (output, words) in [
        ("base", "another folder"),
        ("adapter", "another folder"),
        ("adapter/adapter_model.safetensors", "another name"),
    ] {
        assert_fails(
            work.1.convert(work.path("base"), work.path(output)),
            ErrorKind::Options,
            words,
        );
    }
}
