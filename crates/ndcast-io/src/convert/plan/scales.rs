//! Quantised weights and their scales, which mean nothing apart.

use std::collections::HashMap;

use super::Input;
use super::planner::Planner;
use super::select::{Choice, is_weight_float};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::index::{Entry, QuantizedWeight};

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
            // No format that is written can hold GGUF's blocks as they are.
            let is_alone = weight.members.len() == 1;
            if self.options.dequantize && (is_alone || !self.selection.keep.matches(weight.name()))
            {
                weight.members.iter().for_each(|&(position, _)| choices[position] = None);
                choices[weight.members[0].0] =
                    Some((&weight.entry, self.selection.choose(checkpoint, &weight.entry, None)));
            } else if !is_alone && self.protect(checkpoint, weight, &mut choices)? {
                kept.push(weight);
            }
        }
        for &position in &quantized.loose {
            if self.options.dequantize && kept.is_empty() {
                choices[position] = None;
            } else if let Some((_, choice @ Choice::Cast(_))) = &mut choices[position] {
                *choice = Choice::Keep;
            }
        }

        let is_member = quantized.membership(entries.len());
        let others = choices.iter().zip(is_member).filter(|(_, is_member)| !is_member);
        let others: Vec<_> = others
            .filter_map(|(choice, _)| *choice)
            .filter(|&(_, choice)| choice != Choice::Drop)
            .collect();
        if self.options.dequantize {
            checkpoint.check_no_strays(others.iter().map(|&(entry, _)| entry))?;
        }
        self.warn_of_unexplained_scales(checkpoint, &others);
        self.tell_of_kept(&kept)?;
        if let Some(scale) = self.stray_scale.take() {
            self.warn(format_args!("scales such as {scale:?} are written without their weights"));
        }
        Ok(choices.into_iter().flatten().collect())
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
        let (codes, scale) = (members[0].1, members[1].1);
        // A name that no entry has stands for them all.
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
                let key = scale.key();
                return refusal(format!(
                    "cannot become {to}: a cast would not apply its scale {key:?}, and --dequantize does"
                ));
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

    fn tell_of_kept(&mut self, kept: &[&QuantizedWeight]) -> Result<()> {
        let Some(first) = kept.first() else { return Ok(()) };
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
        self.keeps_quantized = true;
        let (count, scale) = (kept.len(), &first.members[1].1);
        if self.options.to.is_some() || self.options.dequantize {
            let weights = if count == 1 { "weight is" } else { "weights are" };
            self.warn(format_args!(
                "{count} {weights} still quantised: codes and scales such as {scale:?} keep their bits, unless --dequantize decodes them"
            ));
        }
        if !self.renames.is_empty() {
            self.warn(format_args!(
                "a loader finds a quantised weight's scales by name, so {:?} and {scale:?} must be renamed alike",
                first.members[0].1
            ));
        }
        Ok(())
    }

    /// New conventions keep appearing, and one shard cannot show what the others hold.
    fn warn_of_unexplained_scales(
        &mut self,
        checkpoint: &Checkpoint<'_>,
        others: &[(&Entry, Choice)],
    ) {
        let module = |entry: &'_ Entry| {
            entry.key().rsplit_once('.').map_or("", |(module, _)| module).to_owned()
        };
        let is_widened = |&&(entry, choice): &&(&Entry, Choice)| {
            let changes =
                |from| is_weight_float(from) && matches!(choice, Choice::Cast(to) if to != from);
            entry.dtype().is_some_and(|from| from.bits() <= 8 && changes(from))
        };
        let mut widened = others.iter().filter(is_widened).map(|&(entry, _)| entry).peekable();
        let Some(&first) = widened.peek() else { return };

        let mut scales = HashMap::new();
        for entry in checkpoint.entries() {
            let key = entry.key().to_ascii_lowercase();
            let leaf = key.rsplit('.').next().unwrap_or_default();
            if ["scal", "amax", "absmax"].iter().any(|word| leaf.contains(word)) {
                scales.entry(module(entry)).or_insert(entry);
            }
        }
        let beside = |entry: &Entry| {
            scales.get(entry.key()).or(scales.get(&module(entry))).map(|scale| scale.key())
        };
        let found = widened.find_map(|entry| {
            Some((entry.key(), beside(entry).filter(|&key| key != entry.key())?))
        });
        let is_shard = checkpoint.shards().is_empty()
            && checkpoint
                .path()
                .and_then(|path| path.file_name())
                .is_some_and(|name| name.to_string_lossy().contains("-of-"));
        if let Some((weight, scale)) = found {
            self.warn(format_args!("{scale:?} may be a scale of {weight:?} by a convention that is not known; the cast does not apply it"));
        } else if is_shard {
            self.warn(format_args!(
                "{:?} may have a scale in another shard, which the cast would not apply; \
                 convert the whole checkpoint by its index",
                first.key()
            ));
        }
    }
}
