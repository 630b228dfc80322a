//! Adapters that are accepted are merged as planned, and the result has every tensor of the base.
//!
//! The input is a JSON list of folders, the base's first. Each is a config, and its tensors' shapes by name.

#![no_main]

use std::collections::BTreeMap;
use std::fs;

use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format, Shape, TensorView};
use serde_json::{Value, json};

ndcast_fuzz::target!(check, seeds);

const ONES: [f32; 256] = [1.0; 256];

fn check(data: &[u8]) {
    type Folder = (Value, BTreeMap<String, Vec<usize>>);
    let folders = serde_json::from_slice::<Vec<Folder>>(data).unwrap_or_default();
    if folders.len() < 2 {
        return;
    }
    let (work, mut options) = (tempfile::tempdir().unwrap(), ConvertOptions::new());
    for (at, (config, shapes)) in folders.iter().take(3).enumerate() {
        let views = shapes.iter().filter_map(|(name, extents)| {
            let shape = Shape::new(extents).ok()?;
            Some((
                name,
                TensorView::from_slice(shape.clone(), ONES.get(..shape.element_count())?).ok()?,
            ))
        });
        let (folder, prefix) =
            (work.path().join(at.to_string()), if at == 0 { "" } else { "adapter_" });
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join(format!("{prefix}config.json")), config.to_string()).unwrap();
        if ndcast_io::save(folder.join(format!("{prefix}model.safetensors")), views).is_err() {
            return;
        }
        options = if at == 0 { options } else { options.lora(folder) };
    }

    let base = Checkpoint::open(work.path().join("0")).unwrap();
    let Ok(plan) = options.plan(&base, Format::Safetensors) else { return };
    match plan.to_vec() {
        Ok((file, _)) => {
            assert_eq!(plan.output_len(), Some(file.len() as u64));
            let merged = Checkpoint::from_bytes(&file).unwrap();
            assert!(base.decoded_entries().iter().all(|entry| merged.entry(entry.key()).is_some()));
        }
        // A scale may overflow, and a row may come to nothing.
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::Scale | ErrorKind::OutOfRange), "{error}")
        }
    }
}

fn seeds() -> Vec<String> {
    let base = json!([
        {"model_type": "gpt2", "vocab_size": 3, "text_config": {}},
        {"wte.weight": [3, 2], "c_fc.weight": [2, 4], "c_fc.bias": [4], "conv.weight": [2, 1, 3]},
    ]);
    let adapters = [
        json!([{"peft_type": "LORA", "r": 1, "use_dora": true, "alpha_pattern": {"c_.*": 2}}, {
            "m.c_fc.lora_A.weight": [1, 2], "m.c_fc.lora_B.weight": [4, 1], "m.c_fc.lora_B.bias": [4],
            "m.c_fc.lora_magnitude_vector": [4], "m.c_fc.base_layer.bias": [4],
        }]),
        json!([{"peft_type": "LORA", "r": 2, "use_rslora": true}, {
            "wte.lora_embedding_A": [2, 4], "wte.lora_embedding_B": [2, 2], "wte.base_layer.weight": [4, 2],
            "conv.lora_A.weight": [2, 1, 3], "conv.lora_B.weight": [2, 2, 1],
        }]),
        json!([{"peft_type": "LORA", "modules_to_save": ["lm_head"], "task_type": "SEQ_CLS"}, {
            "lm_head.weight": [3, 2], "lm_head.original_module.weight": [3, 2], "score.weight": [1, 2],
        }]),
    ];
    let alone = adapters.iter().map(|adapter| json!([base, adapter]));
    let pairs = adapters.windows(2).map(|pair| json!([base, pair[0], pair[1]]));
    alone.chain(pairs).map(|seed| seed.to_string()).collect()
}
