// Byte-pair encoding over libllama's vocabulary, as the tokenizers library does it.
#include "bpe.h"

#include "characters.h"

#include <cstdio>

pl::Bpe::Bpe(const llama_vocab *vocabulary, BpeScheme scheme, const std::vector<bool> &barred)
    : vocabulary(vocabulary), scheme(scheme), barred(barred) {
    for (int byte = 0; byte < 256; byte++) {
        char fallback[8];
        std::snprintf(fallback, sizeof fallback, "<0x%02X>", byte);
        byte_spellings[byte] = scheme.byte_level ? byte_spelling(byte) : fallback;
        byte_tokens[byte] = token_spelled(vocabulary, byte_spellings[byte]);
        if (scheme.byte_level) continue;
        if (byte_tokens[byte] == LLAMA_TOKEN_NULL) byte_tokens[byte] = find(std::string(1, byte));
        if (byte < 128) ascii_tokens[byte] = find(byte == ' ' ? "▁" : std::string(1, byte));
    }
}

llama_token pl::Bpe::find(const std::string &spelling) const {
    const llama_token token = token_spelled(vocabulary, spelling);
    return token != LLAMA_TOKEN_NULL && barred[token] ? LLAMA_TOKEN_NULL : token;
}

pl::Merger pl::Bpe::merger(size_t bytes, std::vector<llama_token> &tokens) const {
    const auto rule = [this](llama_token left_token, llama_token right_token) -> Merge {
        const std::string &left = spelling_of(vocabulary, left_token), &right = spelling_of(vocabulary, right_token);
        const llama_token token = find(left + right);
        if (token == LLAMA_TOKEN_NULL) return {};
        // SentencePiece has no list of merges: any pair joins that spells a token, the best score first.
        if (scheme.pattern == Pattern::whole) return {token, -llama_vocab_get_score(vocabulary, token)};
        const int rank = merge_rank(vocabulary, left, right);
        return rank < 0 ? Merge{} : Merge{token, static_cast<float>(rank)};
    };
    return Merger(rule, bytes, tokens);
}

llama_token pl::Bpe::whole_word(std::string_view word) const {
    if (word.size() > longest_spelling(vocabulary)) return LLAMA_TOKEN_NULL;
    if (scheme.pattern == Pattern::lines && word[0] == '\n') return find(std::string(word));
    if (!scheme.whole_words) return LLAMA_TOKEN_NULL;
    std::string spelling;
    for (uint8_t byte : word) spelling += byte_spellings[byte];
    return find(spelling);
}

// A character with no token of its own is given as bytes, which merge with nothing.
void pl::Bpe::add_characters(std::string_view word, Merger &merger, std::vector<llama_token> &tokens) const {
    for (size_t at = 0; at < word.size();) {
        const auto [point, length, classes] = character_at(word, at);
        const std::string_view bytes = word.substr(at, length);
        at += length;
        const llama_token unit = point < 128 ? ascii_tokens[point] : find(std::string(bytes));
        if (unit != LLAMA_TOKEN_NULL) {
            merger.add(unit);
            continue;
        }
        merger.end_word();
        for (uint8_t byte : point == ' ' ? "▁" : bytes) {
            if (byte_tokens[byte] != LLAMA_TOKEN_NULL) tokens.push_back(byte_tokens[byte]);
        }
    }
}

void pl::Bpe::encode(std::string_view text, Merger &merger, std::vector<llama_token> &tokens) const {
    for_each_word(scheme.pattern, text, [&](std::string_view word) {
        if (const llama_token token = whole_word(word); token != LLAMA_TOKEN_NULL) return tokens.push_back(token);
        if (scheme.byte_level) {
            for (uint8_t byte : word) {
                if (byte_tokens[byte] != LLAMA_TOKEN_NULL) merger.add(byte_tokens[byte]);
            }
        } else {
            add_characters(word, merger, tokens);
        }
        merger.end_word();
    });
}
