// The native layer's exported functions that the test programs call, as ffi/symbols.ts lists them.
#pragma once

#include "llama/threads.h"
#include "sampler/sampler.h"

struct Matcher;
struct Snapshot;
namespace pl {
struct Tokenizer;
}

extern "C" {
void pl_init(bool verbose);
int32_t pl_error(char *out, int32_t capacity);
bool pl_backend_load_cpu(const char *folder, const char *variant);
bool pl_backend_load(const char *path);
bool pl_cuda_kernels_open(const char *path);
ggml_backend_dev_t pl_gpu(int32_t index);
pl::Threads *pl_threads_new(int32_t count);

int32_t pl_sets_supported();
int32_t pl_set_choose(int32_t set);
int32_t pl_kernel_count();
int32_t pl_kernel_name(int32_t index, char *out, int32_t capacity);
void pl_kernel_enable(int32_t index, bool enabled);
double pl_kernel_uses(int32_t index);
double pl_kernel_test(int32_t index);

void pl_context_free(llama_context *context);
float *pl_logits(llama_context *context, int32_t index);
void pl_slot_share(llama_context *context, llama_seq_id from, llama_seq_id to, llama_pos start, llama_pos end);
bool pl_slot_remove(llama_context *context, llama_seq_id slot, llama_pos start, llama_pos end);
double pl_snapshot_size(llama_context *context, llama_seq_id slot, bool state_only);
Snapshot *pl_snapshot_take(llama_context *context, llama_seq_id slot, bool state_only, double bytes);
bool pl_snapshot_load(llama_context *context, llama_seq_id slot, const Snapshot *snapshot);
void pl_snapshot_free(Snapshot *snapshot);

Sampler *pl_sampler_new(int32_t size, const double *settings, uint64_t seed, int32_t choice, const llama_token *ends,
                        int32_t end_count);
void pl_sampler_free(Sampler *sampler);
void pl_sampler_bias(Sampler *sampler, llama_token token, double bias);
void pl_sampler_see(Sampler *sampler, llama_token token, bool generated);
float *pl_sampler_hold(Sampler *sampler, const float *logits);
bool pl_sample(pl::Threads *threads, Pick *picks, int32_t count);

llama_model *pl_model_load_vocabulary(const char *path);
int32_t pl_token_bytes(const llama_model *model, llama_token token, char *out, int32_t capacity);
pl::Tokenizer *pl_tokenizer_new(const llama_model *model, const llama_token *markers, int32_t count);
void pl_tokenizer_free(pl::Tokenizer *tokenizer, llama_model *model);
int32_t pl_tokenize(const pl::Tokenizer *tokenizer, const char *text, int32_t length, llama_token *out,
                    int32_t capacity);

Matcher *pl_matcher_compile(pl::Tokenizer *tokenizer, const char *lark, bool skeleton);
int32_t pl_matcher_wait(Matcher *matcher, double milliseconds);
void pl_matcher_free(Matcher *matcher);
Matcher *pl_matcher_clone(const Matcher *original);
void pl_matcher_start_mask(Matcher *matcher);
const uint32_t *pl_matcher_mask(Matcher *matcher, const llama_token *ends, int32_t count);
void pl_matcher_copy_mask(const Matcher *matcher, uint32_t *out);
bool pl_matcher_consume(Matcher *matcher, uint32_t token);
int32_t pl_matcher_validate(Matcher *matcher, const uint32_t *tokens, int32_t count);
int32_t pl_matcher_forced(Matcher *matcher, uint32_t *out, int32_t capacity);
bool pl_matcher_accepting(Matcher *matcher);
}
