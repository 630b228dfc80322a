use ndcast_io::Checkpoint;

use crate::corpus::{check_entry, for_each_file};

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
