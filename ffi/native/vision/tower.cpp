// A vision tower, as small graphs that each take one run of a tile's patches through a part of a layer.
// The patches of a token lie together, row by row. ffi/tower.ts says what each function is given.
#include "graphs/network.h"
#include "kernels/cpu/packing.h"
#include "kernels/cpu/simd/attend.h"

#include <cmath>

namespace {

enum class Kind : int32_t { idefics3, gemma3, gemma4, pixtral, qwen2_5, qwen3 };
enum class Activation : int32_t { gelu, quick_gelu, silu };

struct Shape {
    Kind kind;
    Activation activation;
    int32_t width, heads, patch, merge;
    float epsilon, rope_base, scale[3], offset[3];
};

struct Run {
    int32_t first, count;
};

// A patch's pixels, and the inside of a feed-forward block.
pl::GgufWeights::Pads padding(const Shape &shape) {
    return [&](const ggml_tensor *tensor, int axis) {
        const std::string_view name = tensor->name;
        if (name.find("v.patch_embd.weight") == 0) return axis == 0;
        return name.find(".ffn_") != name.npos && tensor->ne[axis] > 1 && tensor->ne[axis] != shape.width;
    };
}

class Tower : public pl::Network {
  public:
    Tower(const char *path, ggml_backend_dev_t gpu, const pl::Threads &threads, bool packs, const Shape &shape)
        : Network(path, gpu, threads, packs, padding(shape)), shape(shape), head(shape.width / shape.heads),
          padded(GGML_PAD(head, pl::width_step)) {}

    void resize(int32_t patches) {
        room.reset();
        if (patches == 0) return;
        kept.reset(ggml_init({4 * ggml_tensor_overhead(), nullptr, true}));
        states = ggml_new_tensor_2d(kept.get(), GGML_TYPE_F32, shape.width, patches);
        queries = ggml_new_tensor_2d(kept.get(), GGML_TYPE_F32, padded * shape.heads, patches);
        keys = ggml_new_tensor_2d(kept.get(), GGML_TYPE_F16, padded * shape.heads, patches);
        values = ggml_dup_tensor(kept.get(), keys);
        room = allocate(kept.get());
    }

    void embed(Run run, const int32_t *places, const uint8_t *pixels, int32_t line, int32_t taps,
               const int32_t *tap_rows, const float *tap_weights) {
        g = begin();
        const std::vector<float> patches = gather(run, places, pixels, line);
        ggml_tensor *raw = input(GGML_TYPE_F32, patches.size() / run.count, run.count, patches.data());
        raw = patch_norm(1, raw);
        if (raw->ne[0] % 32) raw = ggml_pad(g, raw, 32 - raw->ne[0] % 32, 0, 0, 0);
        ggml_tensor *x = patch_norm(2, linear("v.patch_embd", raw));
        // Qwen reads a still image as two equal frames.
        if (ggml_tensor *second = find("v.patch_embd.weight.1")) x = ggml_add(g, x, product(second, raw));
        for (int32_t at = 0; at < taps * run.count; at += run.count) {
            ggml_tensor *rows =
                ggml_get_rows(g, weight("v.position_embd.weight"), input(GGML_TYPE_I32, run.count, 1, tap_rows + at));
            x = ggml_add(g, x, ggml_mul(g, rows, input(GGML_TYPE_F32, 1, run.count, tap_weights + at)));
        }
        store(optional_norm("v.pre_ln", patch_norm(3, x)), states, run.first);
        Network::run();
    }

    void project(int32_t layer, Run run, const int32_t *places) {
        g = begin();
        const std::string block = "v.blk." + std::to_string(layer) + ".";
        ggml_tensor *x = own_norm(block + "ln1", pl::rows_of(g, states, run.first, run.count));
        ggml_tensor *fused = find(block + "attn_qkv.weight") ? linear(block + "attn_qkv", x) : nullptr;
        std::vector<int32_t> planes(places, places + 2 * run.count);
        planes.insert(planes.end(), places, places + 2 * run.count);
        ggml_tensor *targets[] = {queries, keys, values};
        for (int part = 0; part < 3; part++) {
            const std::string name = block + "attn_" + "qkv"[part];
            ggml_tensor *all = fused ? fused : clipped(name, x);
            pl::require(all->ne[0] == shape.width * (fused ? 3 : 1), name + " has the wrong shape");
            ggml_tensor *heads = ggml_view_3d(g, all, head, shape.heads, run.count, head * sizeof(float), all->nb[1],
                                              fused ? part * shape.width * sizeof(float) : 0);
            if (shape.kind == Kind::gemma4) heads = own_norm(name + "_norm", heads);
            if (part < 2) heads = rotate(heads, planes.data());
            if (padded > head) heads = ggml_pad(g, heads, padded - head, 0, 0, 0);
            store(heads, targets[part], run.first);
        }
        Network::run();
    }

    void attend(int32_t layer, Run run, const int32_t *windows) {
        g = begin();
        const std::string block = "v.blk." + std::to_string(layer) + ".";
        Run seen{0, int32_t(keys->ne[1])};
        std::vector<ggml_fp16_t> mask;
        if (windows) {
            seen = {windows[0], windows[2 * run.count - 1] - windows[0]};
            mask.resize(size_t(seen.count) * run.count, ggml_fp32_to_fp16(-INFINITY));
            for (int32_t i = 0; i < run.count; i++) {
                const auto row = mask.begin() + size_t(i) * seen.count;
                std::fill(row + (windows[2 * i] - seen.first), row + (windows[2 * i + 1] - seen.first), 0);
            }
        }
        ggml_tensor *y = ggml_flash_attn_ext(g, by_head(queries, run), by_head(keys, seen), by_head(values, seen),
                                             windows ? input(GGML_TYPE_F16, seen.count, run.count, mask.data()) : nullptr,
                                             shape.kind == Kind::gemma4 ? 1 : 1 / std::sqrt(float(head)), 0, 0);
        ggml_prec_set_acc(y, GGML_PREC_F32);
        if (padded > head) y = ggml_cont(g, ggml_view_3d(g, y, head, shape.heads, run.count, y->nb[1], y->nb[2], 0));
        y = clipped(block + "attn_out", ggml_reshape_2d(g, y, shape.width, run.count));
        ggml_tensor *x = residual(pl::rows_of(g, states, run.first, run.count), block + "attn_post_norm", y);
        x = residual(x, block + "ffn_post_norm", feed_forward(block, own_norm(block + "ln2", x)));
        store(with(ggml_mul, x, block + "out_scale.weight"), states, run.first);
        Network::run();
    }

    void merge(int32_t layer, Run run, float *out, int32_t width) {
        g = begin();
        ggml_tensor *x = pl::rows_of(g, states, run.first, run.count);
        if (layer < 0) x = projector(optional_norm("v.post_ln", x));
        else {
            const std::string name = "v.deepstack." + std::to_string(layer);
            x = linear(name + ".fc2", ggml_gelu_erf(g, linear(name + ".fc1", own_norm(name + ".norm", joined(x)))));
        }
        pl::require(x->ne[0] == width, "it is for a language model of another width");
        Network::run(x, out);
    }

  private:
    const Shape shape;
    // Our attention kernel, and CUDA's fastest, take only some widths of head. The padding is zeros.
    const int32_t head, padded;
    ggml_context_ptr kept;
    ggml_backend_buffer_ptr room;
    ggml_tensor *states, *queries, *keys, *values;
    ggml_context *g;

    std::vector<float> gather(Run run, const int32_t *places, const uint8_t *pixels, int32_t line) const {
        const int32_t side = shape.patch;
        std::vector<float> patches(size_t(run.count) * 3 * side * side);
        float *out = patches.data();
        for (int32_t i = 0; i < run.count; i++) {
            const uint8_t *corner = pixels + 3 * side * (size_t(places[i]) * line + places[run.count + i]);
            for (int colour = 0; colour < 3; colour++) {
                for (int32_t y = 0; y < side; y++) {
                    const uint8_t *in = corner + 3 * size_t(y) * line + colour;
                    for (int32_t x = 0; x < side; x++) *out++ = in[3 * x] * shape.scale[colour] + shape.offset[colour];
                }
            }
        }
        return patches;
    }

    ggml_tensor *own_norm(const std::string &name, ggml_tensor *x) {
        const bool centred = shape.kind == Kind::idefics3 || shape.kind == Kind::gemma3 || shape.kind == Kind::qwen3;
        return norm(name, x, centred, shape.epsilon);
    }

    ggml_tensor *optional_norm(const std::string &name, ggml_tensor *x) {
        return find(name + ".weight") ? own_norm(name, x) : x;
    }

    // Gemma 4's unified models have these, and no layers.
    ggml_tensor *patch_norm(int which, ggml_tensor *x) {
        const std::string name = "v.patch_norm." + std::to_string(which);
        return find(name + ".weight") ? norm(name, x, true, 1e-5f) : x;
    }

    ggml_tensor *residual(ggml_tensor *x, const std::string &norm, ggml_tensor *change) {
        pl::require(change->ne[0] == shape.width, "a layer's result has the wrong shape");
        return ggml_add(g, optional_norm(norm, change), x);
    }

    // Some of Gemma 4's layers keep their inputs and outputs within the bounds that they were trained with.
    ggml_tensor *clipped(const std::string &name, ggml_tensor *x) {
        auto clip = [&](ggml_tensor *y, const std::string &end) {
            float bounds[2];
            if (!find(name + end + "_min")) return y;
            pl::read_row(weight(name + end + "_min"), 0, bounds), pl::read_row(weight(name + end + "_max"), 0, bounds + 1);
            return ggml_clamp(g, y, bounds[0], bounds[1]);
        };
        return clip(linear(name, clip(x, ".input")), ".output");
    }

    // `planes` has each patch's row, then its column, and then both again.
    ggml_tensor *rotate(ggml_tensor *x, const int32_t *planes) {
        const int32_t count = x->ne[2], half = head / 2;
        if (shape.kind == Kind::idefics3 || shape.kind == Kind::gemma3) return x;
        if (shape.kind == Kind::qwen2_5 || shape.kind == Kind::qwen3) {
            int sections[] = {head / 4, head / 4, head / 4, head / 4};
            return ggml_rope_multi(g, x, input(GGML_TYPE_I32, 4 * count, 1, planes), nullptr, half, sections,
                                   GGML_ROPE_TYPE_VISION, 0, shape.rope_base, 1, 0, 1, 0, 0);
        }
        // Each half of a head turns by one axis. Pixtral gives the even frequencies to rows, and the odd to columns.
        const bool is_pixtral = shape.kind == Kind::pixtral;
        for (int second = 0; second < 2; second++) {
            ggml_tensor *places = input(GGML_TYPE_I32, count, 1, planes + count * (second + !is_pixtral));
            const float slower = is_pixtral && second ? std::pow(shape.rope_base, -1.0f / half) : 1;
            x = ggml_rope_ext(g, x, places, nullptr, half, is_pixtral ? GGML_ROPE_TYPE_NORMAL : GGML_ROPE_TYPE_NEOX, 0,
                              shape.rope_base, slower, 0, 1, 0, 0);
            x = ggml_rope_set_offset(x, second * half);
        }
        return x;
    }

    ggml_tensor *by_head(ggml_tensor *all, Run run) {
        return ggml_view_3d(g, all, padded, run.count, shape.heads, all->nb[1], padded * all->nb[0],
                            run.first * all->nb[1]);
    }

    ggml_tensor *feed_forward(const std::string &block, ggml_tensor *x) {
        std::string up = block + "ffn_up", down = block + "ffn_down";
        // llama.cpp's earlier files have the two names the wrong way round.
        if (weight(up + ".weight")->ne[0] != shape.width) std::swap(up, down);
        const int which = static_cast<int>(shape.activation);
        constexpr decltype(&ggml_gelu) plain[] = {ggml_gelu, ggml_gelu_quick, ggml_silu};
        constexpr decltype(&ggml_geglu_split) gated[] = {ggml_geglu_split, ggml_geglu_quick_split, ggml_swiglu_split};
        ggml_tensor *wide = clipped(up, x);
        if (!find(block + "ffn_gate.weight")) return clipped(down, plain[which](g, wide));
        return clipped(down, gated[which](g, clipped(block + "ffn_gate", x), wide));
    }

    // A row for each token, with its patches one after another.
    ggml_tensor *joined(ggml_tensor *x) {
        const int32_t group = shape.merge * shape.merge;
        return ggml_reshape_2d(g, x, x->ne[0] * group, x->ne[1] / group);
    }

    // For each token and each feature, a row of its patches' values.
    ggml_tensor *by_feature(ggml_tensor *x) {
        const int32_t group = shape.merge * shape.merge;
        return ggml_cont(g, ggml_transpose(g, ggml_reshape_3d(g, x, x->ne[0], group, x->ne[1] / group)));
    }

    ggml_tensor *pooled(ggml_tensor *x) {
        x = ggml_mean(g, by_feature(x));
        return ggml_reshape_2d(g, x, x->ne[1], x->ne[2]);
    }

    ggml_tensor *projector(ggml_tensor *x) {
        switch (shape.kind) {
        case Kind::idefics3: return linear("mm.model.fc", joined(x));
        case Kind::gemma3:
            x = norm("mm.soft_emb_norm", pooled(x), false, shape.epsilon);
            return product(ggml_cont(g, ggml_transpose(g, weight("mm.input_projection.weight"))), x);
        case Kind::gemma4:
            if (!find("v.patch_norm.1.weight")) x = ggml_scale(g, pooled(x), std::sqrt(float(shape.width)));
            x = with(ggml_mul, with(ggml_sub, x, "v.std_bias"), "v.std_scale");
            return linear("mm.input_projection", ggml_rms_norm(g, x, shape.epsilon));
        case Kind::pixtral:
            if (find("mm.patch_merger.weight")) {
                x = by_feature(own_norm("mm.input_norm", x));
                x = linear("mm.patch_merger", ggml_reshape_2d(g, x, x->ne[0] * x->ne[1], x->ne[2]));
            }
            return linear("mm.2", ggml_gelu_erf(g, linear("mm.1", x)));
        default: return linear("mm.2", ggml_gelu_erf(g, linear("mm.0", joined(x))));
        }
    }
};

template <class Work> bool succeeds(Work work) {
    return pl::guarded(false, [&] { return work(), true; });
}

}  // namespace

PL_EXPORT void *pl_tower_new(const char *path, ggml_backend_dev_t gpu, const pl::Threads *threads, bool packs,
                             const void *shape) {
    return pl::guarded<void *>(
        nullptr, [&] { return new Tower(path, gpu, *threads, packs, *static_cast<const Shape *>(shape)); });
}

PL_EXPORT void pl_tower_free(void *tower) { delete static_cast<Tower *>(tower); }

PL_EXPORT bool pl_tower_resize(void *tower, int32_t patches) {
    return succeeds([&] { static_cast<Tower *>(tower)->resize(patches); });
}

PL_EXPORT bool pl_tower_embed(void *tower, int32_t first, int32_t count, const int32_t *places, const uint8_t *pixels,
                              int32_t line, int32_t taps, const int32_t *tap_rows, const float *tap_weights) {
    return succeeds(
        [&] { static_cast<Tower *>(tower)->embed({first, count}, places, pixels, line, taps, tap_rows, tap_weights); });
}

PL_EXPORT bool pl_tower_project(void *tower, int32_t layer, int32_t first, int32_t count, const int32_t *places) {
    return succeeds([&] { static_cast<Tower *>(tower)->project(layer, {first, count}, places); });
}

PL_EXPORT bool pl_tower_attend(void *tower, int32_t layer, int32_t first, int32_t count, bool has_windows,
                               const int32_t *windows) {
    return succeeds([&] { static_cast<Tower *>(tower)->attend(layer, {first, count}, has_windows ? windows : nullptr); });
}

PL_EXPORT bool pl_tower_merge(void *tower, int32_t layer, int32_t first, int32_t count, float *out, int32_t width) {
    return succeeds([&] { static_cast<Tower *>(tower)->merge(layer, {first, count}, out, width); });
}

PL_EXPORT bool pl_tower_vector(void *tower, const char *name, float *out, int32_t width) {
    return succeeds([&] {
        const ggml_tensor *vector = static_cast<Tower *>(tower)->weight(name);
        pl::require(vector->ne[0] == width, std::string(name) + " has the wrong shape");
        pl::read_row(vector, 0, out);
    });
}
