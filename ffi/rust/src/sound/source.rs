//! The file as Symphonia reads it, with the lengths in a WAV header put right.

use std::fs::File;
use std::io::{Read, Result, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};

use symphonia::core::io::MediaSource;

/// Whether the last read came to the file's end.
pub static AT_END: AtomicBool = AtomicBool::new(false);

pub fn bytes_at<const N: usize>(file: &File, at: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
}

/// A recorder that streams, or was stopped, leaves 0 or any large number for the lengths. RF64 leaves the largest.
fn wav_patches(file: &File, length: u64) -> Option<Vec<(u64, [u8; 4])>> {
    if !matches!(&bytes_at(file, 0)?, b"RIFF" | b"RF64") || &bytes_at(file, 8)? != b"WAVE" {
        return None;
    }
    let mut at = 12;
    loop {
        let size = u64::from(u32::from_le_bytes(bytes_at(file, at + 4)?));
        if &bytes_at(file, at)? == b"data" {
            let rest = length - at - 8;
            let size = u32::try_from(if size == 0 { rest } else { size.min(rest) }).unwrap_or(u32::MAX);
            return Some(vec![(0, *b"RIFF"), (4, [0xff; 4]), (at + 4, size.to_le_bytes())]);
        }
        at += 8 + size.next_multiple_of(2);
    }
}

pub struct Source {
    file: File,
    length: u64,
    patches: Vec<(u64, [u8; 4])>,
}

impl Source {
    pub fn new(file: File) -> Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self { patches: wav_patches(&file, length).unwrap_or_default(), file, length })
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let start = self.file.stream_position()?;
        let count = self.file.read(buffer)?;
        let end = start + count as u64;
        for (at, byte) in self.patches.iter().flat_map(|(at, bytes)| (*at..).zip(bytes)) {
            if (start..end).contains(&at) {
                buffer[(at - start) as usize] = *byte;
            }
        }
        AT_END.store(end >= self.length, Ordering::Relaxed);
        Ok(count)
    }
}

impl Seek for Source {
    fn seek(&mut self, to: SeekFrom) -> Result<u64> {
        self.file.seek(to)
    }
}

impl MediaSource for Source {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.length)
    }
}
