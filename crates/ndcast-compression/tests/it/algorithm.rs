use ndcast_compression::{Algorithm, ErrorKind};

#[test]
fn members_are_those_of_the_java_enum() {
    let java = [
        ("FLOAT8", Some(true)),
        ("FLOAT16", Some(true)),
        ("GZIP", Some(false)),
        ("INT8", Some(true)),
        ("INT16", Some(true)),
        ("NOOP", Some(false)),
        ("UNIT8", Some(true)),
        ("CUSTOM", None),
    ];
    assert_eq!(Algorithm::ALL.len(), java.len());
    for (ordinal, expected) in (0..).zip(java) {
        let algorithm = Algorithm::from_ordinal(ordinal).unwrap();
        assert_eq!((algorithm.java_constant(), algorithm.is_lossy()), expected);
        assert_eq!(algorithm.ordinal(), ordinal);
    }
    assert_eq!([-1, 8].map(Algorithm::from_ordinal), [None, None]);
    assert_eq!(Algorithm::UInt8.to_string(), "UINT8");
}

#[test]
fn names_and_constants_parse_in_any_case() {
    for &algorithm in Algorithm::ALL {
        for name in [algorithm.name(), algorithm.java_constant()] {
            for text in [name.to_owned(), name.to_lowercase(), format!(" {name}\r\n")] {
                assert_eq!(text.parse::<Algorithm>().unwrap(), algorithm);
                assert_eq!(Algorithm::parse_strict(&text).unwrap(), algorithm);
            }
        }
    }
}

#[test]
fn aliases_parse_as_in_nd4j_but_not_strictly() {
    for (alias, in_nd4j, other) in
        [("fp16", Algorithm::Float8, "FLOAT16"), ("FP32", Algorithm::Float16, "NOOP")]
    {
        assert_eq!(alias.parse::<Algorithm>().unwrap(), in_nd4j);
        let error = Algorithm::parse_strict(alias).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AmbiguousName);
        let message = error.to_string();
        assert!(message.contains(in_nd4j.name()) && message.contains(other), "{message}");
    }
}

#[test]
fn an_unknown_name_is_quoted_and_the_names_listed() {
    let error = "zstd\x1b".parse::<Algorithm>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnknownName);
    assert_eq!(
        error.to_string(),
        "unknown compression algorithm \"zstd\\u{1b}\"; \
         the names are FLOAT8, FLOAT16, GZIP, INT8, INT16, NOOP, UINT8, CUSTOM"
    );
    let long = "重".repeat(100).parse::<Algorithm>().unwrap_err();
    assert!(long.to_string().contains("重重\"...;"));
}

#[test]
fn algorithms_sort_by_ordinal() {
    for (a, b) in Algorithm::ALL.iter().zip(Algorithm::ALL.iter().rev()) {
        assert_eq!(a.cmp(b), a.ordinal().cmp(&b.ordinal()));
    }
}
