// llguidance matchers. They compile and take masks on two bounded pools of threads, so a slow one delays no step.
#include "llama/tokenizer.h"
#include "pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <stdexcept>

namespace {

// Never destroyed, since their threads may outlive main.
pl::Pool &compilers = *new pl::Pool(8, size_t{256} << 20), &maskers = *new pl::Pool(32, size_t{32} << 20);

size_t tokenize_for_guidance(const void *self, const uint8_t *bytes, size_t length, uint32_t *out, size_t capacity) {
    return pl::guarded<size_t>(0, [&] {
        auto tokens = static_cast<const pl::Tokenizer *>(self)->encode({reinterpret_cast<const char *>(bytes), length});
        std::copy_n(tokens.begin(), std::min(tokens.size(), capacity), out);
        return tokens.size();
    });
}

// A `skeleton` has only the markers and the single bytes. It accepts the same grammars, and costs next to nothing.
LlgTokenizer *build_guidance(const pl::Tokenizer &tokenizer, bool skeleton) {
    std::string bytes;
    std::vector<uint32_t> lengths(tokenizer.is_marker.size());
    for (size_t token = 0; token < lengths.size(); token++) {
        std::string piece = pl::token_bytes(tokenizer.vocabulary, token);
        if (tokenizer.is_marker[token]) piece.insert(0, "\xFF");
        else if ((skeleton && piece.size() > 1) || piece[0] == '\xFF') continue;
        lengths[token] = piece.size();
        bytes += piece;
    }
    const char *no_slices[] = {nullptr};
    LlgTokenizerInitV2 init = {};
    init.struct_size = sizeof init;
    init.vocab_size = lengths.size();
    init.tok_eos = std::max(0, llama_vocab_eos(tokenizer.vocabulary));
    init.token_lens = lengths.data();
    init.token_bytes = reinterpret_cast<const uint8_t *>(bytes.data());
    init.use_approximate_greedy_tokenize_fn = skeleton;
    init.slices = skeleton ? no_slices : nullptr;
    init.tokenize_fn = skeleton ? nullptr : tokenize_for_guidance;
    init.tokenize_assumes_string = true;
    init.tokenize_user_data = &tokenizer;
    char error[512];
    LlgTokenizer *guidance = llg_new_tokenizer_v2(&init, error, sizeof error);
    if (!guidance) throw std::runtime_error(error);
    return guidance;
}

}  // namespace

struct Matcher {
    std::shared_ptr<pl::Tokenizer> tokenizer;
    LlgMatcher *inner = nullptr;
    std::vector<uint32_t> mask;
    std::string failure;

    std::mutex mutex;
    std::condition_variable changed;
    bool busy = false;  // While it is set, only the task touches the fields above.
    bool abandoned = false;
    LlgCancellationHandle *cancellation = nullptr;

    ~Matcher() {
        if (inner) llg_free_matcher(inner);
        llg_free_cancellation_handle(cancellation);
    }

    // From now on, abandoning the matcher stops its work.
    void own(LlgMatcher *made) {
        std::lock_guard lock(mutex);
        inner = made, cancellation = llg_matcher_get_cancellation_handle(made);
        if (abandoned && cancellation) llg_cancel(cancellation);
    }

    void assign(pl::Pool &pool, std::function<void()> task) {
        std::lock_guard lock(mutex);
        try {
            pool.submit([this, task = std::move(task)] { perform(task); });
            busy = true;
        } catch (const std::exception &error) {
            failure = error.what();
        }
    }

    void perform(const std::function<void()> &task) {
        std::unique_lock lock(mutex);
        if (!abandoned) {
            lock.unlock();
            try {
                task();
            } catch (const std::exception &error) {
                failure = error.what();
            }
            lock.lock();
        }
        busy = false;
        changed.notify_all();
        if (!abandoned) return;
        lock.unlock();
        delete this;
    }

    void compute_mask() {
        if (llg_matcher_is_stopped(inner)) std::fill(mask.begin(), mask.end(), 0);
        else if (llg_matcher_compute_mask_into(inner, mask.data(), mask.size() * 4) != 0) check();
    }

    void check() {
        if (const char *error = llg_matcher_get_error(inner)) throw std::runtime_error(error);
    }
};

// Starts to compile a Lark grammar and to take its first mask, which some faults need in order to show.
PL_EXPORT Matcher *pl_matcher_compile(pl::Tokenizer *tokenizer, const char *lark, bool skeleton) {
    return pl::guarded<Matcher *>(nullptr, [&] {
        auto owned = std::make_unique<Matcher>();
        owned->tokenizer = tokenizer->self;
        owned->mask.resize((tokenizer->is_marker.size() + 31) / 32);
        owned->assign(compilers, [=, matcher = owned.get(), source = std::string(lark)] {
            std::call_once(tokenizer->guidance_once[skeleton],
                           [&] { tokenizer->guidance[skeleton] = build_guidance(*tokenizer, skeleton); });
            LlgConstraintInit init;
            llg_constraint_init_set_defaults(&init, tokenizer->guidance[skeleton]);
            init.log_stderr_level = init.log_buffer_level = 0;
            init.limits.verbose_errors = false;
            // At the defaults, a union of 60 objects or 500 tools compiles, and then fails in mid-reply.
            init.limits.max_items_in_row = 50'000;
            init.limits.step_max_items = 2'000'000;
            matcher->own(llg_new_matcher(&init, "lark", source.c_str()));
            matcher->check();
            matcher->compute_mask();
        });
        return owned.release();
    });
}

// 1: idle. 0: still at work after `milliseconds`. -1: failed, for good.
PL_EXPORT int32_t pl_matcher_wait(Matcher *matcher, double milliseconds) {
    std::unique_lock lock(matcher->mutex);
    const std::chrono::duration<double, std::milli> limit(milliseconds);
    if (matcher->busy && (milliseconds <= 0 || !matcher->changed.wait_for(lock, limit, [&] { return !matcher->busy; }))) return 0;
    if (matcher->failure.empty()) return 1;
    pl::report(matcher->failure);
    return -1;
}

// May be called at any time. A task that has not begun is skipped, and one that has is cut short, and frees the matcher.
PL_EXPORT void pl_matcher_free(Matcher *matcher) {
    std::unique_lock lock(matcher->mutex);
    matcher->abandoned = true;
    if (matcher->busy && matcher->cancellation) llg_cancel(matcher->cancellation);
    if (matcher->busy) return;
    lock.unlock();
    delete matcher;
}

// The functions below need an idle matcher.

PL_EXPORT Matcher *pl_matcher_clone(const Matcher *original) {
    return pl::guarded<Matcher *>(nullptr, [&] {
        auto matcher = std::make_unique<Matcher>();
        matcher->tokenizer = original->tokenizer;
        matcher->own(llg_clone_matcher(original->inner));
        matcher->mask = original->mask;
        return matcher.release();
    });
}

PL_EXPORT void pl_matcher_start_mask(Matcher *matcher) {
    matcher->assign(maskers, [=] { matcher->compute_mask(); });
}

// Adds the end tokens to the mask if the grammar may end here.
PL_EXPORT const uint32_t *pl_matcher_mask(Matcher *matcher, const llama_token *ends, int32_t count) {
    if (llg_matcher_is_accepting(matcher->inner)) {
        for (int32_t i = 0; i < count; i++) matcher->mask[ends[i] / 32] |= 1u << ends[i] % 32;
    }
    return matcher->mask.data();
}

PL_EXPORT void pl_matcher_copy_mask(const Matcher *matcher, uint32_t *out) {
    std::copy(matcher->mask.begin(), matcher->mask.end(), out);
}

PL_EXPORT bool pl_matcher_consume(Matcher *matcher, uint32_t token) {
    if (llg_matcher_consume_token(matcher->inner, token) == 0) return true;
    pl::report(llg_matcher_get_error(matcher->inner));
    return false;
}

// How many of the tokens the grammar would take, in turn.
PL_EXPORT int32_t pl_matcher_validate(Matcher *matcher, const uint32_t *tokens, int32_t count) {
    return llg_matcher_validate_tokens(matcher->inner, tokens, count);
}

PL_EXPORT int32_t pl_matcher_forced(Matcher *matcher, uint32_t *out, int32_t capacity) {
    return llg_matcher_compute_ff_tokens(matcher->inner, out, capacity);
}

PL_EXPORT bool pl_matcher_accepting(Matcher *matcher) { return llg_matcher_is_accepting(matcher->inner); }

PL_EXPORT bool pl_matcher_stopped(const Matcher *matcher) { return llg_matcher_is_stopped(matcher->inner); }
