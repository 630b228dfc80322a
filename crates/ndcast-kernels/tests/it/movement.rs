//! Byte swapping and transposition, against plain indexing.

use ndcast_dtype::DType::{self, *};
use ndcast_kernels::{ErrorKind, swap_bytes, swap_bytes_into, transpose};

use crate::check::noise;

fn bytes(len: usize) -> Vec<u8> {
    noise(3).take(len).map(|bits| bits as u8).collect()
}

#[test]
fn swapping_reverses_each_component() {
    for &dtype in DType::ALL {
        for count in (0..80).chain([1500]) {
            let src = bytes(dtype.storage_len(count).unwrap());
            let mut expected = src.clone();
            expected
                .chunks_mut(dtype.component().storage_len(1).unwrap())
                .for_each(<[u8]>::reverse);

            let (mut in_place, mut copied) = (src.clone(), vec![0; src.len()]);
            swap_bytes(dtype, &mut in_place).unwrap();
            swap_bytes_into(dtype, &src, &mut copied).unwrap();
            assert!(in_place == expected && copied == expected, "{count} of {dtype}");
        }
    }
}

#[test]
fn swapping_refuses_part_of_an_element() {
    assert_eq!(swap_bytes(C64, &mut [0; 4]).unwrap_err().kind(), ErrorKind::Length);
    assert_eq!(swap_bytes_into(F16, &[0; 4], &mut [0; 2]).unwrap_err().kind(), ErrorKind::Length);
}

#[test]
fn transposing_moves_each_element_and_nothing_else() {
    let extents = [1, 2, 3, 4, 5, 8, 15, 16, 17, 33, 64, 67, 130];
    for dtype in [U8, F16, F32, F64, C128] {
        let size = dtype.storage_len(1).unwrap();
        for (rows, cols, gap) in
            extents.iter().flat_map(|&r| extents.iter().flat_map(move |&c| [(r, c, 0), (r, c, 3)]))
        {
            let (src_stride, dst_stride) = (cols + gap, rows + gap);
            let src = bytes(((rows - 1) * src_stride + cols) * size);
            let mut dst = vec![0xa5; (cols * dst_stride + 1) * size];
            let mut expected = dst.clone();
            for (r, c) in (0..rows).flat_map(|r| (0..cols).map(move |c| (r, c))) {
                let element = &src[(r * src_stride + c) * size..][..size];
                expected[(c * dst_stride + r) * size..][..size].copy_from_slice(element);
            }
            transpose(dtype, &src, src_stride, &mut dst, dst_stride, rows, cols).unwrap();
            assert!(dst == expected, "{rows} by {cols} of {dtype}, gap {gap}");
        }
    }
}

#[test]
fn transposing_checks_its_geometry() {
    let kind = |dtype, src_stride, dst_stride| {
        transpose(dtype, &[0; 6], src_stride, &mut [0; 6], dst_stride, 2, 3).map_err(|e| e.kind())
    };
    assert_eq!(kind(U8, 0, 2), Ok(()));
    assert_eq!(kind(U8, 4, 2), Err(ErrorKind::Length));
    assert_eq!(kind(U8, 3, 1), Err(ErrorKind::Length));
    assert_eq!(kind(U8, usize::MAX, 2), Err(ErrorKind::Length));
    assert_eq!(kind(U4, 3, 2), Err(ErrorKind::Unsupported));
}
