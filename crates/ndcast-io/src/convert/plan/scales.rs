//! Quantised weights and their scales, which mean nothing apart.

use std::path::Path;

use ndcast_dtype::DType;

use super::Input;
use super::planner::Planner;
use super::select::{Choice, is_weight_float};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};

use crate::index::{Entry, QuantizedWeight};
use crate::warning::listed;

impl<'a> Planner<'a, '_> {
    /// The entries to consider, and what becomes of each. A quantised weight is decoded into one, or
    /// else all its entries keep their bits.
    pub(super) fn choose(
        &mut self,
        checkpoint: &'a Checkpoint<'a>,
    ) -> Result<Vec<(&'a Entry, Choice)>> {
        let (entries, quantized) = (checkpoint.entries(), checkpoint.quantized());
        let choose =
            |entry: &'a Entry| Some((entry, self.selection.choose(checkpoint, entry, None)));
        let mut choices: Vec<_> = entries.iter().map(choose).collect();
        let mut kept = Vec::new();
        for weight in &quantized.weights {
            let codes = &entries[weight.members[0].0];
            // No format that is written can hold GGUF's blocks as they are.
            let is_decoded = self.options.dequantize
                && (weight.is_in_blocks()
                    || !self.selection.names(&self.selection.keep, &weight.entry));
            if weight.is_unknown() && self.selection.singles_out(checkpoint, codes) {
                continue;
            } else if is_decoded {
                weight.members.iter().for_each(|&(position, _)| choices[position] = None);
                choices[weight.members[0].0] =
                    Some((&weight.entry, self.selection.choose(checkpoint, &weight.entry, None)));
            } else if !weight.is_in_blocks() && self.protect(checkpoint, weight, &mut choices)? {
                kept.push(weight);
            }
            weight.extras.iter().for_each(|&position| keep_bits(&mut choices[position]));
        }
        for &position in &quantized.loose {
            keep_bits(&mut choices[position]);
            choices[position].take_if(|_| self.options.dequantize && kept.is_empty());
        }
        self.drop_what_is_not_the_model(checkpoint, &mut choices);

        let is_member = quantized.membership(entries.len());
        let others = choices.iter().zip(is_member).filter(|(_, is_member)| !is_member);
        let others: Vec<_> = others
            .filter_map(|(choice, _)| *choice)
            .filter(|&(_, choice)| choice != Choice::Drop)
            .collect();
        if self.options.dequantize {
            checkpoint.check_no_strays(others.iter().map(|&(entry, _)| entry))?;
        }
        self.check_no_scales_elsewhere(checkpoint, &others)?;
        self.still_quantized = kept;
        self.tell_of_kept()?;
        if let Some(scale) = self.stray_scale.take() {
            self.warn(format_args!("scales such as {scale:?} are written without their weights"));
        }
        Ok(choices.into_iter().flatten().collect())
    }

    /// Drops what lies outside a training checkpoint's network, and a whole model's tied copies.
    fn drop_what_is_not_the_model(
        &mut self,
        checkpoint: &Checkpoint<'_>,
        choices: &mut [Option<(&'a Entry, Choice)>],
    ) {
        let is_as_saved =
            self.options.only.is_empty() && self.options.drop.is_empty() && self.renames.is_empty();
        let is_loaded = matches!(self.input, Input::Model(_)) && is_as_saved;
        let tied = if is_loaded { checkpoint.tied_copies() } else { Default::default() };
        for (position, chosen) in choices.iter_mut().enumerate() {
            if let Some((entry, choice)) = chosen
                && (!self.selection.network.entries.contains(&position)
                    || tied.contains(entry.key()))
            {
                *choice = Choice::Drop;
            }
        }
        if !tied.is_empty() {
            let mut tied = Vec::from_iter(tied);
            tied.sort_unstable();
            self.note(format_args!(
                "tied weights are written once, so not as {}",
                listed(&tied, 4)
            ));
        }
    }

    /// Takes a weight's entries out of the cast, and says whether its codes are written.
    fn protect(
        &mut self,
        checkpoint: &'a Checkpoint<'a>,
        weight: &QuantizedWeight,
        choices: &mut [Option<(&'a Entry, Choice)>],
    ) -> Result<bool> {
        let members: Vec<_> = weight
            .members
            .iter()
            .map(|&(position, _)| (position, &checkpoint.entries()[position]))
            .collect();
        let codes = members[0].1;
        // Globs may name all of a packed weight's tensors by its decoded name.
        let alias = Some(weight.name()).filter(|&name| name != codes.key());
        let choice = |entry| self.selection.choose(checkpoint, entry, alias);
        let refusal =
            |fault: String| Err(Error::new(ErrorKind::Scale, fault).in_tensor(codes.key()));
        let dropped =
            members.iter().map(|&(_, entry)| entry).find(|&entry| choice(entry) == Choice::Drop);
        let written =
            members.iter().map(|&(_, entry)| entry).find(|&entry| choice(entry) != Choice::Drop);
        let is_transposed = |entry| {
            self.selection.transpose.matches_entry(entry)
                || self.selection.transpose.matches(weight.name())
        };

        let is_named = self.options.quantize.is_none() && self.selection.cast.matches_entry(codes);
        match (choice(codes), dropped, written) {
            (Choice::Cast(to), ..) if Some(to) != codes.dtype() && weight.has_plain_name() => {
                return refusal(match weight.undecodable() {
                    Some(reason) => {
                        let keys = listed(&Vec::from_iter(weight.keys()), 4);
                        format!("cannot become {to}: it is quantised, in {keys}, and {reason}")
                    }
                    None => format!(
                        "cannot become {to}: a cast would not apply its scale {:?}, and --dequantize does",
                        members[1].1.key()
                    ),
                });
            }
            (Choice::Cast(to), ..) if is_named && Some(to) != codes.dtype() => {
                return refusal(format!(
                    "cannot become {to}: it holds packed codes, which --dequantize decodes"
                ));
            }
            // Scales under their usual names may be picked out to be looked at.
            (Choice::Drop, _, Some(written)) if weight.has_plain_name() => {
                for &(position, entry) in &members {
                    let is_dropped = choice(entry) == Choice::Drop;
                    choices[position] =
                        Some((entry, if is_dropped { Choice::Drop } else { Choice::Keep }));
                }
                self.stray_scale.get_or_insert(written.key());
                return Ok(false);
            }
            (Choice::Drop, _, Some(written)) => {
                let key = written.key();
                return refusal(format!(
                    "cannot be left out while {key:?} is written, which means nothing without it"
                ));
            }
            (_, Some(dropped), Some(_)) => {
                return refusal(format!(
                    "cannot be written without its scale or other part {:?}",
                    dropped.key()
                ));
            }
            (_, _, Some(_)) if members.iter().any(|&(_, entry)| is_transposed(entry)) => {
                return refusal("cannot be transposed while it is quantised".to_owned());
            }
            _ => {}
        }
        for &(position, entry) in &members {
            choices[position] =
                Some((entry, if written.is_some() { Choice::Keep } else { Choice::Drop }));
        }
        Ok(written.is_some())
    }

    fn tell_of_kept(&mut self) -> Result<()> {
        let Some(first) = self.still_quantized.first().copied() else { return Ok(()) };
        let refusal = |fault| Err(Error::new(ErrorKind::Scale, fault).in_tensor(first.name()));
        if self.options.dequantize && matches!(self.input, Input::Model(_)) {
            return refusal(
                "cannot stay quantised in a model whose config will say that nothing is",
            );
        }
        if self.options.quantize.is_some() {
            return refusal(
                "it is quantised already; --dequantize with --quantize goes from one scheme to another",
            );
        }
        if self.options.to.is_some() || self.options.dequantize {
            let count = self.still_quantized.len();
            let weights = if count == 1 { "weight is" } else { "weights are" };
            self.note(format_args!(
                "{count} {weights} still quantised: codes and scales keep their bits, unless --dequantize decodes them"
            ));
        }
        Ok(())
    }

    /// One shard cannot show whether the others hold the scales of its narrow floats.
    fn check_no_scales_elsewhere(
        &self,
        checkpoint: &Checkpoint<'_>,
        others: &[(&Entry, Choice)],
    ) -> Result<()> {
        let name =
            checkpoint.path().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let is_shard = name.contains("-of-") && !name.contains("-of-00001.");
        let is_narrow = |dtype: DType| dtype.bits() <= 8 && is_weight_float(dtype);
        let is_widened = |&&(entry, choice): &&(&Entry, Choice)| {
            let changes =
                |from| self.options.dequantize || matches!(choice, Choice::Cast(to) if to != from);
            entry.dtype().is_some_and(|from| is_narrow(from) && changes(from))
                && !self.selection.singles_out(checkpoint, entry)
        };
        match others.iter().find(is_widened).filter(|_| is_shard) {
            Some((entry, _)) => {
                let message = "it may have a scale in another shard, which a cast would not apply; \
                               convert the whole checkpoint, by its folder or its index";
                Err(Error::new(ErrorKind::Incomplete, message).in_tensor(entry.key()))
            }
            None => Ok(()),
        }
    }
}

fn keep_bits(chosen: &mut Option<(&Entry, Choice)>) {
    if let Some((_, choice @ Choice::Cast(_))) = chosen {
        *choice = Choice::Keep;
    }
}
