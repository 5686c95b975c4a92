// Tokenises with libllama, a slice at a time, where our own encoder does not know the vocabulary's scheme.
#pragma once

#include <llama.h>

#include <string_view>
#include <vector>

namespace pl {

// std::regex takes a few hundred bytes of stack for each character of one word.
constexpr size_t longest_regex_slice = size_t{32} << 10, slice_stack = longest_regex_slice * 2048;

// Needs a stack of `slice_stack` bytes, unless the text is short.
void encode_in_slices(const llama_vocab *vocabulary, std::string_view text, std::vector<llama_token> &tokens);

}  // namespace pl
