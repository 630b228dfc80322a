//! The rotary settings of a config, from keys and from tensors of factors.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::keys::{Keys, decimal};
use crate::error::{Error, Result};
use crate::gguf::families::Layers;
use crate::gguf::rope::{Ramp, STILL};

/// The tensors by whose values llama.cpp divides the rotary frequencies: always, in a short context, and in a long one.
pub const ROPE_TENSORS: [&str; 3] =
    ["rope_freqs.weight", "rope_factors_short.weight", "rope_factors_long.weight"];

/// What llama.cpp does to the frequencies of the layers of full attention.
struct Rope<'r> {
    theta: f64,
    is_yarn: bool,
    /// By how much positions are squeezed.
    factor: f64,
    attention_factor: f64,
    context: usize,
    original_context: usize,
    /// Those for a short context and for a long one.
    divisors: Option<[&'r [f32]; 2]>,
}

/// Types that transformers 4 has get its spelling, which transformers 5 reads too.
pub(super) fn add(
    config: &mut Value,
    keys: &Keys<'_>,
    factors: &HashMap<&str, Vec<f32>>,
) -> Result<()> {
    let family = keys.family;
    let head =
        config.get("global_head_dim").unwrap_or(&config["head_dim"]).as_u64().unwrap_or(0) as usize;
    let rotated = keys.count("rope.dimension_count").unwrap_or(head);
    let may_be_partial = family.architecture == "phi3" || family.layers == Layers::Hybrid;
    let turns_all_of_sliding =
        keys.count("rope.dimension_count_swa").is_none_or(|it| config["head_dim"] == it);
    if rotated > head || (rotated < head && !may_be_partial) || !turns_all_of_sliding {
        return Err(keys.differs("every dimension of its heads turns"));
    }
    // transformers rounds the product down.
    let share = rotated as f64 / head as f64;
    let share = if (share * head as f64) < rotated as f64 { share.next_up() } else { share };

    let rope = Rope::new(keys, factors, rotated / 2)?;
    let sliding_theta = keys.real("rope.freq_base_swa").unwrap_or(rope.theta);
    if family.layers == Layers::Listed {
        let mut full =
            rope.proportional().ok_or_else(|| keys.differs("its rotary factors follow no rule"))?;
        full["rope_theta"] = rope.theta.into();
        config["rope_parameters"] = json!({"full_attention": full, "sliding_attention": {"rope_type": "default", "rope_theta": sliding_theta}});
        return Ok(());
    }
    let mut scaling = rope
        .scaling()
        .ok_or_else(|| keys.differs("it cannot have YaRN and rotary factors at once"))?;
    match family.architecture {
        "qwen35" | "qwen35moe" => {
            let sections = keys.get("rope.dimension_sections");
            scaling["rope_type"] = scaling["rope_type"].as_str().unwrap_or("default").into();
            (scaling["rope_theta"], scaling["partial_rotary_factor"]) =
                (rope.theta.into(), share.into());
            (scaling["mrope_section"], scaling["mrope_interleaved"]) =
                (json!([sections[0], sections[1], sections[2]]), true.into());
            config["rope_parameters"] = scaling;
            return Ok(());
        }
        "phi3" => {
            config["partial_rotary_factor"] = share.into();
            config["original_max_position_embeddings"] = rope.original_context.into();
            scaling = rope.for_phi3(scaling).ok_or_else(|| {
                keys.differs("it scales positions only by a factor for each frequency")
            })?;
        }
        "gemma3" => config["rope_local_base_freq"] = sliding_theta.into(),
        _ if family.layers != Layers::Full && sliding_theta.total_cmp(&rope.theta).is_ne() => {
            return Err(keys.differs("all its layers have one rotary base"));
        }
        "gpt-oss" if scaling.is_null() => scaling = json!({"rope_type": "default"}),
        "gpt-oss" if rope.is_yarn => scaling["truncate"] = true.into(),
        _ => {}
    }
    (config["rope_theta"], config["rope_scaling"]) = (rope.theta.into(), scaling);
    Ok(())
}

impl<'r> Rope<'r> {
    fn new(keys: &Keys<'_>, factors: &'r HashMap<&str, Vec<f32>>, pairs: usize) -> Result<Self> {
        if let Some((name, _)) = factors.iter().find(|(_, all)| {
            all.len() != pairs || !all.iter().all(|it| it.is_normal() && *it > 0.0)
        }) {
            return Err(Error::malformed(format_args!("it is not {pairs} numbers above zero"))
                .in_tensor(name));
        }
        let kind = keys.get("rope.scaling.type");
        let factor = keys
            .real("rope.scaling.factor")
            .or(keys.real("rope.scale_linear"))
            .filter(|_| kind != "none");
        let [always, short, long] = ROPE_TENSORS.map(|name| factors.get(name).map(Vec::as_slice));
        let context = keys.count("context_length").unwrap_or(1);
        Ok(Self {
            theta: keys.real("rope.freq_base").unwrap_or(10_000.0),
            is_yarn: kind == "yarn",
            factor: factor.unwrap_or(1.0),
            attention_factor: keys.real("rope.scaling.attn_factor").unwrap_or(1.0),
            context,
            original_context: keys.count("rope.scaling.original_context_length").unwrap_or(context),
            divisors: always.or(short).zip(always.or(long)).map(Into::into),
        })
    }

    /// The config's `rope_scaling`, which may be null; or none if no type will do.
    fn scaling(&self) -> Option<Value> {
        let (is_unscaled, is_plain) =
            (is_near(self.factor, 1.0), is_near(self.attention_factor, 1.0));
        Some(match self.divisors {
            None if self.is_yarn => {
                let mut scaling = json!({"rope_type": "yarn", "factor": self.factor, "original_max_position_embeddings": self.original_context});
                if !is_plain {
                    scaling["attention_factor"] =
                        (self.attention_factor * (1.0 + 0.1 * self.factor.max(1.0).ln())).into();
                }
                scaling
            }
            None if is_plain && is_unscaled => Value::Null,
            None if is_plain => json!({"rope_type": "linear", "factor": self.factor}),
            Some([short, long]) if !self.is_yarn => {
                let each =
                    |all: &[f32]| Vec::from_iter(all.iter().map(|&it| decimal(it) * self.factor));
                // Any factors can be given one by one.
                self.llama3(short).filter(|_| is_plain && is_unscaled && short == long).unwrap_or_else(|| {
                    json!({
                        "rope_type": "longrope", "short_factor": each(short), "long_factor": each(long),
                        "factor": self.context as f64 / self.original_context as f64,
                        "original_max_position_embeddings": self.original_context, "attention_factor": self.attention_factor,
                    })
                })
            }
            _ => return None,
        })
    }

    /// The settings of Llama 3.1 and later, if they give these factors.
    fn llama3(&self, divisors: &[f32]) -> Option<Value> {
        let ramp = Ramp {
            theta: self.theta,
            factor: decimal(*divisors.last()?),
            low: 1.0,
            high: 4.0,
            context: 8192.0,
        };
        let fits = ramp
            .factors(divisors.len())
            .iter()
            .zip(divisors)
            .all(|(&a, &b)| is_near(a.into(), b.into()));
        (fits && self.context > 8192).then(|| {
            json!({
                "rope_type": "llama3", "factor": ramp.factor, "low_freq_factor": ramp.low, "high_freq_factor": ramp.high,
                "original_max_position_embeddings": 8192,
            })
        })
    }

    /// transformers 4 takes three keys for Phi-3, and works out the rest.
    fn for_phi3(&self, scaling: Value) -> Option<Value> {
        if scaling["rope_type"] != "longrope" {
            return scaling.is_null().then_some(scaling);
        }
        let mut own = json!({"type": "longrope", "short_factor": scaling["short_factor"], "long_factor": scaling["long_factor"]});
        let original = self.original_context as f64;
        if !is_near(
            self.attention_factor,
            (1.0 + (self.context as f64 / original).max(1.0).ln() / original.ln()).sqrt(),
        ) {
            own["attention_factor"] = self.attention_factor.into();
        }
        Some(own)
    }

    /// In Gemma 4, the first pairs turn and the rest are still.
    fn proportional(&self) -> Option<Value> {
        let [divisors, _] = self.divisors.filter(|_| {
            !self.is_yarn && is_near(self.factor, 1.0) && is_near(self.attention_factor, 1.0)
        })?;
        let turning =
            divisors.iter().take_while(|&&it| is_near(it.into(), divisors[0].into())).count();
        let mut rope = json!({"rope_type": "proportional", "partial_rotary_factor": turning as f64 / divisors.len() as f64});
        if !is_near((*divisors.first()?).into(), 1.0) {
            rope["factor"] = decimal(divisors[0]).into();
        }
        divisors[turning..].iter().all(|&it| it >= STILL / 2.0).then_some(rope)
    }
}

/// Whether two numbers differ by no more than `f32` arithmetic explains.
fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-5 * b
}
