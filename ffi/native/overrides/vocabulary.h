// What our tokenizer needs of libllama's vocabulary, and its public header does not give.
#pragma once

#include "tokenizer/patterns.h"

#include <llama.h>

#include <optional>
#include <string>

namespace pl {

// How a vocabulary does byte-pair encoding.
struct BpeScheme {
    Pattern pattern;
    // Merging starts from bytes. Otherwise it starts from characters, and a space is spelled U+2581.
    bool byte_level;
    // A word that is in the vocabulary is one token, whatever the merges say.
    bool whole_words;
};

// Nothing for a vocabulary that is not BPE, or whose pattern is not one of ours.
std::optional<BpeScheme> bpe_scheme(const llama_vocab *vocabulary);

// A token's entry in the file.
const std::string &spelling_of(const llama_vocab *vocabulary, llama_token token);

// The token whose entry is `spelling`, or LLAMA_TOKEN_NULL.
llama_token token_spelled(const llama_vocab *vocabulary, const std::string &spelling);

// A pair's place in the file's list of merges, or -1.
int merge_rank(const llama_vocab *vocabulary, const std::string &left, const std::string &right);

// The length of the longest entry.
size_t longest_spelling(const llama_vocab *vocabulary);

// The character that stands for a byte in a byte-level vocabulary's entries.
std::string byte_spelling(uint8_t byte);

}  // namespace pl
