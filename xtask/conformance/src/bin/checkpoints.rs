//! MXNet, DJL or MindSpore loads what ndcast writes and saves it again, and gives its dtype table.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use ndcast_conformance::{Driver, commas, elements, extremes, hex};
use ndcast_dtype::{Code, DType, System};
use ndcast_io::{Checkpoint, ConvertOptions, Format};
use ndcast_tensor::Tensor;

use DType::{BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

const EVERYWHERE: [DType; 9] = [Bool, U8, I8, I32, I64, F16, BF16, F32, F64];
/// Those that MXNet has only from version 2, which was never released.
const NOT_IN_MXNET_1: [DType; 4] = [I16, U16, U32, U64];

fn main() -> Result<()> {
    let mut driver = Driver::from_args()?;
    let (system, format, extension) = match &*driver.subject {
        "mxnet" => (System::Mxnet, Format::Mxnet, "params"),
        "djl" => (System::Djl, Format::Djl, "ndlist"),
        "mindspore" => (System::MindSpore, Format::MindSpore, "ckpt"),
        other => bail!("unknown framework {other}"),
    };

    let mut jobs = vec!["dtypes".to_owned()];
    let mut expected: Vec<(PathBuf, String)> = Vec::new();
    for (number, (job, tensors)) in files(system).into_iter().enumerate() {
        let [ours, theirs] =
            ["ours", "theirs"].map(|who| driver.folder.join(format!("{who}-{number}.{extension}")));
        let checkpoint =
            Checkpoint::from_tensors(tensors.iter().map(|(name, tensor)| (name, tensor.view())))?;
        ConvertOptions::new().plan(&checkpoint, format)?.save(&ours)?;
        jobs.push(format!("{job}\t{}\t{}", ours.display(), theirs.display()));
        let lines = tensors.iter().map(|(name, tensor)| {
            describe(system, name, tensor.dtype(), tensor.shape().extents(), &hex(tensor.bytes()))
        });
        expected.push((theirs, lines.collect::<Result<Vec<_>>>()?.join("\t")));
    }
    if system == System::Djl {
        jobs.push("mxnet-names".to_owned());
    }

    let answers = driver.ask(&jobs)?;
    check_table(&mut driver, system, &answers[0])?;
    for ((resaved, expected), loaded) in expected.iter().zip(&answers[1..]) {
        let (expected, loaded) = (expected.split('\t'), loaded.split('\t').chain(["(missing)"]));
        for (ours, theirs) in expected.clone().zip(loaded) {
            driver.check("they load what we write", ours, theirs);
        }
        let resaved = Checkpoint::open(resaved)?;
        let mut read = Vec::new();
        for entry in resaved.entries() {
            let Some(dtype) = entry.dtype() else { bail!("{} has no dtype", entry.key()) };
            let (name, extents) = (entry.name().unwrap_or_default(), entry.shape().extents());
            read.push(describe(system, name, dtype, extents, &elements(&resaved, entry))?);
        }
        // MindSpore leaves out empty tensors when it saves.
        let saved = expected.filter(|line| system != System::MindSpore || !line.ends_with(' '));
        driver.check(
            "we read what they save",
            &read.join("\t"),
            &saved.collect::<Vec<_>>().join("\t"),
        );
    }
    if let (System::Djl, Some(answer)) = (system, answers.last()) {
        let pair = |&dtype| {
            Some(format!(
                "{} {}",
                System::DjlMxnet.name_of(dtype).ok()?,
                system.name_of(dtype).ok()?
            ))
        };
        let ours: BTreeSet<_> = DType::ALL.iter().filter_map(pair).collect();
        let theirs: BTreeSet<_> = answer.split('\t').collect();
        driver.check("DJL's MxDataType", &format!("{ours:?}"), &format!("{theirs:?}"));
    }
    driver.finish()
}

/// The files to write, each with the job that loads it.
fn files(system: System) -> Vec<(&'static str, Vec<(String, Tensor)>)> {
    let mut dtypes = EVERYWHERE.to_vec();
    if system != System::Mxnet {
        dtypes.extend(NOT_IN_MXNET_1);
    }
    let of_shapes = |shapes: &[&[usize]]| {
        let tensor =
            |dtype, extents| (format!("{dtype}.{}", commas(extents)), extremes(dtype, extents));
        dtypes
            .iter()
            .flat_map(|&dtype| shapes.iter().map(move |extents| tensor(dtype, extents)))
            .collect()
    };
    let names = ["arg:权重", "größe/0.w 😀"].map(|name| (name.to_owned(), extremes(F32, &[2])));
    vec![
        ("resave", of_shapes(&[&[1], &[3, 4], &[2, 1, 3, 2], &[300, 70]])),
        ("resave", names.into()),
        ("resave-special-shapes", of_shapes(&[&[], &[2, 0, 3], &[5]])),
    ]
}

fn describe(
    system: System,
    name: &str,
    dtype: DType,
    extents: &[usize],
    elements: &str,
) -> Result<String> {
    Ok(format!(
        "{} {} {} {elements}",
        hex(name.as_bytes()),
        system.name_of(dtype)?,
        commas(extents)
    ))
}

/// Each of their names and codes must mean one dtype to us, and we must know of no other.
fn check_table(driver: &mut Driver, system: System, table: &str) -> Result<()> {
    let mut theirs = BTreeSet::new();
    for (name, code) in table.split('\t').filter_map(|pair| pair.split_once(' ')) {
        let dtype = system.dtype_of_name(name);
        let by_code = system.dtype_of_code(Code::Number(code.parse()?));
        driver.check(
            format_args!("{name} is code {code}"),
            &format!("{by_code:?}"),
            &format!("{dtype:?}"),
        );
        theirs.extend(dtype.map(DType::name));
    }
    let released = |dtype: &&DType| system != System::Mxnet || !NOT_IN_MXNET_1.contains(dtype);
    let ours = DType::ALL.iter().filter(released).filter(|&&dtype| system.name_of(dtype).is_ok());
    let ours: BTreeSet<_> = ours.map(|dtype| dtype.name()).collect();
    driver.check("the dtypes that they have", &format!("{ours:?}"), &format!("{theirs:?}"));
    Ok(())
}
