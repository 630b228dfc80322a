use ndcast_dtype::DType::{self, *};

#[test]
fn the_common_dtype_of_known_pairs() {
    for (left, right, expected) in [
        (Bool, Bool, Some(Bool)),
        (Bool, F16, Some(F16)),
        (U4, I4, Some(I8)),
        (U32, I8, Some(I64)),
        (F8E4M3Fn, F8E5M2, Some(F16)),
        (F8E8M0, U8, Some(BF16)),
        (I16, F16, Some(F32)),
        (I32, F32, Some(F64)),
        (C64, C128, Some(C128)),
        (U64, I8, None),
        (F32, C64, None),
    ] {
        assert_eq!(left.narrowest_common(right), expected, "{left} and {right}");
    }
}

#[test]
fn no_narrower_dtype_holds_both() {
    for &left in DType::ALL {
        for &right in DType::ALL.iter().filter(|&&right| right != left) {
            let holds_both = |to: &DType| left.casts_exactly_to(*to) && right.casts_exactly_to(*to);
            let fewest_bits = DType::ALL.iter().copied().filter(holds_both).map(DType::bits).min();
            let common = left.narrowest_common(right);
            assert_eq!(common.filter(holds_both).map(DType::bits), fewest_bits);
            assert_eq!(common, right.narrowest_common(left));
        }
    }
}
