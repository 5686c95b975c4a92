// Tokenising with libllama's vocabulary, and describing that vocabulary.
#include "tokenizer.h"

#include "tokenizer/characters.h"
#include "tokenizer/slices.h"

#include <algorithm>
#include <cctype>

std::string pl::token_bytes(const llama_vocab *vocabulary, llama_token token) {
    std::string bytes(-std::min(0, llama_token_to_piece(vocabulary, token, nullptr, 0, 0, true)), '\0');
    llama_token_to_piece(vocabulary, token, bytes.data(), bytes.size(), 0, true);
    return bytes;
}

pl::Tokenizer::Tokenizer(const llama_vocab *vocabulary, const llama_token *markers, size_t count)
    : vocabulary(vocabulary), is_marker(llama_vocab_n_tokens(vocabulary)) {
    for (size_t i = 0; i < count; i++) is_marker[markers[i]] = true;
    if (const auto scheme = bpe_scheme(vocabulary)) bpe.emplace(vocabulary, *scheme, is_marker);
    for (size_t token = 0; token < is_marker.size(); token++) {
        const int kind = llama_vocab_get_attr(vocabulary, token) &
                         (LLAMA_TOKEN_ATTR_USER_DEFINED | LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN);
        if (!is_marker[token] && kind == LLAMA_TOKEN_ATTR_USER_DEFINED) {
            word_spellings.add(spelling_of(vocabulary, token), token);
        } else if (is_marker[token] && !bpe) {
            marker_spellings.add(token_bytes(vocabulary, token), token);
        }
    }
}

pl::Tokenizer::~Tokenizer() {
    for (LlgTokenizer *each : guidance) {
        if (each) llg_free_tokenizer(each);
    }
    llama_model_free(freed_with);
}

// The first word in the text wins, and of those that start there, the longest. libllama's own search is quadratic.
void pl::Tokenizer::split_at_words(std::string_view text, std::vector<llama_token> &tokens,
                                   const Encode &encode) const {
    const auto is_space = [&](size_t at) { return std::isspace(static_cast<uint8_t>(text[at])); };
    size_t start = 0;
    for (size_t at = 0; at < text.size();) {
        const auto [token, length] = word_spellings.longest(text, at);
        if (length == 0) {
            at++;
            continue;
        }
        const llama_token_attr attributes = llama_vocab_get_attr(vocabulary, token);
        size_t end = at;
        while (attributes & LLAMA_TOKEN_ATTR_LSTRIP && end > start && is_space(end - 1)) end--;
        encode(text.substr(start, end - start));
        tokens.push_back(token);
        at += length;
        while (attributes & LLAMA_TOKEN_ATTR_RSTRIP && at < text.size() && is_space(at)) at++;
        start = at;
    }
    encode(text.substr(start));
}

// libllama matches USER_DEFINED tokens even when told not to parse markers. So the text is cut after the first
// character of every marker's spelling, and no piece holds a whole one.
void pl::Tokenizer::break_markers(std::string_view text, const Encode &encode) const {
    size_t start = 0;
    for (size_t at = 0; at < text.size();) {
        const bool is_spelled = marker_spellings.longest(text, at).length > 0;
        at += character_at(text, at).length;
        if (!is_spelled) continue;
        encode(text.substr(start, at - start));
        start = at;
    }
    encode(text.substr(start));
}

std::vector<llama_token> pl::Tokenizer::encode(std::string_view text) const {
    std::vector<llama_token> tokens;
    // Pages cost nothing until they are touched, and growing would copy.
    tokens.reserve(text.size());
    if (bpe) {
        Merger merger = bpe->merger(text.size(), tokens);
        split_at_words(text, tokens, [&](std::string_view piece) { bpe->encode(piece, merger, tokens); });
        return tokens;
    }
    const auto work = [&] {
        split_at_words(text, tokens, [&](std::string_view piece) {
            break_markers(piece, [&](std::string_view part) { encode_in_slices(vocabulary, part, tokens); });
        });
    };
    constexpr size_t short_text = 256;
    if (text.size() <= short_text) work();
    else run_with_stack(slice_stack, work);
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
    const auto tokenizer = std::make_shared<pl::Tokenizer>(llama_model_get_vocab(model), markers, count);
    tokenizer->self = tokenizer;
    return tokenizer.get();
}

PL_EXPORT void pl_tokenizer_free(pl::Tokenizer *tokenizer, llama_model *model) {
    tokenizer->freed_with = model;
    const auto last = std::move(tokenizer->self);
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
