//! Under any configuration, a model's layers hold each of its coefficients once, or it is refused.

#![no_main]

use ndcast_dtype::DType;
use ndcast_fuzz::zip_of;
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format, OpenOptions, Shape, TensorView};

ndcast_fuzz::target!(check, seeds);

/// The first byte is the number of coefficients, and the rest is the configuration.
fn check(data: &[u8]) {
    let [count @ 1..=u8::MAX, configuration @ ..] = data else { return };
    let values = Vec::from_iter((0..*count).map(f32::from));
    let vector = TensorView::from_slice(Shape::new([1, values.len()]).unwrap(), &values).unwrap();
    let vector = Checkpoint::from_tensors([("", vector)]).unwrap();
    let (stream, _) = ConvertOptions::new().plan(&vector, Format::Nd4j).unwrap().to_vec().unwrap();
    let file = zip_of(&[("configuration.json", configuration), ("coefficients.bin", &stream)]);

    let checkpoint = match OpenOptions::new().layers(true).open_bytes(&file) {
        Ok(checkpoint) => checkpoint,
        Err(error) => return assert_ne!(error.kind(), ErrorKind::Io, "{error}"),
    };
    let mut found = Vec::new();
    for entry in checkpoint.entries() {
        let mut own = checkpoint.read_as(entry.key(), DType::U8).unwrap().into_bytes();
        own.sort_unstable();
        found.extend(own);
    }
    assert_eq!(found, Vec::from_iter(0..*count));
}

fn seeds() -> Vec<Vec<u8>> {
    let layers = [
        (2, "DenseLayer", ""),
        (2, "ConvolutionLayer", r#""kernelSize":[1,1],"#),
        (3, "SeparableConvolution2D", r#""kernelSize":[1,1],"depthMultiplier":1,"#),
        (4, "BatchNormalization", r#""useLogStd":true,"#),
        (2, "PReLULayer", r#""inputShape":[2,3],"sharedAxes":[2],"#),
        (4, "SelfAttentionLayer", r#""projectInput":true,"nheads":1,"headSize":1,"#),
        (24, "Bidirectional", r#""fwd":{"LSTM":{"nin":1,"nout":1}},"#),
        (
            12,
            "VariationalAutoencoder",
            r#""encoderLayerSizes":[1],"decoderLayerSizes":[1],"outputDistribution":{"Composite":
               {"distributionSizes":[1],"reconstructionDistributions":[{"Gaussian":{}}]}},"#,
        ),
    ];
    let mut seeds = Vec::new();
    for (count, class, fields) in layers {
        let class = format!(r#""@class":"org.deeplearning4j.nn.conf.{class}""#);
        let layer = format!(r#"{{"layer":{{{class},{fields}"nin":1,"nout":1}}}}"#);
        let network = format!(r#"{{"confs":[{layer}]}}"#);
        let graph = format!(
            r#"{{"networkInputs":["i"],"vertexInputs":{{"a":["m"],"m":["i"]}},
                "vertices":{{"a":{{"LayerVertex":{{"layerConf":{layer}}}}},"m":{{"MergeVertex":{{}}}}}}}}"#
        );
        seeds.extend([network, graph].map(|json| [&[count], json.as_bytes()].concat()));
    }
    seeds
}
