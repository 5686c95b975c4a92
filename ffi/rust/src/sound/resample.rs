//! Resamples to 16 kHz with a windowed sinc.
//!
//! Whisper was trained on FFmpeg's output, so the filter has FFmpeg's default length, cutoff and window. It is centred,
//! and so adds no delay.

use std::f64::consts::PI;

pub const RATE: u32 = 16_000;
/// At the lower of the two rates.
const TAPS: f64 = 32.0;
const CUTOFF: f64 = 0.97;
const KAISER_BETA: f64 = 9.0;
/// Every usual rate needs fewer, and is exact.
const MOST_PHASES: u64 = 1024;
const LANES: usize = 16;

fn bessel(x: f64) -> f64 {
    (1..30).rev().fold(1.0, |rest, k| 1.0 + rest * (x / 2.0 / f64::from(k)).powi(2))
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 {
        a
    } else {
        gcd(b, a % b)
    }
}

/// Separate sums let the compiler use vectors.
fn dot(weights: &[f32], samples: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (weights, samples) in weights.chunks_exact(LANES).zip(samples.chunks_exact(LANES)) {
        for lane in 0..LANES {
            sums[lane] += weights[lane] * samples[lane];
        }
    }
    sums.iter().sum()
}

pub struct Resampler {
    pub from: u32,
    /// A row of weights for each phase.
    filter: Vec<Vec<f32>>,
    /// The input, from the start of the next output's window.
    window: Vec<f32>,
    taken: u64,
    given: u64,
}

impl Resampler {
    pub fn new(from: u32) -> Self {
        let band = (CUTOFF * f64::from(RATE) / f64::from(from)).min(1.0);
        let half = (TAPS / band / 2.0).ceil() as usize;
        let phases = (u64::from(RATE) / gcd(from.into(), RATE.into())).min(MOST_PHASES);
        let row = |phase: u64| {
            let weight = |tap: usize| {
                let distance = tap as f64 - (half - 1) as f64 - phase as f64 / phases as f64;
                let angle = PI * band * distance;
                let sinc = if angle == 0.0 { 1.0 } else { angle.sin() / angle };
                sinc * bessel(KAISER_BETA * (1.0 - (distance / half as f64).powi(2)).max(0.0).sqrt())
            };
            let weights: Vec<f64> = (0..2 * half).map(weight).collect();
            let total: f64 = weights.iter().sum();
            let mut row: Vec<f32> = weights.iter().map(|weight| (weight / total) as f32).collect();
            row.resize(row.len().next_multiple_of(LANES), 0.0);
            row
        };
        Self { from, filter: (0..phases).map(row).collect(), window: vec![0.0; half - 1], taken: 0, given: 0 }
    }

    pub fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) {
        if self.from == RATE {
            return out.extend_from_slice(samples);
        }
        self.taken += samples.len() as u64;
        self.window.extend_from_slice(samples);
        self.drain(out);
    }

    pub fn finish(mut self, out: &mut Vec<f32>) {
        self.window.resize(self.window.len() + self.filter[0].len(), 0.0);
        self.drain(out);
    }

    fn drain(&mut self, out: &mut Vec<f32>) {
        let (from, to) = (u64::from(self.from), u64::from(RATE));
        let first = self.given * from / to;
        loop {
            let (whole, part) = (self.given * from / to, self.given * from % to);
            let weights = &self.filter[(part * self.filter.len() as u64 / to) as usize];
            let start = (whole - first) as usize;
            if whole >= self.taken || start + weights.len() > self.window.len() {
                self.window.drain(..start.min(self.window.len()));
                return;
            }
            out.push(dot(weights, &self.window[start..]));
            self.given += 1;
        }
    }
}
