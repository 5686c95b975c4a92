// Tokenising with libllama's vocabulary, and describing that vocabulary.
#include "tokenizer.h"

#include <algorithm>

namespace {

void append_tokens(const llama_vocab *vocabulary, std::string_view text, std::vector<llama_token> &tokens) {
    std::vector<llama_token> part(text.size() + 1);
    int32_t count = llama_tokenize(vocabulary, text.data(), text.size(), part.data(), part.size(), false, false);
    if (count < 0) {
        part.resize(-count);
        count = llama_tokenize(vocabulary, text.data(), text.size(), part.data(), part.size(), false, false);
    }
    tokens.insert(tokens.end(), part.begin(), part.begin() + count);
}

}  // namespace

std::string pl::token_bytes(const llama_vocab *vocabulary, llama_token token) {
    std::string bytes(-std::min(0, llama_token_to_piece(vocabulary, token, nullptr, 0, 0, true)), '\0');
    llama_token_to_piece(vocabulary, token, bytes.data(), bytes.size(), 0, true);
    return bytes;
}

// libllama matches USER_DEFINED tokens even when told not to parse markers. So the text is cut after the first
// character of every marker's spelling, and no piece holds a whole one.
std::vector<llama_token> pl::Tokenizer::encode_here(std::string_view text) const {
    std::vector<llama_token> tokens;
    size_t start = 0;
    for (size_t at = 0; at < text.size(); at++) {
        auto spelled = [&](size_t length) { return spellings.count(text.substr(at, length)) > 0; };
        if (!first_bytes[static_cast<uint8_t>(text[at])]) continue;
        if (std::none_of(spelling_lengths.begin(), spelling_lengths.end(), spelled)) continue;
        while (at + 1 < text.size() && (text[at + 1] & 0xC0) == 0x80) at++;
        append_tokens(vocabulary, text.substr(start, at + 1 - start), tokens);
        start = at + 1;
    }
    append_tokens(vocabulary, text.substr(start), tokens);
    return tokens;
}

std::vector<llama_token> pl::Tokenizer::encode(std::string_view text) const {
    // std::regex takes a few hundred bytes of stack for each character of one word.
    constexpr size_t stack_per_byte = 1024, short_text = 256, least_stack = size_t{8} << 20, most_stack = size_t{2} << 30;
    if (text.size() <= short_text) return encode_here(text);
    std::vector<llama_token> tokens;
    run_with_stack(std::clamp(text.size() * stack_per_byte, least_stack, most_stack), [&] { tokens = encode_here(text); });
    return tokens;
}

PL_EXPORT void pl_vocabulary_facts(const llama_model *model, int32_t *out) {
    const llama_vocab *vocabulary = llama_model_get_vocab(model);
    *out++ = llama_vocab_n_tokens(vocabulary);
    *out++ = llama_vocab_bos(vocabulary);
    *out++ = llama_vocab_eos(vocabulary);
    *out++ = llama_vocab_get_add_bos(vocabulary);
    *out++ = llama_vocab_type(vocabulary) == LLAMA_VOCAB_TYPE_SPM;
}

// For each token, its llama_token_attr bits, and bit 15 if it ends a turn.
PL_EXPORT void pl_vocabulary_attributes(const llama_model *model, uint16_t *out) {
    const llama_vocab *vocabulary = llama_model_get_vocab(model);
    for (llama_token token = 0, size = llama_vocab_n_tokens(vocabulary); token < size; token++) {
        out[token] = llama_vocab_get_attr(vocabulary, token) | llama_vocab_is_eog(vocabulary, token) << 15;
    }
}

PL_EXPORT int32_t pl_token_bytes(const llama_model *model, llama_token token, char *out, int32_t capacity) {
    return pl::guarded(-1, [&] { return pl::copy_out(pl::token_bytes(llama_model_get_vocab(model), token), out, capacity); });
}

PL_EXPORT pl::Tokenizer *pl_tokenizer_new(const llama_model *model, const llama_token *markers, int32_t count) {
    auto *tokenizer = new pl::Tokenizer();
    tokenizer->vocabulary = llama_model_get_vocab(model);
    tokenizer->is_marker.resize(llama_vocab_n_tokens(tokenizer->vocabulary));
    for (int32_t i = 0; i < count; i++) {
        tokenizer->is_marker[markers[i]] = true;
        std::string spelling = pl::token_bytes(tokenizer->vocabulary, markers[i]);
        if (spelling.empty()) continue;
        tokenizer->first_bytes.set(static_cast<uint8_t>(spelling[0]));
        tokenizer->spelling_lengths.insert(spelling.size());
        tokenizer->spellings.insert(std::move(spelling));
    }
    return tokenizer;
}

// Returns the number of tokens, which may exceed `capacity`, or -1.
PL_EXPORT int32_t pl_tokenize(const pl::Tokenizer *tokenizer, const char *text, int32_t length, llama_token *out,
                              int32_t capacity) {
    return pl::guarded(-1, [&] {
        const auto tokens = tokenizer->encode({text, static_cast<size_t>(length)});
        std::copy_n(tokens.begin(), std::min<size_t>(tokens.size(), capacity), out);
        return static_cast<int32_t>(tokens.size());
    });
}
