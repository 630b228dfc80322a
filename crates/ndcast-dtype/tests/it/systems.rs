use ndcast_dtype::DType::{self, *};
use ndcast_dtype::{Code, System};

#[test]
fn djls_mxnet_bridge_has_six_entries() {
    let names = DType::ALL.iter().filter_map(|&dtype| System::DjlMxnet.name_of(dtype).ok());
    assert_eq!(
        names.collect::<Vec<_>>(),
        ["bool", "uint8", "int32", "int64", "float32", "float64"]
    );
    assert_eq!(System::DjlMxnet.dtype_of_name("float16"), None);
    assert_eq!(System::Mxnet.dtype_of_name("float16"), Some(F16));
}

#[test]
fn look_ups_match_exactly() {
    assert_eq!(System::Arrow.dtype_of_code(Code::Text("c")), Some(I8));
    assert_eq!(System::Arrow.dtype_of_code(Code::Text("C")), Some(U8));
    assert_eq!(System::Safetensors.dtype_of_name("f32"), None);
    assert_eq!(System::NumPy.dtype_of_name("float8_e4m3"), None);
    assert_eq!(System::NumPy.dtype_of_code(Code::Text("<V2")), None);
    assert_eq!(System::DlPack.dtype_of_name("kDLInt"), None);
}

#[test]
fn dlpack_tells_bool_from_a_byte() {
    for (code, dtype) in [(6, Bool), (1, U8)] {
        let code = Code::Sized { code, bits: 8 };
        assert_eq!(System::DlPack.dtype_of_code(code), Some(dtype));
        assert_eq!(System::DlPack.code_of(dtype), Ok(code));
    }
}

#[test]
fn what_a_system_lacks_is_an_error_that_names_both() {
    assert_eq!(System::Ggml.name_of(U8).unwrap_err().to_string(), "ggml has no dtype u8");
    let error = System::Safetensors.code_of(F32).unwrap_err();
    assert_eq!(error.to_string(), "safetensors has a name for f32, but no code");
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn the_tables_match_the_surveyed_names_and_codes() {
    let shared = std::env::var("NDCAST_SHARED").expect("NDCAST_SHARED is set");
    let survey = std::fs::read_to_string(format!("{shared}/formats/dtypes.tsv")).unwrap();
    let mut mapped = 0;
    for line in survey.lines().skip(1) {
        let [dtype, system, name, code, ..] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("short line: {line}");
        };
        let (system, dtype) = (system.parse::<System>().unwrap(), dtype.parse::<DType>().ok());
        let code = match (system, code.split_once(',')) {
            (System::DlPack, Some((code, bits))) => {
                Some(Code::Sized { code: code.parse().unwrap(), bits: bits.parse().unwrap() })
            }
            _ if code.is_empty() => None,
            _ => Some(code.parse().map_or(Code::Text(code), Code::Number)),
        };
        if let Some(dtype) = dtype {
            assert_eq!(
                (system.name_of(dtype), system.code_of(dtype).ok()),
                (Ok(name), code),
                "{line}"
            );
            mapped += 1;
        }
        let shared_name = matches!(name, "kDLInt" | "kDLUInt" | "kDLFloat" | "kDLComplex");
        assert_eq!(system.dtype_of_name(name), dtype.filter(|_| !shared_name), "{line}");
        let opaque = line.contains("from ml_dtypes");
        let by_code = code.and_then(|code| system.dtype_of_code(code));
        assert_eq!(by_code, dtype.filter(|_| code.is_some() && !opaque), "{line}");
    }
    let systems = System::ALL.iter().filter(|&&system| system != System::DjlMxnet);
    let ours = systems
        .flat_map(|system| DType::ALL.iter().filter_map(|&dtype| system.name_of(dtype).ok()));
    // The survey may lack TensorFlow's four-bit float, which the next test covers.
    assert_eq!(ours.count(), mapped + usize::from(!survey.contains("DT_FLOAT4_E2M1FN")));
}

/// The code is that of `types.pb.h` in TensorFlow 2.22.0, which has none for `f8e8m0`.
#[test]
fn tensorflow_has_the_four_bit_float() {
    assert_eq!(System::TensorFlow.dtype_of_code(Code::Number(33)), Some(F4E2M1));
    assert_eq!("DT_FLOAT4_E2M1FN".parse(), Ok(F4E2M1));
}
