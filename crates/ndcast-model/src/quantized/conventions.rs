//! The table of the ways in which checkpoints store quantised weights.

use ndcast_dtype::DType;

use super::decoding::Decoding;
use super::found::Found;
use super::settings::Settings;
use super::tensors::Fault;
use super::{gptq, packed, unpacked};

/// The tensors of one weight have a stem in common, and each has one of these endings.
pub(super) struct Convention {
    pub(super) name: &'static str,
    pub(super) codes: &'static str,
    /// The dtypes that the codes may be stored as.
    pub(super) accepts: fn(DType) -> bool,
    /// One of these must be there.
    pub(super) scales: &'static [&'static str],
    pub(super) others: &'static [&'static str],
    /// The ending of the decoded weight's name.
    pub(super) decoded: &'static str,
    /// Whether the codes are numbers under the weight's own name.
    pub(super) plain_codes: bool,
    /// Whether its library makes a linear layer of a `Conv1D`, and so transposes the weight.
    pub(super) replaces_conv1d: bool,
    /// What a config may give as its `quant_method`. Others use the same names for other things.
    pub(super) methods: &'static [&'static str],
    pub(super) describe: fn(&Found<'_>, &Settings<'_>) -> Result<Decoding, Fault>,
}

/// What follows a module's name in the scales of its activations, and in its markers.
pub(super) const ACTIVATIONS: [&str; 9] = [
    "input_scale",
    "input_scale_ub",
    "input_global_scale",
    "input_zero_point",
    "output_scale",
    "scale_input",
    "activation_scale",
    "pre_quant_scale",
    "comfy_quant",
];

/// The scales of an attention layer's cache and queries.
pub(super) const LOOSE: [&str; 7] =
    ["k_scale", "v_scale", "kv_scale", "q_scale", "prob_scale", "k_zero_point", "v_zero_point"];

/// Files that describe a model's quantisation, besides its config.
pub const SIDE_FILES: [&str; 5] = [
    "hf_quant_config.json",
    "quantization_config.json",
    "quantize_config.json",
    "quant_config.json",
    "quantization_map.json",
];

const SCALED: Convention = Convention {
    name: "scaled",
    codes: "",
    accepts: |dtype| dtype.bits() <= 8 && dtype != DType::Bool,
    scales: &["_scale_inv", "_scale"],
    others: &["_zero_point", "_g_idx", "_shape", "_global_scale", "_scale_2", "_offset"],
    decoded: "",
    plain_codes: true,
    replaces_conv1d: false,
    methods: &["compressed-tensors", "fp8", "fbgemm_fp8", "mxfp8", "modelopt"],
    describe: unpacked::scaled,
};

const PACKED: Convention = Convention { plain_codes: false, others: &[], ..SCALED };

/// The first that fits a tensor takes it.
pub(super) const CONVENTIONS: &[Convention] = &[
    Convention {
        name: "bitsandbytes",
        // The packed bytes may be stored under any dtype.
        accepts: |_| true,
        scales: &[".absmax", packed::BNB_STATES[0], packed::BNB_STATES[1]],
        others: &[".quant_map", ".nested_absmax", ".nested_quant_map"],
        replaces_conv1d: true,
        methods: &["bitsandbytes"],
        describe: packed::bitsandbytes,
        ..PACKED
    },
    Convention {
        name: "bitsandbytes",
        codes: "weight",
        accepts: |dtype| dtype == DType::I8,
        scales: &["SCB"],
        others: &["weight_format"],
        decoded: "weight",
        replaces_conv1d: true,
        methods: &["bitsandbytes"],
        describe: unpacked::bitsandbytes,
        ..SCALED
    },
    Convention {
        name: "GPTQ or AWQ",
        codes: "qweight",
        accepts: |dtype| dtype.float_format().is_none(),
        scales: &["scales"],
        others: &["qzeros", "g_idx"],
        decoded: "weight",
        replaces_conv1d: true,
        methods: &["gptq", "awq", "auto-round"],
        describe: gptq::describe,
        ..PACKED
    },
    Convention {
        name: "compressed-tensors",
        codes: "_packed",
        accepts: |dtype| dtype.float_format().is_none(),
        others: SCALED.others,
        methods: &["compressed-tensors"],
        describe: packed::compressed_tensors,
        ..PACKED
    },
    Convention {
        name: "MLX",
        codes: "weight",
        accepts: |dtype| dtype == DType::U32,
        scales: &["scales"],
        others: &["biases"],
        decoded: "weight",
        methods: &[],
        describe: packed::mlx,
        ..PACKED
    },
    Convention {
        name: "gpt-oss",
        codes: "_blocks",
        scales: &["_scales"],
        methods: &["mxfp4"],
        describe: |found, _| packed::gpt_oss(found, true),
        ..PACKED
    },
    Convention {
        name: "gpt-oss",
        codes: ".blocks",
        scales: &[".scales"],
        methods: &["mxfp4"],
        describe: |found, _| packed::gpt_oss(found, false),
        ..PACKED
    },
    Convention {
        name: "quanto",
        codes: "._data._data",
        scales: &["._scale"],
        others: &["._shift", "._zeropoint"],
        methods: &["quanto"],
        describe: |_, _| Err("quanto does not record the shape of a packed weight".to_owned()),
        ..PACKED
    },
    Convention {
        name: "quanto",
        codes: "._data",
        scales: &["._scale"],
        methods: &["quanto"],
        describe: |found, _| unpacked::by_shapes(found, None),
        ..PACKED
    },
    Convention {
        name: "torchao",
        codes: "_weight_qdata",
        accepts: |_| true,
        scales: &["_weight_scale"],
        others: &["_weight_zero_point", "_weight_per_tensor_scale", "_weight_act_pre_scale"],
        decoded: "weight",
        methods: &["torchao"],
        describe: unpacked::torchao,
        ..PACKED
    },
    Convention {
        name: "ModelOpt",
        scales: &["_weight_scale"],
        others: &["_weight_scale_2", "_input_scale"],
        methods: &["modelopt"],
        describe: unpacked::stacked,
        ..SCALED
    },
    SCALED,
    Convention {
        codes: "weight",
        scales: &["scale_weight", "qscale_weight", "scale", "weight_scales", "input_scale"],
        decoded: "weight",
        others: &[],
        ..SCALED
    },
];

impl Convention {
    /// What comes before each ending of a scale that `key` has.
    pub(super) fn stems_of_scale<'k>(&self, key: &'k str) -> impl Iterator<Item = &'k str> {
        self.scales.iter().filter_map(|ending| key.strip_suffix(ending))
    }
}

/// The keys that would bear on how the weight `name` is decoded, among tensors with these dtypes.
pub fn parts_of(name: &str, dtype_of: impl Fn(&str) -> Option<DType>) -> Vec<String> {
    let parts = |convention: &Convention| {
        let stem = name.strip_suffix(convention.decoded)?;
        let key = |ending: &&str| format!("{stem}{ending}");
        dtype_of(&key(&convention.codes)).filter(|&dtype| (convention.accepts)(dtype))?;
        convention.scales.iter().find_map(|ending| dtype_of(&key(ending)))?;
        let own = [&convention.codes].into_iter().chain(convention.scales).chain(convention.others);
        let markers = name.strip_suffix("weight").into_iter().flat_map(|module| {
            ["pre_quant_scale", "comfy_quant"].map(|ending| format!("{module}{ending}"))
        });
        Some(own.map(key).chain(markers).filter(|key| dtype_of(key).is_some()).collect())
    };
    CONVENTIONS.iter().find_map(parts).unwrap_or_default()
}

/// Whether a name means nothing unless it is part of a quantised weight.
pub fn is_companion(key: &str) -> bool {
    let endings = "weight_scale weight_scale_inv weight_scale_2 weight_global_scale weight_zero_point \
                   weight_packed scale_weight qweight qzeros .absmax .SCB _proj_scale_inv _proj_blocks \
                   .act.scales .gelu_impl.scales";
    endings.split(' ').any(|ending| key.ends_with(ending))
}
