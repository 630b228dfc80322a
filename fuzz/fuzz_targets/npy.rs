//! An npy file reads as it is listed, and survives being rewritten. Naming its opaque elements
//! changes no shape.

#![no_main]

use ndcast_dtype::DType;
use ndcast_fuzz::{check_file, sample_files};
use ndcast_io::{Checkpoint, ConvertOptions, Format, OpenOptions};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Npy);
    let options = OpenOptions::new().assume(DType::I4).assume(DType::BF16);
    if let Ok(named) = options.open_bytes(data)
        && named.format() == Some(Format::Npy)
        && let Ok(tensor) = named.read("arr_0")
    {
        let plain = Checkpoint::from_bytes(data).expect("it opens without the names too");
        assert_eq!(tensor.shape(), plain.entries()[0].shape());
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let unusual = [
        "{'descr':'>i2','fortran_order':True,'shape':(2L,3L,2L)}",
        "{'descr':'<V1','fortran_order':False,'shape':(3,)} # a remark",
        r#"{"shape":(),u'descr':[('a\'','<V2',(2,))],'fortran_order':False}"#,
    ];
    let file = |dict: &str| {
        let len = (dict.len() as u32).to_le_bytes();
        [b"\x93NUMPY\x03\x00", &len[..], dict.as_bytes(), &[1; 24]].concat()
    };
    let mut seeds = sample_files(Format::Npy, &ConvertOptions::new());
    seeds.extend(unusual.map(file));
    seeds
}
