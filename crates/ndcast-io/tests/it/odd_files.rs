//! Files that depart from their format, harmlessly or not.

use ndcast_io::{Checkpoint, DType, ErrorKind, OpenOptions};
use serde_json::json;

use crate::layouts::{assert_refused, listing, warnings};
use crate::numpy::zip_of;
use crate::support::{assert_fails, framed, npy, safetensors_with};
use crate::tree::{Tree, weights};

#[test]
fn harmless_departures_from_safetensors_are_read_with_a_warning() {
    let header = r#"{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}"#;
    let number = safetensors_with(r#"{"epoch":1.50,"note":"a\n"}"#, &[("w", "U8", &[1], vec![7])]);
    let metadata = Checkpoint::from_bytes(&number).unwrap().metadata().clone();
    assert_eq!(Vec::from_iter(metadata.values()), ["1.50", "a\n"]);
    for (file, words) in [
        (framed(header, &[7, 0, 0]), "2 bytes after"),
        (framed(&format!("{header}\0\0 \0"), &[7]), "NUL"),
        (number, "\"epoch\" is not a string"),
    ] {
        assert_eq!(listing(&file), ["w u8 [1] [7]"]);
        assert!(warnings(&file).contains(words), "{words}");
    }
}

#[test]
fn every_numeric_type_string_of_numpys_is_read() {
    // As NumPy 2.4 gives them on 64-bit Linux.
    let pairs = "?:bool |b1:bool b:i8 B:u8 <h:i16 H:u16 i:i32 =I:u32 l:i64 q:i64 L:u64 e:f16 <f:f32 \
                 >d:f64 F:c64 D:c128 float:f64 single:f32 intc:i32 int:i64 half:f16 uint8:u8";
    for (descr, name) in pairs.split(' ').filter_map(|pair| pair.split_once(':')) {
        let dtype: DType = name.parse().unwrap();
        let file = npy(descr, "(np.int64(2),)", &vec![0; dtype.storage_len(2).unwrap()]);
        let checkpoint = Checkpoint::from_bytes(&file).unwrap();
        assert_eq!(
            (checkpoint.entries()[0].dtype(), &*warnings(&file)),
            (Some(dtype), ""),
            "{descr}"
        );
    }
    let file = npy("<?2", "()", &[0xc0, 0x3f]);
    assert_fails(Checkpoint::from_bytes(&file).unwrap().read("arr_0"), ErrorKind::Opaque, "ND4J");
    let checkpoint = OpenOptions::new().assume(DType::BF16).open_bytes(&file).unwrap();
    assert_eq!(checkpoint.read_as("arr_0", DType::F32).unwrap().to_vec::<f32>().unwrap(), [1.5]);
}

#[test]
fn one_bad_member_leaves_the_others_readable() {
    let array = npy("|u1", "(1,)", &[4]);
    let file =
        zip_of(&[("__MACOSX/._w.npy", b"notes"), ("w.npy", &array), ("cut.npy", &array[..20])]);
    let lines = listing(&file);
    assert!(
        lines.len() == 2 && lines[0] == "w u8 [1] [4]" && lines[1].contains("cut short"),
        "{lines:?}"
    );
    assert_refused(&zip_of(&[("cut.npy", &array[..20])]), ErrorKind::Malformed, "cut short");
}

#[test]
fn a_zips_directory_must_agree_with_its_members() {
    let array = npy("|u1", "(1,)", &[4]);
    let file = zip_of(&[("a.npy", &array), ("b.npy", &array)]);
    let find = |magic: &[u8]| file.windows(4).rposition(|bytes| bytes == magic).unwrap();
    let (last, end) = (find(b"PK\x01\x02"), find(b"PK\x05\x06"));
    for (at, words) in [(last + 46, "about its name"), (last + 16, "about its CRC")] {
        let mut changed = file.clone();
        changed[at] ^= 4;
        assert_refused(&changed, ErrorKind::Malformed, words);
    }
    let mut record = file[end..].to_vec();
    (record[8], record[10], record[12]) = (1, 1, record[12] / 2);
    assert_refused(
        &[&file[..last], &record].concat(),
        ErrorKind::Malformed,
        "leaves out the member",
    );
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    let tree = Tree::new();
    tree.write("a.safetensors", weights(&["w"]));
    let objects = vec![r#"{"":0}"#; 400_000].join(",");
    tree.write(
        "big.index.json",
        format!(r#"{{"metadata":{{"x":[{objects}]}},"weight_map":{{}}}}"#),
    );
    assert_fails(Checkpoint::open(tree.path("big.index.json")), ErrorKind::Limit, "metadata");

    let spellings =
        (0..100).map(|n| (format!("t{n}"), json!(format!("{}a.safetensors", "./".repeat(n)))));
    let index = json!({ "weight_map": serde_json::Map::from_iter(spellings) });
    tree.write("many.index.json", index.to_string());
    let checkpoint = Checkpoint::open(tree.path("many.index.json")).unwrap();
    assert_eq!(checkpoint.entries().iter().filter(|entry| entry.dtype().is_some()).count(), 1);

    let member = npy(&"x".repeat(60_000), "()", &[]);
    let names: Vec<_> = (0..600).map(|n| format!("{n}.npy")).collect();
    let members: Vec<_> = names.iter().map(|name| (&**name, &*member)).collect();
    assert_refused(&zip_of(&members), ErrorKind::Limit, "type names");
}
