//! A saved `DataSet` reads as it is listed, and survives being rewritten.

#![no_main]

use ndcast_fuzz::{check_file, nd4j_files};
use ndcast_io::Format;

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Nd4jDataSet);
}

fn seeds() -> Vec<Vec<u8>> {
    let dataset = |streams: &[Vec<u8>]| [vec![1 | 4 | 8], streams.concat()].concat();
    nd4j_files(Format::Nd4j).chunks(2).map(dataset).collect()
}
