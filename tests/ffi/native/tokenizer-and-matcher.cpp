// Checks the tokenizer from several threads at once, and matchers through the whole life of their threads.
#include "checks.h"
#include "exports.h"
#include "harness.h"

#include <dirent.h>

#include <thread>

namespace {

constexpr llama_token markers[] = {257, 258, 259, 260, 261}, end = 259;
constexpr int vocabulary_size = 288;
constexpr double patience_ms = 120'000;
constexpr const char *grammar = R"(start: "id:" /[0-9]{1,8}/ ";")";

llama_model *model;
pl::Tokenizer *tokenizer;

std::string random_text() {
    std::string text;
    for (int pieces = dice.among({0, 1, 20, 400}); pieces > 0; pieces--) {
        text += dice.among({"word", " ", "\n", "42", "é", "語", "<think>", "<|im_end|>", "<", "</think"});
    }
    return text;
}

// Each byte is its own token, even in a marker's spelling.
bool gives_bytes(const std::string &text, size_t capacity) {
    const std::vector<char> exact(text.begin(), text.end());
    std::vector<llama_token> tokens(capacity);
    const size_t count = pl_tokenize(tokenizer, exact.data(), exact.size(), tokens.data(), capacity);
    const auto *bytes = reinterpret_cast<const uint8_t *>(text.data());
    return count == text.size() && tokens == std::vector<llama_token>(bytes, bytes + capacity);
}

void check_tokenizer(int) {
    bool results[3];
    std::vector<std::thread> threads;
    for (bool &result : results) {
        const std::string text = random_text();
        const size_t capacity = text.size() / dice.among({1, 2});
        threads.emplace_back([=, &result] { result = gives_bytes(text, capacity); });
    }
    for (std::thread &thread : threads) thread.join();
    for (bool result : results) expect(result, "a text's tokens are not its bytes");
    std::vector<char> start(3);
    expect(pl_token_bytes(model, 260, start.data(), 3) == 7 && start[2] == 'h', "a spelling was not cut short");
}

// The bytes that a matcher allows next, and `$` for the end.
std::string allowed(Matcher *matcher) {
    expect(pl_matcher_wait(matcher, patience_ms) == 1, "the matcher failed");
    const uint32_t *mask = pl_matcher_mask(matcher, &end, 1);
    std::vector<uint32_t> copy(vocabulary_size / 32);
    pl_matcher_copy_mask(matcher, copy.data());
    expect(std::equal(copy.begin(), copy.end(), mask), "a mask's copy differs");
    std::string bytes;
    for (int token = 0; token < vocabulary_size; token++) {
        if (mask[token / 32] >> token % 32 & 1) bytes += token == end ? '$' : token < 128 ? token : '?';
    }
    return bytes;
}

// Clones take their masks at the same time, and outlive the original.
void check_clones(int) {
    Matcher *original = pl_matcher_compile(tokenizer, grammar, false);
    expect(allowed(original) == "i", "the first mask is wrong");
    const uint32_t draft[] = {'i', 'd', ':', '7', 'x'};
    expect(pl_matcher_validate(original, draft, 5) == 4, "a draft was judged wrongly");
    std::vector<uint32_t> forced(2);
    expect(pl_matcher_forced(original, forced.data(), 2) == 2 && forced[1] == 'd', "the forced tokens are wrong");
    Matcher *clones[] = {pl_matcher_clone(original), pl_matcher_clone(original), pl_matcher_clone(original)};
    // Clones share a lexer, which one that is cut short in a mask must leave sound.
    Matcher *dropped = pl_matcher_clone(original);
    pl_matcher_start_mask(dropped), pl_matcher_free(dropped);
    pl_matcher_free(original);
    const std::string text = "id:" + std::to_string(dice.between(0, 9999)) + ";";
    for (size_t at = 0; at < text.size(); at++) {
        for (Matcher *clone : clones) {
            expect(pl_matcher_consume(clone, text[at]), "an allowed token was refused");
            pl_matcher_start_mask(clone);
        }
        const char *early[] = {"d", ":", "0123456789"};
        const char *due = at < 3 ? early[at] : text[at] == ';' ? "$" : "0123456789;";
        for (Matcher *clone : clones) expect(allowed(clone) == due, "a mask is wrong");
    }
    for (Matcher *clone : clones) expect(pl_matcher_accepting(clone), "the text was not accepted");
    for (Matcher *clone : clones) pl_matcher_free(clone);
}

// As when clients hang up: before a grammar's thread has started on it, in the middle of it, and during a mask.
void check_abandoning(int run) {
    std::string lark = "start: \"a\"";
    for (int i = 0; i < 2000; i++) lark += " | \"a" + std::to_string(dice.next()) + "\"";
    Matcher *doomed[] = {pl_matcher_compile(tokenizer, lark.c_str(), run % 2),
                         pl_matcher_compile(tokenizer, lark.c_str(), false)};
    Matcher *kept = pl_matcher_compile(tokenizer, grammar, false);
    for (Matcher *matcher : doomed) {
        expect(pl_matcher_wait(matcher, dice.among({0.0, 0.3, 2.0})) >= 0, "a sound grammar failed");
        pl_matcher_free(matcher);
    }
    expect(allowed(kept) == "i", "another matcher's end changed this one's mask");
    pl_matcher_start_mask(kept), pl_matcher_free(kept);
}

void check_refusal(int run) {
    Matcher *matcher = pl_matcher_compile(tokenizer, run % 2 ? grammar : "start: undefined_rule", false);
    expect(pl_matcher_wait(matcher, patience_ms) == (run % 2 ? 1 : -1), "a grammar was judged wrongly");
    if (run % 2) expect(!pl_matcher_consume(matcher, 'x'), "a forbidden token was taken");
    std::vector<char> reason(8);
    expect(pl_error(reason.data(), reason.size()) > 8, "a refusal gave no reason");
    pl_matcher_free(matcher);
}

int thread_count() {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

}  // namespace

void check_tokenizer_and_matcher(const char *path) {
    model = pl_model_load_vocabulary(path);
    GGML_ASSERT(model);
    tokenizer = pl_tokenizer_new(model, markers, std::size(markers));
    repeat("tokenising", 20, 4, check_tokenizer);
    const int threads = thread_count();
    // First, so that several threads ask for llguidance's vocabulary while it is being built.
    repeat("abandoned matchers", 20, 4, check_abandoning);
    repeat("cloned matchers", 20, 2, check_clones);
    repeat("refusals", 2, 2, check_refusal);
    repeat("a tokenizer that is freed under a matcher", 0, 1, [](int) {
        Matcher *matcher = pl_matcher_compile(tokenizer, grammar, false);
        pl_tokenizer_free(tokenizer, model);
        expect(pl_matcher_wait(matcher, patience_ms) == 1, "the matcher failed");
        pl_matcher_start_mask(matcher), pl_matcher_free(matcher);
    });
    repeat("the matchers' threads", 0, 1, [&](int) {
        for (int waited = 0; waited < patience_ms && thread_count() > threads; waited++) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        expect(thread_count() <= threads, "a thread outlived its matcher");
    });
}
