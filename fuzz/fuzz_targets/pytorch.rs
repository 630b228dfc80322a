//! A PyTorch checkpoint reads as it is listed, and survives being rewritten.
//!
//! The input is tried as a file, and as the pickle of a zip, so that no CRC stands in the way.

#![no_main]

use ndcast_fuzz::{check_file, zip_of};
use ndcast_io::Format;

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::PyTorch);
    if data.starts_with(b"\x80") {
        let storage = Vec::from_iter(0..96);
        check_file(&zip_of(&[("m/data.pkl", data), ("m/data/0", &storage)]), Format::PyTorch);
    }
}

const STORAGE: &[u8] = b"(U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x06tQ";
const AXES: &[u8] = b"K\0K\x03K\x02\x86K\x01K\x03\x86\x89N";

fn seeds() -> Vec<Vec<u8>> {
    let rebuild = |name: &str, arguments: &[&[u8]]| {
        [b"ctorch._utils\n_rebuild_", name.as_bytes(), b"\n(", &arguments.concat(), b"tR"].concat()
    };
    let tensor = rebuild("tensor_v2", &[STORAGE, AXES]);
    let objects = [
        [&b"}q\0(\x8c\x01w"[..], &tensor, b"q\x01K\x02]h\x01ah\0au"].concat(),
        rebuild("tensor_v2", &[STORAGE, AXES, b"}U\x03neg\x88s"]),
        rebuild("tensor_v3", &[STORAGE, AXES, b"ctorch\nfloat4_e2m1fn_x2\n"]),
        rebuild("parameter", &[&tensor]),
        rebuild("sparse_tensor", &[b"N", &tensor, b"K\x02\x85\x86"]),
        [
            &b"cnets\nNet\n)\x81}(U\x0b_parametersccollections\nOrderedDict\n)RU\x01w"[..],
            &tensor,
            b"sU\x08_buffers}U\x08_modules}ub",
        ]
        .concat(),
        b"cnumpy.core.multiarray\n_reconstruct\n)R(K\x01K\x01\x85cnumpy\ndtype\nU\x02i2\x85R\
          K\x03U\x01>\x86b\x89c_codecs\nencode\n\x8c\x03a\xc3\xbf\x8c\x06latin1\x86Rtb"
            .to_vec(),
        // Protocol 4: a set, a frozen set, and an object made with keywords, inside two lists.
        [
            &b"]\x94(\x8f(K\x01\x90(K\x02\x91]q\x01(\x8c\x01m\x8c\x01C\x93\x94)}\x8c\x01w"[..],
            &tensor,
            b"s\x92h\x02ee",
        ]
        .concat(),
    ];
    let mut seeds = objects.map(|object| [b"\x80\x02", &object[..], b"."].concat()).to_vec();

    let data = [&6_u64.to_le_bytes()[..], &[1; 24]].concat();
    let opening = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\x03.}.";
    seeds.push([opening, &seeds[0][..], b"]U\x010a.", &data].concat());

    let layout = [1_u64, 3, 2, 0].map(u64::to_le_bytes).concat();
    let members = [
        ("storages", [b"K\x01.K\x05Nctorch\nFloatStorage\n\x87.", &data[..], b"]."].concat()),
        ("tensors", [b"K\x01.K\x06K\x05N\x87.", &layout[..]].concat()),
        ("pickle", b"U\x016Q.".to_vec()),
    ];
    seeds.push(members.map(|(name, content)| tar_member(name, &content)).concat());
    seeds
}

fn tar_member(name: &str, content: &[u8]) -> Vec<u8> {
    let (mut member, size) = (vec![0; 1024], format!("{:o}", content.len()));
    for (at, field) in
        [(0, name.as_bytes()), (124, size.as_bytes()), (257, b"ustar"), (512, content)]
    {
        member[at..][..field.len()].copy_from_slice(field);
    }
    member
}
