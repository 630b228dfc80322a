//! Quantising.

use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format, Scheme, Shape, TensorView};

use crate::support::{assert_fails, le, safetensors, try_convert};

pub(crate) fn to(scheme: Scheme) -> ConvertOptions {
    ConvertOptions::new().quantize(scheme)
}

pub(crate) fn noise(count: usize) -> Vec<f32> {
    let mut state = 1_u32;
    let mut next = |at: usize| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state as f32 / u32::MAX as f32 - 0.5) * (1 + at / 5000 % 3) as f32
    };
    (0..count).map(&mut next).collect()
}

pub(crate) fn quantize(
    values: &[f32],
    shape: [usize; 2],
    options: &ConvertOptions,
) -> Result<(Vec<u8>, f64), ndcast_io::Error> {
    let view = TensorView::from_slice(Shape::new(shape).unwrap(), values).unwrap();
    let checkpoint = Checkpoint::from_tensors([("l.weight", view)])?;
    let (file, report) = options.plan(&checkpoint, Format::Safetensors)?.to_vec()?;
    Ok((file, report.quantization_error().unwrap()))
}

/// The zero points of the first `count` blocks of `l.weight`, from their words; or zeros.
pub(crate) fn zero_points(checkpoint: &Checkpoint<'_>, count: usize) -> Vec<f64> {
    let Ok(words) = checkpoint.read("l.weight_zero_point") else { return vec![0.0; count] };
    let (across, words) = (words.shape().extents()[1], words.to_vec::<i32>().unwrap());
    let nibble = |at: usize| words[at / across / 8 * across + at % across] >> (at / across % 8 * 4);
    (0..count).map(|at| f64::from((nibble(at) & 15) - 8)).collect()
}

/// The magnitudes that a scheme's codes stand for, and what a block's largest is divided by.
fn levels(scheme: Scheme) -> (Vec<f64>, Option<f64>) {
    let fp8 = (0..127).map(|code| match code / 8 {
        0 => f64::from(code) / 512.0,
        exponent => f64::from(8 + code % 8) * 2_f64.powi(exponent - 10),
    });
    let both = |magnitudes: Vec<f64>| magnitudes.iter().flat_map(|&it| [it, -it]).collect();
    match scheme {
        Scheme::Int8Channel => ((-128..128).map(f64::from).collect(), Some(127.5)),
        Scheme::Int4Group => ((-8..8).map(f64::from).collect(), Some(7.5)),
        Scheme::Int4Asymmetric => ((-8..8).map(f64::from).collect(), None),
        Scheme::Mxfp4 | Scheme::Nvfp4 => (both(vec![0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]), None),
        _ => (both(fp8.collect()), Some(448.0).filter(|_| scheme != Scheme::Mxfp8)),
    }
}

#[test]
fn each_value_gets_its_nearest_code_on_any_thread_count() {
    for shape in [[400, 384], [1, 140_032]] {
        let values = noise(shape[0] * shape[1]);
        let searched = [Scheme::Int4Group, Scheme::Int4Asymmetric, Scheme::Nvfp4];
        let plain = Scheme::ALL.iter().map(|&scheme| (scheme, true));
        for (scheme, is_plain) in plain.chain(searched.map(|scheme| (scheme, false))) {
            let options = to(scheme).plain_scales(is_plain);
            let (file, reported) = quantize(&values, shape, &options.clone().threads(1)).unwrap();
            assert!(
                quantize(&values, shape, &options.threads(5)).unwrap() == (file.clone(), reported)
            );

            let checkpoint = Checkpoint::from_bytes(&file).unwrap();
            let [weight] = checkpoint.quantized_weights() else { panic!("{scheme}") };
            assert_eq!(weight.shape().unwrap().extents(), shape);
            assert!(weight.scheme() == Some(scheme.name()) || shape[0] == 1, "{weight:?}");
            let decoded = checkpoint.read_decoded::<f64>("l.weight").unwrap();
            let scales = checkpoint.read_scales("l.weight").unwrap().to_vec::<f64>().unwrap();
            let zeros = zero_points(&checkpoint, scales.len());
            let ([height, width], (levels, divisor)) = (weight.block().unwrap(), levels(scheme));
            let block = |at: usize| {
                at / shape[1] / height * shape[1].div_ceil(width) + at % shape[1] / width
            };
            let (mut peaks, mut error, mut norm) = (vec![0.0_f64; scales.len()], 0.0, 0.0);
            for (at, value) in values.iter().map(|&value| f64::from(value)).enumerate() {
                peaks[block(at)] = peaks[block(at)].max(value.abs());
                (error, norm) = (error + (value - decoded[at]).powi(2), norm + value * value);
                if at % 397 == 0 {
                    let least = levels
                        .iter()
                        .map(|level| (value - (level - zeros[block(at)]) * scales[block(at)]).abs())
                        .fold(f64::MAX, f64::min);
                    assert!((value - decoded[at]).abs() <= least + 1e-12, "{scheme} {at}");
                }
            }
            assert!(((error / norm).sqrt() / reported - 1.0).abs() < 1e-4, "{scheme}");
            if let Some(divisor) = divisor.filter(|_| is_plain) {
                assert!(
                    peaks
                        .iter()
                        .zip(scales)
                        .all(|(peak, scale)| (peak / divisor / scale - 1.0).abs() < 1e-6),
                    "{scheme}"
                );
            }
        }
    }
}

#[test]
fn zeros_get_a_positive_scale_and_a_nan_is_placed() {
    for &scheme in Scheme::ALL {
        let (file, error) = quantize(&[0.0; 256], [2, 128], &to(scheme)).unwrap();
        let checkpoint = Checkpoint::from_bytes(&file).unwrap();
        assert_eq!(
            (checkpoint.read_decoded::<f32>("l.weight").unwrap(), error),
            (vec![0.0; 256], 0.0)
        );
        let scales = checkpoint.read_scales("l.weight").unwrap().to_vec::<f64>().unwrap();
        assert!(scales.iter().all(|scale| scale.is_normal() && *scale > 0.0), "{scheme}");

        let mut values = noise(1 << 18);
        values[200_001] = f32::NAN;
        let error =
            assert_fails(quantize(&values, [1024, 256], &to(scheme)), ErrorKind::Scale, "NaN");
        assert_eq!((error.tensor(), error.index()), (Some("l.weight"), Some(200_001)));
    }
}

#[test]
fn a_tensor_that_would_be_read_as_part_of_the_weight_is_refused() {
    let quantized = |other: &str, options: ConvertOptions| {
        let file = safetensors(&[
            ("l.weight", "F32", &[1, 2], le(&[1_f32, -2.0])),
            (other, "F32", &[1], le(&[3_f32])),
        ]);
        try_convert(&file, options, Format::Safetensors)
    };
    for other in ["l.weight_scale_inv", "l.weight_zero_point", "l.SCB", "l.pre_quant_scale"] {
        let words = format!("{other:?} would be read as part of it");
        assert_fails(quantized(other, to(Scheme::Int8Channel)), ErrorKind::Scale, &words);
        quantized(other, to(Scheme::Int8Channel).drop(other)).unwrap();
    }
    for other in ["l.bias", "l.scale", "l.scales", "l.input_scale"] {
        quantized(other, to(Scheme::Int8Channel)).unwrap();
    }
}

#[test]
fn only_some_schemes_take_a_group_size() {
    assert_fails(
        quantize(&[0.0; 8], [1, 8], &to(Scheme::Mxfp4).group_size(8)),
        ErrorKind::Options,
        "group size",
    );
}
