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

/// Only some CPUs choose this way for a tensor, so it is run here by name.
#[cfg(feature = "alloc")]
#[test]
fn a_matrix_is_filled_by_columns_at_any_alignment() {
    use ndcast_kernels::internal::Unfilled;

    for dtype in [U8, F16, F32, F64, C128] {
        let size = dtype.storage_len(1).unwrap();
        for (rows, cols, offset) in
            [(1, 64, 0), (16, 320, 0), (37, 320, 16), (5, 192, 3), (19, 201, 48)]
        {
            let (widest, pitch) = (128 / size, (rows * size).next_multiple_of(16));
            let src = bytes(cols * pitch);
            let mut room = vec![0xa5; rows * cols * size + 128];
            let start = room.as_ptr().align_offset(64) + offset;
            let mut expected = room.clone();
            for (r, c) in (0..rows).flat_map(|r| (0..cols).map(move |c| (r, c))) {
                let element = &src[c * pitch + r * size..][..size];
                expected[start + (r * cols + c) * size..][..size].copy_from_slice(element);
            }

            let mut matrix = Unfilled::new(dtype, &mut room[start..]).take_columns(rows, cols);
            while let Some(columns) = matrix.next_columns(widest) {
                matrix.append(
                    &src[columns.start * pitch..columns.end * pitch],
                    pitch,
                    columns.len(),
                );
            }
            drop(matrix);
            assert!(room == expected, "{rows} by {cols} of {dtype}, at {offset}");
        }
    }
}
