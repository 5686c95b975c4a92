//! Reads a PNG, JPEG, WebP or GIF file: its size and cost from the header, and then its pixels as RGB on white.

use std::io::{Cursor, ErrorKind};

use image::metadata::Orientation;
use image::{ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use crate::picture_resize::Raster;

const CUT_SHORT: &str = "the file is cut short";
/// Room for what a PNG holds beside its pixels, such as a compressed colour profile.
const METADATA_BYTES: u64 = 16 << 20;

pub struct PictureFile<'a> {
    decoder: Box<dyn ImageDecoder + 'a>,
    orientation: Orientation,
    /// The most bytes that decoding takes.
    pub memory: f64,
}

impl<'a> PictureFile<'a> {
    pub fn open(file: &'a [u8]) -> Result<Self, String> {
        let format = image::guess_format(file).map_err(explain)?;
        let scratch = match format {
            ImageFormat::Jpeg => jpeg_scratch(file),
            ImageFormat::WebP => webp_scratch(file),
            _ => Some(0.0),
        };
        let scratch = scratch.ok_or(CUT_SHORT)?;
        let mut reader = ImageReader::with_format(Cursor::new(file), format);
        reader.limits(limit(METADATA_BYTES));
        let mut decoder = reader.into_decoder().map_err(explain)?;
        let (width, height) = decoder.dimensions();
        if width == 0 || height == 0 {
            return Err("it has no pixels".into());
        }
        let pixels = f64::from(width) * f64::from(height);
        let mut memory = scratch + pixels * f64::from(decoder.color_type().bytes_per_pixel().max(3));
        if format == ImageFormat::Gif {
            // A frame that is offset has a buffer of its own, and may reach past the picture's edge.
            let frame = 4.0 * pixels + f64::from(1 << 20);
            decoder.set_limits(limit(frame as u64)).map_err(explain)?;
            memory += frame;
        }
        // Some writers of WebP and PNG keep the prefix that EXIF has in a JPEG.
        let exif = decoder.exif_metadata().ok().flatten().unwrap_or_default();
        let orientation = Orientation::from_exif_chunk(exif.strip_prefix(b"Exif\0\0").unwrap_or(&exif));
        Ok(Self { decoder: Box::new(decoder), orientation: orientation.unwrap_or(Orientation::NoTransforms), memory })
    }

    /// The width and height as it is shown.
    pub fn size(&self) -> (u32, u32) {
        let (width, height) = self.decoder.dimensions();
        // EXIF's last four orientations turn a picture on its side.
        if self.orientation.to_exif() > 4 {
            (height, width)
        } else {
            (width, height)
        }
    }

    pub fn decode(self) -> Result<Raster, String> {
        let (width, height) = self.decoder.dimensions();
        let pixels = width as usize * height as usize;
        let color = self.decoder.color_type();
        let stride = usize::from(color.bytes_per_pixel());
        let mut data = vec![0; pixels * stride.max(3)];
        // Narrow pixels go at the end, so that they can widen in place.
        let start = data.len() - pixels * stride;
        self.decoder.read_image(&mut data[start..]).map_err(explain)?;
        let convert = match (color.channel_count(), stride / usize::from(color.channel_count())) {
            (3, 1) => |_: &mut [u8], _| {},
            (1, 1) => to_rgb::<1, 1>,
            (2, 1) => to_rgb::<2, 1>,
            (4, 1) => to_rgb::<4, 1>,
            (1, 2) => to_rgb::<1, 2>,
            (2, 2) => to_rgb::<2, 2>,
            (3, 2) => to_rgb::<3, 2>,
            (4, 2) => to_rgb::<4, 2>,
            _ => return Err(format!("its pixels are {color:?}")),
        };
        convert(&mut data, start);
        data.truncate(3 * pixels);
        data.shrink_to_fit();
        Ok(Raster::new(data, width as usize, height as usize).turned(self.orientation))
    }
}

fn limit(bytes: u64) -> Limits {
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(bytes);
    limits
}

fn explain(error: ImageError) -> String {
    match error {
        ImageError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => CUT_SHORT.into(),
        // The GIF decoder's error has no kind that can be matched from here.
        ImageError::Decoding(error) if error.to_string().ends_with("Unexpected End of File") => CUT_SHORT.into(),
        ImageError::Limits(_) => "a part of it is far larger than its picture needs".into(),
        _ => error.to_string().split_whitespace().collect::<Vec<_>>().join(" "),
    }
}

/// Rewrites the pixels from `start` on as RGB from 0 on. Rounds as Pillow does, and keeps a sample's high byte.
fn to_rgb<const CHANNELS: usize, const BYTES: usize>(data: &mut [u8], start: usize) {
    for index in 0..(data.len() - start) / (CHANNELS * BYTES) {
        let pixel = &data[start + index * CHANNELS * BYTES..][..CHANNELS * BYTES];
        let sample = |channel: usize| pixel[channel * BYTES + BYTES - 1];
        let mut rgb = if CHANNELS < 3 { [sample(0); 3] } else { [sample(0), sample(1), sample(2)] };
        let alpha = if CHANNELS % 2 == 0 { u32::from(sample(CHANNELS - 1)) } else { 255 };
        if alpha < 255 {
            rgb = rgb.map(|value| {
                let sum = u32::from(value) * alpha + 255 * (255 - alpha) + 128;
                ((sum + (sum >> 8)) >> 8) as u8
            });
        }
        data[3 * index..][..3].copy_from_slice(&rgb);
    }
}

/// The bytes that the decoder needs beside its output, or None for a cut file, which it would fill with grey.
fn jpeg_scratch(file: &[u8]) -> Option<f64> {
    let number = |at: usize| Some(usize::from(u16::from_be_bytes([*file.get(at)?, *file.get(at + 1)?])));
    let (mut at, mut components, mut samples, mut is_buffered) = (2, 0, 0.0, false);
    loop {
        at += file.get(at..)?.iter().position(|&byte| byte == 0xff)? + 1;
        match *file.get(at)? {
            0xd9 => break,
            // Padding, a 0xff in a scan's data, and the markers that have no length.
            0xff | 0 | 1 | 0xd0..=0xd8 => continue,
            marker @ 0xc0..=0xc2 if components == 0 => {
                components = usize::from(*file.get(at + 8)?);
                let factors = file.get(at + 9..at + 9 + 3 * components)?.chunks(3).map(|each| each[1]);
                let blocks: Vec<u32> = factors.map(|both| u32::from((both >> 4) * (both & 15))).collect();
                let share = f64::from(blocks.iter().sum::<u32>()) / f64::from(blocks.into_iter().fold(1, u32::max));
                samples = ((number(at + 4)? + 31) * (number(at + 6)? + 31)) as f64 * share;
                is_buffered = marker == 0xc2;
            }
            0xda => is_buffered |= usize::from(*file.get(at + 3)?) < components,
            _ => {}
        }
        at += 1 + number(at + 1)?;
    }
    // It copies the file. Where a scan holds only part of each block, it also keeps every coefficient.
    Some(file.len() as f64 + if is_buffered { 2.0 * samples } else { 0.0 })
}

/// The same for WebP, whose decoder believes a frame's own size until it has decoded that frame.
fn webp_scratch(file: &[u8]) -> Option<f64> {
    let number = |at: usize, bytes: usize| {
        Some(file.get(at..at + bytes)?.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    };
    let (mut at, mut canvas, mut scratch) = (12, 0, 0);
    loop {
        let (name, data, length) = (file.get(at..at + 4)?, at + 8, number(at + 4, 4)?);
        file.get(data..data + length)?;
        at = data + length + length % 2;
        match name {
            b"VP8X" => canvas = (number(data + 4, 3)? + 1) * (number(data + 7, 3)? + 1),
            b"ANMF" => (at, scratch) = (data + 16, scratch + 8 * canvas),
            b"ALPH" => scratch += 5 * canvas,
            b"VP8 " => {
                let pixels = (number(data + 6, 2)? & 0x3fff) * (number(data + 8, 2)? & 0x3fff);
                return Some((scratch + 2 * length + 2 * pixels) as f64);
            }
            b"VP8L" => {
                let sides = number(data + 1, 4)?;
                return Some((scratch + 5 * ((sides & 0x3fff) + 1) * ((sides >> 14 & 0x3fff) + 1)) as f64);
            }
            _ => {}
        }
    }
}
