//! Crops and resizes RGB pictures to the very bytes that torchvision gives, which is Transformers' default back end.

use std::array;
use std::collections::VecDeque;
use std::f64::consts::PI;

use image::metadata::Orientation;

/// As in ffi/native/media/picture.h.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    left: i32,
    top: i32,
    box_width: i32,
    box_height: i32,
    width: i32,
    height: i32,
    filter: i32,
}

impl Cut {
    pub fn size(&self) -> Result<(usize, usize), String> {
        if self.width < 1 || self.height < 1 || !(0..=3).contains(&self.filter) {
            return Err(format!("{self:?} is not valid"));
        }
        Ok((self.width as usize, self.height as usize))
    }
}

/// RGB pixels, and the way to walk them. So a turned photo needs no second copy.
pub struct Raster {
    rgb: Vec<u8>,
    width: usize,
    height: usize,
    /// In pixels: the place of the top left one, and the steps to the right and down.
    origin: isize,
    right: isize,
    down: isize,
}

/// Rows are resized this many at a time, side by side, so that both passes are sums of whole vectors.
const BAND: usize = 32;
type Column = [[u8; 3]; BAND];

impl Raster {
    pub fn new(rgb: Vec<u8>, width: usize, height: usize) -> Self {
        Self { rgb, width, height, origin: 0, right: 1, down: width as isize }
    }

    pub fn turned(mut self, orientation: Orientation) -> Self {
        let exif = orientation.to_exif();
        if exif > 4 {
            (self.width, self.height, self.right, self.down) = (self.height, self.width, self.down, self.right);
        }
        if matches!(exif, 2 | 3 | 6 | 7) {
            (self.origin, self.right) = (self.origin + self.right * (self.width as isize - 1), -self.right);
        }
        if matches!(exif, 3 | 4 | 7 | 8) {
            (self.origin, self.down) = (self.origin + self.down * (self.height as isize - 1), -self.down);
        }
        self
    }

    /// Resizes across and then down, and rounds after each. It holds only the rows that the next output row needs.
    pub fn cut(&self, cut: &Cut, out: &mut [u8]) -> Result<(), String> {
        let (width, height) = cut.size()?;
        let fits =
            |start: i32, length: i32, whole| start >= 0 && length > 0 && start as usize + length as usize <= whole;
        if !fits(cut.left, cut.box_width, self.width) || !fits(cut.top, cut.box_height, self.height) {
            return Err(format!("{cut:?} is outside a picture of {}x{}", self.width, self.height));
        }
        let across = Weights::new(cut.box_width as usize, width, cut.filter);
        let down = Weights::new(cut.box_height as usize, height, cut.filter);
        let mut band = vec![[[0; 3]; BAND]; cut.box_width as usize];
        let mut rows: VecDeque<Vec<u8>> = VecDeque::new();
        let mut first = 0;
        for ((start, taps), line) in down.each.iter().zip(out.chunks_exact_mut(3 * width)) {
            while first + rows.len() < start + taps.len() {
                let done = first + rows.len();
                let top = cut.top as usize + done;
                let count = BAND.min(cut.box_height as usize - done);
                if cut.box_width == cut.width {
                    rows.extend((top..top + count).map(|y| self.row(cut.left as usize, y, width)));
                } else {
                    self.gather(cut.left as usize, top, count, &mut band);
                    rows.extend(resize_band(&band, &across, count));
                }
            }
            rows.drain(..start - first);
            first = *start;
            let sources: Vec<&[u8]> = rows.iter().take(taps.len()).map(Vec::as_slice).collect();
            weighted_sum(&sources, taps, down.shift, line);
        }
        Ok(())
    }

    fn pixel(&self, x: usize, y: usize) -> [u8; 3] {
        self.rgb.as_chunks().0[(self.origin + self.right * x as isize + self.down * y as isize) as usize]
    }

    fn row(&self, left: usize, y: usize, width: usize) -> Vec<u8> {
        (left..left + width).map(|x| self.pixel(x, y)).collect::<Vec<_>>().into_flattened()
    }

    fn gather(&self, left: usize, top: usize, count: usize, band: &mut [Column]) {
        for (x, column) in band.iter_mut().enumerate() {
            for (y, pixel) in column[..count].iter_mut().enumerate() {
                *pixel = self.pixel(left + x, top + y);
            }
        }
    }
}

fn resize_band(band: &[Column], across: &Weights, count: usize) -> Vec<Vec<u8>> {
    let sources: Vec<&[u8]> = band.iter().map(|column| column.as_flattened()).collect();
    let mut rows = vec![vec![[0; 3]; across.each.len()]; count];
    for (x, (start, taps)) in across.each.iter().enumerate() {
        let mut column: Column = [[0; 3]; BAND];
        weighted_sum(&sources[*start..], taps, across.shift, column.as_flattened_mut());
        for (row, pixel) in rows.iter_mut().zip(column) {
            row[x] = pixel;
        }
    }
    rows.into_iter().map(Vec::into_flattened).collect()
}

/// For each output pixel along one side, its first source pixel and the weights from there on, in fixed point.
struct Weights {
    each: Vec<(usize, Vec<i16>)>,
    shift: u32,
}

impl Weights {
    fn new(from: usize, to: usize, filter: i32) -> Self {
        let exact: Vec<_> = (0..to).map(|index| exact_weights(from, to, index, filter)).collect();
        let largest = exact.iter().flat_map(|(_, taps)| taps).fold(0.0, |most, &tap| f64::max(most, tap));
        let shift = (0..22).find(|bits| 0.5 + largest * f64::from(2 << bits) >= 32768.0).unwrap_or(22);
        let fixed = |taps: Vec<f64>| taps.iter().map(|tap| (tap * f64::from(1 << shift)).round() as i16).collect();
        Self { each: exact.into_iter().map(|(start, taps)| (start, fixed(taps))).collect(), shift }
    }
}

fn exact_weights(from: usize, to: usize, index: usize, filter: i32) -> (usize, Vec<f64>) {
    let (radius, shape): (f64, fn(f64) -> f64) = match filter {
        _ if from == to => return (index, vec![1.0]),
        1 => (3.0, |x| sinc(x) * sinc(x / 3.0)),
        2 => (1.0, |x| 1.0 - x),
        3 => (2.0, |x| if x < 1.0 { (1.5 * x - 2.5) * x * x + 1.0 } else { ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0 }),
        _ => return ((((index as f32 + 0.5) * (from as f32 / to as f32)) as usize).min(from - 1), vec![1.0]),
    };
    let scale = from as f64 / to as f64;
    let (centre, stretch) = (scale * (index as f64 + 0.5), scale.max(1.0));
    let start = (centre - radius * stretch + 0.5) as usize;
    let end = from.min((centre + radius * stretch + 0.5) as usize);
    let distances = (start..end).map(|at| ((at as f64 - centre + 0.5) * (1.0 / stretch)).abs());
    let taps: Vec<f64> = distances.map(|x| if x < radius { shape(x) } else { 0.0 }).collect();
    let total: f64 = taps.iter().sum();
    (start, taps.iter().map(|tap| tap / total).collect())
}

fn sinc(x: f64) -> f64 {
    if x == 0.0 {
        1.0
    } else {
        (PI * x).sin() / (PI * x)
    }
}

fn weighted_sum(sources: &[&[u8]], taps: &[i16], shift: u32, out: &mut [u8]) {
    if taps.len() == 1 && i32::from(taps[0]) == 1 << shift {
        return out.copy_from_slice(sources[0]);
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide(sources: &[&[u8]], taps: &[i16], shift: u32, out: &mut [u8]) {
            sum_lanes(sources, taps, shift, out)
        }
        return unsafe { wide(sources, taps, shift, out) };
    }
    sum_lanes(sources, taps, shift, out)
}

#[inline(always)]
fn sum_lanes(sources: &[&[u8]], taps: &[i16], shift: u32, out: &mut [u8]) {
    let (vectors, rest) = out.as_chunks_mut::<32>();
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = sum_at(sources, taps, shift, 32 * index);
    }
    for (index, byte) in rest.iter_mut().enumerate() {
        [*byte] = sum_at(sources, taps, shift, 32 * vectors.len() + index);
    }
}

#[inline(always)]
fn sum_at<const LANES: usize>(sources: &[&[u8]], taps: &[i16], shift: u32, at: usize) -> [u8; LANES] {
    let mut sums = [1 << (shift - 1); LANES];
    for (source, &tap) in sources.iter().zip(taps) {
        for (sum, &byte) in sums.iter_mut().zip(&source[at..at + LANES]) {
            *sum += i32::from(tap) * i32::from(byte);
        }
    }
    array::from_fn(|lane| (sums[lane] >> shift).clamp(0, 255) as u8)
}
