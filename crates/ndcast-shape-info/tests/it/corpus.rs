//! Buffers from real files, and the answers of ND4J 1.0.0-M2.1.

use std::collections::HashMap;
use std::path::PathBuf;

use ndcast_shape_info::{Builder, DType, Flags, Generation, OrderCode, ShapeInfoBuf};

/// Each row of a table, by column name.
fn rows(file: &str) -> Vec<HashMap<String, String>> {
    let shared =
        PathBuf::from(std::env::var_os("NDCAST_SHARED").expect("NDCAST_SHARED is not set"));
    let text = std::fs::read_to_string(shared.join("corpus/nd4j").join(file)).unwrap();
    let mut lines = text.lines().map(|line| line.split('\t').map(String::from));
    let header = lines.next().unwrap();
    let rows: Vec<_> = lines.map(|cells| header.clone().zip(cells).collect()).collect();
    assert!(!rows.is_empty());
    rows
}

fn list(cell: &str) -> Vec<i64> {
    cell.split(',').filter(|&item| item != "-").map(|item| item.parse().unwrap()).collect()
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn real_buffers_decode_to_their_columns_and_encode_unchanged() {
    for row in rows("shape-info.tsv") {
        let generation = row["generation"].parse().unwrap();
        let buffer = ShapeInfoBuf::parse(&row["buffer"], Some(generation)).unwrap();
        let info = buffer.view();
        let dtype = info.dtype().map(DType::name).or(info.type_name()).unwrap_or("-");
        assert_eq!(dtype.to_lowercase(), row["dtype"], "{row:?}");
        assert_eq!(info.shape().to_vec(), list(&row["shape"]), "{row:?}");
        assert_eq!(info.strides().to_vec(), list(&row["strides"]), "{row:?}");
        assert_eq!(info.ews().to_string(), row["ews"], "{row:?}");
        assert_eq!(info.order().name(), row["order"], "{row:?}");

        let note = |key| row["flags"].split(' ').find_map(|note| note.strip_prefix(key));
        let number = |key| note(key).map(|value| value.parse::<i64>().unwrap());
        assert_eq!(info.flags(), note("empty").map_or(Flags::NONE, |_| Flags::EMPTY), "{row:?}");
        assert_eq!(info.offset(), number("offset=").unwrap_or(0), "{row:?}");
        assert_eq!(
            info.computed_ews(),
            number("note:computed-ews=").unwrap_or(info.ews()),
            "{row:?}"
        );

        let encoded = info.to_builder().build(generation).unwrap();
        assert_eq!(encoded.words(), list(row["buffer"].trim_matches(['[', ']'])), "{row:?}");
        let inferred: ShapeInfoBuf = row["buffer"].parse().unwrap();
        assert_eq!(
            (inferred.view().dtype(), inferred.view().offset()),
            (info.dtype(), info.offset()),
            "{row:?}"
        );
        assert_eq!(info.to_layout().unwrap().shape().element_count() as u64, info.element_count());
    }
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn helpers_answer_as_nd4j_does() {
    for row in rows("predicates.tsv") {
        for order in [OrderCode::C, OrderCode::Fortran] {
            let dense = Builder::new(&list(&row["shape"])).dtype(DType::F32).order(order);
            let buffer =
                dense.clone().strides(&list(&row["strides"])).build(Generation::Typed).unwrap();
            let info = buffer.view();
            let answers = [
                ("static_length", info.length()),
                ("static_scalar", info.is_scalar().into()),
                ("static_vector", info.is_vector().into()),
                ("static_row", info.is_row_vector().into()),
                ("static_column", info.is_column_vector().into()),
                ("static_matrix", info.is_matrix().into()),
                ("array_length", info.element_count()),
            ];
            for (column, answer) in answers {
                assert_eq!(answer.to_string(), row[column], "{column} of {row:?}");
            }
            assert_eq!(info.computed_ews().to_string(), row[&format!("ews_{order}")], "{row:?}");
            assert_eq!(info.computed_order().name(), row["get_order"], "{row:?}");
            // The buffer of an empty has strides of 0, whatever `Nd4j.getStrides` says.
            if !info.is_empty() {
                let strides = dense.build(Generation::Typed).unwrap().view().strides().to_vec();
                assert_eq!(strides, list(&row[&format!("default_{order}")]), "{row:?}");
            }
        }
    }
}
