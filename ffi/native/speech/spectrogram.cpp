// The power of sound at 16 kHz in mel bands, for frames of 25 ms that start 10 ms apart.
#include "plumbline.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

// A frame's Fourier transform is done as a square of this side: down its columns, and then along its rows.
constexpr int side = 20, frame_samples = side * side, hop = 160, bins = frame_samples / 2 + 1;
constexpr double bin_hertz = 16000.0 / frame_samples;

// A lane is a frame.
constexpr int lanes = 4;
using Lanes = float __attribute__((vector_size(lanes * sizeof(float))));

// Slaney's scale is linear up to 1 kHz, which is 15 mels, and then grows 6.4 times in every 27.
double hertz_at(double mel) { return mel < 15 ? mel * 1000 / 15 : 1000 * std::pow(6.4, (mel - 15) / 27); }

// A triangle with an area of 1.
struct Band {
    int first;
    std::vector<float> weights;

    Band(int index, int count) {
        const double step = (15 + 27 * std::log(8.0) / std::log(6.4)) / (count + 1);
        const double low = hertz_at(index * step), middle = hertz_at((index + 1) * step),
                     high = hertz_at((index + 2) * step);
        first = low / bin_hertz + 1;
        for (int bin = first; bin < bins && bin * bin_hertz < high; bin++) {
            const double at = bin * bin_hertz;
            weights.push_back(std::min((at - low) / (middle - low), (high - at) / (high - middle)) * 2 / (high - low));
        }
    }
};

class Transform {
  public:
    Transform() {
        for (int i = 0; i < frame_samples; i++) {
            cosines[i] = std::cos(2 * M_PI * i / frame_samples), sines[i] = std::sin(2 * M_PI * i / frame_samples);
            hann[i] = (0.5 - 0.5 * std::cos(2 * M_PI * i / frame_samples)) / 32768;
        }
    }

    // Spare lanes repeat the last frame.
    void find_powers(const int16_t *samples, int frames, Lanes (&powers)[bins]) const {
        Lanes windowed[frame_samples], real[side][side], imaginary[side][side];
        for (int lane = 0; lane < lanes; lane++) {
            const int16_t *own = samples + std::min(lane, frames - 1) * hop;
            for (int i = 0; i < frame_samples; i++) windowed[i][lane] = own[i] * hann[i];
        }
        // The input is real, so half of a column's results mirror the others.
        for (int k = 0; k <= side / 2; k++) {
            for (int column = 0; column < side; column++) {
                Lanes re = {}, im = {};
                for (int row = 0, angle = 0; row < side; row++, angle = turned(angle, k * side)) {
                    const Lanes &value = windowed[row * side + column];
                    re += value * cosines[angle], im -= value * sines[angle];
                }
                real[(side - k) % side][column] = re, imaginary[(side - k) % side][column] = -im;
                real[k][column] = re, imaginary[k][column] = im;
            }
        }
        for (int bin = 0; bin < bins; bin++) {
            Lanes re = {}, im = {};
            for (int column = 0, angle = 0; column < side; column++, angle = turned(angle, bin)) {
                const Lanes &a = real[bin % side][column], &b = imaginary[bin % side][column];
                re += a * cosines[angle] + b * sines[angle], im += b * cosines[angle] - a * sines[angle];
            }
            powers[bin] = re * re + im * im;
        }
    }

  private:
    float cosines[frame_samples], sines[frame_samples], hann[frame_samples];

    static int turned(int angle, int by) { return angle + by - (angle + by >= frame_samples ? frame_samples : 0); }
};

}  // namespace

// Reads 400 samples for the first frame and 160 more for each other one. Writes a row of `band_count` for each.
PL_EXPORT void pl_mel_powers(const int16_t *samples, int32_t frames, int32_t band_count, float *out) {
    static const Transform transform;
    std::vector<Band> bands;
    for (int index = 0; index < band_count; index++) bands.emplace_back(index, band_count);
    for (int32_t first = 0; first < frames; first += lanes) {
        const int count = std::min(lanes, frames - first);
        Lanes powers[bins];
        transform.find_powers(samples + first * hop, count, powers);
        for (int index = 0; index < band_count; index++) {
            const Band &band = bands[index];
            Lanes sum = {};
            for (size_t i = 0; i < band.weights.size(); i++) sum += powers[band.first + i] * band.weights[i];
            for (int lane = 0; lane < count; lane++) out[(first + lane) * band_count + index] = sum[lane];
        }
    }
}
