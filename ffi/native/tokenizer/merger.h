// Applies a vocabulary's merges to a word of any length, in linear time and with little memory.
#pragma once

#include <llama.h>

#include <functional>
#include <vector>

namespace pl {

// What a pair of tokens joins into, if anything. The lowest rank goes first, and of equals the leftmost.
struct Merge {
    llama_token token = LLAMA_TOKEN_NULL;
    float rank = 0;
};

// Takes words a unit at a time, where a unit is the token of one byte or character, and appends their tokens.
class Merger {
  public:
    using Rule = std::function<Merge(llama_token left, llama_token right)>;

    // `units` is about how many are to come, and sizes the cache of `rule`'s answers.
    Merger(Rule rule, size_t units, std::vector<llama_token> &tokens);

    void add(llama_token unit);
    void end_word();

  private:
    struct Answer {
        llama_token left = LLAMA_TOKEN_NULL, right = LLAMA_TOKEN_NULL;
        Merge merge;
    };
    // It stands at the index of its first unit. One that was merged into the symbol before it has no token.
    struct Symbol {
        llama_token token;
        uint32_t previous, next;
    };
    struct Candidate {
        Merge merge;
        uint32_t start, end;
    };

    const Merge &ask(llama_token left, llama_token right);
    void merge_from(size_t first_unit);
    void settle();

    Rule rule;
    std::vector<Answer> answers;
    std::vector<llama_token> &tokens;

    // The end of the word so far. The first `settled` units have become the last tokens, which begin at `starts`.
    std::vector<llama_token> units;
    std::vector<uint32_t> starts;
    size_t settled = 0;

    std::vector<Symbol> symbols;
    std::vector<Candidate> heap;
};

}  // namespace pl
