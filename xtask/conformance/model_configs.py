"""Gives configs from which each type's models can be built."""

import copy
from typing import Any

from model_classes import config_classes

Settings = dict[str, Any]

HEAD = {"head_dim": 128}
SERIES = {"prediction_length": 8}
STAGES = {"hidden_sizes": [96, 192, 384, 768]}
RESNET = {"backbone_config": {"model_type": "resnet", "out_indices": [2, 3, 4]}}
DROPOUT = {"dropout_rate": 0.0}
COMPASS = {
    "rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 1e4}}
}
EXPERTS = {"num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 64}
OCR = {"num_hidden_layers": 2, "mlp_layer_types": ["dense", "sparse"]}
TALKER = {"shared_expert_intermediate_size": 64}
INDEXER = {
    "indexer_n_heads": 4,
    "indexer_kv_heads": 1,
    "indexer_head_dim": 256,
    "indexer_budget": 64,
    "indexer_compress_ratio": 4,
}
DIRECTIONS = ["vertical_long_to_small_conv_", "horizontal_small_to_long_conv_"]
CONVOLUTIONS = ["reduce_channel", "return_channel"] + [
    f"{direction}{ratio}ratio"
    for direction in [*DIRECTIONS, "symmetric_conv_long_"]
    for ratio in ("long", "mid", "short")
]
DETECTOR = {
    "intraclass_block_config": {name: [1, 1, 0] for name in CONVOLUTIONS},
    "kernel_list": [3, 2, 2],
}
LAYERS = ["upsample_out_channels", "conv_out_channels", "scale_conv_out_channels"]

# What a type's default config lacks, or has wrong. ResNet stands in for timm's backbones.
REPAIRS: dict[str, Settings] = {
    "autoformer": SERIES,
    "aya_vision": {"vision_config": {"model_type": "siglip_vision_model"}},
    "beit": {"out_indices": [3, 5, 7, 11]},
    "bridgetower": {"contrastive_hidden_size": 64, "logit_scale_init_value": 1.0},
    "chameleon": {"vocabulary_map": {}},
    "cohere_compass": {"text_config": COMPASS},
    "cohere_compass_text": COMPASS,
    "conditional_detr": RESNET,
    "convnext": STAGES,
    "convnextv2": STAGES,
    "dab-detr": RESNET,
    "dbrx": {"attn_config": {"rope_theta": 1e4}},
    "deepseek_ocr2": {"text_config": OCR},
    "deepseek_ocr2_text": OCR,
    "deformable_detr": RESNET,
    "detr": RESNET,
    "diffusion_gemma": {"text_config": EXPERTS},
    "diffusion_gemma_text": EXPERTS,
    "dots1": {"n_routed_experts": 4, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "emu3": {"vocabulary_map": {}},
    "esm": {"vocab_size": 33, "pad_token_id": 1},
    "focalnet": STAGES,
    "gemma4_assistant": {
        "text_config": {
            "hidden_size_per_layer_input": 0,
            "vocab_size_per_layer_input": 0,
        }
    },
    "granite4_vision": {"deepstack_layer_map": [[-1, 0]], "downsample_rate": "4/8"},
    "hiera": {"decoder_hidden_size": 64, "decoder_depth": 1, "decoder_num_heads": 4},
    "hunyuan_v1_dense": HEAD,
    "hunyuan_v1_moe": HEAD,
    "hunyuan_vl": {"text_config": HEAD},
    "hunyuan_vl_text": HEAD,
    "informer": SERIES,
    "lfm2_moe": {"num_hidden_layers": 4, "layer_types": ["conv", "full_attention"] * 2},
    "ministral": HEAD,
    "moonshine_streaming": {"num_key_value_heads": 8},
    "moshi": {"audio_vocab_size": 2048},
    "nemotron": {"num_key_value_heads": 8},
    "omdet-turbo": {
        "backbone_config": {"model_type": "swin", "out_indices": [2, 3, 4]}
    },
    "perceiver": {"num_cross_attention_heads": 1},
    "pp_ocrv5_server_det": DETECTOR,
    "pp_ocrv6_medium_det": DETECTOR,
    "qwen3_omni_moe": {
        "talker_config": {"text_config": TALKER, "spatial_merge_size": 2}
    },
    "qwen3_omni_moe_talker_text": TALKER,
    "qwen4_exp": {"text_config": INDEXER},
    "qwen4_exp_text": INDEXER,
    "sapiens2": {
        "head_config": {name: [8, 8] for name in [*LAYERS, "scale_final_hidden_sizes"]}
    },
    "t5gemma2_decoder": DROPOUT,
    "t5gemma2_encoder": {"text_config": DROPOUT},
    "t5gemma2_text": DROPOUT,
    "table-transformer": RESNET,
    "time_series_transformer": SERIES,
    "vilt": {"num_images": 2},
    "vitmatte": {"fusion_hidden_sizes": [8] * 4, "convstream_hidden_sizes": [8] * 3},
    "wav2vec2-bert": {"vocab_size": 32},
    "wav2vec2-conformer": {"vocab_size": 32},
}

ROTARY = {"position_embeddings_type": "rotary"}

# Other settings, under which a type has other classes, `f32` tensors or ties.
VARIANTS: dict[str, list[Settings]] = {
    "deberta": [{"legacy": False}],
    "deberta-v2": [{"legacy": False}],
    "deformable_detr": [{"with_box_refine": True, "two_stage": True}],
    "deimv2": [{"backbone_config": {"model_type": "dinov3_vit"}}],
    "esm": [
        {"position_embedding_type": "rotary"},
        {"is_folding_model": True, "esmfold_config": {}},
    ],
    "grounding-dino": [{"decoder_bbox_embed_share": False}],
    "idefics": [{"additional_vocab_size": 2}],
    "marian": [{"share_encoder_decoder_embeddings": False}],
    "mm-grounding-dino": [
        {"decoder_bbox_embed_share": False, "decoder_cls_embed_share": False}
    ],
    "reformer": [{"is_decoder": True}],
    "seamless_m4t": [ROTARY],
    "t5gemma": [{"is_encoder_decoder": False}],
    "timesfm": [{"use_positional_embedding": True}],
    "wav2vec2-conformer": [ROTARY],
}


def configs(model_type: str, **more: Any) -> list[Any]:
    """The type's usual config, and then its variants."""
    usual = REPAIRS.get(model_type, {}) | more
    return [
        config_classes()[model_type](**copy.deepcopy(usual | variant))
        for variant in [{}, *VARIANTS.get(model_type, [])]
    ]
