// Splits text into words as the regular expressions of models/convert/tokenizer/pre-tokenizers.ts do, in linear time.
#pragma once

#include <functional>
#include <string_view>

namespace pl {

enum class Pattern {
    gpt2,
    digits_then_gpt2,
    llama3,
    qwen2,
    qwen35,
    tekken,
    o200k,
    kimi,
    deepseek3,
    deepseek3_words,  // Its last step, within what the first two leave.
    lines,  // Gemma 4: runs of line feeds, and the text between them.
    whole,  // SentencePiece: all the text is one word.
};

void for_each_word(Pattern pattern, std::string_view text, const std::function<void(std::string_view)> &take);

}  // namespace pl
