// Tokenises with libllama, a slice at a time, where our own encoder does not know the vocabulary's scheme.
#include "slices.h"

#include "characters.h"

namespace {

using namespace pl;

// Only BPE uses std::regex. The other kinds take a hundred bytes of heap or so for each byte.
constexpr size_t longest_plain_slice = size_t{256} << 10;
// Some patterns try a run of spaces or digits again from each of its characters. Digits go in threes.
constexpr size_t longest_regex_run = 768;

// How surely a word ends between two characters, from 0 to 3. A few vocabularies have words with spaces in them.
int boundary(const Character &before, const Character &after) {
    if (!(before.classes & is::letter)) return 0;
    if (after.point == '\n') return 3;
    if (after.point == ' ') return 2;
    return after.classes & is::other && after.point != '\'';
}

// All of a short text. Otherwise up to the last of the surest boundaries in the second half of the longest slice.
size_t slice_length(std::string_view text, size_t longest, size_t longest_run) {
    size_t cut = 0, run = 0, at = 0;
    int surest = 0;
    for (Character before = {}; at < text.size();) {
        const Character after = character_at(text, at);
        run = before.classes & after.classes & (is::space | is::number) ? run + 1 : 0;
        if (run == longest_run) return at;
        if (const int sureness = boundary(before, after); at >= longest / 2 && sureness >= surest) {
            cut = at;
            surest = sureness;
        }
        if (at + after.length > longest) return cut;
        at += after.length;
        before = after;
    }
    return at;
}

}  // namespace

void pl::encode_in_slices(const llama_vocab *vocabulary, std::string_view text, std::vector<llama_token> &tokens) {
    const bool has_regex = llama_vocab_type(vocabulary) == LLAMA_VOCAB_TYPE_BPE;
    while (!text.empty()) {
        const size_t length = has_regex ? slice_length(text, longest_regex_slice, longest_regex_run)
                                        : slice_length(text, longest_plain_slice, SIZE_MAX);
        std::vector<llama_token> part(length + 1);
        int32_t count = llama_tokenize(vocabulary, text.data(), length, part.data(), part.size(), false, false);
        if (count < 0) {
            part.resize(-count);
            count = llama_tokenize(vocabulary, text.data(), length, part.data(), part.size(), false, false);
        }
        tokens.insert(tokens.end(), part.begin(), part.begin() + count);
        text.remove_prefix(length);
    }
}
