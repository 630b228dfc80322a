//! GGUF files to start from.

use ndcast_quant::gguf::TensorType;

/// Small files, in each version and byte order, and of each type.
pub fn gguf_files() -> Vec<Vec<u8>> {
    let mut seeds = vec![
        file(1, false, 0, &[32, 1]),
        file(2, false, 8, &[32, 2]),
        file(3, false, 30, &[2, 2, 2, 2]),
        file(3, false, 30, &[32, 2]),
        file(3, false, 8, &[256, 2]),
        file(3, true, 1, &[32]),
        file(3, true, 12, &[256, 2]),
    ];
    // Types are rows of a table, so no branch leads the fuzzer to one, and it seldom adds an axis.
    for kind in TensorType::all() {
        let extents = [kind.block_len() as u64, 1, 1, 1];
        seeds.extend((0..=4).map(|rank| file(3, false, kind.id().into(), &extents[..rank])));
    }
    seeds
}

/// One tensor of the type `kind`. Its innermost extent comes first.
fn file(version: u64, is_big: bool, kind: u64, extents: &[u64]) -> Vec<u8> {
    let number = |value: u64, len: usize| match is_big {
        true => value.to_be_bytes()[8 - len..].to_vec(),
        false => value.to_le_bytes()[..len].to_vec(),
    };
    let word = |value| number(value, 4);
    let count = |value| number(value, if version == 1 { 4 } else { 8 });
    let text = |text: &str| [count(text.len() as u64), text.into()].concat();
    let parts = [
        vec![b"GGUF".to_vec(), word(version), count(1), count(3)],
        vec![text("general.alignment"), word(4), word(8)],
        vec![text("split.count"), word(2), number(0, 2)],
        vec![text("a"), word(9), word(9), count(1), word(8), count(1), text("b")],
        vec![text("w.weight"), word(extents.len() as u64)],
        extents.iter().map(|&extent| count(extent)).collect(),
        vec![word(kind), number(0, 8), vec![1; 576]],
    ];
    parts.concat().concat()
}
