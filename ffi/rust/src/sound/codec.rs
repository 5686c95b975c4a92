//! Turns a track's packets into mono samples, whatever its codec.

use symphonia::core::codecs::audio::well_known::*;
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::formats::Track;
use symphonia::core::packet::Packet;

use crate::opus::{self, Opus};
use crate::Fault;

enum Engine {
    Opus(Opus),
    Symphonia(Box<dyn AudioDecoder>),
}

pub struct Codec {
    engine: Engine,
    parameters: AudioCodecParameters,
    interleaved: Vec<f32>,
}

fn unsupported(parameters: &AudioCodecParameters) -> Fault {
    let channels = parameters.channels.as_ref().map_or(0, |channels| channels.count());
    Fault::Codec(match parameters.codec {
        CODEC_ID_AAC if channels > 2 => format!("AAC with {channels} channels"),
        CODEC_ID_AAC => "AAC in a profile other than LC and HE".into(),
        CODEC_ID_AC3 | CODEC_ID_EAC3 => "AC-3".into(),
        CODEC_ID_DCA => "DTS".into(),
        CODEC_ID_SPEEX => "Speex".into(),
        CODEC_ID_WMA => "WMA".into(),
        _ => String::new(),
    })
}

/// HE-AAC is AAC-LC with the upper half of the spectrum added. Symphonia lacks that part, and speech does not need it.
fn aac_core(config: &[u8]) -> Option<Box<[u8]>> {
    let &[first, second, ..] = config else { return None };
    match first >> 3 {
        2 => Some([first, second].into()),
        5 | 29 => Some([2 << 3 | first & 7, second & 0xf8].into()),
        _ => None,
    }
}

impl Codec {
    pub fn new(parameters: &AudioCodecParameters) -> Result<Self, Fault> {
        let mut parameters = parameters.clone();
        let extra = parameters.extra_data.as_deref().unwrap_or_default();
        let engine = if parameters.codec == CODEC_ID_OPUS {
            Engine::Opus(Opus::new(extra).ok_or(Fault::Damaged("its Opus header is not valid".into()))?)
        } else {
            if parameters.codec == CODEC_ID_AAC {
                parameters.extra_data = aac_core(extra).or(parameters.extra_data);
            }
            let mut options = AudioDecoderOptions::default();
            options.gapless = parameters.codec == CODEC_ID_VORBIS;
            let decoder = symphonia::default::get_codecs().make_audio_decoder(&parameters, &options);
            Engine::Symphonia(decoder.map_err(|_| unsupported(&parameters))?)
        };
        Ok(Self { engine, parameters, interleaved: Vec::new() })
    }

    /// In seconds, if the codec's own header gives it.
    pub fn lead_in(&self) -> Option<f64> {
        match &self.engine {
            Engine::Opus(decoder) => Some(f64::from(decoder.lead_in) / f64::from(opus::RATE)),
            Engine::Symphonia(_) => (self.parameters.codec == CODEC_ID_VORBIS).then_some(0.0),
        }
    }

    /// How many of the last frames are padding, if this packet is the last.
    pub fn padding(&self, track: &Track, packet: &Packet) -> usize {
        match self.parameters.codec {
            // Its packets are trimmed by a length that may be a guess, or that of the first of several files.
            CODEC_ID_MP3 => track.padding.unwrap_or(0) as usize,
            CODEC_ID_OPUS => packet.trim_end.get() as usize,
            _ => 0,
        }
    }

    /// Gives the rate and the number of channels.
    fn decode_channels(&mut self, packet: &Packet) -> Option<(u32, usize)> {
        match &mut self.engine {
            Engine::Opus(decoder) => {
                decoder.decode(&packet.data, &mut self.interleaved).then_some((opus::RATE, decoder.channels))
            }
            Engine::Symphonia(decoder) => {
                let sound = decoder.decode(packet).ok()?;
                sound.copy_to_vec_interleaved(&mut self.interleaved);
                Some((sound.spec().rate(), sound.spec().channels().count()))
            }
        }
    }

    /// Fills `mono`, and gives its rate. None for a damaged packet.
    pub fn decode(&mut self, packet: &Packet, mono: &mut Vec<f32>) -> Option<u32> {
        let (rate, channels) = self.decode_channels(packet).or_else(|| {
            // MP3 files are often joined end to end, and a decoder takes only the rate and channels that it first saw.
            (self.parameters.codec == CODEC_ID_MP3).then_some(())?;
            *self = Self::new(&self.parameters).ok()?;
            self.decode_channels(packet)
        })?;
        let mean = |frame: &[f32]| frame.iter().sum::<f32>() / channels as f32;
        mono.clear();
        mono.extend(self.interleaved.chunks_exact(channels).map(mean));
        Some(rate)
    }
}
