//! The pickle machine, and its limits.

use ndcast_io::{Checkpoint, ErrorKind};

use super::*;
use crate::layouts::{assert_refused, readable_cuts};
use crate::support::assert_fails;

#[test]
fn keys_of_every_encoding_become_names() {
    let keys: [(&[u8], &str); 17] = [
        (b"K\xfe", "254"),
        (b"M\x01\x02", "513"),
        (b"J\xfe\xff\xff\xff", "-2"),
        (b"\x8a\x02\x00\x80", "-32768"),
        (b"\x8a\x00", "0"),
        (b"\x8b\x01\0\0\0\x7f", "127"),
        (b"I01\n", "True"),
        (b"L-12L\n", "-12"),
        (b"G\x3f\xf8\0\0\0\0\0\0", "1.5"),
        (b"N", "None"),
        (b"\x8c\x02\xc3\xb6", "ö"),
        (b"U\x01\xf6", "ö"),
        (b"\x8d\x01\0\0\0\0\0\0\0a", "a"),
        (b"K\x01\x8c\x01a\x86", "(1, 'a')"),
        (b"\x8a\x09\0\0\0\0\0\0\0\0\x01", "#0"),
        (b"K\x01K\x020(K\x031", "1"),
        (b"K\x072\x86", "(7, 7)"),
    ];
    for (key, name) in keys {
        assert_eq!(scalars(&bytes![b"}", key, scalar(3), b"s"]), format!("{name}=3"));
    }
}

#[test]
fn the_memo_shares_a_container_that_is_filled_later() {
    // The second item is fetched from the memo before the list has its tensor.
    for (put, get) in
        [(&b"q\x07"[..], &b"h\x07"[..]), (b"r\0\0\x01\0", b"j\0\0\x01\0"), (b"\x94", b"h\0")]
    {
        assert_eq!(scalars(&bytes![b"]", put, get, scalar(2), b"a\x86"]), "0.0=2 1.0=2");
    }
}

#[test]
fn a_call_of_any_function_is_only_searched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("made");
    let calls = [
        ("a", call("os.mkdir", &[text(path.to_str().unwrap())])),
        ("b", call("some.function", &[int(1), scalar(4)])),
        ("c", bytes![text("some"), text("Class"), b"\x93)", dict(&[("k", scalar(5))]), b"\x92"]),
        ("d", bytes![b"(", global("old.Class"), b"o", dict(&[("w", scalar(1))]), b"b"]),
    ];
    assert_eq!(scalars(&dict(&calls)), "b.1=4 c.k=5 d.w=1");
    assert!(!path.exists());
}

#[test]
fn a_cycle_is_entered_once() {
    let child = dict(&[("parent", b"h\0".to_vec()), ("b", scalar(2))]);
    assert_eq!(
        scalars(&bytes![b"}q\0", items(&[("a", scalar(1)), ("child", child)])]),
        "a=1 child.b=2"
    );

    let own_wrapper = bytes![call("torch.nn.parameter.Parameter", &[]), b"q\0(h\0NNNNtb"];
    assert_refused(&file_of(&own_wrapper), ErrorKind::Limit, "wrappers");
}

#[test]
fn a_memo_bomb_is_passed_over_or_refused() {
    let doubled = |seed: &[u8]| bytes![seed, b"2\x86".repeat(100)];
    assert_eq!(scalars(&dict(&[("bomb", doubled(b"N")), ("w", scalar(1))])), "w=1");
    assert_refused(&file_of(&doubled(&scalar(1))), ErrorKind::Limit, "steps along the paths");

    // Each list holds the root too, which is never entered again: many paths, and one tensor.
    let paths = bytes![b"]q\0", scalar(1), b"a", doubled(b"h\0"), b"a"];
    assert_refused(&file_of(&paths), ErrorKind::Limit, "steps along the paths");
}

#[test]
fn only_nesting_round_a_tensor_is_limited() {
    let nested = |seed: &[u8], depth| bytes![seed, b"\x85".repeat(depth)];
    assert_eq!(scalars(&nested(b"N", 200_000)), "");
    assert_eq!(scalars(&nested(&scalar(1), 128)), format!("{}0=1", "0.".repeat(127)));
    assert_refused(&file_of(&nested(&scalar(1), 129)), ErrorKind::Limit, "129 levels");
}

#[test]
fn a_small_file_may_not_inflate_to_a_long_pickle() {
    let pickle = pickled(&b"N".repeat(1_000_001));
    let file = containers::deflated_zip(&[("m/data.pkl", &pickle)]);
    assert_refused(&file, ErrorKind::Limit, "pickle opcodes");
}

#[test]
fn a_broken_pickle_is_refused_at_its_opcode() {
    let faults: [(&[u8], ErrorKind, &str); 11] = [
        (b"\xff", ErrorKind::Malformed, "0xff is not a pickle opcode"),
        (b"h\x09", ErrorKind::Malformed, "no entry 9"),
        (b"t", ErrorKind::Malformed, "lacks a MARK"),
        (b"\x87", ErrorKind::Malformed, "empty stack"),
        (b"a", ErrorKind::Malformed, "not a list"),
        (b"b", ErrorKind::Malformed, "not an object"),
        (b"s", ErrorKind::Malformed, "empty stack"),
        (b"Ix\n", ErrorKind::Malformed, "decimal"),
        (b"Vtext\n", ErrorKind::Unsupported, "protocol, 0"),
        (b"\x80\x06", ErrorKind::Unsupported, "protocol 6"),
        (b"\x97", ErrorKind::Unsupported, "not in the file"),
    ];
    for (opcodes, kind, words) in faults {
        let file = file_of(&bytes![b"NN", opcodes]);
        let error = assert_fails(Checkpoint::from_bytes(&file), kind, words);
        assert!(error.to_string().starts_with("member \"m/data.pkl\": at byte 4"), "{error}");
    }
    assert_refused(&file_of(b"\x8e\0\0\0\0\0\0\0\x40"), ErrorKind::Malformed, "cut short");
    assert_refused(&file_of(b"N(."), ErrorKind::Malformed, "empty stack");
    let long_key = dict(&[(&"k".repeat(4097), scalar(1))]);
    assert_refused(&file_of(&long_key), ErrorKind::Limit, "key is too long");
    assert_eq!(readable_cuts(&file_of(&scalar(1))), [0; 0]);
}
