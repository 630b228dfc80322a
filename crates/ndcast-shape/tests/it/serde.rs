use std::fmt::Debug;

use ndcast_shape::{Layout, PartialShape, Shape, ShapeTree};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use crate::shape;

#[track_caller]
fn check<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T, written: Value) {
    assert_eq!(json!(value), written);
    assert_eq!(from_value::<T>(written).unwrap(), value);
}

fn refusal<T: DeserializeOwned + Debug>(value: Value) -> String {
    from_value::<T>(value).unwrap_err().to_string()
}

#[test]
fn each_type_is_written_and_read_back() {
    check(shape([2, 0, 3]), json!([2, 0, 3]));
    check(Shape::scalar(), json!([]));
    check(PartialShape::new([None, Some(3)]), json!([null, 3]));
    for text in ["()", "MultiShape(List())", "[(None, 3), [(5,)]]"] {
        check(text.parse::<ShapeTree>().unwrap(), json!(text));
    }
    let layout = Layout::new(shape([2, 3]), &[-3, 1], 3).unwrap();
    check(layout, json!({"shape": [2, 3], "strides": [-3, 1], "offset": 3}));
}

#[test]
fn shapes_are_also_read_as_they_print() {
    assert_eq!(from_value::<Shape>(json!("(2, 3)")).unwrap(), [2, 3]);
    assert_eq!(from_value::<PartialShape>(json!("(None,)")).unwrap(), PartialShape::new([None]));
}

#[test]
fn what_the_constructors_refuse_is_refused() {
    assert_eq!(
        refusal::<Shape>(json!([usize::MAX / 2, 4])),
        "the element count overflows at axis 1"
    );
    assert!(refusal::<Shape>(json!([-1])).contains("-1"));
    assert!(refusal::<ShapeTree>(json!("[".repeat(1000))).contains("64 deep"));
    let layout =
        |strides| refusal::<Layout>(json!({"shape": [2], "strides": strides, "offset": 0}));
    assert!(layout(json!([-1])).contains("before the start"));
    assert_eq!(layout(json!([1, 1])), "expected 1 axes, but got 2");
}
