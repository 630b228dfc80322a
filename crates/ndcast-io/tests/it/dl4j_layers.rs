//! Deeplearning4j models, layer by layer.

use ndcast_io::{Checkpoint, Error, ErrorKind, OpenOptions};
use serde_json::{Value, json};

use crate::corpus::{check_entry, for_each_file};
use crate::layouts::bytes;
use crate::numpy::zip_of;
use crate::support::assert_fails;

/// A model whose coefficients, and whose updater's state, count from 0.
fn model(configuration: &str, count: i32) -> Vec<u8> {
    let words = |words: &[i32]| Vec::from_iter(words.iter().flat_map(|word| word.to_be_bytes()));
    let info = bytes![
        b"\0\x06DIRECT",
        words(&[8]),
        b"\0\x03INT",
        words(&[2, 1, count, count, 1, 0, 1, 99])
    ];
    let data = Vec::from_iter((0..count).flat_map(|value| (value as f32).to_be_bytes()));
    let vector = bytes![info, b"\0\x06DIRECT", words(&[count]), b"\0\x05FLOAT", data];
    zip_of(&[
        ("configuration.json", configuration.as_bytes()),
        ("coefficients.bin", &vector),
        ("updaterState.bin", &vector),
    ])
}

fn open(file: &[u8]) -> Result<Checkpoint<'_>, Error> {
    OpenOptions::new().layers(true).open_bytes(file)
}

/// `key[extents]` for each parameter.
fn shapes(configuration: &str, count: i32) -> Result<String, Error> {
    let file = model(configuration, count);
    let checkpoint = open(&file)?;
    let (last, parameters) = checkpoint.entries().split_last().unwrap();
    assert_eq!(last.key(), "updater_state");
    let shapes =
        parameters.iter().map(|entry| format!("{}{:?}", entry.key(), entry.shape().extents()));
    Ok(Vec::from_iter(shapes).join(" ").replace(", ", ","))
}

/// A layer of 2 inputs and 3 outputs, as 1.0.0-beta and later write it.
fn layer(class: &str, mut fields: Value) -> Value {
    fields["@class"] = format!("org.deeplearning4j.nn.conf.layers.{class}").into();
    (fields["nin"], fields["nout"]) = (2.into(), 3.into());
    fields
}

fn network(layers: &[Value]) -> String {
    json!({"confs": Vec::from_iter(layers.iter().map(|layer| json!({"layer": layer})))}).to_string()
}

#[test]
fn weights_are_cut_from_the_vector_each_in_its_own_order() {
    let convolution = layer("ConvolutionLayer", json!({"kernelSize": [1, 1]}));
    let layers = [layer("DenseLayer", json!({})), layer("DropoutLayer", json!({})), convolution];
    let file = model(&network(&layers), 18);
    let checkpoint = open(&file).unwrap();
    let values = |key| checkpoint.read(key).unwrap().to_vec::<f32>().unwrap();
    assert_eq!(values("0_W"), [0.0, 2.0, 4.0, 1.0, 3.0, 5.0]);
    assert_eq!(values("0_b"), [6.0, 7.0, 8.0]);
    assert_eq!(values("2_b"), [9.0, 10.0, 11.0]);
    assert_eq!(values("2_W"), [12.0, 13.0, 14.0, 15.0, 16.0, 17.0]);

    let flat = Checkpoint::from_bytes(&file).unwrap();
    assert_eq!((flat.entries()[0].key(), flat.warnings()), ("coefficients", &[][..]));
}

#[test]
fn each_class_has_its_parameters() {
    let rnn = layer("recurrent.SimpleRnn", json!({"hasLayerNorm": true}));
    let both_ways = layer("recurrent.Bidirectional", json!({"fwd": layer("LSTM", json!({}))}));
    let kernel = json!({"kernelSize": [4, 5], "depthMultiplier": 6, "hasBias": false});
    let cube = json!({"kernelSize": [1, 4, 5], "hasBias": false});
    let parts = json!([{"Gaussian": {}}, {"LossWrapper": {}}]);
    let autoencoder = json!({
        "encoderLayerSizes": [4], "decoderLayerSizes": [5],
        "outputDistribution": {"Composite": {"distributionSizes": [1, 1], "reconstructionDistributions": parts}},
    });
    let cases = [
        ("DenseLayer", json!({"hasBias": false, "hasLayerNorm": true}), 9, "W[2,3] g[3]"),
        ("CenterLossOutputLayer", json!({"hasBias": false}), 15, "W[2,3] b[3] cL[3,2]"),
        ("AutoEncoder", json!({}), 11, "W[2,3] b[3] vb[2]"),
        ("misc.ElementWiseMultiplicationLayer", json!({}), 4, "W[2] b[2]"),
        ("PReLULayer", json!({"inputShape": [2, 4, 5], "sharedAxes": [2]}), 10, "W[2,1,5]"),
        ("Convolution1D", kernel.clone(), 24, "W[3,2,4,1]"),
        ("Convolution3D", cube.clone(), 120, "W[3,2,1,4,5]"),
        ("Deconvolution2D", kernel.clone(), 120, "W[2,3,4,5]"),
        ("Deconvolution3D", cube, 120, "W[1,4,5,3,2]"),
        ("DepthwiseConvolution2D", kernel.clone(), 240, "W[4,5,2,6]"),
        ("SeparableConvolution2D", kernel, 276, "W[6,2,4,5] pW[3,12,1,1]"),
        (
            "BatchNormalization",
            json!({"lockGammaBeta": true, "useLogStd": true}),
            6,
            "mean[3] log10stdev[3]",
        ),
        (
            "GravesBidirectionalLSTM",
            json!({}),
            162,
            "WF[2,12] RWF[3,15] bF[12] WB[2,12] RWB[3,15] bB[12]",
        ),
        ("misc.FrozenLayer", json!({"layer": rnn}), 24, "W[2,3] RW[3,3] b[3] g[6]"),
        (
            "recurrent.LastTimeStep",
            json!({"underlying": both_ways}),
            144,
            "fW[2,12] fRW[3,12] fb[12] bW[2,12] bRW[3,12] bb[12]",
        ),
        ("OCNNOutputLayer", json!({"hiddenSize": 4}), 13, "w[1,4] v[2,4] r[]"),
        (
            "SelfAttentionLayer",
            json!({"projectInput": true, "nheads": 4, "headSize": 5}),
            180,
            "Wq[4,5,2] Wk[4,5,2] Wv[4,5,2] Wo[20,3]",
        ),
        (
            "variational.VariationalAutoencoder",
            autoencoder,
            80,
            "e0W[2,4] e0b[4] pZXMeanW[4,3] pZXMeanb[3] pZXLogStd2W[4,3] pZXLogStd2b[3] d0W[3,5] d0b[5] pXZW[5,3] pXZb[3]",
        ),
    ];
    for (class, fields, count, expected) in cases {
        let shapes = shapes(&network(&[layer(class, fields)]), count).unwrap();
        assert_eq!(format!(" {shapes}").replace(" 0_", " ").trim(), expected, "{class}");
    }
}

#[test]
fn early_releases_store_less() {
    let fields = json!({"nin": 2, "nout": 3, "activationFunction": "tanh"});
    let old = network(&[json!({"autoEncoder": fields}), json!({"batchNormalization": fields})]);
    let (start, end) = ("0_W[2,3] 0_b[3]", "1_gamma[3] 1_beta[3]");
    assert_eq!(shapes(&old, 23).unwrap(), format!("{start} 0_vb[2] {end} 1_mean[3] 1_var[3]"));
    assert_eq!(shapes(&old, 21).unwrap(), format!("{start} {end} 1_mean[3] 1_var[3]"));
    assert_eq!(shapes(&old, 15).unwrap(), format!("{start} {end}"));
    let new = network(&[layer("AutoEncoder", json!({}))]);
    assert_fails(
        shapes(&new, 9),
        ErrorKind::Malformed,
        "11 parameters in all, but the model stores 9",
    );

    let fields = json!({"kernelSize": [1, 1], "depthMultiplier": 1, "weightInit": "XAVIER"});
    let file = model(&network(&[layer("DepthwiseConvolution2D", fields)]), 5);
    assert!(open(&file).unwrap().warnings()[0].to_string().starts_with("\"0_W\" is shaped as"));
}

/// A graph of the input `in` and these vertices, each with its one input. Those that are named with
/// one letter have one parameter.
fn graph(vertices: &[(String, &str)], order: Value) -> String {
    let dense = json!({"dense": {"nin": 1, "nout": 1, "hasBias": false}});
    let vertex = |name: &str| match name.len() {
        1 => {
            json!({"FrozenVertex": {"underlying": {"LayerVertex": {"layerConf": {"layer": dense}}}}})
        }
        _ => json!({"ScaleVertex": {}}),
    };
    let list = |value: &dyn Fn(&str, &str) -> Value| {
        let pairs =
            vertices.iter().map(|(name, input)| format!("{name:?}: {}", value(name, input)));
        Vec::from_iter(pairs).join(",")
    };
    let (vertices, inputs) = (list(&|name, _| vertex(name)), list(&|_, input| json!([input])));
    format!(
        r#"{{"networkInputs": ["in"], "vertices": {{{vertices}}}, "vertexInputs": {{{inputs}}},
            "topologicalOrderStr": {order}}}"#
    )
}

#[test]
fn a_graph_is_stored_in_its_saved_order_or_else_in_javas() {
    let order = |vertices: &[(String, &str)], saved| {
        Ok::<_, Error>(shapes(&graph(vertices, saved), 3)?.replace("_W[1,1]", ""))
    };
    let mut vertices = vec![("c".to_owned(), "z"), ("z".to_owned(), "in"), ("a".to_owned(), "in")];
    assert_eq!(order(&vertices, json!(["in", "a", "z", "c"])).unwrap(), "a z c");
    assert_eq!(order(&vertices, Value::Null).unwrap(), "z a c");
    assert_fails(order(&vertices, json!(["in", "a", "a", "c"])), ErrorKind::Malformed, "repeats");
    assert_fails(order(&vertices, json!(["b"])), ErrorKind::Malformed, "no vertex \"b\"");

    // As vertex 16, `a` falls in the first bucket of the input's consumers.
    vertices.splice(2..2, (3..16).map(|number| (format!("v{number}"), "c")));
    assert_eq!(order(&vertices, Value::Null).unwrap(), "a z c");
    vertices[1].1 = "c";
    assert_fails(order(&vertices, Value::Null), ErrorKind::Malformed, "cycle");

    let crowded = Vec::from_iter(
        (1..=144).map(|n| (format!("v{n}"), if n % 16 == 0 { "in" } else { "v16" })),
    );
    assert_fails(order(&crowded, Value::Null), ErrorKind::Unsupported, "cannot be worked out");
}

#[test]
fn what_cannot_be_cut_is_refused_with_the_cause() {
    let twice = layer("Bidirectional", json!({"fwd": layer("Bidirectional", json!({}))}));
    for (layer, kind, words) in [
        (
            json!({"@class": "com.example.DenseLayer"}),
            ErrorKind::Unsupported,
            "\"com.example.DenseLayer\"",
        ),
        (
            json!({"gru": {}}),
            ErrorKind::Unsupported,
            "layer \"0\": the parameters of the class \"gru\"",
        ),
        (layer("LocallyConnected2D", json!({})), ErrorKind::Unsupported, "LocallyConnected2D"),
        (twice, ErrorKind::Unsupported, "Bidirectional"),
        (json!({"dense": {"nin": 0}}), ErrorKind::Malformed, "the nin of \"DenseLayer\""),
        (layer("Convolution3D", json!({"kernelSize": [2, 2]})), ErrorKind::Malformed, "kernelSize"),
        (
            layer("PReLULayer", json!({"inputShape": [2], "sharedAxes": [2]})),
            ErrorKind::Malformed,
            "sharedAxes",
        ),
        (Value::Null, ErrorKind::Malformed, "does not name its class"),
    ] {
        assert_fails(shapes(&network(&[layer]), 9), kind, words);
    }
    assert_fails(shapes("{}", 9), ErrorKind::Malformed, "neither layers nor vertices");
    assert_fails(
        shapes("{\"confs\": [", 9),
        ErrorKind::Malformed,
        "member \"configuration.json\": at byte",
    );
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn dl4js_own_models_give_their_manifests_parameters() {
    for_each_file("dl4j", |path, rows| {
        let opened = OpenOptions::new().layers(true).open(path);
        if rows[0]["dtype"] == "refuse" {
            assert_fails(opened, ErrorKind::Unsupported, "CustomLayer");
            return;
        }
        let checkpoint = opened.unwrap();
        let is_parameter = |key: &str| key != "updater_state" && !key.starts_with("normalizer");
        let entries =
            Vec::from_iter(checkpoint.entries().iter().filter(|entry| is_parameter(entry.key())));
        assert_eq!(entries.len(), rows.len());
        for (entry, row) in entries.into_iter().zip(rows) {
            assert_eq!(entry.key(), row["tensor name"]);
            check_entry(&checkpoint, entry, &row["dtype"], &row["shape"], &row["sha256"]);
        }
    });
}
