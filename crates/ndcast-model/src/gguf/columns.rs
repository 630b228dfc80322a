//! Where the columns of a folder's matrices are in a GGUF file, and so in its importance matrix.

use super::families::{Change, HEAD, Row};
use super::tensors::{HEAD_PREFIXES, PREFIXES};
use super::transformer::Transformer;
use crate::error::Result;
use crate::scheme::place_in_stack;

/// The columns of one of a folder's matrices, as llama.cpp has them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Columns {
    /// The name of the GGUF tensor.
    pub tensor: String,
    /// How many matrices that has: one, or one for each expert.
    pub matrices: usize,
    /// Which of those it is.
    pub matrix: usize,
    /// The folder counts the columns as `[a, b, inner]`, and llama.cpp as `[b, a, inner]`.
    regrouping: Option<[usize; 3]>,
}

impl Columns {
    /// Puts a number for each of llama.cpp's columns in the order of the folder's. It gives `None` if
    /// the config says that there are more columns, or fewer.
    pub fn in_folder_order(&self, numbers: Vec<f32>) -> Option<Vec<f32>> {
        let Some([a, b, inner]) = self.regrouping else { return Some(numbers) };
        let run = |at: usize| &numbers[(at % b * a + at / b) * inner..][..inner];
        (numbers.len() == a * b * inner).then(|| (0..a * b).flat_map(run).copied().collect())
    }
}

impl Transformer {
    /// Where the columns of the matrix with this name are, if it is one of the text model's. An expert's
    /// matrix that was cut out of a stack has [the name that a stack gives it](crate::scheme::Stack::name_of).
    ///
    /// # Errors
    /// If the config lacks a size.
    pub fn columns(&self, name: &str) -> Result<Option<Columns>> {
        let whole = |tensor| Columns { tensor, matrices: 1, matrix: 0, regrouping: None };
        if HEAD_PREFIXES.iter().any(|prefix| name.strip_prefix(prefix) == Some(HEAD.folder)) {
            return Ok(Some(whole(HEAD.gguf.to_owned())));
        }
        let names = PREFIXES.iter().filter_map(|prefix| name.strip_prefix(prefix));
        let outer = |name| self.family.outer.iter().find(|row| row.folder == name);
        if let Some(row) = names.clone().find_map(outer) {
            return Ok(Some(whole(row.gguf.to_owned())));
        }

        let in_layer = names.filter_map(|name| name.strip_prefix("layers.")?.split_once('.'));
        let mut in_layer = in_layer.filter_map(|(layer, name)| {
            Some((layer.parse().ok().filter(|&it: &usize| it < self.is_full.len())?, name))
        });
        let Some((layer, name)) = in_layer.next() else { return Ok(None) };
        let mut rows = self.family.inner.iter().copied().flatten();
        let Some((row, expert)) = rows.find_map(|row| Some((row, place_in(row, name)?))) else {
            return Ok(None);
        };
        let mut columns = whole(format!("blk.{layer}.{}", row.gguf));
        if let Some(expert) = expert {
            (columns.matrix, columns.matrices) = (expert, self.size("experts", layer)?);
        }
        if let [change @ Change::Tile(1, _)] = *row.changes {
            let [_, a, b, inner] =
                self.regrouping(change, &self.shapes(row, layer)?[0], layer)?.counts;
            columns.regrouping = Some([a, b, inner]);
        }
        Ok((columns.matrix < columns.matrices).then_some(columns))
    }
}

/// Whether the matrix with this name in a layer is in the row's tensor, and then as which expert.
fn place_in(row: &Row, name: &str) -> Option<Option<usize>> {
    if row.folder == name {
        return Some(None);
    }
    let number = |(before, after)| name.strip_prefix(before)?.strip_suffix(after)?.parse().ok();
    if let Some(expert) = row.folder.split_once("{}").and_then(number) {
        return Some(Some(expert));
    }
    let (stack, place, count) = place_in_stack(name)?;
    let is_own = match *row.changes {
        [Change::Experts(own, half)] => own == stack && half.unwrap_or(0) == place % count,
        _ => row.folder == stack,
    };
    is_own.then_some(Some(place / count))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn place(config: &Value, name: &str) -> Option<(String, usize, usize)> {
        let columns = Transformer::from_config(config).unwrap().columns(name).unwrap();
        columns.map(|it| (it.tensor, it.matrix, it.matrices))
    }

    /// The names are those in the files of llama.cpp's converter.
    #[test]
    fn matrices_are_found_under_llama_cpps_names() {
        let llama = json!({"model_type": "llama", "num_hidden_layers": 4});
        let mixtral = json!({"model_type": "mixtral", "num_local_experts": 8});
        let gemma = json!({"model_type": "gemma3", "text_config": {}});
        #[rustfmt::skip]
        let cases = [
            (&llama, "model.layers.3.self_attn.o_proj", Some(("blk.3.attn_output", 0, 1))),
            (&llama, "lm_head", Some(("output", 0, 1))),
            (&llama, "model.layers.4.self_attn.o_proj", None),
            (&llama, "model.layers.3.adapter", None),
            (&mixtral, "model.layers.1.block_sparse_moe.experts.5.w3", Some(("blk.1.ffn_up_exps", 5, 8))),
            (&mixtral, "model.layers.1.mlp.experts.6.up_proj", Some(("blk.1.ffn_up_exps", 6, 8))),
            (&mixtral, "model.layers.1.mlp.experts.7.down_proj", Some(("blk.1.ffn_down_exps", 7, 8))),
            (&mixtral, "model.layers.1.mlp.experts.8.down_proj", None),
            (&gemma, "language_model.model.layers.0.mlp.gate_proj", Some(("blk.0.ffn_gate", 0, 1))),
            (&gemma, "vision_tower.encoder.layers.0.self_attn.q_proj", None),
        ];
        for (config, name, expected) in cases {
            let expected = expected.map(|(name, at, of)| (format!("{name}.weight"), at, of));
            assert_eq!(place(config, &format!("{name}.weight")), expected, "{name}");
        }
    }

    /// With two key heads, llama.cpp has the six value heads in the order 0, 3, 1, 4, 2, 5.
    #[test]
    fn the_value_heads_of_linear_attention_are_put_back_in_order() {
        let config = json!({
            "model_type": "qwen3_5_text",
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 6,
            "linear_key_head_dim": 2,
            "linear_value_head_dim": 2,
        });
        let model = Transformer::from_config(&config).unwrap();
        let columns = model.columns("model.layers.0.linear_attn.out_proj.weight").unwrap().unwrap();
        let heads = |heads: [f32; 6]| heads.map(|it| [it, it + 0.5]).concat();
        assert_eq!(
            columns.in_folder_order(heads([0.0, 3.0, 1.0, 4.0, 2.0, 5.0])),
            Some(heads([0.0, 1.0, 2.0, 3.0, 4.0, 5.0]))
        );
        assert_eq!(columns.in_folder_order(vec![0.0; 8]), None);
    }
}
