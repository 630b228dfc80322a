//! A quantised weight decodes as it is listed, whole or in part; a cast leaves its tensors alone;
//! and what is quantised decodes again.
//!
//! The input is a safetensors file, or else the choices from which one is made.

#![no_main]

mod conventions;
mod file;

use ndcast_dtype::DType;
use ndcast_fuzz::Input;
use ndcast_io::{
    Checkpoint, ConvertOptions, Entry, Error, ErrorKind, Format, QuantizedWeight, Scheme, Slice,
    Tensor,
};

use crate::conventions::{CONVENTIONS, Weight};
use crate::file::{Content, File, extent};

ndcast_fuzz::target!(check, seeds);

const FLOATS: [DType; 4] = [DType::F32, DType::BF16, DType::F16, DType::F64];

fn check(data: &[u8]) {
    let input = &mut Input(data);
    let generated = Checkpoint::from_bytes(data).is_err().then(|| generate(input));
    let checkpoint = match Checkpoint::from_bytes(generated.as_deref().unwrap_or(data)) {
        Ok(checkpoint) if checkpoint.format() == Some(Format::Safetensors) => checkpoint,
        Ok(_) => return,
        Err(error) => return assert_ne!(error.kind(), ErrorKind::Io, "{error}"),
    };
    let dtype = input.pick(&FLOATS);
    check_decoding(&checkpoint, dtype, input);
    check_cast(&checkpoint, dtype);
    check_quantizing(&checkpoint, input);
}

fn generate(input: &mut Input<'_>) -> Vec<u8> {
    let mut file = File::default();
    for _ in 0..=input.below(2) {
        match CONVENTIONS.get(input.below(CONVENTIONS.len() + 1)) {
            Some((write, _)) => write(&mut Weight::new(&mut file, input)),
            None => {
                let (extents, dtype) = ([extent(input), extent(input)], input.pick(&FLOATS));
                let name = input.pick(&["l.weight", "m.q_proj.weight", "m.k_proj.weight"]);
                let numbers = (0..3).map(|_| input.integer() as f64 / 7.0).collect();
                file.add(name.into(), dtype, &extents, Content::Numbers(numbers));
            }
        }
    }
    (0..input.below(4)).for_each(|_| file.damage(input));
    file.into_bytes()
}

/// Only its data can stop a decodable weight: values out of range or too small, a column in no group,
/// or zero points that belie the config.
fn assert_due_to_data(error: &Error) {
    let is_named = ["g_idx", "symmetric"].iter().any(|word| error.to_string().contains(word));
    assert!(
        is_named || matches!(error.kind(), ErrorKind::OutOfRange | ErrorKind::Unscaled),
        "{error}"
    );
}

fn decoded_entry<'c>(checkpoint: &'c Checkpoint<'_>, weight: &QuantizedWeight) -> &'c Entry {
    let mut named = checkpoint.decoded_entries();
    named.retain(|entry| entry.key() == weight.name() && entry.unconvertible().is_none());
    assert_eq!(named.len(), 1, "{weight:?} is not the one tensor of its name");
    named[0]
}

fn check_decoding(checkpoint: &Checkpoint<'_>, dtype: DType, input: &mut Input<'_>) {
    let options = ConvertOptions::new().dequantize(true).to(dtype);
    let file = options
        .plan(checkpoint, Format::Safetensors)
        .ok()
        .and_then(|plan| plan.to_vec().inspect_err(assert_due_to_data).ok().map(|(file, _)| file));
    let written = file.as_ref().map(|file| Checkpoint::from_bytes(file).unwrap());

    for weight in checkpoint.quantized_weights() {
        assert_ne!(weight.shape().is_some(), weight.undecodable().is_some());
        let Some(shape) = weight.shape() else {
            assert!(checkpoint.read_decoded::<f64>(weight.name()).is_err(), "{weight:?}");
            assert!(written.is_none(), "{weight:?} cannot be decoded, but was written");
            continue;
        };
        _ = checkpoint.read_scales(weight.name()).inspect_err(assert_due_to_data);
        let entry = decoded_entry(checkpoint, weight);
        let whole = checkpoint.read_part(entry, &[], dtype).inspect_err(assert_due_to_data);
        let Ok(whole) = whole else {
            assert!(written.is_none(), "{weight:?} cannot be read, but was written");
            continue;
        };
        assert_eq!(whole.shape(), shape);
        if let Some(written) = &written {
            assert_same(&written.read(weight.name()).unwrap(), &whole);
        }

        let slices = Vec::from_iter((0..shape.rank()).map(|_| slice(input)));
        let plain = Checkpoint::from_tensors([("whole", whole.view())]).unwrap();
        let expected = plain.read_part(&plain.entries()[0], &slices, dtype).unwrap();
        assert_same(&checkpoint.read_part(entry, &slices, dtype).unwrap(), &expected);
    }
}

fn slice(input: &mut Input<'_>) -> Slice {
    let slice = Slice::new().step(input.pick(&[1, -1, 2, -3, 33]));
    match input.below(3) {
        0 => slice,
        1 => slice.start(input.integer() as isize),
        _ => slice.start(input.integer() as isize).stop(input.integer() as isize),
    }
}

#[track_caller]
fn assert_same(actual: &Tensor, expected: &Tensor) {
    assert_eq!((actual.dtype(), actual.shape()), (expected.dtype(), expected.shape()));
    assert_eq!(actual.bytes(), expected.bytes());
}

fn check_cast(checkpoint: &Checkpoint<'_>, dtype: DType) {
    let Ok(plan) = ConvertOptions::new().to(dtype).plan(checkpoint, Format::Safetensors) else {
        return;
    };
    let Ok((file, _)) = plan.to_vec().inspect_err(assert_due_to_data) else { return };
    let written = Checkpoint::from_bytes(&file).unwrap();
    for key in checkpoint.quantized_weights().iter().flat_map(QuantizedWeight::keys) {
        assert_same(&written.read(key).unwrap(), &checkpoint.read(key).unwrap());
    }
}

fn check_quantizing(checkpoint: &Checkpoint<'_>, input: &mut Input<'_>) {
    let mut options =
        ConvertOptions::new().quantize(input.pick(Scheme::ALL)).dequantize(input.below(2) == 1);
    if let Some(len) = input.pick(&[None, Some(8), Some(16), Some(24), Some(usize::MAX)]) {
        options = options.group_size(len);
    }
    let Ok(plan) = options.plan(checkpoint, Format::Safetensors) else { return };
    let file = match plan.to_vec() {
        Ok((file, _)) => file,
        Err(error) if error.to_string().contains("cannot be encoded") => return,
        Err(error) => return assert_due_to_data(&error),
    };
    let written = Checkpoint::from_bytes(&file).unwrap();
    for source in plan.tensors().filter(|it| it.scheme().is_some()).map(|it| it.source()) {
        let weight = written.quantized_weights().iter().find(|it| it.name() == source.key());
        let weight = weight.unwrap_or_else(|| panic!("{:?} is not listed", source.key()));
        assert_eq!((weight.undecodable(), weight.shape()), (None, Some(source.shape())));
        let values = written.read_decoded::<f64>(weight.name()).unwrap();
        assert_eq!(values.len(), source.shape().element_count());
        assert!(values.iter().all(|value| value.is_finite()), "{weight:?}");
    }
}

/// A weight of 4 by 8 in each convention, which must be decodable, and a plain one.
fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = vec![vec![0, CONVENTIONS.len() as u8, 2, 200, 5, 0, 0, 1, 2, 3]];
    for (index, (_, name)) in (0..).zip(CONVENTIONS) {
        let seed = vec![0, index, 4, 8, 4, 3];
        let file = generate(&mut Input(&seed));
        let checkpoint = Checkpoint::from_bytes(&file).unwrap();
        let weight = &checkpoint.quantized_weights()[0];
        assert_eq!((weight.convention(), weight.undecodable()), (name, None));
        seeds.push([seed, vec![0; 40]].concat());
    }
    seeds
}
