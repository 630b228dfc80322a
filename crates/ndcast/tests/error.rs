//! `ndcast::Error` holds the error of each layer.

#![cfg(feature = "io")]

use ndcast::{Caster, DType, Error, compression, io, shape, shape_info, tensor};

fn convert<T, E: Into<Error> + ToString>(result: Result<T, E>) -> Error {
    let cause = result.err().unwrap();
    let (message, error) = (cause.to_string(), cause.into());
    assert_eq!(error.to_string(), message);
    error
}

#[test]
fn each_layers_error_converts_and_keeps_its_message() {
    let bytes = tensor::TensorView::from_slice(shape::Shape::scalar(), &[0_u8; 2]);
    assert!(matches!(convert("byte".parse::<DType>()), Error::DType(_)));
    assert!(matches!(convert(shape::Shape::new([usize::MAX])), Error::Shape(_)));
    assert!(matches!(convert(shape_info::ShapeInfo::new(&[7])), Error::ShapeInfo(_)));
    assert!(matches!(convert(Caster::new(DType::C64, DType::U8)), Error::Kernels(_)));
    assert!(matches!(convert("zip".parse::<compression::Algorithm>()), Error::Compression(_)));
    assert!(matches!(convert(bytes), Error::Tensor(_)));
    assert!(matches!(convert("zip".parse::<io::Format>()), Error::Io(_)));
    assert!(matches!(convert("zip".parse::<io::Scheme>()), Error::Io(_)));
    assert!(matches!(convert("zip".parse::<io::Mix>()), Error::Io(_)));
}

#[test]
fn it_can_be_boxed_and_sent() {
    let error = convert("byte".parse::<DType>());
    let boxed: Box<dyn std::error::Error + Send + Sync> = error.into();
    assert!(boxed.is::<Error>());
}
