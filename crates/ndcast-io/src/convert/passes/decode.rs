//! The first pass: which tensors are written. A quantised weight is decoded into one, or else all its
//! tensors keep their bits, since they mean nothing apart.

use ndcast_dtype::{ByteOrder, DType};
use ndcast_formats::Entry;
use ndcast_model::quantized::QuantizedWeight;

use super::job::Job;
use super::network::check_not_partitioned;
use super::select::{Choice, is_weight_float};
use crate::checkpoint::{Handle, Slot};
use crate::convert::weight::{Storage, Weight};
use crate::error::{Error, ErrorKind, Result};
use crate::warning::{Remarks, Warning, WarningKind, listed};

pub(crate) struct Chosen<'j, 'a> {
    pub(crate) weights: Vec<Weight<'a>>,
    pub(crate) dropped: Vec<Handle<'a>>,
    /// The weights whose codes and scales are among the former.
    pub(crate) still_quantized: Vec<&'j QuantizedWeight>,
}

/// What becomes of the entry at each position, or of the weight in its place. It is absent if the entry
/// goes into a weight.
type Choices = [Option<(Slot, Choice)>];

pub(crate) fn choose<'j, 'a>(job: &Job<'j, 'a>, remarks: &mut Remarks) -> Result<Chosen<'j, 'a>> {
    let checkpoint = job.checkpoint;
    let choice =
        |at| Some((Slot::Stored(at), job.selector.choose(&checkpoint.entries()[at], None)));
    let mut choices: Vec<_> = (0..checkpoint.entries().len()).map(choice).collect();
    let still_quantized = choose_for_weights(job, &mut choices, remarks)?;
    drop_what_is_not_the_model(job, &mut choices, remarks);
    check_other_tensors(job, &choices)?;
    tell_of_kept(job, &still_quantized, remarks)?;

    let written = choices.iter().flatten().filter(|(_, choice)| *choice != Choice::Drop);
    check_not_partitioned(written.map(|&(slot, _)| checkpoint.entry_at(slot)))?;
    let mut chosen =
        Chosen { weights: Vec::with_capacity(choices.len()), dropped: Vec::new(), still_quantized };
    for (slot, choice) in choices.into_iter().flatten() {
        match choice {
            Choice::Drop => chosen.dropped.push(checkpoint.handle(slot)),
            _ if job.writes_blocks() && checkpoint.entry_at(slot).block_type().is_some() => {
                chosen.weights.push(in_same_blocks(checkpoint.handle(slot))?);
            }
            Choice::Keep => chosen.weights.push(Weight::new(checkpoint.handle(slot), None)?),
            Choice::Cast(to) => {
                chosen.weights.push(Weight::new(checkpoint.handle(slot), Some(to))?);
            }
        }
    }
    Ok(chosen)
}

fn in_same_blocks(source: Handle<'_>) -> Result<Weight<'_>> {
    match source
        .block_type()
        .filter(|_| source.stored().is_ok_and(|it| it.byte_order == ByteOrder::Little))
    {
        Some(blocks) => {
            Ok(Weight::with(source.clone(), source.blocks()?, Storage::SameBlocks(blocks)))
        }
        None => Err(Error::new(
            ErrorKind::Unconvertible,
            "its blocks are big-endian, and must be decoded",
        )
        .in_tensor(source.key())),
    }
}

/// Decodes or protects each quantised weight, and gives those that are written as they are.
fn choose_for_weights<'j>(
    job: &Job<'j, '_>,
    choices: &mut Choices,
    remarks: &mut Remarks,
) -> Result<Vec<&'j QuantizedWeight>> {
    let (Job { checkpoint, selector, options, .. }, mut kept, mut stray) = (job, Vec::new(), None);
    for (at, weight) in checkpoint.quantized_weights().iter().enumerate() {
        let (codes, decoded) = (weight.codes_position(), checkpoint.entry_at(Slot::Decoded(at)));
        if weight.is_unknown() && selector.singles_out(&checkpoint.entries()[codes]) {
            continue;
        }
        let can_stay = weight.is_in_blocks() == job.writes_blocks();
        if options.dequantize && !(can_stay && selector.keeps(decoded)) {
            weight.positions().for_each(|position| choices[position] = None);
            choices[codes] = Some((Slot::Decoded(at), selector.choose(decoded, None)));
        } else if !weight.is_in_blocks() {
            match protect(job, weight, decoded, choices)? {
                Some(first) if first == codes => kept.push(weight),
                scale => stray = stray.or(scale),
            }
        }
        weight.extras().iter().for_each(|&position| keep_bits(&mut choices[position]));
    }
    for &position in checkpoint.quantized().loose() {
        keep_bits(&mut choices[position]);
        choices[position].take_if(|_| options.dequantize && kept.is_empty());
    }
    if let Some(scale) = stray.map(|position| checkpoint.entries()[position].key()) {
        let message = format!("scales such as {scale:?} are written without their weights");
        remarks.warnings.push(Warning::new(WarningKind::Irregular, message).about(scale));
    }
    Ok(kept)
}

/// Takes a weight's tensors out of the cast, and gives the position of the first that is written.
fn protect(
    job: &Job<'_, '_>,
    weight: &QuantizedWeight,
    decoded: &Entry,
    choices: &mut Choices,
) -> Result<Option<usize>> {
    let (entries, selector) = (job.checkpoint.entries(), &job.selector);
    let codes = &entries[weight.codes_position()];
    // Globs may name all of a packed weight's tensors by its decoded name.
    let alias = Some(weight.name()).filter(|&name| name != codes.key());
    let choice = |position: usize| selector.choose(&entries[position], alias);
    let first =
        |is_dropped| weight.positions().find(|&at| (choice(at) == Choice::Drop) == is_dropped);
    let (dropped, written, key) =
        (first(true), first(false), |position: usize| entries[position].key());
    let is_transposed = || {
        selector.transposes(decoded)
            || weight.positions().any(|at| selector.transposes(&entries[at]))
    };

    let fault = match (choice(weight.codes_position()), dropped, written) {
        (Choice::Cast(to), ..) if Some(to) != codes.dtype() && weight.has_plain_name() => {
            let keys = Vec::from_iter(weight.keys());
            match weight.undecodable() {
                Some(reason) => format!(
                    "cannot become {to}: it is quantised, in {}, and {reason}",
                    listed(&keys, 4)
                ),
                None => format!(
                    "cannot become {to}: a cast would not apply its scale {:?}, as decoding does",
                    keys[1]
                ),
            }
        }
        (Choice::Cast(to), ..)
            if Some(to) != codes.dtype()
                && job.options.quantize.is_none()
                && selector.casts(codes) =>
        {
            format!("cannot become {to}: it holds packed codes, which must be decoded")
        }
        // Scales under their usual names may be picked out to be looked at.
        (Choice::Drop, _, Some(written)) if !weight.has_plain_name() => {
            format!(
                "cannot be left out while {:?} is written, which means nothing without it",
                key(written)
            )
        }
        (Choice::Keep | Choice::Cast(_), Some(dropped), _) => {
            format!("cannot be written without its scale or other part {:?}", key(dropped))
        }
        (Choice::Keep | Choice::Cast(_), ..) if is_transposed() => {
            "cannot be transposed while it is quantised".to_owned()
        }
        _ => {
            for position in weight.positions() {
                choices[position] = Some((Slot::Stored(position), choice(position)));
                keep_bits(&mut choices[position]);
            }
            return Ok(written);
        }
    };
    Err(Error::scale(fault).in_tensor(codes.key()))
}

fn keep_bits(chosen: &mut Option<(Slot, Choice)>) {
    if let Some((_, choice @ Choice::Cast(_))) = chosen {
        *choice = Choice::Keep;
    }
}

/// Drops what lies outside a training checkpoint's network, and a whole model's tied copies.
fn drop_what_is_not_the_model(job: &Job<'_, '_>, choices: &mut Choices, remarks: &mut Remarks) {
    let is_loaded = (job.in_model.is_some() || job.writes_blocks())
        && job.options.filter.is_empty()
        && job.options.renames.is_empty();
    let tied = if is_loaded { job.checkpoint.tied_copies() } else { Default::default() };
    for (position, chosen) in choices.iter_mut().enumerate() {
        if let Some((slot, choice)) = chosen
            && (!job.selector.network.entries.contains(&position)
                || tied.contains(job.checkpoint.entry_at(*slot).key()))
        {
            *choice = Choice::Drop;
        }
    }
    if !tied.is_empty() {
        let mut tied = Vec::from_iter(tied);
        tied.sort_unstable();
        let message = format!("tied weights are written once, so not as {}", listed(&tied, 4));
        remarks.notes.push(Warning::new(WarningKind::LeftOut, message).about(tied[0]));
    }
}

/// Refuses a tensor that is part of no quantised weight here, and yet seems to be part of one.
fn check_other_tensors(job: &Job<'_, '_>, choices: &Choices) -> Result<()> {
    let (quantized, options) = (job.checkpoint.quantized(), job.options);
    let mut others = choices.to_vec();
    let members = quantized.weights().iter().flat_map(QuantizedWeight::positions);
    members.chain(quantized.loose().iter().copied()).for_each(|position| others[position] = None);

    let name = job.checkpoint.file_name();
    let is_shard = name.contains("-of-") && !name.contains("-of-00001.");
    for (slot, choice) in others.into_iter().flatten().filter(|&(_, choice)| choice != Choice::Drop)
    {
        let entry = job.checkpoint.entry_at(slot);
        if options.dequantize {
            job.checkpoint.check_not_stray(entry.key())?;
        }
        let is_widened = |from: DType| {
            from.bits() <= 8
                && is_weight_float(from)
                && (options.dequantize || matches!(choice, Choice::Cast(to) if to != from))
        };
        if is_shard && entry.dtype().is_some_and(is_widened) && !job.selector.singles_out(entry) {
            let message = "it may have a scale in another shard, which a cast would not apply; \
                           convert the whole checkpoint, by its folder or its index";
            return Err(Error::new(ErrorKind::Incomplete, message).in_tensor(entry.key()));
        }
    }
    Ok(())
}

fn tell_of_kept(job: &Job<'_, '_>, kept: &[&QuantizedWeight], remarks: &mut Remarks) -> Result<()> {
    let (Some(first), options) = (kept.first().map(|weight| weight.name()), job.options) else {
        return Ok(());
    };
    if options.dequantize && job.in_model.is_some() {
        return Err(Error::scale(
            "cannot stay quantised in a model whose config will say that nothing is",
        )
        .in_tensor(first));
    }
    if options.quantize.is_some() {
        return Err(Error::scale(
            "it is quantised already, and must be decoded to go from one scheme to another",
        )
        .in_tensor(first));
    }
    if options.to.is_some() || options.dequantize {
        let (count, weights) =
            (kept.len(), if kept.len() == 1 { "weight is" } else { "weights are" });
        let message =
            format!("{count} {weights} still quantised: codes and scales keep their bits");
        remarks.notes.push(Warning::new(WarningKind::StillQuantized, message).about(first));
    }
    Ok(())
}
