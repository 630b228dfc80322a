//! Naming the tensors within objects, and what the user is told about them.

use ndcast_io::{ConvertOptions, Format};

use super::*;
use crate::layouts::warnings;
use crate::support::try_convert;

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
fn a_training_checkpoint_points_to_the_flags_until_they_are_used() {
    let weights = || dict(&[("w", scalar(1))]);
    let file = file_of(&dict(&[("epoch", int(3)), ("ema", weights()), ("state_dict", weights())]));
    let advice = "`--only 'state_dict.*' --strip-prefix state_dict.`";
    assert!(warnings(&file).contains(advice));
    let convert = |options| try_convert(&file, options, Format::Safetensors).unwrap();
    assert!(convert(ConvertOptions::new()).1.contains(advice));
    let (picked, told) =
        convert(ConvertOptions::new().only("state_dict.*").strip_prefix("state_dict."));
    assert_eq!((crate::layouts::listing(&picked), &*told), (vec!["w u8 [] [1]".to_owned()], ""));

    let file = file_of(&dict(&[("optimizer", weights()), ("generator", weights())]));
    assert!(warnings(&file).contains("--only 'generator.*'"));
    // These are weights and nothing else.
    assert_eq!(warnings(&file_of(&dict(&[("model.w", scalar(1)), ("net", scalar(2))]))), "");
}

#[test]
fn writing_a_ckpt_warns_that_it_is_mindspores() {
    let file = file_of(&dict(&[("w", scalar(1))]));
    let (ckpt, told) = try_convert(&file, ConvertOptions::new(), Format::MindSpore).unwrap();
    assert!(told.contains("MindSpore's .ckpt format"), "{told}");
    assert_eq!(try_convert(&ckpt, ConvertOptions::new(), Format::MindSpore).unwrap().1, "");
}
