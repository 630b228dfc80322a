use ndcast_compression::Algorithm;
use serde_json::{from_value, json};

#[test]
fn an_algorithm_is_its_name_and_the_aliases_are_refused() {
    assert_eq!(json!(Algorithm::UInt8), json!("UINT8"));
    for &algorithm in Algorithm::ALL {
        assert_eq!(from_value::<Algorithm>(json!(algorithm)).unwrap(), algorithm);
    }
    assert!(from_value::<Algorithm>(json!("fp16")).unwrap_err().to_string().contains("ambiguous"));
}

#[cfg(feature = "codecs")]
#[test]
fn a_descriptor_is_checked_on_the_way_in() {
    use ndcast_compression::{DType, Descriptor};

    let fields = |algorithm: &str, codec: Option<&str>, len: u64| {
        json!({
            "algorithm": algorithm,
            "codec": codec,
            "dtype": "f32",
            "element_count": 12,
            "compressed_len": len,
        })
    };
    for (descriptor, written) in [
        (Descriptor::new(Algorithm::Float16, DType::F32, 12, 24), fields("FLOAT16", None, 24)),
        (Descriptor::custom("rle", DType::F32, 12, 7), fields("CUSTOM", Some("RLE"), 7)),
    ] {
        let descriptor = descriptor.unwrap();
        assert_eq!(json!(descriptor), written);
        assert_eq!(from_value::<Descriptor>(written).unwrap(), descriptor);
    }
    for (written, complaint) in [
        (fields("FLOAT16", None, 25), "in 24 bytes, not 25"),
        (fields("CUSTOM", None, 7), "its own name"),
        (fields("GZIP", Some("RLE"), 7), "only CUSTOM"),
    ] {
        let error = from_value::<Descriptor>(written).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
