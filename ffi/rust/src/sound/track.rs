//! Finds a file's sound track, and takes its packets through the codec and the resampler to stdout.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering;

use symphonia::core::errors::Error;
use symphonia::core::formats::well_known::{
    FORMAT_ID_ADTS, FORMAT_ID_ISOMP4, FORMAT_ID_MP1, FORMAT_ID_MP2, FORMAT_ID_MP3,
};
use symphonia::core::formats::{FormatReader, Track, TrackType};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;

use crate::codec::Codec;
use crate::resample::Resampler;
use crate::source::{bytes_at, Source, AT_END};
use crate::{mp4, Fault};

const RATES: RangeInclusive<u32> = 1000..=768_000;
const WRITE_SAMPLES: usize = 32 * 1024;

#[derive(Default)]
struct Output {
    resampler: Option<Resampler>,
    samples: Vec<f32>,
}

impl Output {
    fn push(&mut self, rate: u32, mono: &[f32]) -> Result<(), Fault> {
        if !RATES.contains(&rate) {
            return Err(Fault::Damaged(format!("its sample rate is {rate} Hz")));
        }
        if let Some(former) = self.resampler.take_if(|resampler| resampler.from != rate) {
            former.finish(&mut self.samples);
        }
        self.resampler.get_or_insert_with(|| Resampler::new(rate)).push(mono, &mut self.samples);
        if self.samples.len() < WRITE_SAMPLES {
            Ok(())
        } else {
            self.write()
        }
    }

    fn finish(mut self) -> Result<(), Fault> {
        if let Some(resampler) = self.resampler.take() {
            resampler.finish(&mut self.samples);
        }
        self.write()
    }

    fn write(&mut self) -> Result<(), Fault> {
        // The cast clips, and makes 0 of a NaN.
        let whole = |sample: f32| ((sample * 32768.0 + 0.5f32.copysign(sample)) as i16).to_le_bytes();
        let bytes: Vec<u8> = self.samples.drain(..).flat_map(whole).collect();
        let mut stdout = std::io::stdout().lock();
        stdout.write_all(&bytes).and_then(|()| stdout.flush()).map_err(Fault::System)
    }
}

/// The bytes of the packets that did and did not decode.
#[derive(Default)]
struct Tally {
    good: u64,
    bad: u64,
}

/// The file's own choice if we can decode that, or else the first that we can.
fn choose(format: &dyn FormatReader) -> Result<(Track, Codec), Fault> {
    let mut fault = None;
    for track in format.default_track(TrackType::Audio).into_iter().chain(format.tracks()) {
        match track.codec_params.as_ref().and_then(|parameters| parameters.audio()).map(Codec::new) {
            Some(Ok(codec)) => return Ok((track.clone(), codec)),
            Some(Err(unsupported)) => fault = fault.or(Some(unsupported)),
            None => {}
        }
    }
    Err(fault.unwrap_or(Fault::Track))
}

/// The encoder's lead-in ends at time 0.
fn seconds_before_zero(track: &Track, first: &Packet) -> f64 {
    let tick = track.time_base.map_or(0.0, |base| f64::from(base.numer.get()) / f64::from(base.denom.get()));
    (-first.pts.get() as f64 * tick).max(0.0)
}

/// Decodes to the end of the file, or of one link of a chained Ogg. True if another link follows.
fn play(file: &File, format: &mut dyn FormatReader, output: &mut Output, tally: &mut Tally) -> Result<bool, Fault> {
    let (track, mut codec) = choose(format)?;
    let is_mp4 = format.format_info().format == FORMAT_ID_ISOMP4;
    let edit = is_mp4.then(|| mp4::audible(file, track.id)).flatten();
    let mut audible: Option<Range<f64>> = edit.or(codec.lead_in().map(|start| start..f64::INFINITY));
    let (mut mono, mut held, mut seconds) = (Vec::new(), Vec::new(), 0.0);
    loop {
        let packet = match format.next_packet() {
            Ok(Some(packet)) if packet.track_id == track.id => packet,
            Ok(Some(_)) => continue,
            Ok(None) => return Ok(false),
            Err(Error::ResetRequired) => return Ok(true),
            // A live recording has no proper end.
            Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => return Ok(false),
            Err(_) if tally.good > 0 && AT_END.load(Ordering::Relaxed) => return Ok(false),
            Err(error) => return Err(Fault::Damaged(error.to_string())),
        };
        let audible = audible.get_or_insert_with(|| seconds_before_zero(&track, &packet)..f64::INFINITY);
        let Some(rate) = codec.decode(&packet, &mut mono) else {
            tally.bad += packet.data.len() as u64;
            continue;
        };
        tally.good += packet.data.len() as u64;
        let frame = |time: f64| (((time - seconds) * f64::from(rate)).round() as usize).min(mono.len());
        held.extend_from_slice(mono.get(frame(audible.start)..frame(audible.end)).unwrap_or_default());
        seconds += mono.len() as f64 / f64::from(rate);
        let ready = held.len().saturating_sub(codec.padding(&track, &packet));
        output.push(rate, &held[..ready])?;
        held.drain(..ready);
    }
}

/// The length of an ID3 tag at the start.
fn tag_bytes(file: &File) -> u64 {
    let Some([b'I', b'D', b'3', _, _, _, size @ ..]) = bytes_at::<10>(file, 0) else { return 0 };
    size.iter().fold(0, |bytes, digit| bytes << 7 | u64::from(*digit))
}

pub fn decode(file: File) -> Result<(), Fault> {
    let length = file.metadata().map_err(Fault::System)?.len();
    let source = file.try_clone().and_then(Source::new).map_err(Fault::System)?;
    let stream = MediaSourceStream::new(Box::new(source), Default::default());
    let probed =
        symphonia::default::get_probe().probe(&Default::default(), stream, Default::default(), Default::default());
    let mut format = probed.map_err(|error| match error {
        Error::Unsupported(cause) if cause.starts_with("core") => Fault::Format,
        Error::Unsupported(cause) if cause.contains("wave format") => Fault::Codec(String::new()),
        error => Fault::Damaged(error.to_string()),
    })?;
    let (mut output, mut tally) = (Output::default(), Tally::default());
    let outcome = loop {
        match play(&file, format.as_mut(), &mut output, &mut tally) {
            Ok(true) => {}
            outcome => break outcome,
        }
    };
    // These have no header, and any large file has a few runs of bytes that pass for their frames.
    let is_bare = [FORMAT_ID_MP1, FORMAT_ID_MP2, FORMAT_ID_MP3, FORMAT_ID_ADTS].contains(&format.format_info().format);
    if is_bare && tally.good < length.saturating_sub(tag_bytes(&file)) / 4 {
        return Err(Fault::Format);
    }
    outcome?;
    if tally.bad > tally.good {
        return Err(Fault::Damaged("most of its packets cannot be decoded".into()));
    }
    output.finish()
}
