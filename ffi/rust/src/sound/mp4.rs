//! Reads which part of an MP4's track is to be heard, which Symphonia does not.

use std::fs::File;
use std::ops::Range;

use crate::source::bytes_at;

/// The contents of each box of one kind that lies directly in `within`.
fn boxes<'a>(file: &'a File, within: Range<u64>, kind: &'a [u8; 4]) -> impl Iterator<Item = Range<u64>> + 'a {
    let mut at = within.start;
    std::iter::from_fn(move || {
        while at < within.end {
            let (head, size) = match number(file, at, false)? {
                0 => (8, within.end - at),
                1 => (16, number(file, at + 8, true)?),
                size => (8, size),
            };
            let start = at;
            at = at.checked_add(size.max(head))?;
            if &bytes_at(file, start + 4)? == kind {
                return Some(start + head..at);
            }
        }
        None
    })
}

fn find(file: &File, within: &Range<u64>, path: &[&[u8; 4]]) -> Option<Range<u64>> {
    path.iter().try_fold(within.clone(), |within, kind| boxes(file, within, kind).next())
}

fn number(file: &File, at: u64, wide: bool) -> Option<u64> {
    if wide {
        bytes_at(file, at).map(u64::from_be_bytes)
    } else {
        bytes_at(file, at).map(|bytes| u32::from_be_bytes(bytes).into())
    }
}

/// The field after a header box's two dates: a track's id, or a time scale.
fn after_dates(file: &File, header: Range<u64>) -> Option<u64> {
    number(file, header.start + if bytes_at(file, header.start)? == [1] { 20 } else { 12 }, false)
}

/// From the edit list. Only a list with one stretch of sound says where to stop.
fn edited(file: &File, movie: &Range<u64>, track: &Range<u64>, scale: f64) -> Option<Range<f64>> {
    let list = find(file, track, &[b"edts", b"elst"])?.start;
    let wide = bytes_at(file, list)? == [1];
    let (width, pause) = if wide { (8, u64::MAX) } else { (4, u32::MAX.into()) };
    let mut edits = (0..number(file, list + 4, false)?)
        .map(|index| list + 8 + index * (2 * width + 4))
        .map_while(|at| Some((number(file, at, wide)?, number(file, at + width, wide)?)))
        .filter(|&(_, start)| start != pause);
    let (length, start) = edits.next()?;
    let start = start as f64 / scale;
    let is_open = length == 0 || edits.next().is_some() || find(file, movie, &[b"mvex"]).is_some();
    let movie_scale = after_dates(file, find(file, movie, &[b"mvhd"])?)? as f64;
    Some(start..if is_open { f64::INFINITY } else { start + length as f64 / movie_scale })
}

/// Apple's encoders give the lead-in in a tag, as the second of some hexadecimal numbers.
fn tagged(file: &File, movie: &Range<u64>, scale: f64) -> Option<Range<f64>> {
    let meta = find(file, movie, &[b"udta", b"meta"])?;
    let tags = find(file, &(meta.start + 4..meta.end), &[b"ilst"])?;
    let name = |tag: &Range<u64>| bytes_at(file, find(file, tag, &[b"name"])?.start + 4);
    let tag = boxes(file, tags, b"----").find(|tag| name(tag) == Some(*b"iTunSMPB"))?;
    let text: [u8; 18] = bytes_at(file, find(file, &tag, &[b"data"])?.start + 8)?;
    let lead_in = std::str::from_utf8(&text).ok()?.split_whitespace().nth(1)?;
    Some(f64::from(u16::from_str_radix(lead_in, 16).ok()?) / scale..f64::INFINITY)
}

/// In seconds.
pub fn audible(file: &File, track_id: u32) -> Option<Range<f64>> {
    let movie = find(file, &(0..file.metadata().ok()?.len()), &[b"moov"])?;
    let id = |track: &Range<u64>| after_dates(file, find(file, track, &[b"tkhd"])?);
    let track = boxes(file, movie.clone(), b"trak").find(|track| id(track) == Some(track_id.into()))?;
    let scale = after_dates(file, find(file, &track, &[b"mdia", b"mdhd"])?)? as f64;
    match edited(file, &movie, &track, scale) {
        Some(edit) if edit.start > 0.0 => Some(edit),
        edit => tagged(file, &movie, scale).or(edit),
    }
}
