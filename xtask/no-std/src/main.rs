//! Uses each `no_std` layer with only the C library beneath it. A failed assertion aborts.

#![no_std]
#![no_main]

use core::ffi::c_int;

use ndcast::{DType, f16};
use ndcast_compression::Algorithm;

#[link(name = "c")]
unsafe extern "C" {
    safe fn abort() -> !;
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    let mut halves = [f16::ZERO; 2];
    ndcast::cast(&[1.5_f32, -2.0], &mut halves).unwrap();
    assert_eq!(halves.map(f16::to_bits), [0x3e00, 0xc000]);

    ndcast::quant::decode_mxfp4(&[0xc3], &[127], &mut halves).unwrap();
    assert_eq!(halves.map(f16::to_bits), [0x3e00, 0xc000]);

    let algorithm: Algorithm = "float16".parse().unwrap();
    assert_eq!(algorithm.stored_dtype(), "torch.half".parse::<DType>().ok());

    #[cfg(feature = "alloc")]
    {
        let buffer: ndcast::shape_info::ShapeInfoBuf = "[2,3,4,4,1,8192,1,99]".parse().unwrap();
        assert_eq!(buffer.view().to_layout().unwrap().shape(), &[3, 4]);
    }
    0
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}

// The prebuilt `core` and `alloc` refer to these two, although nothing unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(export_name = "_Unwind_Resume")]
extern "C" fn unwind_resume() -> ! {
    abort()
}

#[cfg(feature = "alloc")]
mod heap {
    use core::alloc::{GlobalAlloc, Layout};
    use core::ffi::c_void;

    unsafe extern "C" {
        safe fn aligned_alloc(align: usize, size: usize) -> *mut c_void;
    }

    /// Never frees, since the program is short.
    struct Heap;

    #[global_allocator]
    static HEAP: Heap = Heap;

    // SAFETY: `aligned_alloc` gives null, or fresh memory of the size and alignment asked for.
    unsafe impl GlobalAlloc for Heap {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            aligned_alloc(layout.align(), layout.pad_to_align().size()).cast()
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }
}
