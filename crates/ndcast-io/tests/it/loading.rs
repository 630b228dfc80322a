//! Borrowing tensors, and reading them and their parts as typed vectors.

use ndcast_io::{ByteOrder, Checkpoint, DType, ErrorKind, Slice, bf16};

use crate::numpy::zip_of;
use crate::support::{assert_fails, framed, le, npy, npy_with, safetensors};
use crate::tree::Tree;

#[test]
fn a_view_borrows_the_callers_bytes() {
    let header = r#"{"w":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}} "#;
    let file = framed(header, &le(&[bf16::ONE, bf16::NEG_ONE]));
    let mut words = vec![0_u16; file.len() / 2 + 1];
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
    bytes[..file.len()].copy_from_slice(&file);
    let view = Checkpoint::from_bytes(&bytes[..file.len()]).unwrap().view("w").unwrap();
    assert_eq!(view.as_slice::<bf16>().unwrap(), [bf16::ONE, bf16::NEG_ONE]);
    assert_eq!(view.bytes().as_ptr(), bytes[64..].as_ptr());

    bytes[1..].copy_from_slice(&[&file[..], &[0]].concat());
    let odd = Checkpoint::from_bytes(&bytes[1..=file.len()]).unwrap().view("w").unwrap();
    assert!(odd.as_slice::<bf16>().unwrap_err().to_string().contains("align"));

    let dict = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}";
    let fortran = npy_with(dict, &[0, 1, 0, 3, 0, 2, 0, 4]);
    let checkpoint = Checkpoint::from_bytes(&fortran).unwrap();
    assert_eq!(checkpoint.view("arr_0").unwrap().cast_to_vec::<u8>().unwrap(), [1, 2, 3, 4]);
    assert_fails(checkpoint.locate("arr_0"), ErrorKind::Unsupported, "C order");
}

#[test]
fn a_view_of_a_zip_member_is_checked_first() {
    let mut file = zip_of(&[("w.npy", &npy("|u1", "(4,)", b"DATA"))]);
    assert_eq!(Checkpoint::from_bytes(&file).unwrap().view("w").unwrap().bytes(), b"DATA");
    let at = Checkpoint::from_bytes(&file).unwrap().locate("w").unwrap().range().start;
    file[at as usize] ^= 1;
    assert_fails(Checkpoint::from_bytes(&file).unwrap().view("w"), ErrorKind::Malformed, "CRC");
}

#[test]
fn a_tensor_in_a_file_is_located_and_not_lent() {
    let tree = Tree::new();
    tree.shards("model.safetensors.index.json", "model-#.safetensors", 2);
    let checkpoint = Checkpoint::open(tree.path("")).unwrap();
    let location = checkpoint.locate("t2").unwrap();
    assert!(location.path().unwrap().ends_with("model-00002-of-00002.safetensors"));
    let (shard, range) = (std::fs::read(location.path().unwrap()).unwrap(), location.range());
    assert_eq!(shard[range.start as usize..range.end as usize], le(&[1_f32, 2.0]));
    assert_eq!(location.byte_order(), ByteOrder::Little);
    assert_fails(checkpoint.view("t2"), ErrorKind::Unsupported, "opened from bytes");
}

#[test]
fn a_typed_read_or_a_slice_takes_little_more_memory_than_its_result() {
    let (rows, cols) = (2048, 1024);
    let tree = Tree::new();
    tree.write(
        "w.safetensors",
        safetensors(&[("w", "U32", &[rows, cols], le(&Vec::from_iter(0..1_u32 << 21)))]),
    );
    let checkpoint = Checkpoint::open(tree.path("w.safetensors")).unwrap();
    let mut all = Vec::new();
    let peak =
        allocation_counter::measure(|| all = checkpoint.read_vec::<f32>("w").unwrap()).bytes_max;
    assert!(all.iter().copied().eq((0..1 << 21).map(|value| value as f32)));
    assert!(peak as f64 <= 1.1 * size_of_val(&all[..]) as f64, "{peak}");

    for (axis, range) in [(0, 512..640), (-1, 256..320), (1, 3..5)] {
        let mut part = Vec::new();
        let peak = allocation_counter::measure(|| {
            part = checkpoint.read_slice::<f32>("w", axis, range.clone()).unwrap();
        })
        .bytes_max;
        let is_inside = |at: &usize| range.contains(&if axis == 0 { at / cols } else { at % cols });
        assert!(part.iter().eq((0..rows * cols).filter(is_inside).map(|at| &all[at])));
        assert!(peak < 2 << 20, "{axis}: {peak}");
    }
    assert_fails(checkpoint.read_slice::<f32>("w", 1, 1000..1025), ErrorKind::Options, "1025");
}

#[test]
fn a_part_may_start_within_a_byte() {
    let file = safetensors(&[("w", "F4", &[2, 3], vec![0x21, 0x43, 0x65])]);
    let (checkpoint, other) =
        (Checkpoint::from_bytes(&file).unwrap(), Checkpoint::from_bytes(&file).unwrap());
    assert_eq!(checkpoint.read_slice::<f32>("w", 0, 1..2).unwrap(), [2.0, 3.0, 4.0]);
    let slices = [Slice::new().step(-1), Slice::from(1..)];
    let part = checkpoint.read_part(&checkpoint.entries()[0], &slices, DType::F32).unwrap();
    assert_eq!(part.to_vec::<f32>().unwrap(), [3.0, 4.0, 1.0, 1.5]);
    let (entry, mut bytes) = (checkpoint.decoded_entry("w").unwrap(), [0; 4]);
    checkpoint.read_part_into(entry, &slices, DType::U8, &mut bytes).unwrap();
    assert_eq!(bytes, [3, 4, 1, 1]);
    let short = checkpoint.read_part_into(entry, &slices, DType::U8, &mut bytes[1..]);
    assert_fails(short, ErrorKind::Length, "take 4 bytes");
    assert_fails(
        other.read_part(&checkpoint.entries()[0], &[], DType::F32),
        ErrorKind::NotFound,
        "another",
    );
}
