//! A well-formed weight in each convention, of any size.

use ndcast_dtype::DType::{self, BF16, F8E4M3Fn, F8E5M2, F16, F32, F64, I8, I32, I64, U8, U32};
use ndcast_fuzz::Input;
use serde_json::json;

use crate::file::{Content, File, extent};

type Write = fn(&mut Weight<'_, '_>);

/// Each writer, and the name under which its weight must be listed.
pub const CONVENTIONS: [(Write, &str); 12] = [
    (scaled, "scaled"),
    (scaled_fp4, "scaled"),
    (packed_integers, "compressed-tensors"),
    (packed_fp4, "compressed-tensors"),
    (gptq, "GPTQ or AWQ"),
    (awq, "GPTQ or AWQ"),
    (mlx, "MLX"),
    (gpt_oss, "gpt-oss"),
    (bitsandbytes_4, "bitsandbytes"),
    (bitsandbytes_8, "bitsandbytes"),
    (quanto, "quanto"),
    (torchao, "torchao"),
];

pub struct Weight<'w, 'i> {
    file: &'w mut File,
    input: &'w mut Input<'i>,
    module: &'static str,
    rows: usize,
    cols: usize,
    group: usize,
    bits: usize,
    /// The extents before the last two.
    leading: Vec<usize>,
}

impl<'w, 'i> Weight<'w, 'i> {
    pub fn new(file: &'w mut File, input: &'w mut Input<'i>) -> Self {
        let (rows, cols, group) = (extent(input), extent(input), extent(input).max(1));
        let (bits, module) = (1 + input.below(8), input.pick(&["l", "m"]));
        let leading = (0..input.below(3)).map(|_| extent(input)).collect();
        Self { file, input, module, rows, cols, group, bits, leading }
    }

    fn add(&mut self, ending: &str, dtype: DType, extents: &[usize], content: Content) {
        self.file.add(format!("{}.{ending}", self.module), dtype, extents, content);
    }

    /// Adds a stack of matrices of any bits.
    fn codes(&mut self, ending: &str, dtype: DType, last: &[usize]) {
        let noise = Content::Noise(self.input.byte());
        self.add(ending, dtype, &[&self.leading, last].concat(), noise);
    }

    /// Adds a stack of matrices of floats.
    fn scales(&mut self, ending: &str, last: &[usize]) {
        let dtype = self.input.pick(&[F32, F16, BF16, F64]);
        self.numbers(ending, dtype, &[&self.leading, last].concat());
    }

    fn numbers(&mut self, ending: &str, dtype: DType, extents: &[usize]) {
        let first = self.input.pick(&[0.5, 0.0, -3.0, 1e-7, 1e-40, 6e4, 3e38, f64::NAN]);
        self.add(ending, dtype, extents, Content::Numbers(vec![first, 1.0, 0.3, 2.5, 7.0]));
    }

    fn column_groups(&mut self, ending: &str, cols: usize) {
        if self.flag() {
            let groups = (0..cols.div_ceil(self.group).clamp(1, 9)).rev().map(|it| it as f64);
            self.add(ending, I32, &[cols], Content::Numbers(groups.collect()));
        }
    }

    fn flag(&mut self) -> bool {
        self.input.below(2) == 1
    }

    fn words(&self, count: usize) -> usize {
        count.saturating_mul(self.bits).div_ceil(32)
    }
}

fn scaled(w: &mut Weight<'_, '_>) {
    let (name, dtype) = w.input.pick(&[
        ("weight", F8E4M3Fn),
        ("weight", F8E5M2),
        ("weight", I8),
        ("weight", U8),
        ("down_proj", F8E4M3Fn),
    ]);
    w.codes(name, dtype, &[w.rows, w.cols]);
    let height = extent(w.input).max(1);
    let blocks = [w.rows.div_ceil(height), w.cols.div_ceil(w.group)];
    let spread = [blocks[0], 1, blocks[1], 1];
    let grid = w.input.pick(&[&[][..], &[w.rows, 1], &[w.cols, 1], &blocks, &spread]).to_vec();
    if w.flag() {
        w.file.config = json!({ "weight_block_size": [height, w.group] });
    }
    match w.input.below(4) {
        0 => w.scales(&format!("{name}_scale"), &grid),
        1 => w.scales(&format!("{name}_scale_inv"), &grid),
        2 => w.scales("scale_weight", &grid),
        _ => w.codes(&format!("{name}_scale"), U8, &grid),
    }
    if w.flag() {
        w.codes("weight_zero_point", dtype, &grid);
    }
    w.column_groups("weight_g_idx", w.cols);
}

/// ModelOpt's NVFP4, and DeepSeek's experts.
fn scaled_fp4(w: &mut Weight<'_, '_>) {
    if w.flag() {
        w.codes("weight", U8, &[w.rows, w.cols]);
        w.codes("weight_scale", F8E4M3Fn, &[w.rows, w.cols.div_ceil(8)]);
        w.numbers("weight_scale_2", F32, &[]);
    } else {
        w.codes("weight", I8, &[w.rows, w.cols]);
        w.codes("scale", U8, &[w.rows, w.cols.div_ceil(16)]);
        w.file.config = json!({ "expert_dtype": "fp4" });
    }
}

fn packed_integers(w: &mut Weight<'_, '_>) {
    let across = w.cols.div_ceil(w.group);
    w.codes("weight_packed", I32, &[w.rows, w.words(w.cols)]);
    w.scales("weight_scale", &[w.rows, across]);
    let shape = Vec::from_iter(w.leading.iter().chain([&w.rows, &w.cols]).map(|&it| it as f64));
    w.add("weight_shape", I64, &[shape.len()], Content::Numbers(shape));
    let weights = json!({ "num_bits": w.bits, "strategy": "group", "group_size": w.group });
    w.file.config = json!({ "config_groups": { "a": { "weights": weights } } });
    if w.flag() {
        w.codes("weight_zero_point", I32, &[w.words(w.rows), across]);
    }
    w.column_groups("weight_g_idx", w.cols);
}

fn packed_fp4(w: &mut Weight<'_, '_>) {
    w.codes("weight_packed", U8, &[w.rows, w.cols]);
    if w.flag() {
        w.codes("weight_scale", F8E4M3Fn, &[w.rows, w.cols.div_ceil(8)]);
        w.numbers("weight_global_scale", F32, &[1]);
    } else {
        w.codes("weight_scale", U8, &[w.rows, w.cols.div_ceil(16)]);
    }
}

fn gptq(w: &mut Weight<'_, '_>) {
    let (inputs, format) = (w.cols.saturating_mul(32) / w.bits, w.input.pick(&["gptq", "gptq_v2"]));
    with_packed_zeros(w, [w.cols, w.rows], inputs);
    w.file.config["format"] = format.into();
}

fn awq(w: &mut Weight<'_, '_>) {
    w.bits = 4;
    with_packed_zeros(w, [w.cols, w.words(w.rows)], w.cols);
    w.file.config["quant_method"] = "awq".into();
}

fn with_packed_zeros(w: &mut Weight<'_, '_>, stored: [usize; 2], inputs: usize) {
    let groups = inputs.div_ceil(w.group);
    w.leading.clear();
    w.codes("qweight", I32, &stored);
    w.scales("scales", &[groups, w.rows]);
    w.codes("qzeros", I32, &[groups, w.words(w.rows)]);
    w.column_groups("g_idx", inputs);
    w.file.config = json!({ "bits": w.bits, "group_size": w.group });
}

fn mlx(w: &mut Weight<'_, '_>) {
    let (mode, bits) = w.input.pick(&[("affine", w.bits), ("mxfp4", 4), ("mxfp8", 8)]);
    let grid = [w.rows, (w.cols.saturating_mul(32) / bits).div_ceil(w.group)];
    w.codes("weight", U32, &[w.rows, w.cols]);
    if mode == "affine" {
        w.scales("scales", &grid);
        w.scales("biases", &grid);
    } else {
        w.codes("scales", U8, &grid);
    }
    w.file.config = json!({ "bits": bits, "group_size": w.group, "mode": mode });
}

fn gpt_oss(w: &mut Weight<'_, '_>) {
    let stem = w.input.pick(&["up_proj_", "weight."]);
    w.codes(&format!("{stem}blocks"), U8, &[w.rows, w.cols, 16]);
    w.codes(&format!("{stem}scales"), U8, &[w.rows, w.cols]);
}

fn bitsandbytes_4(w: &mut Weight<'_, '_>) {
    let (count, nested) = (w.rows.saturating_mul(w.cols), extent(w.input).max(1));
    let blocks = count.div_ceil(w.group);
    w.leading.clear();
    let (dtype, per_element) = w.input.pick(&[(U8, 2), (BF16, 4), (F32, 8)]);
    w.codes("weight", dtype, &[count.div_ceil(per_element), 1]);
    w.numbers("weight.quant_map", F32, &[16]);
    if w.flag() {
        w.codes("weight.absmax", U8, &[blocks]);
        w.numbers("weight.nested_absmax", F32, &[blocks.div_ceil(nested)]);
        w.numbers("weight.nested_quant_map", F32, &[256]);
    } else {
        w.scales("weight.absmax", &[blocks]);
    }
    let state = json!({
        "shape": [w.rows, w.cols],
        "blocksize": w.group,
        "nested_blocksize": nested,
        "nested_offset": w.input.pick(&[0.25, -1.0, 1e308]),
    });
    let state = state.to_string();
    w.add("weight.quant_state.bitsandbytes__nf4", U8, &[state.len()], Content::Text(state));
}

fn bitsandbytes_8(w: &mut Weight<'_, '_>) {
    w.codes("weight", I8, &[w.rows, w.cols]);
    w.scales("SCB", &[w.rows]);
}

fn quanto(w: &mut Weight<'_, '_>) {
    w.codes("weight._data", I8, &[w.rows, w.cols]);
    w.scales("weight._scale", &[w.rows, 1]);
}

fn torchao(w: &mut Weight<'_, '_>) {
    let grid = [w.rows, w.cols.div_ceil(w.group)];
    w.codes("_weight_qdata", I8, &[w.rows, w.cols]);
    w.scales("_weight_scale", &grid);
    if w.flag() {
        w.codes("_weight_zero_point", I8, &grid);
    }
    let description = json!({ "_type": "Int8Tensor", "_data": { "block_size": [1, w.group] } });
    w.file.metadata.insert(format!("{}.weight", w.module), description.to_string().into());
}
