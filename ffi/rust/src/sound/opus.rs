//! Decodes Opus with libopus, which Symphonia lacks.

use opusic_sys::{opus_multistream_decode_float, opus_multistream_decoder_create, opus_multistream_decoder_destroy};

pub const RATE: u32 = 48_000;
/// 120 ms, the longest packet.
const MOST_FRAMES: usize = 5760;

pub struct Opus {
    state: *mut opusic_sys::OpusMSDecoder,
    gain: f32,
    pub channels: usize,
    /// In frames.
    pub lead_in: u16,
}

impl Opus {
    /// `head` is the identification header of RFC 7845. MP4's has version 0, and is big-endian.
    pub fn new(head: &[u8]) -> Option<Self> {
        let &[version, channels, skip_0, skip_1, _, _, _, _, gain_0, gain_1, family] = head.get(8..19)? else {
            return None;
        };
        let number = if version == 0 { u16::from_be_bytes } else { u16::from_le_bytes };
        let (streams, pairs, mapping) = match family {
            0 if matches!(channels, 1 | 2) => (1, channels - 1, &[0, 1][..]),
            1 | 2 | 255 => (*head.get(19)?, *head.get(20)?, head.get(21..21 + usize::from(channels))?),
            _ => return None,
        };
        let [count, streams, pairs] = [channels, streams, pairs].map(i32::from);
        // SAFETY: `mapping` has an entry for each channel, and libopus checks the numbers.
        let state =
            unsafe { opus_multistream_decoder_create(RATE as i32, count, streams, pairs, mapping.as_ptr(), &mut 0) };
        let decibels = f32::from(number([gain_0, gain_1]) as i16) / 256.0;
        (!state.is_null()).then(|| Self {
            state,
            gain: 10f32.powf(decibels / 20.0),
            channels: channels.into(),
            lead_in: number([skip_0, skip_1]),
        })
    }

    /// Fills `samples`, interleaved. False for a packet that is not Opus.
    pub fn decode(&mut self, packet: &[u8], samples: &mut Vec<f32>) -> bool {
        // libopus takes an empty packet for a lost one, and would make up 120 ms.
        let Ok(length @ 1..) = i32::try_from(packet.len()) else { return false };
        samples.resize(MOST_FRAMES * self.channels, 0.0);
        let (data, out) = (packet.as_ptr(), samples.as_mut_ptr());
        // SAFETY: both buffers have the lengths that are given.
        let frames = unsafe { opus_multistream_decode_float(self.state, data, length, out, MOST_FRAMES as i32, 0) };
        samples.truncate(frames.max(0) as usize * self.channels);
        samples.iter_mut().for_each(|sample| *sample *= self.gain);
        frames >= 0
    }
}

impl Drop for Opus {
    fn drop(&mut self) {
        // SAFETY: the state is ours, and is not used again.
        unsafe { opus_multistream_decoder_destroy(self.state) }
    }
}
