// A model's tokenizer, for prompts and for llguidance.
#pragma once

#include "plumbline.h"

#include <llguidance.h>

#include <bitset>
#include <mutex>
#include <set>
#include <vector>

namespace pl {

// Turns text into tokens, none of which is a marker. Safe to share between threads.
struct Tokenizer {
    const llama_vocab *vocabulary;
    std::vector<bool> is_marker;
    std::set<std::string, std::less<>> spellings;
    std::set<size_t> spelling_lengths;
    std::bitset<256> first_bytes;

    // llguidance's view of the vocabulary is slow to build, so it is made on first use: see grammar.cpp.
    std::once_flag guidance_once[2];
    LlgTokenizer *guidance[2] = {};

    std::vector<llama_token> encode(std::string_view text) const;

  private:
    std::vector<llama_token> encode_here(std::string_view text) const;
};

std::string token_bytes(const llama_vocab *vocabulary, llama_token token);

}  // namespace pl
