use ndcast_io::{Checkpoint, ConvertOptions};

use crate::corpus::{check_entry, for_each_file};
use crate::layouts::{listing, rewrite};

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn nd4js_own_files_give_their_manifests_values() {
    for_each_file("nd4j", |path, rows| {
        let checkpoint = Checkpoint::open(path).unwrap();
        assert_eq!(checkpoint.version(), Some(&*rows[0]["generation"]));
        assert_eq!(checkpoint.entries().len(), rows.len());
        for (entry, row) in checkpoint.entries().iter().zip(rows) {
            check_entry(
                &checkpoint,
                entry,
                &row["dtype"],
                &row["shape"],
                &row["sha256_le_c_order"],
            );
        }
    });
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn nd4js_own_dense_arrays_are_rewritten_byte_for_byte_unless_it_misreads_them() {
    let misread = ["typed-i64", "typed-bool", "typed-bf16", "typed-u64", "long-i64"]
        .map(|kind| format!("{kind}-extremes.serde"));
    let mut rewritten = 0;
    for_each_file("nd4j", |path, rows| {
        if rows[0]["file"].contains("extremes") {
            let file = std::fs::read(path).unwrap();
            let options = ConvertOptions::new().generation(rows[0]["generation"].parse().unwrap());
            let (ours, _) = rewrite(&file, &options).unwrap();
            if misread.iter().any(|name| path.ends_with(name)) {
                let compressed = Checkpoint::from_bytes(&ours).unwrap();
                assert_eq!(compressed.entries()[0].compression(), Some("GZIP"));
                assert_eq!(listing(&ours), listing(&file));
            } else {
                assert_eq!(ours, file);
            }
            rewritten += 1;
        }
    });
    assert!(rewritten > 20);
}
