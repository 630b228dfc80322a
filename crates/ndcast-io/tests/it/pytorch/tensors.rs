//! Views, flags, wrappers, NumPy arrays, and what cannot be converted.

use ndcast_io::ErrorKind;

use super::*;
use crate::layouts::{assert_refused, listing};
use crate::support::le;

#[track_caller]
fn line(tensor: &[u8], data: &[u8]) -> String {
    listing(&file_with(tensor, data)).concat().replace("arr_0 ", "")
}

#[test]
fn views_give_their_own_elements() {
    let views = [
        ("transposed", view(0, &[3, 2], &[1, 3])),
        ("stepped", view(1, &[1, 2], &[i64::MAX, 3])),
        ("expanded", view(4, &[2, 2], &[0, 1])),
        ("empty", view(99, &[0, 2], &[2, 1])),
        ("bare", storage("Byte", "0", 6)),
    ];
    let expected = [
        "transposed u8 [3, 2] [0, 3, 1, 4, 2, 5]",
        "stepped u8 [1, 2] [1, 4]",
        "expanded u8 [2, 2] [4, 5, 4, 5]",
        "empty u8 [0, 2] []",
        "bare u8 [6] [0, 1, 2, 3, 4, 5]",
    ];
    assert_eq!(listing(&file_of(&dict(&views))), expected);
}

#[test]
fn a_view_is_held_to_its_storage() {
    for (tensor, kind, words) in [
        (view(1, &[6], &[1]), ErrorKind::Malformed, "tensor \"w\": the tensor reaches outside"),
        (view(i64::MAX, &[1], &[1]), ErrorKind::Malformed, "outside its storage"),
        (view(5, &[2], &[-1]), ErrorKind::Malformed, "whole numbers"),
        (view(0, &[2, 3], &[1]), ErrorKind::Malformed, "strides"),
        (view(0, &[3], &[i64::MAX]), ErrorKind::Malformed, "strides"),
        (view(0, &[1 << 30], &[0]), ErrorKind::Limit, "bytes of tensors"),
        (view(0, &[1; 65], &[1; 65]), ErrorKind::Limit, "65 axes"),
        (storage("Float", "0", 2), ErrorKind::Malformed, "needs 8 bytes of data, but has 6"),
        (storage("Byte", "1", 2), ErrorKind::Malformed, "lacks the storage \"data/1\""),
        (storage("Posit", "0", 2), ErrorKind::Unsupported, "torch.PositStorage"),
    ] {
        assert_refused(&file_of(&dict(&[("w", tensor)])), kind, words);
    }
}

#[test]
fn flags_negate_and_conjugate() {
    let flagged = |kind, count, flags: &[&str], data: &[u8]| {
        let flags = Vec::from_iter(flags.iter().map(|&flag| (flag, b"\x88".to_vec())));
        line(&rebuilt("v2", &storage(kind, "0", count), 0, [&[count], &[1]], &dict(&flags)), data)
    };
    let stored = le(&[1.5_f32, -0.0]);
    for (flags, values) in
        [(&["conj"][..], [1.5_f32, 0.0]), (&["neg"], [-1.5, 0.0]), (&["neg", "conj"], [-1.5, -0.0])]
    {
        assert_eq!(
            flagged("ComplexFloat", 1, flags, &stored),
            format!("c64 [1] {:?}", le(&values))
        );
    }
    assert_eq!(flagged("Float", 2, &["conj"], &stored), format!("f32 [2] {stored:?}"));
    let (long, negated): (Vec<i32>, Vec<i32>) = (-20_000..20_000).map(|n| (n, -n)).unzip();
    assert!(
        flagged("Int", 40_000, &["neg"], &le(&long)) == format!("i32 [40000] {:?}", le(&negated))
    );
    assert!(flagged("Bool", 1, &["neg"], &[1]).contains("no negation"));
    assert!(flagged("Byte", 1, &["zero"], &[1]).contains("flag that is not known"));
}

#[test]
fn version_3_names_its_dtype_and_counts_in_it() {
    let v3 = |dtype: &str, offset, axes| {
        let untyped = storage("storage.Untyped", "0", 6);
        let dtype = global(&format!("torch.{dtype}"));
        line(&rebuilt("v3", &untyped, offset, axes, &dtype), &[0, 1, 2, 3, 4, 5])
    };
    assert_eq!(v3("uint16", 1, [&[2], &[1]]), "u16 [2] [2, 3, 4, 5]");
    assert_eq!(v3("float8_e5m2fnuz", 5, [&[], &[]]), "f8e5m2fnuz [] [5]");
    assert_eq!(v3("float4_e2m1fn_x2", 2, [&[2, 2], &[2, 1]]), "f4e2m1 [2, 4] [2, 3, 4, 5]");
    assert_eq!(v3("float4_e2m1fn_x2", 0, [&[2, 2], &[1, 2]]), "f4e2m1 [2, 4] [0, 2, 1, 3]");
    for dtype in ["complex32", "bits8", "uint4"] {
        assert_eq!(v3(dtype, 0, [&[1], &[1]]), format!("[1]: ndcast has no dtype {dtype:?}"));
    }
}

#[test]
fn wrappers_give_the_tensor_within() {
    let arguments = tuple(&[storage("Byte", "0", 6), int(3), ints(&[]), ints(&[])]);
    let subclass = [global("torch._utils._rebuild_tensor"), global("a.B"), arguments, dict(&[])];
    let state = dict(&[("extra", scalar(1))]);
    for wrapper in [
        call("torch._utils._rebuild_parameter", &[scalar(3), b"\x88N".to_vec()]),
        call("torch._utils._rebuild_parameter_with_state", &[scalar(3), b"\x88N".to_vec(), state]),
        call("torch._tensor._rebuild_from_type_v2", &subclass),
        call(
            "torch._utils._rebuild_device_tensor_from_cpu_tensor",
            &[scalar(3), global("torch.uint8")],
        ),
        bytes![call("torch.nn.parameter.Parameter", &[]), b"(", scalar(3), b"NNNNtb"],
    ] {
        assert_eq!(scalars(&dict(&[("w", wrapper)])), "w=3");
    }
}

#[test]
fn what_cannot_be_converted_is_listed_with_its_reason() {
    let rebuild = |name, arguments: &[_]| call(&format!("torch._utils._rebuild_{name}"), arguments);
    let (size, none) = (call("torch.Size", &[ints(&[2, 3])]), || b"N".to_vec());
    let quantised = [storage("QInt8", "0", 6), int(0), ints(&[6]), ints(&[1]), none()];
    let on_device = [scalar(1), global("torch.bfloat16")];
    for (tensor, start) in [
        (rebuild("qtensor", &quantised), "[6]: it is quantised"),
        (
            rebuild("sparse_tensor", &[none(), tuple(&[scalar(0), scalar(1), size])]),
            "[2, 3]: it is sparse",
        ),
        (rebuild("meta_tensor_no_storage", &[none(), ints(&[4])]), "[4]: it is a meta tensor"),
        (rebuild("nested_tensor", &[scalar(0)]), "[]: it is a nested tensor"),
        (
            rebuild("wrapper_subclass", &[none(), none(), ints(&[4]), scalar(0)]),
            "[4]: it is of a subclass",
        ),
        (rebuild("device_tensor_from_cpu_tensor", &on_device), "[]: it is stored as u8"),
        (
            rebuild("tensor_v9", &[scalar(0)]),
            "[]: it is made by a call of \"torch._utils._rebuild_tensor_v9\"",
        ),
        (rebuilt("v2", b"N", 0, [&[2], &[1]], b""), "[2]: its storage is not"),
    ] {
        let line = line(&tensor, &[0; 6]);
        assert!(line.starts_with(start), "{line}");
    }
}

#[test]
fn numpy_arrays_are_read_from_within_the_pickle() {
    let dtype =
        |code, mark| bytes![call("numpy.dtype", &[text(code)]), tuple(&[int(3), text(mark)]), b"b"];
    let array = |extents: &[i64], dtype, fortran: &[u8], content| {
        let state = tuple(&[int(1), ints(extents), dtype, fortran.to_vec(), content]);
        file_of(&bytes![call("numpy.core.multiarray._reconstruct", &[]), state, b"b"])
    };
    let encoded = |content: &str| call("_codecs.encode", &[text(content), text("latin1")]);
    let raw = || b"C\x04\x01\x02\x03\xff".to_vec();
    assert_eq!(
        listing(&array(&[2, 2], dtype("u1", "|"), b"\x88", raw())),
        ["arr_0 u8 [2, 2] [1, 3, 2, 255]"]
    );
    assert_eq!(
        listing(&array(&[2], dtype("i2", ">"), b"\x89", raw())),
        ["arr_0 i16 [2] [2, 1, 255, 3]"]
    );
    assert!(listing(&array(&[1], dtype("U1", "<"), b"\x89", raw()))[0].contains("array of text"));
    let buffer =
        call("numpy._core.numeric._frombuffer", &[raw(), dtype("f4", "<"), ints(&[]), text("C")]);
    assert_eq!(listing(&file_of(&buffer)), ["arr_0 f32 [] [1, 2, 3, 255]"]);

    let long = Vec::from_iter((0..30_000).map(|at| (at % 251) as u8));
    let content = encoded(&String::from_iter(long.iter().copied().map(char::from)));
    let file = array(&[30_000], dtype("u1", "|"), b"\x89", content);
    assert!(listing(&file) == [format!("arr_0 u8 [30000] {long:?}")]);

    for (content, words) in [
        (raw(), "needs 2 bytes"),
        (encoded("ÿ"), "but has 1"),
        (encoded("abc"), "longer"),
        (encoded("aĀ"), "Latin-1"),
    ] {
        assert_refused(
            &array(&[2], dtype("u1", "|"), b"\x89", content),
            ErrorKind::Malformed,
            words,
        );
    }
}
