// Finds which of a set of tokens a text spells at some place.
#pragma once

#include <llama.h>

#include <bitset>
#include <map>
#include <string_view>
#include <vector>

namespace pl {

class Spellings {
  public:
    struct Match {
        llama_token token = LLAMA_TOKEN_NULL;
        size_t length = 0;
    };

    void add(std::string_view spelling, llama_token token) {
        if (spelling.empty()) return;
        first_bytes.set(static_cast<uint8_t>(spelling[0]));
        size_t node = 0;
        for (char byte : spelling) {
            node = trie[node].children.try_emplace(byte, trie.size()).first->second;
            if (node == trie.size()) trie.emplace_back();
        }
        trie[node].token = token;
    }

    // The longest that starts at `at`, which is inside the text. Its length is 0 if there is none.
    Match longest(std::string_view text, size_t at) const {
        Match match;
        if (!first_bytes[static_cast<uint8_t>(text[at])]) return match;
        for (size_t node = 0, end = at; end < text.size();) {
            const auto child = trie[node].children.find(text[end++]);
            if (child == trie[node].children.end()) break;
            node = child->second;
            if (trie[node].token != LLAMA_TOKEN_NULL) match = {trie[node].token, end - at};
        }
        return match;
    }

  private:
    struct Node {
        llama_token token = LLAMA_TOKEN_NULL;
        std::map<char, size_t> children;
    };

    std::vector<Node> trie = {Node()};
    std::bitset<256> first_bytes;
};

}  // namespace pl
