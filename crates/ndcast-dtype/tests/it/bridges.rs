//! The features that join this crate to others.

#[cfg(feature = "serde")]
#[test]
fn serde_writes_our_names_and_reads_any_spelling() {
    use ndcast_dtype::DType;
    use serde_json::{from_value, json};

    for &dtype in DType::ALL {
        assert_eq!(json!(dtype), json!(dtype.to_string()));
        assert_eq!(from_value::<DType>(json!(dtype)).unwrap(), dtype);
    }
    assert_eq!(from_value::<DType>(json!("torch.bfloat16")).unwrap(), DType::BF16);
    assert!(from_value::<DType>(json!("byte")).unwrap_err().to_string().contains("ambiguous"));
    assert!(from_value::<DType>(json!(3)).is_err());
}

#[cfg(feature = "safetensors_0_8")]
#[test]
fn safetensors_dtypes_match_the_names_of_the_format() {
    use ndcast_dtype::{DType, ErrorKind, System};
    use safetensors::Dtype;

    for &dtype in DType::ALL {
        let theirs = Dtype::try_from(dtype);
        let name = System::Safetensors.name_of(dtype).map(String::from);
        assert_eq!(theirs.clone().map(|theirs| theirs.to_string()), name);
        if let Ok(theirs) = theirs {
            assert_eq!(DType::try_from(theirs), Ok(dtype));
        }
    }
    let error = DType::try_from(Dtype::F6_E2M3).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("F6_E2M3"), "{error}");
}

#[cfg(feature = "float8_0_7")]
#[test]
fn float8s_types_keep_their_bits_and_their_values() {
    use ndcast_dtype::{Element, F8E4M3Fn, F8E5M2};

    let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    for bits in 0..=255 {
        let theirs = float8::F8E4M3::from(F8E4M3Fn::from_bits(bits));
        assert_eq!(F8E4M3Fn::from(theirs).to_bits(), bits);
        assert!(same(theirs.to_f32(), F8E4M3Fn::from(theirs).to_f32()), "{bits:#x}");

        let theirs = float8::F8E5M2::from(F8E5M2::from_bits(bits));
        assert_eq!(F8E5M2::from(theirs).to_bits(), bits);
        assert!(same(theirs.to_f32(), F8E5M2::from(theirs).to_f32()), "{bits:#x}");
    }
    assert_eq!([float8::F8E4M3::DTYPE, float8::F8E5M2::DTYPE], [F8E4M3Fn::DTYPE, F8E5M2::DTYPE]);
}
