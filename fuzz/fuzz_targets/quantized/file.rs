//! A safetensors file in the making, and ways to damage it.

use ndcast_dtype::DType;
use ndcast_fuzz::Input;
use ndcast_kernels::Caster;
use serde_json::{Map, Value, json};

/// A tensor that would be larger is left out.
const MAX_LEN: usize = 1 << 14;

const DTYPES: [(DType, &str); 18] = [
    (DType::F32, "F32"),
    (DType::F16, "F16"),
    (DType::BF16, "BF16"),
    (DType::F64, "F64"),
    (DType::F8E4M3Fn, "F8_E4M3"),
    (DType::F8E5M2, "F8_E5M2"),
    (DType::F8E8M0, "F8_E8M0"),
    (DType::F4E2M1, "F4"),
    (DType::Bool, "BOOL"),
    (DType::I8, "I8"),
    (DType::U8, "U8"),
    (DType::I16, "I16"),
    (DType::U16, "U16"),
    (DType::I32, "I32"),
    (DType::U32, "U32"),
    (DType::I64, "I64"),
    (DType::U64, "U64"),
    (DType::C64, "C64"),
];

/// Endings that mean something to some convention.
const ENDINGS: &str = "weight weight_scale weight_scale_inv weight_scale_2 weight_global_scale \
    weight_zero_point weight_g_idx weight_shape weight_offset weight_packed weight_scales scale \
    scale_weight scales biases qweight qzeros g_idx SCB weight_format weight.absmax weight._data \
    weight._data._data weight._scale input_scale pre_quant_scale comfy_quant k_scale scaled_fp8";

/// Places in a config, as the keys that lead to them.
const SETTINGS: &str = "quant_method bits group_size format version mode desc_act static_groups \
    is_marlin_format weight_block_size expert_dtype kv_cache_scheme transform_config l \
    sparsity_config/format config_groups/a/weights/num_bits config_groups/a/weights/strategy \
    config_groups/a/weights/group_size config_groups/a/weights/symmetric \
    config_groups/a/weights/block_structure config_groups/a/weights/type config_groups/a/targets \
    config_groups/b/weights/num_bits config_groups/b/targets";

const WORDS: &str = "gptq gptq_v2 awq gemm fp8 fbgemm_fp8 compressed-tensors tensor channel group \
    block int fp4 mxfp4 mxfp8 dense l re:l re:( Linear";

pub enum Content {
    /// Bytes that follow from this one. Zero gives zeros.
    Noise(u8),
    /// These numbers, repeated and cast.
    Numbers(Vec<f64>),
    Text(String),
}

struct Member {
    name: String,
    dtype: DType,
    extents: Vec<usize>,
    content: Content,
}

#[derive(Default)]
pub struct File {
    members: Vec<Member>,
    pub config: Value,
    pub metadata: Map<String, Value>,
}

/// An extent: mostly small, sometimes about a group's length, and rarely huge.
pub fn extent(input: &mut Input<'_>) -> usize {
    match input.byte() {
        small @ ..=199 => usize::from(small % 10),
        ..=247 => input.pick(&[15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 96, 128]),
        _ => input.pick(&[1 << 31, 1 << 32, 1 << 59, 1 << 62, usize::MAX / 2, usize::MAX]),
    }
}

fn word(input: &mut Input<'_>, words: &'static str) -> &'static str {
    input.pick(&Vec::from_iter(words.split(' ')))
}

impl File {
    pub fn add(&mut self, name: String, dtype: DType, extents: &[usize], content: Content) {
        self.members.push(Member { name, dtype, extents: extents.to_vec(), content });
    }

    /// Makes one change to a tensor or to the config.
    pub fn damage(&mut self, input: &mut Input<'_>) {
        let at = input.below(self.members.len());
        let member = &mut self.members[at];
        let (axis, ending) = (input.below(member.extents.len().max(1)), word(input, ENDINGS));
        match input.below(8) {
            0 => member.dtype = input.pick(&DTYPES).0,
            1 => member.extents.insert(axis, extent(input)),
            2 if !member.extents.is_empty() => member.extents[axis] = extent(input),
            3 if !member.extents.is_empty() => _ = member.extents.remove(axis),
            4 => member.name = format!("l.{ending}"),
            5 => {
                let (dtype, extents) = (input.pick(&DTYPES).0, member.extents.clone());
                self.add(format!("l.{ending}"), dtype, &extents, Content::Noise(input.byte()));
            }
            6 => member.content = Content::Noise(input.byte()),
            _ => self.set(input),
        }
    }

    fn set(&mut self, input: &mut Input<'_>) {
        let mut place = &mut self.config;
        for key in word(input, SETTINGS).split('/') {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[key];
        }
        *place = match input.below(7) {
            0 => json!(extent(input)),
            1 => json!(input.integer()),
            2 => json!(input.byte() > 127),
            3 => json!([extent(input), extent(input)]),
            4 => json!(word(input, WORDS)),
            5 => json!([word(input, WORDS)]),
            _ => Value::Null,
        };
    }

    /// The file. It is written here, since the writer under test would refuse some of these.
    pub fn into_bytes(mut self) -> Vec<u8> {
        if !self.config.is_null() {
            self.metadata.insert("quantization_config".into(), self.config.to_string().into());
        }
        let (mut header, mut data) = (json!({ "__metadata__": self.metadata }), Vec::new());
        for member in &self.members {
            if let Some(bytes) = member.bytes().filter(|_| header[&member.name].is_null()) {
                let (_, dtype) = DTYPES.iter().find(|(dtype, _)| *dtype == member.dtype).unwrap();
                let offsets = [data.len(), data.len() + bytes.len()];
                header[&member.name] =
                    json!({ "dtype": dtype, "shape": member.extents, "data_offsets": offsets });
                data.extend(bytes);
            }
        }
        let header = header.to_string();
        [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
    }
}

impl Member {
    fn bytes(&self) -> Option<Vec<u8>> {
        let count = self.extents.iter().fold(1, |count: usize, &it| count.saturating_mul(it));
        let len = self.dtype.storage_len(Some(count).filter(|&count| count <= MAX_LEN)?)?;
        let mut bytes = vec![0; len];
        match &self.content {
            Content::Noise(seed) => {
                let mut state = u32::from(*seed);
                bytes.fill_with(|| {
                    state = state.wrapping_mul(0x9e37_79b5);
                    (state >> 24) as u8
                });
            }
            Content::Numbers(numbers) => {
                let wide = numbers.iter().cycle().take(count).flat_map(|it| it.to_ne_bytes());
                let caster = Caster::new(DType::F64, self.dtype).ok()?;
                caster.run(&Vec::from_iter(wide), &mut bytes, count).ok()?;
            }
            Content::Text(text) => bytes = text.bytes().cycle().take(len).collect(),
        }
        Some(bytes)
    }
}
