//! A GGUF file that is written again, as it is or in a mix, has the planned size and types, and keeps
//! every key with its type.

#![no_main]

use ndcast_dtype::DType;
use ndcast_fuzz::{assert_refusal_is_justified, gguf_files};
use ndcast_io::{Checkpoint, ConvertOptions, Error, ErrorKind, Format, Mix};

ndcast_fuzz::target!(check, seeds);

/// The first byte chooses the options, and the rest is the file.
fn check(data: &[u8]) {
    let [choice, file @ ..] = data else { return };
    let Ok(source) = Checkpoint::from_bytes(file) else { return };
    if source.format() != Some(Format::Gguf) {
        return;
    }
    let dequantize = choice & 128 != 0;
    let options = ConvertOptions::new().dequantize(dequantize);
    let mix = Mix::ALL.get(usize::from(choice % 32)).copied();
    let options = match (mix, choice % 2) {
        (Some(mix), _) => options.mix(mix),
        (None, 0) => options,
        (None, _) => options.to(DType::BF16),
    };
    let plan = match options.plan(&source, Format::Gguf) {
        Ok(plan) => plan,
        Err(error) => return check_refusal(&source, mix, dequantize, &error),
    };
    let file = match plan.to_vec() {
        Ok((file, _)) => file,
        Err(error) => {
            let is_of_a_value = matches!(error.kind(), ErrorKind::OutOfRange | ErrorKind::Scale);
            return assert!(is_of_a_value && error.tensor().is_some(), "{error}");
        }
    };
    assert_eq!(plan.output_len(), Some(file.len() as u64));

    let written = Checkpoint::from_bytes(&file).expect("what was written opens");
    assert_eq!(written.entries().len(), source.entries().len());
    for (planned, entry) in plan.tensors().zip(written.entries()) {
        assert_eq!(
            (entry.name(), entry.shape()),
            (planned.source().name(), planned.source().shape())
        );
        match planned.block_type() {
            Some(blocks) => assert_eq!(entry.type_name(), blocks.name()),
            None => assert_eq!(entry.dtype(), Some(planned.dtype())),
        }
    }
    // As text, a NaN equals itself.
    let kept = |checkpoint: &Checkpoint<'_>| {
        let changing = ["general.file_type", "general.quantization_version", "quantize.imatrix."];
        let pairs = checkpoint.typed_metadata().iter();
        format!(
            "{:?}",
            Vec::from_iter(pairs.filter(|(key, _)| !changing.iter().any(|it| key.starts_with(it))))
        )
    };
    assert_eq!(kept(&written), kept(&source));
}

fn check_refusal(source: &Checkpoint<'_>, mix: Option<Mix>, dequantize: bool, error: &Error) {
    let entry = error.tensor().and_then(|key| source.entry(key));
    match (error.kind(), mix) {
        (ErrorKind::Options, Some(mix)) if mix.needs_imatrix() => {}
        // Decoding fails only on account of a tensor.
        (ErrorKind::Scale, _) if dequantize && error.tensor().is_some() => {}
        // There is nothing to quantise, or a weight is quantised already.
        (ErrorKind::Scale, Some(_)) if entry.is_none_or(|it| it.block_type().is_some()) => {}
        _ => assert_refusal_is_justified(source, Format::Gguf, error),
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let choices = (0..32).chain(128..160).cycle();
    gguf_files().iter().zip(choices).map(|(file, choice)| [&[choice], &file[..]].concat()).collect()
}
