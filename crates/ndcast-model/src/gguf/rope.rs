//! Rotary embeddings: their keys, and the tensors of factors that some kinds have.

use std::f64::consts::TAU;

use serde_json::{Value, json};

use super::families::Layers;
use super::settings::{Setting, Settings};
use super::transformer::{Transformer, positive};
use crate::error::{Error, Result};

/// A factor that stops a pair of dimensions from turning at all.
pub(super) const STILL: f32 = 1e30;

impl Transformer {
    /// Whether layers with a sliding window have rotary settings of their own.
    fn has_two_ropes(&self) -> bool {
        matches!(self.architecture(), "gemma3" | "gemma4")
    }

    /// The settings for the layers of full attention or for the others, from the config of any version
    /// of transformers.
    pub(super) fn rope_parameters(&self, is_full: bool) -> Value {
        let of_kind = |key: &str| match (self.has_two_ropes(), is_full) {
            (false, _) => self.get(key),
            (true, true) => &self.get(key)["full_attention"],
            (true, false) => &self.get(key)["sliding_attention"],
        };
        let older = Some(self.get("rope_scaling")).filter(|_| is_full);
        let stated = older
            .into_iter()
            .chain([of_kind("rope_parameters"), of_kind("default_rope")])
            .find(|it| it.is_object());
        let mut rope = stated.cloned().unwrap_or_else(|| json!({}));
        let is_default =
            !(older.is_some_and(Value::is_object) || of_kind("rope_parameters").is_object());
        for (key, outer) in [
            ("rope_theta", if is_full { "rope_theta" } else { "rope_local_base_freq" }),
            ("partial_rotary_factor", "partial_rotary_factor"),
        ] {
            let own = if is_default { &Value::Null } else { &rope[key] };
            let choices = [
                own,
                &of_kind("rope_parameters")[key],
                self.get(outer),
                &of_kind("default_rope")[key],
            ];
            let first = choices.into_iter().find(|it| !it.is_null()).cloned();
            rope[key] = first.unwrap_or_default();
        }
        let kind = match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
            // It changes only past the context length.
            "dynamic" | "mrope" => "default",
            "su" | "yarn" if self.architecture() == "phi3" => "longrope",
            kind => kind,
        };
        rope["rope_type"] = Value::from(kind);
        rope
    }

    /// How many dimensions of a head turn.
    fn rotated(&self, rope: &Value) -> Result<usize> {
        let (head, share) =
            (self.count("head_dim")?, positive(&rope["partial_rotary_factor"]).unwrap_or(1.0));
        let rotated = (head as f64 * share) as usize;
        let may_be_partial = self.architecture() == "phi3" || self.family.layers == Layers::Hybrid;
        match rotated {
            _ if rope["rope_type"] == "proportional" => Ok(head),
            2.. if rotated.is_multiple_of(2)
                && (rotated == head || may_be_partial && rotated < head) =>
            {
                Ok(rotated)
            }
            _ => Err(self.differs(format_args!("{rotated} of a head's {head} dimensions turn"))),
        }
    }

    /// The context length that the model had before it was stretched.
    fn original_context(&self, rope: &Value) -> Result<f64> {
        const KEY: &str = "original_max_position_embeddings";
        let outer = positive(self.get(KEY)).filter(|_| self.architecture() == "phi3");
        outer.or(positive(&rope[KEY])).map_or_else(|| self.real("max_position_embeddings"), Ok)
    }

    pub(super) fn add_rope(&self, own: &mut Settings<'_>, notes: &mut Vec<String>) -> Result<()> {
        let rope = self.rope_parameters(true);
        let kind = rope["rope_type"].as_str().unwrap_or_default();
        if kind != "default" && !self.family.ropes.contains(&kind) {
            return Err(self.differs(format_args!("it has no rotary embedding of type {kind:?}")));
        }
        own.set("rope.dimension_count", Setting::count(self.rotated(&rope)?));
        own.set("rope.freq_base", Setting::Real(number(&rope, "rope_theta")? as f32));
        if self.has_two_ropes() {
            let sliding = self.rope_parameters(false);
            if sliding["rope_type"] != "default" {
                return Err(self.differs(
                    "it does not scale the rotary embedding of layers with a sliding window",
                ));
            }
            self.rotated(&sliding)?;
            own.set("rope.freq_base_swa", Setting::Real(number(&sliding, "rope_theta")? as f32));
        }

        let original = self.original_context(&rope)?;
        let factor =
            positive(&rope["factor"]).unwrap_or(self.real("max_position_embeddings")? / original);
        if matches!(kind, "linear" | "yarn") {
            own.set("rope.scaling.type", Setting::text(kind));
            own.set("rope.scaling.factor", Setting::Real(factor as f32));
        }
        if kind == "yarn" || self.architecture() == "phi3" {
            own.set("rope.scaling.original_context_length", Setting::count(original as usize));
        }
        let stated = positive(&rope["attention_factor"]);
        let attention_factor = match kind {
            "yarn" => {
                self.check_yarn(&rope, notes)?;
                // llama.cpp applies the usual one too.
                stated.map(|stated| stated / (1.0 + 0.1 * factor.max(1.0).ln()))
            }
            "longrope" => stated.or(Some((1.0 + factor.max(1.0).ln() / original.ln()).sqrt())),
            _ => None,
        };
        attention_factor
            .into_iter()
            .for_each(|it| own.set("rope.scaling.attn_factor", Setting::Real(it as f32)));
        Ok(())
    }

    fn check_yarn(&self, rope: &Value, notes: &mut Vec<String>) -> Result<()> {
        for (key, built_in) in [("beta_fast", 32.0), ("beta_slow", 1.0)] {
            if positive(&rope[key]).is_some_and(|it| it != built_in) {
                return Err(self.differs(format_args!("its {key} is always {built_in}")));
            }
        }
        if positive(&rope["mscale"]).and(positive(&rope["mscale_all_dim"])).is_some()
            && rope["attention_factor"].is_null()
        {
            return Err(self.differs("it has no mscale_all_dim"));
        }
        match rope["truncate"].as_bool() {
            // Every gpt-oss has this, and llama.cpp runs them all so.
            Some(false) if self.architecture() == "gpt-oss" => {
                notes.push("llama.cpp rounds the ends of YaRN's ramp, as it does for any gpt-oss, and transformers does not".to_owned());
                Ok(())
            }
            Some(false) => Err(self.differs("it always truncates YaRN's ramp")),
            _ => Ok(()),
        }
    }

    /// The tensors of factors by which llama.cpp divides the frequencies, and their names.
    pub(super) fn rope_factors(&self) -> Result<Vec<(&'static str, Vec<f32>)>> {
        let rope = self.rope_parameters(true);
        let pairs = self.rotated(&rope)? / 2;
        Ok(match rope["rope_type"].as_str().unwrap_or_default() {
            "llama3" => {
                let [theta, factor, low, high] =
                    ["rope_theta", "factor", "low_freq_factor", "high_freq_factor"]
                        .map(|key| number(&rope, key));
                let ramp = Ramp {
                    theta: theta?,
                    factor: factor?,
                    low: low?,
                    high: high?,
                    context: self.original_context(&rope)?,
                };
                vec![("rope_freqs.weight", ramp.factors(pairs))]
            }
            "longrope" => {
                let factors = |key: &str| {
                    let factors: Option<Vec<_>> = rope[key]
                        .as_array()
                        .and_then(|all| all.iter().map(|it| Some(positive(it)? as f32)).collect());
                    factors.filter(|all| all.len() == pairs).ok_or_else(|| {
                        Error::malformed(format_args!(
                            "the config's {key} is not {pairs} numbers above zero"
                        ))
                    })
                };
                vec![
                    ("rope_factors_long.weight", factors("long_factor")?),
                    ("rope_factors_short.weight", factors("short_factor")?),
                ]
            }
            // llama.cpp needs the tensor for Gemma 4, even if every dimension turns.
            kind if self.family.layers == Layers::Listed => {
                let (pairs, is_partial) =
                    (self.count("full_head_dim")? / 2, kind == "proportional");
                let turning =
                    positive(&rope["partial_rotary_factor"]).filter(|_| is_partial).unwrap_or(1.0)
                        * pairs as f64;
                let factor = positive(&rope["factor"]).filter(|_| is_partial).unwrap_or(1.0) as f32;
                vec![(
                    "rope_freqs.weight",
                    (0..pairs)
                        .map(|at| if at < turning as usize { factor } else { STILL })
                        .collect(),
                )]
            }
            _ => Vec::new(),
        })
    }
}

fn number(rope: &Value, key: &str) -> Result<f64> {
    positive(&rope[key]).ok_or_else(|| {
        Error::malformed(format_args!("the config's {key} is not a number above zero"))
    })
}

/// Llama 3's scaling, which slows the long waves and leaves the short ones.
pub(super) struct Ramp {
    pub(super) theta: f64,
    pub(super) factor: f64,
    /// The ramp runs between the waves of which so many fit in the context.
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) context: f64,
}

impl Ramp {
    pub(super) fn factors(&self, pairs: usize) -> Vec<f32> {
        let factor = |pair: usize| {
            let waves = self.context / (TAU * self.theta.powf(pair as f64 / pairs as f64));
            let kept = if waves >= self.high {
                1.0
            } else {
                ((waves - self.low) / (self.high - self.low)).max(0.0)
            };
            (1.0 / ((1.0 - kept) / self.factor + kept)) as f32
        };
        (0..pairs).map(factor).collect()
    }
}
