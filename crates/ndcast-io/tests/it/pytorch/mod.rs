//! PyTorch's files, built opcode by opcode.

mod containers;
mod distributed;
mod objects;
mod pickles;
mod tensors;

use crate::layouts::bytes;
use crate::numpy::zip_of;

fn text(text: &str) -> Vec<u8> {
    bytes![b"X", (text.len() as u32).to_le_bytes(), text]
}

fn int(number: i64) -> Vec<u8> {
    bytes![b"\x8a\x08", number.to_le_bytes()]
}

fn tuple(items: &[Vec<u8>]) -> Vec<u8> {
    bytes![b"(", items.concat(), b"t"]
}

fn ints(numbers: &[i64]) -> Vec<u8> {
    tuple(&Vec::from_iter(numbers.iter().copied().map(int)))
}

/// The opcodes that set these items in whatever is on the stack.
fn items(pairs: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let pairs = Vec::from_iter(pairs.iter().map(|(key, value)| bytes![text(key), value]));
    bytes![b"(", pairs.concat(), b"u"]
}

fn dict(pairs: &[(&str, Vec<u8>)]) -> Vec<u8> {
    bytes![b"}", items(pairs)]
}

/// `name` is as in `module.function`.
fn global(name: &str) -> Vec<u8> {
    let (module, name) = name.rsplit_once('.').unwrap();
    bytes![b"c", module, b"\n", name, b"\n"]
}

fn call(name: &str, arguments: &[Vec<u8>]) -> Vec<u8> {
    bytes![global(name), tuple(arguments), b"R"]
}

fn instance(class: &str, state: &[u8]) -> Vec<u8> {
    bytes![global(class), b")\x81", state, b"b"]
}

/// A persistent id. `kind` is as in `Float`.
fn storage(kind: &str, key: &str, count: i64) -> Vec<u8> {
    let class = global(&format!("torch.{kind}Storage"));
    bytes![tuple(&[text("storage"), class, text(key), text("cuda:0"), int(count)]), b"Q"]
}

/// A call of `_rebuild_tensor_VERSION`, with `more` after the arguments that all have.
fn rebuilt(version: &str, storage: &[u8], offset: i64, axes: [&[i64]; 2], more: &[u8]) -> Vec<u8> {
    let arguments = [storage.to_vec(), int(offset), ints(axes[0]), ints(axes[1])];
    let name = format!("torch._utils._rebuild_tensor_{version}");
    call(&name, &[arguments.concat(), b"\x89N".to_vec(), more.to_vec()])
}

/// A view of the storage of [`file_of`].
fn view(offset: i64, extents: &[i64], strides: &[i64]) -> Vec<u8> {
    rebuilt("v2", &storage("Byte", "0", 6), offset, [extents, strides], b"")
}

/// A scalar with this value, which is under 6.
fn scalar(value: i64) -> Vec<u8> {
    view(value, &[], &[])
}

fn pickled(object: &[u8]) -> Vec<u8> {
    bytes![b"\x80\x02", object, b"."]
}

fn file_with(object: &[u8], data: &[u8]) -> Vec<u8> {
    zip_of(&[("m/data.pkl", &pickled(object)), ("m/data/0", data), ("m/version", b"3\n")])
}

/// A zip whose one storage holds the bytes 0 to 5.
fn file_of(object: &[u8]) -> Vec<u8> {
    file_with(object, &[0, 1, 2, 3, 4, 5])
}

/// `key=value` for each of a file's scalars.
#[track_caller]
fn scalars(object: &[u8]) -> String {
    let lines = crate::layouts::listing(&file_of(object));
    lines.join(" ").replace(" u8 [] [", "=").replace(']', "")
}
