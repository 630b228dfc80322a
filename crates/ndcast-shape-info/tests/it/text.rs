use ndcast_shape_info::ErrorKind::{Length, Syntax};
use ndcast_shape_info::{Generation, OrderCode, ShapeInfoBuf};

use crate::fault;

fn parse(text: &str) -> ShapeInfoBuf {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn buffers_are_read_from_logs_and_source() {
    let pasted = [
        "[2,3,4,4,1,8192,-1,99]",
        "2 3 4 4 1 8192 -1 99",
        "\u{feff}(2, 3, 4,\r\n\t4, 1, 8192, −1, 99,)\r\n",
        "\"2,3,4,4,1,8192,-1,99\"",
        "[2, [3, 4], [4, 1], 8192, -1, c]",
        "[2.0,3.0,4.0,4.0,1.0,8192.0,-1.0,99.0]",
        "new long[]{2L, 3L, 4L, 4L, 1L, 8192L, -1L, 99L}",
        "Nd4jLong shape[8] = {2LL, 3, 4, 4, 1, 0x2000, -1, 'c'};",
        "12:00:01 [main] INFO (x 1 2 3) shapeInfo: [2, 3, 4, 4, 1, 8192, -1, 99], 12 elements",
    ];
    for text in pasted {
        assert_eq!(parse(text).words(), [2, 3, 4, 4, 1, 8192, -1, 99], "{text}");
    }
}

#[test]
fn text_that_is_no_buffer_is_refused() {
    for (text, index, offset) in [
        ("[1, 5, x, 0, 1, 99]", 2, 7),
        ("1 5.5 1 0 1 99", 1, 2),
        ("1 c 1 0 1 99", 1, 2),
        ("0 99999999999999999999 1 99", 1, 2),
    ] {
        let error = text.parse::<ShapeInfoBuf>().unwrap_err();
        assert_eq!(
            (error.kind(), error.index(), error.offset()),
            (Syntax, Some(index), Some(offset)),
            "{text}"
        );
    }
    let error = "x=[0,0,1,99] y=[0,0,1,102]".parse::<ShapeInfoBuf>().unwrap_err();
    assert_eq!((error.kind(), error.offset()), (Syntax, Some(15)));
    assert_eq!(fault("[]".parse::<ShapeInfoBuf>()), (Length, 0));
    assert_eq!(fault("[2,5,5,5,1,0,1]".parse::<ShapeInfoBuf>()), (Length, 7));
}

#[test]
fn the_third_last_word_tells_the_generation_of_text() {
    let generation = |text| parse(text).view().generation();
    assert_eq!(generation("1 2 1 8192 1 99"), Generation::Typed);
    assert_eq!(generation("1 2 1 0 1 99"), Generation::Long);
    assert_eq!(generation("1 2 1 8 1 99"), Generation::Int32);
    assert_eq!(generation("0 8 1 99"), Generation::Long);
}

#[test]
fn names_parse_in_any_letter_case() {
    for &generation in Generation::ALL {
        assert_eq!(format!(" {generation} ").to_uppercase().parse(), Ok(generation));
    }
    for &order in OrderCode::ALL {
        assert_eq!(format!(" {order} ").to_uppercase().parse(), Ok(order));
    }
    assert_eq!("early".parse::<Generation>().unwrap_err().kind(), Syntax);
}

#[test]
fn each_word_is_explained() {
    let expected = "\
word  value  meaning
   0      2  rank
   1      2  extent of axis 0
   2      4  extent of axis 1
   3      1  stride of axis 0
   4      2  stride of axis 1
   5  16384  extras: f64 (DOUBLE)
   6      1  element-wise stride; wrong, as the strides give none in this order
   7     99  order: c (row-major)

generation  typed (inferred: the third-last word holds a dtype bit; in int32 it would be an offset)
dtype       f64 (DOUBLE)
shape       [2, 4]
strides     [1, 2]
order       c
elements    8
kind        matrix
";
    let text = "[2,2,4,1,2,16384,1,99]";
    assert_eq!(parse(text).view().explain().to_string(), expected);
    let named =
        ShapeInfoBuf::parse(text, Some(Generation::Int32)).unwrap().view().explain().to_string();
    assert!(named.contains("16384  offset\n") && named.contains("generation  int32\n"), "{named}");
}
