//! GGUF's blocks, an element at a time, by the formula of each type.

use ndcast_dtype::DType;

use crate::value_of;

// Only these data are shared with the decoders. A test holds them to libggml's output.
#[path = "../../ndcast-quant/src/gguf/code_books.rs"]
mod code_books;

use code_books::{IQ1, IQ2_S, IQ2_XS, IQ2_XXS, IQ3_S, IQ3_XXS};

const NON_LINEAR: [i32; 16] =
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
const DOUBLED_FP4: [i32; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

/// Element `i` of a little-endian block of the named type, or `None` if the type has no formula.
pub fn gguf_element(name: &str, block: &[u8], i: usize) -> Option<f32> {
    let byte = |at: usize| i32::from(block[at]);
    let signed = |at: usize| f32::from(block[at].cast_signed());
    let half = |at: usize| value_of(DType::F16, (byte(at) + 256 * byte(at + 1)) as u64) as f32;
    let nibble = |at: usize, w: usize| byte(at + i / (2 * w) * w + i % w) >> (4 * (i / w % 2)) & 15;
    let pair = |at: usize| byte(at + i / 128 * 32 + i % 32) >> (2 * (i / 32 % 4)) & 3;
    let high = |at: usize| byte(at + i % 32) >> (i / 32) & 1;
    let bit = |at: usize| byte(at + i / 8) >> (i % 8) & 1;
    let times = |scale: f32, factor: i32| scale * factor as f32;

    Some(match name {
        "Q1_0" => times(half(0), 2 * bit(2) - 1),
        "Q2_0" => times(half(0), (byte(2 + i / 4) >> (2 * (i % 4)) & 3) - 1),
        "Q4_0" => times(half(0), nibble(2, 16) - 8),
        "Q4_1" => times(half(0), nibble(4, 16)) + half(2),
        "Q5_0" => times(half(0), nibble(6, 16) + 16 * bit(2) - 16),
        "Q5_1" => times(half(0), nibble(8, 16) + 16 * bit(4)) + half(2),
        "Q8_0" => half(0) * signed(2 + i),
        "Q2_K" => {
            let steps = byte(i / 16);
            times(times(half(80), steps & 15), pair(16)) - times(half(82), steps >> 4)
        }
        "Q3_K" => {
            let g = i / 16;
            let low = byte(96 + g % 8) >> (4 * (g / 8)) & 15;
            let step = low + 16 * (byte(104 + g % 4) >> (2 * (g / 4)) & 3);
            times(times(half(108), step - 32), pair(32) + 4 * high(0) - 4)
        }
        "Q4_K" | "Q5_K" => {
            let g = i / 32;
            let (step, min) = if g < 4 {
                (byte(4 + g) & 63, byte(8 + g) & 63)
            } else {
                let low = byte(8 + g);
                ((low & 15) + 16 * (byte(g) >> 6), (low >> 4) + 16 * (byte(4 + g) >> 6))
            };
            let code = if name == "Q4_K" { nibble(16, 32) } else { nibble(48, 32) + 16 * high(16) };
            times(times(half(0), step), code) - times(half(2), min)
        }
        "Q6_K" => times(half(208) * signed(192 + i / 16), nibble(0, 64) + 16 * pair(128) - 32),
        "Q8_K" => f32::from_le_bytes([block[0], block[1], block[2], block[3]]) * signed(4 + i),
        "IQ4_NL" => times(half(0), NON_LINEAR[nibble(2, 16) as usize]),
        "IQ4_XS" => {
            let g = i / 32;
            let low = byte(4 + g / 2) >> (4 * (g % 2)) & 15;
            let step = low + 16 * (byte(2 + g / 4) >> (2 * (g % 4)) & 3);
            times(times(half(0), step - 32), NON_LINEAR[nibble(8, 16) as usize])
        }
        "TQ1_0" => {
            let (at, place) = match i {
                ..160 => (i % 32, i / 32),
                160..240 => (32 + i % 16, (i - 160) / 16),
                _ => (48 + i % 4, (i - 240) / 4),
            };
            times(half(52), byte(at) * 3_i32.pow(place as u32) % 256 * 3 / 256 - 1)
        }
        "TQ2_0" => times(half(64), pair(0) - 1),
        "MXFP4" => times(2_f64.powi(byte(0) - 128) as f32, DOUBLED_FP4[nibble(1, 16) as usize]),
        "NVFP4" => {
            let scale = match (byte(i / 16), byte(i / 16) >> 3 & 15) {
                (127, _) => 0.0,
                (code, 0) => times(2_f32.powi(-10), code & 7),
                (code, exponent) => times(2_f32.powi(exponent - 11), 8 + (code & 7)),
            };
            times(scale, DOUBLED_FP4[nibble(4, 8) as usize])
        }
        _ => return book_element(name, block, i),
    })
}

/// The same for the types with a code book.
fn book_element(name: &str, block: &[u8], i: usize) -> Option<f32> {
    // `len` bits, from `bit` bits past the byte `at`.
    let bits = |at: usize, bit: usize, len: usize| -> usize {
        (0..len).map(|k| usize::from(block[at + (bit + k) / 8] >> ((bit + k) % 8) & 1) << k).sum()
    };
    let half = |bits: usize| value_of(DType::F16, bits as u64) as f32;
    let sign = |is_negative: bool| if is_negative { -1.0 } else { 1.0 };
    // Seven bits give seven signs, and the eighth makes the number of negative ones even.
    let even_sign = |seven: usize| match i % 8 {
        7 => sign(seven.count_ones() % 2 == 1),
        place => sign(seven >> place & 1 == 1),
    };
    let ternary = |entry: usize, bit: usize| {
        f32::from((IQ1[entry][i % 8].cast_signed() - 1) / 8) + 0.125 * sign(bit == 1)
    };
    let odd = |scale: f32, step: usize| scale * (2 * step + 1) as f32;
    let (scale, part, run) = (half(bits(0, 0, 16)), i / 32, i / 8 % 4);
    let stepped = |step: usize, unit: f32| scale * (0.5 + step as f32) * unit;

    Some(match name {
        "IQ1_S" => {
            let at = 34 + 2 * part;
            let entry = bits(2 + i / 8, 0, 8) + 256 * bits(at, 3 * run, 3);
            odd(scale, bits(at, 12, 3)) * ternary(entry, bits(at, 15, 1))
        }
        "IQ1_M" => {
            let scale = half((0..4).map(|word| bits(48 + 2 * word, 12, 4) << (4 * word)).sum());
            let entry = bits(i / 8, 0, 8) + 256 * bits(32, i / 8 * 4, 3);
            let step = bits(48 + i / 64 * 2, i / 16 % 4 * 3, 3);
            odd(scale, step) * ternary(entry, bits(32, i / 8 * 4 + 3, 1))
        }
        "IQ2_XXS" => {
            let at = 2 + 8 * part;
            let level = f32::from(IQ2_XXS[bits(at + run, 0, 8)][i % 8]);
            stepped(bits(at + 4, 28, 4), 0.25) * level * even_sign(bits(at + 4, 7 * run, 7))
        }
        "IQ2_XS" => {
            let at = 2 + i / 8 * 2;
            let level = f32::from(IQ2_XS[bits(at, 0, 9)][i % 8]);
            stepped(bits(66, i / 16 * 4, 4), 0.25) * level * even_sign(bits(at, 9, 7))
        }
        "IQ2_S" => {
            let entry = bits(2 + i / 8, 0, 8) + 256 * bits(66, i / 8 * 2, 2);
            let level = f32::from(IQ2_S[entry][i % 8]);
            stepped(bits(74, i / 16 * 4, 4), 0.25) * level * sign(bits(34, i, 1) == 1)
        }
        "IQ3_XXS" => {
            let at = 66 + 4 * part;
            let level = f32::from(IQ3_XXS[bits(2 + i / 4, 0, 8)][i % 4]);
            stepped(bits(at, 28, 4), 0.5) * level * even_sign(bits(at, 7 * run, 7))
        }
        "IQ3_S" => {
            let level = f32::from(IQ3_S[bits(2 + i / 4, 0, 8) + 256 * bits(66, i / 4, 1)][i % 4]);
            odd(scale, bits(106, 4 * part, 4)) * level * sign(bits(74, i, 1) == 1)
        }
        _ => return None,
    })
}
