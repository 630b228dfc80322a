//! A pasted buffer that parses prints as text that parses to the same buffer, and an error points
//! inside the text.

#![no_main]

use ndcast_shape_info::{Builder, DType, Generation, ShapeInfoBuf};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    match text.parse::<ShapeInfoBuf>() {
        Ok(buffer) => {
            assert_eq!(buffer.to_string().parse().as_ref(), Ok(&buffer));
            let named = ShapeInfoBuf::parse(&text, Some(buffer.view().generation()));
            assert_eq!(named, Ok(buffer));
        }
        Err(error) => assert!(error.offset().is_none_or(|offset| text.is_char_boundary(offset))),
    }
}

fn seeds() -> Vec<String> {
    let built = [&[][..], &[5], &[2, 0], &[2, 3, 4]].map(|shape| {
        let buffer = Builder::new(shape).dtype(DType::F32).build(Generation::Typed);
        buffer.expect("the fields are valid").to_string()
    });
    let pasted = ["long[] a = {1L, 0x5, 1.0, 7, −1, 'c'};", "0 0 1 99"];
    built.into_iter().chain(pasted.map(String::from)).collect()
}
