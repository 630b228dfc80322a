//! The table of architectures: what each is called, its tensors, its keys, and what llama.cpp has built in.

use self::Change::{
    AddOne, Experts, Flatten, Half, Interleave, NegatedExp, QueryScale, Tile, Transpose,
};
use self::When::{Always, Attention, Flag, LinearAttention, OwnKeys, OwnValues};

/// One type of model, in transformers and in llama.cpp.
#[derive(Debug)]
pub(super) struct Family {
    pub(super) model_type: &'static str,
    /// Its class in transformers.
    pub(super) class: &'static str,
    /// The types whose `text_config` may be of this type.
    pub(super) wrappers: &'static [&'static str],
    /// Its `general.architecture`.
    pub(super) architecture: &'static str,
    /// Its keys, beyond those that all have.
    pub(super) keys: &'static [&'static [Key]],
    /// What llama.cpp takes for a key that a file lacks.
    pub(super) assumed: &'static [(&'static str, f64)],
    /// The settings that llama.cpp has built in, as JSON. A config must agree.
    pub(super) fixed: &'static str,
    /// The kinds of rotary embedding that llama.cpp runs, beyond the plain one.
    pub(super) ropes: &'static [&'static str],
    pub(super) layers: Layers,
    pub(super) head: Head,
    /// With this many layers, llama.cpp scales queries by the hidden size over the number of heads.
    pub(super) wide_query_layers: Option<usize>,
    /// Its tensors outside the layers, beyond those that all have.
    pub(super) outer: &'static [Row],
    /// The tensors of each layer.
    pub(super) inner: &'static [&'static [Row]],
}

/// Which layers llama.cpp gives full attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layers {
    /// All of them. It has no sliding window for the type.
    Full,
    /// The last of every so many by default. The others have a sliding window.
    Periodic(usize),
    /// Those that the metadata lists. The others have a sliding window.
    Listed,
    /// The last of every so many. The others have linear attention.
    Hybrid,
}

/// Whether llama.cpp takes an output head of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Head {
    Optional,
    Required,
    Never,
}

/// A key of the metadata, less the architecture's name; and the config's key for the same number.
#[derive(Debug)]
pub(super) enum Key {
    Count(&'static str, &'static str),
    Real(&'static str, &'static str),
    /// It is zero where the config has null.
    OptionalReal(&'static str, &'static str),
}

/// One tensor.
#[derive(Debug)]
pub(super) struct Row {
    /// Its name in a folder, after that of the model or the layer. `{}` is an expert's number.
    pub(super) folder: &'static str,
    pub(super) gguf: &'static str,
    /// Its extents in a GGUF file, in C order, as [`size`](super::Transformer::size) names them.
    pub(super) shape: &'static str,
    pub(super) when: When,
    /// What makes the GGUF tensor of the folder's, in order.
    pub(super) changes: &'static [Change],
}

/// Which layers have a tensor.
#[derive(Clone, Copy, Debug)]
pub(super) enum When {
    Always,
    /// The config's setting is true, or above zero.
    Flag(&'static str),
    Attention,
    LinearAttention,
    /// The layer does not share another's keys and values.
    OwnKeys,
    /// Nor are its values its keys.
    OwnValues,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    /// The experts' tensors are stacked. A folder may hold that stack already, or as this half of a stack, by this name.
    Experts(&'static str, Option<usize>),
    /// Every other row of each expert is taken, from this one on.
    Half {
        index: usize,
    },
    Transpose,
    /// The axis of one at this position goes.
    Flatten(usize),
    /// The two halves of each head's rows are interleaved.
    Interleave,
    /// Along an axis, from a size on, the value heads of linear attention are ordered by their place in
    /// a key head's group, and not by that group.
    Tile(usize, &'static str),
    AddOne,
    /// It makes up for llama.cpp's own scale of queries.
    QueryScale,
    NegatedExp,
}

const fn row(
    folder: &'static str,
    gguf: &'static str,
    shape: &'static str,
    when: When,
    changes: &'static [Change],
) -> Row {
    Row { folder, gguf, shape, when, changes }
}

pub(super) const EMBEDDING: Row =
    row("embed_tokens.weight", "token_embd.weight", "vocab hidden", Always, &[]);
pub(super) const HEAD: Row = row("lm_head.weight", "output.weight", "vocab hidden", Always, &[]);

#[rustfmt::skip]
mod rows {
    use super::*;

    pub(super) const FINAL_NORM: &[Row] = &[row("norm.weight", "output_norm.weight", "hidden", Always, &[])];
    pub(super) const SHIFTED_FINAL_NORM: &[Row] = &[row("norm.weight", "output_norm.weight", "hidden", Always, &[AddOne])];

    pub(super) const NORMS: &[Row] = &[
        row("input_layernorm.weight",          "attn_norm.weight", "hidden", Always, &[]),
        row("post_attention_layernorm.weight", "ffn_norm.weight",  "hidden", Always, &[]),
    ];
    pub(super) const GEMMA_NORMS: &[Row] = &[
        row("input_layernorm.weight",            "attn_norm.weight",           "hidden", Always, &[AddOne]),
        row("post_attention_layernorm.weight",   "post_attention_norm.weight", "hidden", Always, &[AddOne]),
        row("pre_feedforward_layernorm.weight",  "ffn_norm.weight",            "hidden", Always, &[AddOne]),
        row("post_feedforward_layernorm.weight", "post_ffw_norm.weight",       "hidden", Always, &[AddOne]),
    ];

    pub(super) const QUERIES: &[Row] = &[row("self_attn.q_proj.weight", "attn_q.weight", "queries hidden", Attention, &[])];
    pub(super) const KEYS: &[Row] = &[row("self_attn.k_proj.weight", "attn_k.weight", "keys hidden", OwnKeys, &[])];
    pub(super) const VALUES: &[Row] = &[
        row("self_attn.v_proj.weight", "attn_v.weight",      "keys hidden",    OwnValues, &[]),
        row("self_attn.o_proj.weight", "attn_output.weight", "hidden queries", Attention, &[]),
    ];
    pub(super) const LLAMA_QUERIES_AND_KEYS: &[Row] = &[
        row("self_attn.q_proj.weight", "attn_q.weight", "queries hidden", Always, &[Interleave]),
        row("self_attn.k_proj.weight", "attn_k.weight", "keys hidden",    Always, &[Interleave]),
    ];
    pub(super) const LLAMA_BIASES: &[Row] = &[
        row("self_attn.q_proj.bias", "attn_q.bias",      "queries", Flag("attention_bias"), &[Interleave]),
        row("self_attn.k_proj.bias", "attn_k.bias",      "keys",    Flag("attention_bias"), &[Interleave]),
        row("self_attn.v_proj.bias", "attn_v.bias",      "keys",    Flag("attention_bias"), &[]),
        row("self_attn.o_proj.bias", "attn_output.bias", "hidden",  Flag("attention_bias"), &[]),
        row("mlp.gate_proj.bias",    "ffn_gate.bias",    "ff",      Flag("mlp_bias"),       &[]),
        row("mlp.up_proj.bias",      "ffn_up.bias",      "ff",      Flag("mlp_bias"),       &[]),
        row("mlp.down_proj.bias",    "ffn_down.bias",    "hidden",  Flag("mlp_bias"),       &[]),
    ];
    pub(super) const QKV_BIASES: &[Row] = &[
        row("self_attn.q_proj.bias", "attn_q.bias", "queries", Flag("qkv_bias"), &[]),
        row("self_attn.k_proj.bias", "attn_k.bias", "keys",    Flag("qkv_bias"), &[]),
        row("self_attn.v_proj.bias", "attn_v.bias", "keys",    Flag("qkv_bias"), &[]),
    ];
    pub(super) const QK_NORMS: &[Row] = &[
        row("self_attn.q_norm.weight", "attn_q_norm.weight", "head", Attention, &[]),
        row("self_attn.k_norm.weight", "attn_k_norm.weight", "head", OwnKeys,   &[]),
    ];
    pub(super) const GEMMA2_QUERIES: &[Row] = &[row("self_attn.q_proj.weight", "attn_q.weight", "queries hidden", Always, &[QueryScale])];
    pub(super) const GEMMA3_QK_NORMS: &[Row] = &[
        row("self_attn.q_norm.weight", "attn_q_norm.weight", "head", Always, &[AddOne, QueryScale]),
        row("self_attn.k_norm.weight", "attn_k_norm.weight", "head", Always, &[AddOne]),
    ];

    pub(super) const MLP: &[Row] = &[
        row("mlp.gate_proj.weight", "ffn_gate.weight", "ff hidden", Always, &[]),
        row("mlp.up_proj.weight",   "ffn_up.weight",   "ff hidden", Always, &[]),
        row("mlp.down_proj.weight", "ffn_down.weight", "hidden ff", Always, &[]),
    ];
    pub(super) const MIXTRAL_EXPERTS: &[Row] = &[
        row("block_sparse_moe.gate.weight",          "ffn_gate_inp.weight",  "experts hidden",    Always, &[]),
        row("block_sparse_moe.experts.{}.w1.weight", "ffn_gate_exps.weight", "experts ff hidden", Always, &[Experts("mlp.experts.gate_up_proj", Some(0))]),
        row("block_sparse_moe.experts.{}.w3.weight", "ffn_up_exps.weight",   "experts ff hidden", Always, &[Experts("mlp.experts.gate_up_proj", Some(1))]),
        row("block_sparse_moe.experts.{}.w2.weight", "ffn_down_exps.weight", "experts hidden ff", Always, &[Experts("mlp.experts.down_proj", None)]),
    ];
    pub(super) const QWEN_EXPERTS: &[Row] = &[
        row("mlp.gate.weight",                 "ffn_gate_inp.weight",  "experts hidden",           Always, &[]),
        row("mlp.experts.{}.gate_proj.weight", "ffn_gate_exps.weight", "experts expert_ff hidden", Always, &[Experts("mlp.experts.gate_up_proj", Some(0))]),
        row("mlp.experts.{}.up_proj.weight",   "ffn_up_exps.weight",   "experts expert_ff hidden", Always, &[Experts("mlp.experts.gate_up_proj", Some(1))]),
        row("mlp.experts.{}.down_proj.weight", "ffn_down_exps.weight", "experts hidden expert_ff", Always, &[Experts("mlp.experts.down_proj", None)]),
    ];
    pub(super) const SHARED_EXPERT: &[Row] = &[
        row("mlp.shared_expert_gate.weight",      "ffn_gate_inp_shexp.weight", "hidden",           Always, &[Flatten(0)]),
        row("mlp.shared_expert.gate_proj.weight", "ffn_gate_shexp.weight",     "shared_ff hidden", Always, &[]),
        row("mlp.shared_expert.up_proj.weight",   "ffn_up_shexp.weight",       "shared_ff hidden", Always, &[]),
        row("mlp.shared_expert.down_proj.weight", "ffn_down_shexp.weight",     "hidden shared_ff", Always, &[]),
    ];

    pub(super) const PHI3: &[Row] = &[
        row("self_attn.qkv_proj.weight", "attn_qkv.weight",    "qkv hidden",       Always, &[]),
        row("self_attn.o_proj.weight",   "attn_output.weight", "hidden queries",   Always, &[]),
        row("mlp.gate_up_proj.weight",   "ffn_up.weight",      "double_ff hidden", Always, &[]),
        row("mlp.down_proj.weight",      "ffn_down.weight",    "hidden ff",        Always, &[]),
    ];

    pub(super) const QWEN3_5: &[Row] = &[
        row("input_layernorm.weight",          "attn_norm.weight",           "hidden",               Always,          &[AddOne]),
        row("post_attention_layernorm.weight", "post_attention_norm.weight", "hidden",               Always,          &[AddOne]),
        row("self_attn.q_proj.weight",         "attn_q.weight",              "gated_queries hidden", Attention,       &[]),
        row("self_attn.q_norm.weight",         "attn_q_norm.weight",         "head",                 Attention,       &[AddOne]),
        row("self_attn.k_norm.weight",         "attn_k_norm.weight",         "head",                 Attention,       &[AddOne]),
        row("linear_attn.in_proj_qkv.weight",  "attn_qkv.weight",            "linear_qkv hidden",    LinearAttention, &[Tile(0, "linear_qk")]),
        row("linear_attn.in_proj_z.weight",    "attn_gate.weight",           "linear_values hidden", LinearAttention, &[Tile(0, "0")]),
        row("linear_attn.in_proj_b.weight",    "ssm_beta.weight",            "linear_heads hidden",  LinearAttention, &[Tile(0, "0")]),
        row("linear_attn.in_proj_a.weight",    "ssm_alpha.weight",           "linear_heads hidden",  LinearAttention, &[Tile(0, "0")]),
        row("linear_attn.conv1d.weight",       "ssm_conv1d.weight",          "linear_qkv kernel",    LinearAttention, &[Flatten(1), Tile(0, "linear_qk")]),
        row("linear_attn.dt_bias",             "ssm_dt.bias",                "linear_heads",         LinearAttention, &[Tile(0, "0")]),
        row("linear_attn.A_log",               "ssm_a",                      "linear_heads",         LinearAttention, &[Tile(0, "0"), NegatedExp]),
        row("linear_attn.norm.weight",         "ssm_norm.weight",            "linear_head",          LinearAttention, &[]),
        row("linear_attn.out_proj.weight",     "ssm_out.weight",             "hidden linear_values", LinearAttention, &[Tile(1, "0")]),
    ];

    const PER_LAYER: When = Flag("hidden_size_per_layer_input");
    const MOE: When = Flag("enable_moe_block");
    pub(super) const GEMMA4_OUTER: &[Row] = &[
        row("norm.weight",                       "output_norm.weight",          "hidden",            Always,    &[]),
        row("embed_tokens_per_layer.weight",     "per_layer_token_embd.weight", "vocab all_inputs",  PER_LAYER, &[]),
        row("per_layer_model_projection.weight", "per_layer_model_proj.weight", "all_inputs hidden", PER_LAYER, &[]),
        row("per_layer_projection_norm.weight",  "per_layer_proj_norm.weight",  "input",             PER_LAYER, &[]),
    ];
    pub(super) const GEMMA4: &[Row] = &[
        row("input_layernorm.weight",              "attn_norm.weight",           "hidden",                   Always,    &[]),
        row("post_attention_layernorm.weight",     "post_attention_norm.weight", "hidden",                   Always,    &[]),
        row("pre_feedforward_layernorm.weight",    "ffn_norm.weight",            "hidden",                   Always,    &[]),
        row("post_feedforward_layernorm.weight",   "post_ffw_norm.weight",       "hidden",                   Always,    &[]),
        row("layer_scalar",                        "layer_output_scale.weight",  "1",                        Always,    &[]),
        row("per_layer_input_gate.weight",         "inp_gate.weight",            "input hidden",             PER_LAYER, &[]),
        row("per_layer_projection.weight",         "proj.weight",                "hidden input",             PER_LAYER, &[]),
        row("post_per_layer_input_norm.weight",    "post_norm.weight",           "hidden",                   PER_LAYER, &[]),
        row("pre_feedforward_layernorm_2.weight",  "pre_ffw_norm_2.weight",      "hidden",                   MOE,       &[]),
        row("post_feedforward_layernorm_1.weight", "post_ffw_norm_1.weight",     "hidden",                   MOE,       &[]),
        row("post_feedforward_layernorm_2.weight", "post_ffw_norm_2.weight",     "hidden",                   MOE,       &[]),
        row("router.proj.weight",                  "ffn_gate_inp.weight",        "experts hidden",           MOE,       &[]),
        row("router.scale",                        "ffn_gate_inp.scale",         "hidden",                   MOE,       &[]),
        row("router.per_expert_scale",             "ffn_down_exps.scale",        "experts",                  MOE,       &[]),
        row("experts.gate_up_proj",                "ffn_gate_up_exps.weight",    "experts double_expert_ff hidden", MOE, &[]),
        row("experts.down_proj",                   "ffn_down_exps.weight",       "experts hidden expert_ff", MOE,       &[]),
    ];

    const EVEN: Change = Half { index: 0 };
    const ODD: Change = Half { index: 1 };
    pub(super) const GPT_OSS: &[Row] = &[
        row("input_layernorm.weight",          "attn_norm.weight",           "hidden",            Always, &[]),
        row("post_attention_layernorm.weight", "post_attention_norm.weight", "hidden",            Always, &[]),
        row("self_attn.q_proj.bias",           "attn_q.bias",                "queries",           Always, &[]),
        row("self_attn.k_proj.bias",           "attn_k.bias",                "keys",              Always, &[]),
        row("self_attn.v_proj.bias",           "attn_v.bias",                "keys",              Always, &[]),
        row("self_attn.o_proj.bias",           "attn_output.bias",           "hidden",            Always, &[]),
        row("self_attn.sinks",                 "attn_sinks.weight",          "heads",             Always, &[]),
        row("mlp.router.weight",               "ffn_gate_inp.weight",        "experts hidden",    Always, &[]),
        row("mlp.router.bias",                 "ffn_gate_inp.bias",          "experts",           Always, &[]),
        row("mlp.experts.gate_up_proj",        "ffn_gate_exps.weight",       "experts ff hidden", Always, &[Transpose, EVEN]),
        row("mlp.experts.gate_up_proj",        "ffn_up_exps.weight",         "experts ff hidden", Always, &[Transpose, ODD]),
        row("mlp.experts.gate_up_proj_bias",   "ffn_gate_exps.bias",         "experts ff",        Always, &[EVEN]),
        row("mlp.experts.gate_up_proj_bias",   "ffn_up_exps.bias",           "experts ff",        Always, &[ODD]),
        row("mlp.experts.down_proj",           "ffn_down_exps.weight",       "experts hidden ff", Always, &[Transpose]),
        row("mlp.experts.down_proj_bias",      "ffn_down_exps.bias",         "experts hidden",    Always, &[]),
    ];
}

pub(super) const COMMON_KEYS: &[Key] = &[
    Key::Count("block_count", "num_hidden_layers"),
    Key::Count("context_length", "max_position_embeddings"),
    Key::Count("embedding_length", "hidden_size"),
    Key::Count("attention.head_count", "num_attention_heads"),
    Key::Count("attention.head_count_kv", "num_key_value_heads"),
    Key::Count("attention.key_length", "head_dim"),
    Key::Count("attention.value_length", "head_dim"),
    Key::Real("attention.layer_norm_rms_epsilon", "rms_norm_eps"),
    Key::Count("vocab_size", "vocab_size"),
];
const FF: &[Key] = &[Key::Count("feed_forward_length", "intermediate_size")];
const EXPERTS: &[Key] = &[
    Key::Count("expert_count", "num_experts"),
    Key::Count("expert_used_count", "num_experts_per_tok"),
];
const EXPERT_FF: &[Key] = &[Key::Count("expert_feed_forward_length", "moe_intermediate_size")];
const SHARED_FF: &[Key] =
    &[Key::Count("expert_shared_feed_forward_length", "shared_expert_intermediate_size")];
const WINDOW: &[Key] = &[Key::Count("attention.sliding_window", "sliding_window")];
const SOFT_CAP: &[Key] = &[Key::OptionalReal("final_logit_softcapping", "final_logit_softcapping")];
const LINEAR_ATTENTION: &[Key] = &[
    Key::Count("ssm.conv_kernel", "linear_conv_kernel_dim"),
    Key::Count("ssm.state_size", "linear_key_head_dim"),
    Key::Count("ssm.state_size", "linear_value_head_dim"),
    Key::Count("ssm.group_count", "linear_num_key_heads"),
    Key::Count("ssm.time_step_rank", "linear_num_value_heads"),
];

const LLAMA: Family = Family {
    model_type: "llama",
    class: "LlamaForCausalLM",
    wrappers: &[],
    architecture: "llama",
    keys: &[FF],
    assumed: &[],
    fixed: r#"{"hidden_act": "silu"}"#,
    ropes: &["linear", "yarn", "llama3"],
    layers: Layers::Full,
    head: Head::Optional,
    wide_query_layers: None,
    outer: rows::FINAL_NORM,
    inner: &[
        rows::NORMS,
        rows::LLAMA_QUERIES_AND_KEYS,
        rows::VALUES,
        rows::MLP,
        rows::LLAMA_BIASES,
    ],
};

const QWEN2: Family = Family {
    model_type: "qwen2",
    class: "Qwen2ForCausalLM",
    architecture: "qwen2",
    fixed: r#"{"hidden_act": "silu", "qkv_bias": true}"#,
    ropes: &["linear", "yarn"],
    inner: &[rows::NORMS, rows::QUERIES, rows::KEYS, rows::VALUES, rows::QKV_BIASES, rows::MLP],
    ..LLAMA
};

const GEMMA2: Family = Family {
    model_type: "gemma2",
    class: "Gemma2ForCausalLM",
    wrappers: &[],
    architecture: "gemma2",
    keys: &[
        FF,
        WINDOW,
        &[
            Key::Real("attn_logit_softcapping", "attn_logit_softcapping"),
            Key::Real("final_logit_softcapping", "final_logit_softcapping"),
        ],
    ],
    assumed: &[
        ("attention.sliding_window", 4096.0),
        ("attn_logit_softcapping", 50.0),
        ("final_logit_softcapping", 30.0),
    ],
    fixed: r#"{"hidden_activation": "gelu_pytorch_tanh", "use_bidirectional_attention": false}"#,
    ropes: &["linear"],
    layers: Layers::Periodic(2),
    head: Head::Never,
    wide_query_layers: Some(46),
    outer: rows::SHIFTED_FINAL_NORM,
    inner: &[rows::GEMMA_NORMS, rows::GEMMA2_QUERIES, rows::KEYS, rows::VALUES, rows::MLP],
};

const QWEN3_5: Family = Family {
    model_type: "qwen3_5_text",
    class: "Qwen3_5ForCausalLM",
    wrappers: &["qwen3_5"],
    architecture: "qwen35",
    keys: &[FF, LINEAR_ATTENTION],
    ropes: &["yarn"],
    layers: Layers::Hybrid,
    outer: rows::SHIFTED_FINAL_NORM,
    inner: &[rows::QWEN3_5, rows::KEYS, rows::VALUES, rows::MLP],
    ..LLAMA
};

pub(super) const FAMILIES: &[Family] = &[
    LLAMA,
    Family { model_type: "mistral", class: "MistralForCausalLM", wrappers: &["mistral3"], ..LLAMA },
    Family {
        model_type: "mixtral",
        class: "MixtralForCausalLM",
        keys: &[FF, EXPERTS],
        inner: &[rows::NORMS, rows::LLAMA_QUERIES_AND_KEYS, rows::VALUES, rows::MIXTRAL_EXPERTS],
        ..LLAMA
    },
    QWEN2,
    Family {
        model_type: "qwen2_moe",
        class: "Qwen2MoeForCausalLM",
        architecture: "qwen2moe",
        keys: &[FF, EXPERTS, EXPERT_FF, SHARED_FF],
        fixed: r#"{"hidden_act": "silu", "norm_topk_prob": false, "decoder_sparse_step": 1, "mlp_only_layers": []}"#,
        head: Head::Required,
        inner: &[
            rows::NORMS,
            rows::QUERIES,
            rows::KEYS,
            rows::VALUES,
            rows::QKV_BIASES,
            rows::QWEN_EXPERTS,
            rows::SHARED_EXPERT,
        ],
        ..QWEN2
    },
    Family {
        model_type: "qwen3",
        class: "Qwen3ForCausalLM",
        architecture: "qwen3",
        fixed: LLAMA.fixed,
        inner: &[rows::NORMS, rows::QUERIES, rows::KEYS, rows::VALUES, rows::QK_NORMS, rows::MLP],
        ..QWEN2
    },
    Family {
        model_type: "qwen3_moe",
        class: "Qwen3MoeForCausalLM",
        architecture: "qwen3moe",
        keys: &[FF, EXPERTS, EXPERT_FF],
        fixed: r#"{"hidden_act": "silu", "norm_topk_prob": true, "decoder_sparse_step": 1, "mlp_only_layers": []}"#,
        inner: &[
            rows::NORMS,
            rows::QUERIES,
            rows::KEYS,
            rows::VALUES,
            rows::QK_NORMS,
            rows::QWEN_EXPERTS,
        ],
        ..QWEN2
    },
    QWEN3_5,
    Family {
        model_type: "qwen3_5_moe_text",
        class: "Qwen3_5MoeForCausalLM",
        wrappers: &["qwen3_5_moe"],
        architecture: "qwen35moe",
        keys: &[LINEAR_ATTENTION, EXPERTS, EXPERT_FF, SHARED_FF],
        inner: &[rows::QWEN3_5, rows::KEYS, rows::VALUES, rows::QWEN_EXPERTS, rows::SHARED_EXPERT],
        ..QWEN3_5
    },
    GEMMA2,
    Family {
        model_type: "gemma3_text",
        class: "Gemma3ForCausalLM",
        wrappers: &["gemma3"],
        architecture: "gemma3",
        keys: &[FF, WINDOW, SOFT_CAP],
        assumed: &[("rope.freq_base_swa", 10_000.0)],
        fixed: r#"{"hidden_activation": "gelu_pytorch_tanh", "use_bidirectional_attention": false, "attn_logit_softcapping": null}"#,
        layers: Layers::Periodic(6),
        head: Head::Optional,
        wide_query_layers: Some(62),
        inner: &[
            rows::GEMMA_NORMS,
            rows::QUERIES,
            rows::KEYS,
            rows::VALUES,
            rows::GEMMA3_QK_NORMS,
            rows::MLP,
        ],
        ..GEMMA2
    },
    Family {
        model_type: "gemma4_text",
        class: "Gemma4ForCausalLM",
        wrappers: &["gemma4"],
        architecture: "gemma4",
        keys: &[FF, WINDOW, SOFT_CAP],
        assumed: &[("rope.freq_base_swa", 10_000.0), ("final_logit_softcapping", 30.0)],
        fixed: r#"{"hidden_activation": "gelu_pytorch_tanh", "use_bidirectional_attention": null}"#,
        ropes: &["proportional"],
        layers: Layers::Listed,
        head: Head::Optional,
        wide_query_layers: None,
        outer: rows::GEMMA4_OUTER,
        inner: &[rows::GEMMA4, rows::QUERIES, rows::KEYS, rows::VALUES, rows::QK_NORMS, rows::MLP],
    },
    Family {
        model_type: "phi3",
        class: "Phi3ForCausalLM",
        architecture: "phi3",
        ropes: &["longrope"],
        inner: &[rows::NORMS, rows::PHI3],
        ..LLAMA
    },
    Family {
        model_type: "gpt_oss",
        class: "GptOssForCausalLM",
        architecture: "gpt-oss",
        keys: &[
            FF,
            WINDOW,
            EXPERTS,
            &[Key::Count("expert_feed_forward_length", "intermediate_size")],
        ],
        fixed: r#"{"swiglu_limit": 7.0, "swiglu_alpha": 1.702}"#,
        ropes: &["yarn"],
        layers: Layers::Periodic(2),
        head: Head::Required,
        inner: &[rows::GPT_OSS, rows::QUERIES, rows::KEYS, rows::VALUES],
        ..LLAMA
    },
];
