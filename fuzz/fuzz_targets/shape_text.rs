//! A shape that parses survives printing and parsing again, the three parsers agree, and an error
//! points inside the text.

#![no_main]

use ndcast_shape::{PartialShape, Shape, ShapeTree};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let tree = match text.parse::<ShapeTree>() {
        Ok(tree) => tree,
        Err(error) => {
            return assert!(error.offset().is_none_or(|offset| text.is_char_boundary(offset)));
        }
    };
    assert_eq!(tree.to_string().parse().as_ref(), Ok(&tree));
    assert_eq!(tree.add_batch().remove_batch().as_ref(), Ok(&tree));
    assert_eq!(text.parse::<PartialShape>(), tree.shape().cloned());
    if let Ok(shape) = text.parse::<Shape>() {
        assert_eq!(shape.to_string(), tree.to_string());
        assert_eq!(shape.element_count() == 0, shape.is_empty());
    }
}

fn seeds() -> Vec<String> {
    let singles = [&[][..], &[5], &[-1, 28, 0]].map(|extents| {
        ShapeTree::single(PartialShape::from_signed(extents).expect("none is below -1"))
    });
    let multi = ShapeTree::multi(singles.clone()).expect("it is shallow");
    let foreign = [
        "Nx?x3",
        "scalar",
        "torch.Size([2, 3])",
        "TensorShape([Dimension(None), np.int64(3)])",
        "MultiShape(List(SingleShape(List(-1, 3L))))",
        "float[batch,null,3]",
        "(1,3)f,(1)l",
    ];
    let printed = singles.iter().chain([&multi]).map(ToString::to_string);
    printed.chain(foreign.map(String::from)).collect()
}
