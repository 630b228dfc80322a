//! Naming the tensors within objects, and what the user is told about them.

use ndcast_io::{Checkpoint, CompareOptions, ConvertOptions, ErrorKind, Format};

use super::*;
use crate::layouts::listing;
use crate::support::{assert_fails, try_convert};
use crate::tree::{Tree, weights};

fn module(parameters: &[(&str, Vec<u8>)], more: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let empty = [("_buffers", dict(&[])), ("_modules", dict(&[]))];
    let lacking = empty.iter().filter(|(key, _)| more.iter().all(|(given, _)| given != key));
    let mut state = Vec::from_iter(more.iter().chain(lacking).cloned());
    state.push(("_parameters", dict(parameters)));
    instance("models.Net", &dict(&state))
}

#[test]
fn a_module_gives_what_its_state_dict_would() {
    let child = bytes![module(&[("weight", scalar(1)), ("bias", b"N".to_vec())], &[]), b"q\0"];
    let unsaved = call("__builtin__.set", &[bytes![b"]", text("cache"), b"a"]]);
    let attributes = [
        ("_modules", dict(&[("fc", child), ("tied", b"h\0".to_vec())])),
        ("_buffers", dict(&[("mean", scalar(2)), ("cache", scalar(3))])),
        ("_non_persistent_buffers_set", unsaved),
        ("loose", scalar(4)),
    ];
    let net = module(&[("gain", scalar(0))], &attributes);
    assert_eq!(scalars(&net), "gain=0 mean=2 fc.weight=1 tied.weight=1");
}

#[test]
fn containers_and_objects_add_only_their_keys_to_a_name() {
    let (w, pair) = ([("w", scalar(1))], tuple(&[text("w"), scalar(1)]));
    let ordered = call("collections.OrderedDict", &[]);
    let objects = [
        bytes![ordered, items(&w), dict(&[("_metadata", scalar(2))]), b"b"],
        call("collections.OrderedDict", &[bytes![b"]", pair, b"a"]]),
        instance("argparse.Namespace", &dict(&w)),
        instance("some.Slotted", &tuple(&[b"N".to_vec(), dict(&w)])),
        bytes![call("easydict.EasyDict", &[]), items(&w), text("w"), scalar(1), b"\x860"],
        bytes![global("some.Dict"), b")\x81", text("w"), scalar(1), b"q\0s}", text("w"), b"h\0sb"],
        call(
            "copy_reg._reconstructor",
            &[global("some.Dict"), global("__builtin__.dict"), dict(&w)],
        ),
        call("torch.jit._pickle.restore_type_tag", &[dict(&w), text("Dict[str, Tensor]")]),
    ];
    for object in objects {
        assert_eq!(scalars(&dict(&[("a", object)])), "a.w=1");
    }
}

#[test]
fn a_training_checkpoint_gives_its_one_network() {
    let layer = |value| dict(&[("fc.weight", scalar(value))]);
    let optimiser = || dict(&[("state", dict(&[("0", dict(&[("exp_avg", scalar(2))]))]))]);
    let convert =
        |object: &[u8], options| try_convert(&file_of(object), options, Format::Safetensors);
    for object in [
        dict(&[("epoch", int(3)), ("state_dict", layer(1)), ("optimizer", optimiser())]),
        dict(&[("best", scalar(0)), ("generator", layer(1)), ("criterion", layer(3))]),
        dict(&[("state", dict(&[("model", layer(1)), ("optimizers", optimiser())]))]),
        tuple(&[layer(1), optimiser()]),
        dict(&[("hypernetwork", layer(1)), ("opt", optimiser())]),
        dict(&[("optimized_model", layer(1)), ("optimizer", optimiser())]),
    ] {
        let (file, told) = convert(&object, ConvertOptions::new().keep("fc.*")).unwrap();
        assert_eq!(listing(&file), ["fc.weight u8 [] [1]"]);
        assert!(
            told.contains("left out: 1 tensors under")
                || told.contains("left out: 2 tensors under"),
            "{told}"
        );
        let (input, output) = (file_of(&object), Checkpoint::from_bytes(&file).unwrap());
        assert_eq!(output.metadata()["format"], "pt");
        assert!(
            CompareOptions::new()
                .compare(&Checkpoint::from_bytes(&input).unwrap(), &output)
                .unwrap()
                .is_equal()
        );
        assert_eq!(
            listing(&convert(&object, ConvertOptions::new().only("*")).unwrap().0),
            listing(&input)
        );
    }

    let two = dict(&[("model", layer(1)), ("ema", layer(2))]);
    assert_fails(convert(&two, ConvertOptions::new()), ErrorKind::Ambiguous, r#""model", "ema""#);
    for other in ["hypernet", "loop_filter"] {
        let both = dict(&[("encoder", layer(1)), (other, layer(2))]);
        assert_fails(convert(&both, ConvertOptions::new()), ErrorKind::Ambiguous, other);
    }
    let (picked, told) =
        convert(&two, ConvertOptions::new().only("ema.*").strip_prefix("ema.")).unwrap();
    assert_eq!((listing(&picked), &*told), (vec!["fc.weight u8 [] [2]".to_owned()], ""));

    // These are weights and nothing else.
    for object in [
        dict(&[("model.w", scalar(1)), ("net", scalar(2))]),
        dict(&[("weight", scalar(1)), ("head", layer(2))]),
        dict(&[("weights", tuple(&[scalar(1)])), ("biases", tuple(&[scalar(2)]))]),
        dict(&[("encoder", layer(1)), ("quantizer", dict(&[("codebook", scalar(2))]))]),
        dict(&[("x", scalar(1)), ("params", dict(&[("mu", scalar(2))]))]),
        module(&[], &[("_modules", dict(&[("model", module(&[("weight", scalar(1))], &[]))]))]),
    ] {
        assert_eq!(
            listing(&convert(&object, ConvertOptions::new()).unwrap().0),
            listing(&file_of(&object))
        );
    }
}

#[test]
fn a_models_pickle_is_converted_beside_a_variant_with_a_tied_head_written_once() {
    let names = ["model.embed_tokens.weight", "lm_head.weight"];
    for (tie, count) in [(true, 1), (false, 2)] {
        let tree = Tree::new();
        tree.write(
            "m/pytorch_model.bin",
            file_of(&dict(&names.map(|name| (name, view(0, &[2, 3], &[3, 1]))))),
        );
        tree.write("m/model.fp16.safetensors", weights(&["w"]));
        tree.write(
            "m/config.json",
            format!(r#"{{"model_type": "llama", "tie_word_embeddings": {tie}}}"#),
        );
        tree.convert_model("m", "out", ConvertOptions::new()).unwrap();
        let [input, output] = ["m/pytorch_model.bin", "out/model.safetensors"]
            .map(|it| Checkpoint::open(tree.path(it)).unwrap());
        assert!(
            output.entries().iter().map(|entry| entry.key()).eq(names[..count].iter().copied())
        );
        assert!(CompareOptions::new().compare(&input, &output).unwrap().is_equal());
    }
}

#[test]
fn archives_that_are_laid_out_alike_are_refused_when_back_to_back() {
    let file = [file_of(&scalar(1)), file_of(&scalar(2))].concat();
    assert_fails(Checkpoint::from_bytes(&file), ErrorKind::Incomplete, ".distcp");
}
