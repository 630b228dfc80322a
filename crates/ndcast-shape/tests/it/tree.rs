use std::collections::HashSet;

use ndcast_shape::ErrorKind::{Index, Invalid, Mismatch, TooDeep, WrongNode};
use ndcast_shape::{PartialShape, ShapeTree};

use crate::kind;

pub(crate) fn single(extents: &[i64]) -> ShapeTree {
    PartialShape::from_signed(extents).unwrap().into()
}

pub(crate) fn multi<const N: usize>(members: [ShapeTree; N]) -> ShapeTree {
    ShapeTree::multi(members).unwrap()
}

#[test]
fn each_kind_refuses_the_questions_of_the_other() {
    let (one, many) = (single(&[1, 2]), multi([single(&[1, 2])]));
    assert!(one.is_single() && !many.is_single());
    assert_eq!(kind(one.members()), WrongNode);
    assert_eq!(kind(many.shape()), WrongNode);
    assert_eq!(kind(one.with_member(0, one.clone())), WrongNode);
    assert_eq!(kind(many.with_extent(0, Some(1))), WrongNode);
}

#[test]
fn an_update_replaces_one_entry_of_a_copy() {
    let one = single(&[1, 2, 3]);
    assert_eq!(one.with_extent(-1, Some(20)), Ok(single(&[1, 2, 20])));
    assert_eq!(one.with_extent(0, None), Ok(single(&[-1, 2, 3])));
    let many = multi([single(&[1]), single(&[2])]);
    assert_eq!(many.with_member(-2, one.clone()), Ok(multi([one.clone(), single(&[2])])));
    for index in [3, -4] {
        assert_eq!(kind(one.with_extent(index, None)), Index);
    }
    for index in [2, -3] {
        assert_eq!(kind(many.with_member(index, one.clone())), Index);
    }
}

#[test]
fn only_building_from_a_list_collapses() {
    let one = single(&[4]);
    assert_eq!(kind(ShapeTree::from_list([])), Invalid);
    assert_eq!(ShapeTree::from_list([one.clone()]), Ok(one.clone()));
    assert_eq!(
        ShapeTree::from_list([one.clone(), one.clone()]),
        Ok(multi([one.clone(), one.clone()]))
    );
    assert_eq!(multi([]).members(), Ok(&[][..]));
    let updated = multi([single(&[9])]).with_member(0, one.clone()).unwrap();
    assert_eq!(updated.members(), Ok(&[one][..]));
}

#[test]
fn equality_and_hashing_are_structural() {
    // Pairs that a polynomial hash, or a flattening, would confuse.
    let trees = [
        single(&[0, 31]),
        single(&[1, 0]),
        multi([single(&[1, 0])]),
        multi([single(&[1]), single(&[0])]),
        multi([multi([single(&[1])]), single(&[0])]),
        single(&[]),
        multi([]),
    ];
    let set: HashSet<_> = trees.iter().chain(&trees.clone()).cloned().collect();
    assert_eq!(set.len(), trees.len());
    // An update that makes a tree shallower leaves no trace of its old depth.
    assert_eq!(trees[4].with_member(0, single(&[1])).as_ref(), Ok(&trees[3]));
}

#[test]
fn the_batch_axis_reaches_every_leaf() {
    let bare = multi([single(&[3]), multi([single(&[])])]);
    assert_eq!(bare.add_batch(), multi([single(&[-1, 3]), multi([single(&[-1])])]));
    assert_eq!(bare.add_batch().remove_batch().as_ref(), Ok(&bare));
    assert_eq!(kind(bare.remove_batch()), Mismatch);
}

#[test]
fn nesting_stops_at_the_stated_depth() {
    let deepest = (0..ShapeTree::MAX_DEPTH).fold(single(&[1]), |tree, _| multi([tree]));
    assert_eq!(deepest.to_string().parse().as_ref(), Ok(&deepest));
    assert_eq!(kind(ShapeTree::multi([deepest.clone()])), TooDeep);
    assert_eq!(kind(deepest.with_member(0, deepest.clone())), TooDeep);
    assert_eq!(kind(format!("[{deepest}]").parse::<ShapeTree>()), TooDeep);
    assert_eq!(kind("[".repeat(1_000_000).parse::<ShapeTree>()), TooDeep);
}
