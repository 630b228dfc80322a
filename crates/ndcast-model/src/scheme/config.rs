//! The `quantization_config` that describes a quantised model.

use std::collections::BTreeSet;

use ndcast_dtype::DType;
use serde_json::{Value, json};

use super::quantization::Quantization;
use super::table::{Cover, Row, Scales};
use super::targets::{name_in_vllm, patterns};
use crate::architecture::{Trait, has_trait};
use crate::role::{Role, experts_of};

/// compressed-tensors refuses a key that it does not know, and quotes its value. vLLM passes over it.
const GUARD: (&str, &str) = ("for_vllm_only", "transformers would misread these experts");

/// What became of a model's modules, and what is to load it.
#[derive(Debug)]
pub struct Modules<'m> {
    /// The model's type, if it has one.
    pub model_type: Option<&'m str>,
    /// Those that are quantised.
    pub quantized: Vec<&'m str>,
    /// Those with a matrix that is not.
    pub left: Vec<&'m str>,
    /// Whether transformers must be made to fail, since it would misread the experts.
    pub is_for_vllm_only: bool,
    /// Whether the weights must be decoded as they are loaded, and not as the model is first called.
    pub decodes_on_load: bool,
}

impl Modules<'_> {
    fn has_whisper_names(&self) -> bool {
        self.model_type.is_some_and(|it| has_trait(it, Trait::WhisperNames))
    }
}

impl Quantization {
    /// The `quantization_config` for these modules.
    pub fn config(self, modules: &Modules<'_>) -> Value {
        let mut left =
            Vec::from_iter(modules.left.iter().copied().filter(|it| experts_of(it).is_none()));
        left.extend(BTreeSet::from_iter(modules.left.iter().filter_map(|it| experts_of(it))));
        // A tied head has no tensor of its own.
        let head = if modules.has_whisper_names() { "proj_out" } else { "lm_head" };
        left.extend((!left.contains(&head) && !modules.quantized.contains(&head)).then_some(head));
        let in_vllm = Vec::from_iter(
            left.iter().filter_map(|it| name_in_vllm(it, modules.has_whisper_names())),
        );
        left.extend(in_vllm.iter().map(String::as_str));
        match self.cover {
            _ if self.is_for_stacks => {
                json!({"quant_method": "mxfp4", "modules_to_not_convert": left})
            }
            Cover::Square(side) => json!({
                "quant_method": "fp8",
                "fmt": "e4m3",
                "activation_scheme": "dynamic",
                "weight_block_size": [side, side],
                "modules_to_not_convert": left,
            }),
            _ => self.for_compressed_tensors(modules, &left),
        }
    }

    fn for_compressed_tensors(self, modules: &Modules<'_>, left: &[&str]) -> Value {
        let Row { codes, scales, format, .. } = self.scheme().row();
        let mut weights = numbers(codes, "tensor", false);
        match self.cover {
            Cover::Row => weights["strategy"] = "channel".into(),
            Cover::Group(len) => {
                weights["strategy"] =
                    if self.has_global_scale() { "tensor_group" } else { "group" }.into();
                weights["group_size"] = len.into();
            }
            Cover::Tensor | Cover::Square(_) => {}
        }
        match scales {
            Scales::Asymmetric => weights["symmetric"] = false.into(),
            Scales::PowersOfTwo => weights["scale_dtype"] = "torch.uint8".into(),
            Scales::TwoLevel => weights["scale_dtype"] = "torch.float8_e4m3fn".into(),
            _ => {}
        }

        // vLLM has no kernels for these weights unless their inputs are quantised too, as it runs.
        let has_bytes = codes.bits() == 8 && scales == Scales::Symmetric;
        let needs_inputs =
            |module: &&str| has_bytes && (codes == DType::I8 || Role::of(module) == Role::Expert);
        let (with_inputs, plain): (Vec<_>, Vec<_>) =
            modules.quantized.iter().copied().partition(needs_inputs);
        let inputs =
            numbers(codes, if self.cover == Cover::Tensor { "tensor" } else { "token" }, true);
        let mut config = json!({"quant_method": "compressed-tensors", "format": format, "quantization_status": "compressed", "ignore": left});
        let groups =
            [(plain, None), (with_inputs, Some(inputs))].into_iter().filter(|it| !it.0.is_empty());
        for (number, (targets, inputs)) in groups.enumerate() {
            let mut group = json!({"targets": patterns(&targets, &modules.left, modules.has_whisper_names()), "format": format, "weights": weights});
            inputs.into_iter().for_each(|inputs| group["input_activations"] = inputs);
            if modules.is_for_vllm_only {
                group[GUARD.0] = GUARD.1.into();
            }
            config["config_groups"][format!("group_{number}")] = group;
        }
        if modules.decodes_on_load {
            config["dequantize"] = true.into();
        }
        config
    }
}

fn numbers(codes: DType, strategy: &str, is_dynamic: bool) -> Value {
    let kind = if codes.float_format().is_some() { "float" } else { "int" };
    json!({"num_bits": codes.bits(), "type": kind, "symmetric": true, "dynamic": is_dynamic, "strategy": strategy})
}
