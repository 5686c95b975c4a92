// All that passes between the native layer and the library of CUDA kernels. Every pointer is to device memory.
#pragma once

#include "sampler/arithmetic.h"

namespace pl {

struct Heads {
    int32_t count, kv_count, width;

    PL_ANYWHERE int32_t group() const { return count / kv_count; }
};

// A tile has this many queries to one head of the cache. Small tiles suit decoding, and large ones a prompt.
constexpr int32_t tile_kinds = 2;
PL_ANYWHERE constexpr int32_t tile_queries(int32_t kind, int32_t width) {
    return kind == 0 ? 16 : width > 128 ? 64 : 128;
}

// One block of threads, for each head of the cache, takes one tile: some neighbouring tokens, and a part of their
// cells. It writes a row of partial results for each token.
struct Tiles {
    int32_t capacity;
    // `first_entry` is an index into the table. It has one more element than the rest, which is the table's size.
    int32_t *first_token, *tokens, *first_entry, *entries, *first_row;
    bool *is_used;
};

struct TokenPlan {
    // The entries of the table that it sees.
    int32_t first_entry, entries;
    // Its partial results.
    int32_t first_row, row_step, parts;
};

// One layer's attention. A CUDA graph records this, so whatever changes from step to step is behind its pointers.
struct AttentionCall {
    Heads heads;
    int32_t tokens;
    // A cap of 0 is none.
    float scale, cap;
    const float *queries;
    int64_t query_token_step, query_head_step;
    // f16, by cell, head and element.
    uint16_t *keys, *values;
    // One for each head, or null.
    const float *sinks;
    // By token, head and element.
    float *result;

    // The cells of every slot.
    int32_t *table;
    TokenPlan *token_plans;
    Tiles tiles[tile_kinds];
    // 0, 1, 2 and so on, and as many zeros.
    int32_t *counting, *zeros;

    // Scratch: the queries in f16; and for each row and head, an f16 result and log2 of its softmax's denominator.
    uint16_t *narrow_queries, *partials;
    float *log_totals;
};

struct TableChange {
    int32_t entry, cell;
};

// A change to one logit. `saved` is scratch.
struct Edit {
    int32_t token;
    float value, saved;
};

struct PickCall {
    SamplerSettings settings;
    uint64_t key;
    float *logits;
    const uint32_t *mask;
    // In turn: tokens and their biases, tokens and their counts, and the end tokens that are banned.
    Edit *edits;
    int32_t biases, seen, banned;
    int32_t alternatives, given;
};

// The sampler keeps its summary of a row in shared memory.
constexpr int32_t largest_vocabulary = 2048 * block_size;

// Each function gives null, or says what went wrong.
struct DeviceKernels {
    int32_t version;
    // Whether there is code for this GPU and for heads of this width.
    const char *(*check)(int32_t width, int32_t *multiprocessors);
    const char *(*change_table)(void *stream, int32_t *table, const TableChange *changes, int32_t count);
    const char *(*attend)(void *stream, const AttentionCall &call);
    const char *(*pick)(void *stream, const PickCall *calls, Picked *results, int32_t count);
};

// Raise it with any change to this file.
constexpr int32_t calls_version = 1;

}  // namespace pl

extern "C" __attribute__((visibility("default"))) const pl::DeviceKernels *pl_device_kernels();
