// Byte-pair encoding over libllama's vocabulary, as the tokenizers library does it.
#pragma once

#include "merger.h"
#include "overrides/vocabulary.h"

#include <array>

namespace pl {

// Safe to share between threads. Text never becomes one of the `barred` tokens, which must outlive this.
class Bpe {
  public:
    Bpe(const llama_vocab *vocabulary, BpeScheme scheme, const std::vector<bool> &barred);

    // A merger with this vocabulary's rules, for a text of `bytes`.
    Merger merger(size_t bytes, std::vector<llama_token> &tokens) const;

    // `merger` is one that appends to `tokens`.
    void encode(std::string_view text, Merger &merger, std::vector<llama_token> &tokens) const;

  private:
    llama_token find(const std::string &spelling) const;
    llama_token whole_word(std::string_view word) const;
    void add_characters(std::string_view word, Merger &merger, std::vector<llama_token> &tokens) const;

    const llama_vocab *vocabulary;
    BpeScheme scheme;
    const std::vector<bool> &barred;
    std::array<std::string, 256> byte_spellings;
    std::array<llama_token, 256> byte_tokens;
    std::array<llama_token, 128> ascii_tokens;
};

}  // namespace pl
