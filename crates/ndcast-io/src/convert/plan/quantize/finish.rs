//! What is settled once all of a checkpoint's steps are known: shared scales, checks and the config.

use std::collections::{BTreeMap, HashMap};

use super::super::planner::Planner;
use super::super::step::{Operation, Step};
use super::Quantizer;
use super::layers::{self, Reason};
use crate::convert::scheme::Scheme;
use crate::error::{Error, ErrorKind, Result};
use crate::index::quantized::parts_of;
use crate::warning::listed;

/// Servers join these projections into one matrix, so they share NVFP4's global scale.
const FUSED: [&[&str]; 4] = [
    &["q_proj", "k_proj", "v_proj"],
    &["gate_proj", "up_proj"],
    &["w1", "w3"],
    &["q_a_proj", "kv_a_proj_with_mqa"],
];

impl<'a> Planner<'a, '_> {
    /// Describes the weights that the steps from `first` on quantise, and says what was left.
    pub(in crate::convert::plan) fn finish_quantizing(
        &mut self,
        quantizer: Quantizer<'a>,
        first: usize,
    ) -> Result<()> {
        self.check_no_false_parts(first)?;
        let prefix_len = self.selection.network.prefix.len();
        let module =
            |key: &'a str| key[prefix_len..].strip_suffix(".weight").unwrap_or(&key[prefix_len..]);
        let steps = self.steps.iter().enumerate().skip(first);
        let encoded = steps.filter(|(_, step)| matches!(step.operation, Operation::Encode(_)));
        let (positions, quantized): (Vec<_>, Vec<_>) =
            encoded.map(|(at, step)| (at, module(step.source().key()))).unzip();
        if quantizer.layout.scheme == Scheme::Nvfp4 {
            self.share_global_scales(&positions, &quantized);
        }

        let plain_expert = quantizer.left.iter().find(|(_, key)| layers::is_expert(key));
        let is_mixed = quantized.iter().any(|module| layers::is_expert(module));
        let scheme = quantizer.layout.scheme;
        if let Some((reason, key)) = plain_expert
            && quantizer.is_loaded
            && (is_mixed || !layers::loads_experts(scheme).1)
        {
            let message = format!(
                "it is {reason}, and transformers cannot load such a model in {scheme}; fp8-channel can quantise every expert"
            );
            return Err(Error::new(ErrorKind::Scale, message).in_tensor(key));
        }
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        quantizer
            .left
            .iter()
            .for_each(|&(reason, key)| by_reason.entry(reason).or_default().push(key));
        by_reason.remove(&Reason::Unnamed);
        let why: Vec<_> = by_reason
            .iter()
            .map(|(reason, keys)| format!("{} ({reason})", listed(keys, 2)))
            .collect();
        if quantized.is_empty() && self.input.checkpoints().len() == 1 {
            let why: String = why.iter().map(|why| format!("; left: {why}")).collect();
            return Err(Error::new(
                ErrorKind::Scale,
                format_args!("there is no weight to quantise{why}"),
            ));
        }
        if let Some(keys) =
            by_reason.get(&Reason::PartialBlock).filter(|keys| keys.len() > quantized.len())
        {
            let (count, total) = (keys.len(), keys.len() + quantized.len());
            let message = format!(
                "{count} of the {total} weights would be left, as this is: {}",
                Reason::PartialBlock
            );
            return Err(Error::new(ErrorKind::Scale, message).in_tensor(keys[0]));
        }
        if !why.is_empty() {
            self.note(format_args!("not quantised: {}", why.join("; ")));
        }
        let mut left: Vec<_> = quantizer.left.iter().map(|&(_, key)| module(key)).collect();
        // A tied head has no tensor of its own.
        if !left.contains(&"lm_head") && !quantized.contains(&"lm_head") {
            left.push("lm_head");
        }
        self.quantization =
            (!quantized.is_empty()).then(|| quantizer.layout.config(&quantized, &left));
        Ok(())
    }

    /// Refuses a tensor that a reader would take, by its name, for part of a weight that is quantised
    /// by a step from `first` on.
    fn check_no_false_parts(&self, first: usize) -> Result<()> {
        let is_encode = |step: &Step<'_>| matches!(step.operation, Operation::Encode(_));
        let steps = || self.steps.iter().enumerate().skip(first);
        let mut written = HashMap::new();
        for (position, step) in steps() {
            for item in &self.items[step.outputs.clone()] {
                let key = if is_encode(step) { item.name() } else { step.source().key() };
                written.insert(key, (position, item.dtype));
            }
        }
        for (position, step) in steps().filter(|(_, step)| is_encode(step)) {
            let name = step.source().key();
            let parts = parts_of(name, |key| written.get(key).map(|&(_, dtype)| dtype));
            if let Some(key) = parts.iter().find(|key| written[key.as_str()].0 != position) {
                let message = format!("cannot be quantised: {key:?} would be read as part of it");
                return Err(Error::new(ErrorKind::Scale, message).in_tensor(name));
            }
        }
        Ok(())
    }

    fn share_global_scales(&mut self, positions: &[usize], modules: &[&str]) {
        let mut sets = HashMap::<_, Vec<usize>>::new();
        for (&position, module) in positions.iter().zip(modules) {
            let (parent, leaf) = module.rsplit_once('.').unwrap_or(("", module));
            if let Some(set) = FUSED.iter().position(|set| set.contains(&leaf)) {
                sets.entry((parent, set)).or_default().push(position);
            }
        }
        for peers in sets.into_values() {
            for &position in &peers {
                if let Operation::Encode(encode) = &mut self.steps[position].operation {
                    encode.peers.clone_from(&peers);
                }
            }
        }
    }

    pub(in crate::convert::plan) fn check_quantized(&self) -> Result<()> {
        let is_encode = |step: &Step<'_>| matches!(step.operation, Operation::Encode(_));
        if self.options.quantize.is_some() && !self.steps.iter().any(is_encode) {
            let why: String = self.notes.iter().map(|note| format!("; {note}")).collect();
            return Err(Error::new(
                ErrorKind::Scale,
                format_args!("there is no weight to quantise{why}"),
            ));
        }
        Ok(())
    }
}
