//! The one-call functions, measurements and refusals.

use ndcast_dtype::{DType, bf16};
use ndcast_kernels::{Backend, Overflow};
use ndcast_quant::{self as quant, Decoder, Encoder, Error, ErrorKind, Grid, Scales, Values};
use ndcast_reference::{self as reference, value_of};

use crate::case::{Case, Cover, Random, Stored, WIDE};

#[test]
fn onnx_blocks_may_be_short() -> Result<(), Error> {
    let grid = Grid::groups(&[2, 3], 1, 2)?;
    let scale = Values::of(&[0.5_f32, 2.0, 1.0, 4.0]);
    // The zero points are 1, −1, 0 and 3. Were they added before rounding, the ties would differ.
    let zero_point = Some(Values::new(DType::I4, &[0xf1, 0x30]));
    let (mut y, mut back) = ([0; 3], [0.0_f32; 6]);
    quant::quantize_linear(
        &[0.25_f32, 9.0, 3.0, -2.5, -20.0, 2.0],
        grid,
        scale,
        zero_point,
        &mut y,
    )?;
    assert_eq!(y, [0x71, 0xe1, 0x38]);
    quant::dequantize_linear(Values::new(DType::I4, &y), grid, scale, zero_point, &mut back)?;
    assert_eq!(back, [0.0, 3.0, 4.0, -2.0, -8.0, 0.0]);
    Ok(())
}

#[test]
fn images_are_normalised_in_either_layout() -> Result<(), Error> {
    let (means, deviations) = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]);
    let pixels = Random(1).bytes(3 * 37 * 41);
    for (shape, axis, stride) in [([3, 37, 41], 0, 37 * 41), ([37, 41, 3], 2, 1)] {
        let mut input = vec![0.0_f32; pixels.len()];
        quant::normalize_image(&pixels, &shape, axis, &means, &deviations, &mut input)?;
        for (i, (&pixel, got)) in pixels.iter().zip(input).enumerate() {
            let wanted =
                (f32::from(pixel) / 255.0 - means[i / stride % 3]) / deviations[i / stride % 3];
            assert!((got - wanted).abs() < 1e-6, "{got} at {i} is not {wanted}");
        }
    }
    Ok(())
}

#[test]
fn mxfp8_saturates_under_the_ocp_rule() -> Result<(), Error> {
    let mut values = [bf16::ZERO; 34];
    for (i, value) in [(0, 15.0), (1, -1.0), (33, 0.5)] {
        values[i] = bf16::from_f32(value);
    }
    let (mut codes, mut scales, mut back) = ([0; 34], [0; 2], [0.0_f32; 34]);
    quant::encode_mxfp8(&values, &mut codes, &mut scales)?;
    assert_eq!((scales, [codes[0], codes[1], codes[33]]), ([127 - 5, 127 - 9], [0x7e, 0xe0, 0x78]));
    quant::decode_mxfp8(&codes, &scales, &mut back)?;
    assert_eq!([back[0], back[1], back[2], back[33]], [14.0, -1.0, 0.0, 0.5]);
    Ok(())
}

#[test]
fn measuring_sums_the_squares() {
    let random = &mut Random(2);
    for round in 0..30 {
        let (cover, codes) =
            (Cover::random(random, 20_000), random.pick(&[DType::I4, DType::F8E4M3Fn]));
        let values = Stored::rounded(WIDE[round % 3], (0..cover.len()).map(|_| random.signed()));
        let scales = (0..cover.scale_count()).map(|_| 0.2 + random.signed() / 10.0);
        let case = Case::new(cover.clone(), Stored::rounded(DType::F32, scales));
        let (mut expected, mut bits) = ([0.0; 2], Vec::new());
        for (i, &value) in values.values.iter().enumerate() {
            bits.push(case.scaling(i).encode(value, codes).unwrap());
            expected[0] += (value - value_of(codes, bits[i]) * case.scaling(i).scale).powi(2);
            expected[1] += value * value;
        }
        let results = Vec::from_iter(Backend::available().map(|backend| {
            let mut dst = vec![0; codes.storage_len(cover.len()).unwrap()];
            let encoder = Encoder::new(values.dtype, codes).unwrap().backend(backend);
            let distortion =
                encoder.run_measuring(&case.borrow(), &values.bytes, &mut dst).unwrap();
            assert!(dst == reference::pack(codes, bits.iter().copied()));
            distortion
        }));
        assert!(results.iter().all(|&it| it == results[0]), "the back ends differ");
        let twice = results[0] + results[0];
        for (got, wanted) in
            [twice.squared_error(), twice.squared_values()].into_iter().zip(expected)
        {
            assert!((got / (2.0 * wanted) - 1.0).abs() < 1e-4, "{got} is not twice {wanted}");
        }
    }
}

#[test]
fn empty_tensors_are_cast() -> Result<(), Error> {
    let scales = Scales::new(Grid::blocks(&[0, 5], [2, 2])?, Values::new(DType::F32, &[]))?;
    assert_eq!(Decoder::new(DType::I4, DType::F32)?.run(&scales, &[], &mut []), Ok(()));
    assert_eq!(Encoder::new(DType::F32, DType::I4)?.run(&scales, &[], &mut []), Ok(()));
    assert_eq!(quant::largest_magnitude(Values::new(DType::F16, &[])), Ok(0.0));
    Ok(())
}

#[test]
fn refusals_say_why() -> Result<(), Error> {
    let grid = Grid::axis(&[2, 1], 0)?;
    let scales = Scales::new(grid, Values::of(&[1e5_f32, 0.0]))?;
    let encode = |values: [f32; 2]| {
        Encoder::new(DType::F32, DType::I8)?.run(
            &scales,
            bytemuck::cast_slice(&values),
            &mut [0; 2],
        )
    };
    let decoder = Decoder::new(DType::I8, DType::F16)?.overflow(Overflow::Error);
    let refusals = [
        (Grid::axis(&[2], 1).err(), ErrorKind::Shape, "there is no axis 1 in a shape of rank 1"),
        (Grid::axis(&[2], -2).err(), ErrorKind::Shape, "there is no axis -2 in a shape of rank 1"),
        (
            Grid::groups(&[2], 0, 0).err(),
            ErrorKind::Shape,
            "a block of scales cannot have a side of 0",
        ),
        (
            Grid::tensor(&[usize::MAX, 0, 2]).err(),
            ErrorKind::Shape,
            "the shape has too many elements",
        ),
        (
            Scales::new(grid, Values::of(&[1_u8; 2])).err(),
            ErrorKind::Unsupported,
            "scales cannot be u8; expected a float",
        ),
        (
            Decoder::with_codebook(&[0.0; 15], DType::F32).err(),
            ErrorKind::Unsupported,
            "a codebook must have 16 or 256 values",
        ),
        (
            decoder.run(&scales, &[0; 3], &mut [0; 4]).err(),
            ErrorKind::Length,
            "the codes have 3 bytes, but 2 of 8 bits each take 2",
        ),
        (
            decoder.run(&scales, &[2, 0], &mut [0; 4]).err(),
            ErrorKind::OutOfRange,
            "the value at index 0 decodes to 2e5, which is out of range for f16",
        ),
        (
            encode([f32::NAN, 1.0]).err().map(|error| error.offset_by(7)),
            ErrorKind::NotFinite,
            "the value at index 7 is NaN, which cannot be encoded",
        ),
        (
            encode([1.0; 2]).err(),
            ErrorKind::BadScale,
            "the value at index 1 cannot be encoded with a scale of 0",
        ),
    ];
    for (error, kind, message) in refusals {
        assert_eq!(
            error.map(|error| (error.kind(), error.to_string())),
            Some((kind, message.to_owned()))
        );
    }
    Ok(())
}
