use ndcast_shape::ErrorKind::{Overflow, Syntax, Unknown, WrongNode};
use ndcast_shape::{Order, PartialShape, Shape, ShapeTree};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::tree::{multi, single};
use crate::{kind, seeded, shape};

#[track_caller]
fn all_parse_to(expected: &ShapeTree, texts: &[&str]) {
    for text in texts {
        assert_eq!(text.parse().as_ref(), Ok(expected), "{text}");
    }
}

#[test]
fn shapes_print_as_python_tuples() {
    assert_eq!(shape([2, 3]).to_string(), "(2, 3)");
    assert_eq!(shape([5]).to_string(), "(5,)");
    assert_eq!(Shape::scalar().to_string(), "()");
    assert_eq!(single(&[-1, 28]).to_string(), "(None, 28)");
    assert_eq!(format!("{:>8}|{:6}|", shape([2, 3]), shape([5])), "  (2, 3)|(5,)  |");
}

#[test]
fn known_extents_parse_from_every_framework() {
    all_parse_to(
        &single(&[2, 3]),
        &[
            "(2, 3)",
            "[2,3]",
            "{2, 3}",
            "[2 3]",
            "2x3",
            "2 X 3",
            "2×3",
            "2,3",
            "2 3",
            "(2, 3,)",
            "(2L, 3L)",
            "torch.Size([2, 3])",
            "TORCH.SIZE([2, 3])",
            "TensorShape([2, 3])",
            "SingleShape(List(2, 3))",
            "List(2, 3)",
            "float[2,3]",
            "(2,3)f",
            "(np.int64(2), np.int64(3))",
            "\u{feff} ( 2 ,\r\n3 )\r\n",
        ],
    );
    all_parse_to(&single(&[5]), &["(5,)", "(5)", "[5]", "5", "5L", "5,"]);
    all_parse_to(
        &single(&[]),
        &["()", "[]", "( )", "scalar", "torch.Size([])", "SingleShape(List())"],
    );
    all_parse_to(&single(&[0, 10]), &["0x10"]);
}

#[test]
fn unknown_extents_parse_from_every_framework() {
    all_parse_to(
        &single(&[-1, -1, 3]),
        &[
            "(None, None, 3)",
            "(-1, −1, 3)",
            "[null,null,3]",
            "Nx?x3",
            "Nonex-1x3",
            "float[N,?,3]",
            "(batch, max_len, 3)",
            "(n, x, 3)",
            "TensorShape([Dimension(None), Dimension(None), Dimension(3)])",
        ],
    );
    assert_eq!(kind("(None, 28)".parse::<Shape>()), Unknown);
    for text in ["None", "<unknown>", "TensorShape(None)"] {
        assert_eq!(kind(text.parse::<PartialShape>()), Unknown);
    }
}

#[test]
fn lists_of_shapes_parse_to_trees() {
    all_parse_to(
        &multi([single(&[-1, 3]), single(&[1])]),
        &[
            "[(None, 3), (1,)]",
            "[[-1,3],[1]]",
            "((None, 3), (1,))",
            "(None, 3) (1) ",
            "(-1,3)f,(1)l",
            "MultiShape(List(SingleShape(List(-1, 3)), SingleShape(List(1))))",
        ],
    );
    all_parse_to(&multi([multi([single(&[2])]), single(&[])]), &["[[[2]], []]"]);
    assert_eq!(kind("[[2, 3]]".parse::<Shape>()), WrongNode);
}

#[test]
fn bad_text_is_refused_at_its_byte() {
    let cases = [
        ("", 0),
        ("hello", 0),
        ("(2, 3", 5),
        ("(2, 3]", 5),
        ("(2,,3)", 3),
        ("(2, -2)", 4),
        ("(2.5,)", 2),
        ("(2, 3) 4", 7),
        ("[2, [3]]", 4),
        ("[[2], 3]", 6),
        ("2x", 2),
        ("2x3,4", 3),
        ("(2 x 3)", 3),
        ("(1,024, 3)", 3),
        ("(2, 3 4)", 6),
        ("(2, 3O)", 5),
        ("(2-1)", 1),
        ("max_lenx3", 0),
        ("(99999999999999999999999,)", 1),
        ("MultiShape(List(2))", 16),
        ("é", 0),
    ];
    for (text, offset) in cases {
        let error = text.parse::<ShapeTree>().unwrap_err();
        assert_eq!((error.kind(), error.offset()), (Syntax, Some(offset)), "{text}: {error}");
    }
    assert_eq!(kind("4000000000x4000000000".parse::<Shape>()), Overflow);
}

#[test]
fn orders_parse_from_their_names() {
    for &order in Order::ALL {
        assert_eq!(format!(" {order} ").to_uppercase().parse(), Ok(order));
    }
    assert_eq!(kind("k".parse::<Order>()), Syntax);
}

fn trees() -> impl Strategy<Value = ShapeTree> {
    let leaves = vec(-1_i64..100, 0..8).prop_map(|extents| single(&extents));
    leaves.prop_recursive(4, 20, 3, |trees| {
        vec(trees, 0..4).prop_map(|list| ShapeTree::multi(list).unwrap())
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_prints_parses_back(tree in trees()) {
        prop_assert_eq!(tree.to_string().parse(), Ok(tree));
    }
}
