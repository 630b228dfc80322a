//! Packed layouts, against a bit-by-bit packer and known words.

use ndcast_quant::ErrorKind;
use ndcast_quant::packing::Packing;

use crate::case::Random;

/// The words of a stream of codes.
fn stream(bits: usize, codes: impl Iterator<Item = u8>) -> Vec<u32> {
    let all =
        Vec::from_iter(codes.flat_map(|code| (0..bits).map(move |bit| u32::from(code >> bit & 1))));
    all.chunks(32).map(|word| word.iter().rfold(0, |word, bit| word << 1 | bit)).collect()
}

fn check(packing: Packing, shape: [usize; 2], codes: &[u8], words: &[u32]) {
    let expected = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let (mut packed, mut unpacked) = (vec![0xff; expected.len()], vec![0xff; codes.len()]);
    packing.pack(shape, codes, &mut packed).unwrap();
    packing.unpack(shape, &expected, &mut unpacked).unwrap();
    assert_eq!((&packed, &unpacked[..]), (&expected, codes), "{packing:?} {shape:?}");
}

#[test]
fn streams_run_along_rows_or_down_columns() {
    let random = &mut Random(1);
    for bits in 1..=8 {
        for shape @ [rows, cols] in [[1, 1], [3, 7], [11, 32], [32, 11], [37, 75]] {
            let codes = Vec::from_iter((0..rows * cols).map(|_| random.below(1 << bits) as u8));
            let along = Vec::from_iter(
                codes.chunks(cols).flat_map(|row| stream(bits, row.iter().copied())),
            );
            check(Packing::along_rows(bits as u32).unwrap(), shape, &codes, &along);

            let columns = Vec::from_iter(
                (0..cols).map(|col| stream(bits, codes[col..].iter().copied().step_by(cols))),
            );
            let down =
                Vec::from_iter((0..columns[0].len() * cols).map(|i| columns[i % cols][i / cols]));
            check(Packing::down_columns(bits as u32).unwrap(), shape, &codes, &down);
        }
    }
}

#[test]
fn interleaved_words_hold_the_even_columns_first() {
    let codes = Vec::from_iter(0..16);
    check(Packing::interleaved(), [2, 8], &codes, &[0x7531_6420, 0xfdb9_eca8]);
    check(Packing::interleaved(), [1, 11], &codes[..11], &[0x7531_6420, 0x0009_00a8]);
}

#[test]
fn widths_and_lengths_are_checked() {
    for bits in [0, 9] {
        assert_eq!(Packing::along_rows(bits).unwrap_err().kind(), ErrorKind::Unsupported);
    }
    let packing = Packing::down_columns(4).unwrap();
    assert_eq!(packing.unpack([5, 0], &[], &mut []), Ok(()));
    assert_eq!(packing.unpack([9, 1], &[0; 4], &mut [0; 9]).unwrap_err().kind(), ErrorKind::Length);
    assert_eq!(packing.pack([usize::MAX, 2], &[], &mut []).unwrap_err().kind(), ErrorKind::Shape);
}
