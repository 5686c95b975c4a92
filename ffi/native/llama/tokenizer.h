// A model's tokenizer, for prompts and for llguidance.
#pragma once

#include "plumbline.h"
#include "tokenizer/bpe.h"
#include "tokenizer/spellings.h"

#include <llguidance.h>

#include <memory>
#include <mutex>
#include <vector>

namespace pl {

// Turns text into tokens, none of which is a marker. Safe to share between threads.
struct Tokenizer {
    const llama_vocab *vocabulary;
    std::vector<bool> is_marker;

    // llguidance's view of the vocabulary is slow to build, so it is made on first use: see grammar.cpp.
    std::once_flag guidance_once[2];
    LlgTokenizer *guidance[2] = {};

    // Its handle's share in it. Each matcher has one too, since an abandoned one may still be at work.
    std::shared_ptr<Tokenizer> self;
    llama_model *freed_with = nullptr;

    Tokenizer(const llama_vocab *vocabulary, const llama_token *markers, size_t count);
    ~Tokenizer();

    std::vector<llama_token> encode(std::string_view text) const;

  private:
    using Encode = std::function<void(std::string_view)>;

    void split_at_words(std::string_view text, std::vector<llama_token> &tokens, const Encode &encode) const;
    void break_markers(std::string_view text, const Encode &encode) const;

    std::optional<Bpe> bpe;
    // Words are the added tokens that are not markers. Markers are listed only where libllama tokenises.
    Spellings word_spellings, marker_spellings;
};

std::string token_bytes(const llama_vocab *vocabulary, llama_token token);

}  // namespace pl
