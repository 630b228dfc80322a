//! A spelling means one dtype whatever its padding, a dtype's own name means that dtype, and a
//! name that a system knows leads back to the same dtype.

#![no_main]

use ndcast_dtype::{DType, System};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let parsed = text.parse::<DType>();
    assert_eq!(format!(" {text}\r\n").parse().ok(), parsed.as_ref().ok().copied());
    match parsed {
        Ok(dtype) => assert_eq!(dtype.name().to_uppercase().parse().ok(), Some(dtype)),
        Err(error) => {
            assert!(DType::ALL.iter().all(|dtype| !dtype.name().eq_ignore_ascii_case(&text)));
            assert!(!error.to_string().contains(char::is_control), "{error:?}");
        }
    }
    for system in System::ALL {
        if let Some(dtype) = system.dtype_of_name(&text) {
            let name = system.name_of(dtype).expect("the system has the dtype");
            assert_eq!(system.dtype_of_name(name), Some(dtype));
        }
    }
}

fn seeds() -> Vec<&'static str> {
    let names =
        |system: &'static System| DType::ALL.iter().flat_map(|&dtype| system.name_of(dtype));
    let typed = ["torch.bfloat16", "np.uint8", "<f4", "|u1", "fp8", "flaot32"];
    System::ALL.iter().flat_map(names).chain(typed).collect()
}
