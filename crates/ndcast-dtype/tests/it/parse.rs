use ndcast_dtype::DType::{self, *};
use ndcast_dtype::{Error, ErrorKind, System};

fn refusal(text: &str) -> Error {
    text.parse::<DType>().expect_err(text)
}

#[test]
fn our_own_names_always_mean_our_types() {
    for &dtype in DType::ALL {
        assert_eq!(dtype.name().parse(), Ok(dtype));
        assert_eq!(format!(" {}\r\n", dtype.name().to_uppercase()).parse(), Ok(dtype));
        assert_eq!(format!("DType::{dtype:?}").parse(), Ok(dtype));
    }
}

#[test]
fn frameworks_spellings_parse() {
    for (dtype, spellings) in [
        (F32, "float32 FP32 <f4 >f4 =F4 torch.float DT_FLOAT dtype('float32') TensorProto.FLOAT"),
        (F64, "double <f8 np.float_ numpy.float64 kNumberTypeFloat64"),
        (F16, "FP16 half <f2 tf.float16 'float16' DataType.HALF"),
        (BF16, "torch.bfloat16 BF16 jnp.bfloat16 ml_dtypes.bfloat16"),
        (U8, "np.uint8 |u1 UBYTE torch.uint8"),
        (I8, "np.byte |i1 int8"),
        (I32, "<i4 torch.int np.intc"),
        (I64, "<i8 long torch.long"),
        (Bool, "|b1 BOOLEAN np.bool_"),
        (C64, "<c8 complex64 torch.cfloat"),
        (F8E4M3Fn, "F8_E4M3 float8_e4m3fn FLOAT8E4M3FN fp8-e4m3"),
        (F8E8M0, "float8_e8m0fnu F8_E8M0"),
        (F4E2M1, "float4_e2m1fn fp4"),
    ] {
        for spelling in spellings.split(' ') {
            assert_eq!(spelling.parse(), Ok(dtype), "{spelling}");
        }
    }
}

#[test]
fn a_systems_name_never_parses_as_another_dtype() {
    for system in System::ALL {
        for &dtype in DType::ALL {
            match system.name_of(dtype).map(str::parse::<DType>) {
                Ok(Ok(parsed)) => assert_eq!(parsed, dtype, "{system}"),
                Ok(Err(error)) => {
                    assert!(error.candidates().any(|meaning| meaning == dtype), "{error}");
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::Unsupported),
            }
        }
    }
}

#[test]
fn an_ambiguous_spelling_lists_its_meanings() {
    for (text, meanings) in [
        ("byte", "u8 or i8"),
        ("Float", "f32 or f64"),
        ("int", "i32 or i64"),
        ("f4", "f4e2m1 or f32"),
        ("fp8", "f8e3m4, f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz or f8e8m0"),
        ("f8", "f8e3m4, f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f8e8m0 or f64"),
    ] {
        let error = refusal(text);
        assert_eq!(error.kind(), ErrorKind::AmbiguousName);
        assert_eq!(
            error.to_string(),
            format!("dtype {text:?} is ambiguous: it can mean {meanings}")
        );
    }
}

#[test]
fn a_type_that_we_lack_is_not_taken_for_a_neighbour() {
    for text in ["float8_e4m3", "ml_dtypes.float8_e4m3", "<f16", "<U4", "<V2", "<f1", "int2"] {
        let error = refusal(text);
        assert_eq!(
            (error.kind(), error.candidates().count()),
            (ErrorKind::Unsupported, 0),
            "{text}"
        );
    }
}

#[test]
fn a_typo_gets_a_suggestion() {
    for (text, meant) in
        [("flaot32", F32), ("bflot16", BF16), ("torch.unit8", U8), ("bf61", BF16), ("i2", I16)]
    {
        assert_eq!(
            refusal(text).to_string(),
            format!("unknown dtype {text:?}; did you mean {meant}?")
        );
    }
    assert!(refusal("banana").to_string().ends_with("f64, c64 or c128"));
}

#[test]
fn odd_text_is_quoted_safely() {
    assert!(refusal("\x1b[31m").to_string().starts_with(r#"unknown dtype "\u{1b}[31m""#));
    assert!(refusal(&"€".repeat(100_000)).to_string().contains("€€\"...;"));
    for text in ["", ".", "<", "<é", "<f4294967295", "torch.", "other.float32"] {
        assert_eq!(refusal(text).kind(), ErrorKind::UnknownName, "{text}");
    }
}
