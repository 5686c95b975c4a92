//! The C API for pictures, which ffi/native/media/picture.cpp wraps.

use std::ffi::{c_char, c_void};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::slice;

use crate::picture_file::PictureFile;
use crate::picture_resize::{Cut, Raster};

/// Is given the reason for a failure.
type Complain = unsafe extern "C" fn(reason: *mut c_void, text: *const c_char, bytes: usize);

pub struct Picture {
    whole: Raster,
    /// The last tile's cuts but its final one, each with its result.
    steps: Vec<(Cut, Raster)>,
}

impl Picture {
    fn tile(&mut self, cuts: &[Cut], out: &mut [u8]) -> Result<(), String> {
        let (last, before) = cuts.split_last().ok_or("a tile needs a cut")?;
        let shared = self.steps.iter().zip(before).take_while(|((done, _), cut)| done == *cut).count();
        self.steps.truncate(shared);
        for cut in &before[shared..] {
            let (width, height) = cut.size()?;
            let mut rgb = vec![0; 3 * width * height];
            self.latest().cut(cut, &mut rgb)?;
            self.steps.push((*cut, Raster::new(rgb, width, height)));
        }
        self.latest().cut(last, out)
    }

    fn latest(&self) -> &Raster {
        self.steps.last().map_or(&self.whole, |(_, raster)| raster)
    }
}

/// No panic may cross the C ABI.
unsafe fn attempt(complain: Complain, reason: *mut c_void, work: impl FnOnce() -> Result<(), String>) -> bool {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("the decoder failed on it".into()));
    result.map_err(|text| complain(reason, text.as_ptr().cast(), text.len())).is_ok()
}

/// Writes the width and height as it is shown, and the most bytes that decoding it takes.
#[no_mangle]
pub unsafe extern "C" fn rust_picture_measure(
    file: *const u8,
    bytes: usize,
    facts: *mut [f64; 3],
    complain: Complain,
    reason: *mut c_void,
) -> bool {
    attempt(complain, reason, || {
        let file = PictureFile::open(slice::from_raw_parts(file, bytes))?;
        let (width, height) = file.size();
        *facts = [width.into(), height.into(), file.memory];
        Ok(())
    })
}

#[no_mangle]
pub unsafe extern "C" fn rust_picture_decode(
    file: *const u8,
    bytes: usize,
    picture: *mut *mut Picture,
    complain: Complain,
    reason: *mut c_void,
) -> bool {
    attempt(complain, reason, || {
        let whole = PictureFile::open(slice::from_raw_parts(file, bytes))?.decode()?;
        *picture = Box::into_raw(Box::new(Picture { whole, steps: Vec::new() }));
        Ok(())
    })
}

#[no_mangle]
pub unsafe extern "C" fn rust_picture_tile(
    picture: *mut Picture,
    cuts: *const Cut,
    count: usize,
    out: *mut u8,
    bytes: usize,
    complain: Complain,
    reason: *mut c_void,
) -> bool {
    attempt(complain, reason, || {
        (*picture).tile(slice::from_raw_parts(cuts, count), slice::from_raw_parts_mut(out, bytes))
    })
}

#[no_mangle]
pub unsafe extern "C" fn rust_picture_free(picture: *mut Picture) {
    drop(Box::from_raw(picture));
}
