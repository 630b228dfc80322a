//! Maps a safetensors model, plain or quantised, and runs one of its linear layers in `f32`.
//!
//! ```sh
//! cargo run -p ndcast --features io --example runtime -- samples/tiny.safetensors fc.weight
//! ```

use std::borrow::Cow;
use std::error::Error;
use std::path::Path;

use filebuffer::FileBuffer;
use ndcast::io::{Checkpoint, OpenOptions};

/// Borrows a weight that the map holds as aligned `f32`, and decodes or casts any other.
fn weight<'m>(model: &Checkpoint<'m>, name: &str) -> Result<Cow<'m, [f32]>, ndcast::Error> {
    let borrowed = model.view(name).ok().and_then(|view| view.as_slice().ok());
    Ok(match borrowed {
        Some(values) if model.quantized_weights().iter().all(|it| it.name() != name) => {
            values.into()
        }
        _ => model.read_decoded(name)?.into(),
    })
}

/// The whole of the runtime: a matrix times a vector.
fn linear(weight: &[f32], input: &[f32]) -> Vec<f32> {
    weight.chunks(input.len()).map(|row| row.iter().zip(input).map(|(w, x)| w * x).sum()).collect()
}

/// The layer's output for an input of ones.
fn run(file: &Path, name: &str) -> Result<Vec<f32>, Box<dyn Error>> {
    let (map, config) =
        (FileBuffer::open(file)?, std::fs::read(file.with_file_name("config.json")));
    let model =
        config.into_iter().fold(OpenOptions::new(), OpenOptions::config).open_bytes(&map)?;
    let entry = model.decoded_entries().into_iter().find(|entry| entry.key() == name);
    let Some(&[_, inputs]) =
        entry.map(|entry| entry.shape().extents()).filter(|it| !it.contains(&0))
    else {
        return Err(format!("{name:?} is not one of the model's matrices").into());
    };
    Ok(linear(&weight(&model, name)?, &vec![1.0; inputs]))
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, file, name] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: runtime FILE WEIGHT".into());
    };
    println!("{:?}", run(file.as_ref(), name)?);
    Ok(())
}

#[test]
fn plain_and_fp8_models_give_the_same_output() {
    use ndcast::io::{ConvertOptions, Model, Scheme};
    use ndcast::shape::Shape;
    use ndcast::tensor::TensorView;

    // Blocks of 16 cut these rows in two, which only the config says.
    let values: Vec<f32> = (0..48).map(|at| if at < 24 { 448.0 } else { -7.0 }).collect();
    let view = TensorView::from_slice(Shape::new([2, 24]).unwrap(), &values).unwrap();
    let (plain, fp8) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    ndcast::io::save(plain.path().join("model.safetensors"), [("fc.weight", view)]).unwrap();
    std::fs::write(plain.path().join("config.json"), "{}").unwrap();
    let options = ConvertOptions::new().quantize(Scheme::Fp8Block).group_size(16);
    options.plan_model(&Model::open(&plain).unwrap()).unwrap().save(&fp8).unwrap();
    for folder in [plain, fp8] {
        let output = run(&folder.path().join("model.safetensors"), "fc.weight").unwrap();
        assert!(
            (output[0] - 10752.0).abs() < 0.01 && (output[1] + 168.0).abs() < 0.01,
            "{output:?}"
        );
    }
}
