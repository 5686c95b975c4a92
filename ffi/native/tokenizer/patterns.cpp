// Splits text into words as the regular expressions of models/convert/tokenizer/pre-tokenizers.ts do, in linear time.
#include "patterns.h"

#include "character-edges.h"
#include "characters.h"

#include <algorithm>

namespace {

using namespace pl;

constexpr uint8_t symbol = is::other | is::mark;
constexpr uint32_t long_s = 0x17F;

bool is_han(uint32_t point) { return point > 127 && edges::within(edges::han, point); }

// Each method is a part of a pattern. It gives the end of its match at `at`, or 0 if there is none.
struct Scanner {
    std::string_view text;
    // For Kimi's words, in which a Han character is of no class.
    bool hides_han = false;

    Character character_at(std::string_view text, size_t at) const {
        Character found = pl::character_at(text, at);
        if (hides_han && is_han(found.point)) found.classes = 0;
        return found;
    }

    bool has(size_t at, uint8_t classes) const { return character_at(text, at).classes & classes; }
    bool has(size_t at, std::string_view bytes) const { return at < text.size() && bytes.find(text[at]) != bytes.npos; }

    // [classes]{1,most}
    size_t run(size_t at, uint8_t classes, size_t most = SIZE_MAX) const {
        size_t end = at;
        for (Character next; most > 0 && (next = character_at(text, end)).classes & classes; most--) end += next.length;
        return end > at ? end : 0;
    }

    // 's|'t|'re|'ve|'m|'ll|'d
    size_t contraction(size_t at, bool any_case) const {
        if (!has(at, "'")) return 0;
        for (std::string_view ending : {"s", "t", "re", "ve", "m", "ll", "d"}) {
            size_t end = at + 1;
            const auto follows = [&](uint32_t letter) {
                const auto [point, length, classes] = character_at(text, end);
                end += length;
                return point == letter || (any_case && (point == letter - 32 || (point == long_s && letter == 's')));
            };
            if (std::all_of(ending.begin(), ending.end(), follows)) return end;
        }
        return 0;
    }

    // [^\r\n\p{L}\p{N}]? and then `rest`
    template <class Rest> size_t led(size_t at, Rest rest) const {
        const bool leads = has(at, symbol | is::space) && !has(at, "\r\n");
        const size_t end = leads ? rest(at + character_at(text, at).length) : 0;
        return end ? end : rest(at);
    }

    // UPPER*LOWER+, where a caseless letter or a mark is both.
    size_t lower_word(size_t at) const {
        constexpr uint8_t both = is::caseless | is::mark;
        size_t last_of_both = 0;
        for (Character next; (next = character_at(text, at)).classes & (is::upper | both);) {
            at += next.length;
            if (next.classes & both) last_of_both = at;
        }
        return has(at, is::lower) ? run(at, is::lower | both) : last_of_both;
    }

    // UPPER+LOWER*, where `lower_word` has failed, and so no LOWER follows.
    size_t upper_word(size_t at) const { return run(at, is::upper); }

    // An optional space, [classes]+, and then [tail]*
    size_t spaced(size_t at, uint8_t classes, std::string_view tail = "") const {
        size_t end = run(at + has(at, " "), classes);
        while (end && has(end, tail)) end++;
        return end;
    }

    // \s*[\r\n]+ if `ends_at_line`, and then \s+(?!\S)|\s+
    size_t spaces(size_t at, bool ends_at_line) const {
        size_t end = at, last = at, line = 0;
        for (Character next; (next = character_at(text, end)).classes & is::space; end += next.length) {
            last = end;
            if (ends_at_line && has(end, "\r\n")) line = end + 1;
        }
        return line ? line : end < text.size() && last > at ? last : end;
    }

    size_t gpt2(size_t at) const {
        if (size_t end = contraction(at, false)) return end;
        for (uint8_t classes : {is::letter, is::number, symbol}) {
            if (size_t end = spaced(at, classes)) return end;
        }
        return spaces(at, false);
    }

    size_t by_letters(size_t at, uint8_t letters, size_t digits) const {
        if (size_t end = contraction(at, true)) return end;
        if (size_t end = led(at, [&](size_t from) { return run(from, letters); })) return end;
        if (size_t end = run(at, is::number, digits)) return end;
        if (size_t end = spaced(at, symbol & ~letters, "\r\n")) return end;
        return spaces(at, true);
    }

    size_t cased_word(size_t at, bool contracts) const {
        size_t word = led(at, [&](size_t from) { return lower_word(from); });
        if (!word) word = led(at, [&](size_t from) { return upper_word(from); });
        return word && contracts ? std::max(word, contraction(word, true)) : word;
    }

    size_t kimi(size_t at) const {
        size_t han = at;
        for (Character next; is_han((next = character_at(text, han)).point);) han += next.length;
        if (han > at) return han;
        if (size_t end = Scanner{text, true}.cased_word(at, true)) return end;
        if (size_t end = run(at, is::number, 3)) return end;
        if (size_t end = spaced(at, symbol, "\r\n")) return end;
        return spaces(at, true);
    }

    size_t by_case(size_t at, bool contracts, size_t digits) const {
        if (size_t end = cased_word(at, contracts)) return end;
        if (size_t end = run(at, is::number, digits)) return end;
        if (size_t end = spaced(at, symbol, "\r\n/")) return end;
        return spaces(at, true);
    }

    // Where the stretch at `at` ends, if every digit is one by itself.
    size_t between_digits(size_t at) const {
        if (size_t end = run(at, is::digit, 1)) return end;
        while (at < text.size() && !has(at, is::digit)) at += character_at(text, at).length;
        return at;
    }

    // Where the stretch at `at` ends, if runs of up to three digits, and then runs of ideographs and kana, stand apart.
    size_t between_scripts(size_t at) const {
        if (size_t end = run(at, is::number, 3)) return end;
        const auto is_east = [&] {
            const uint32_t point = character_at(text, at).point;
            return (point >= 0x4E00 && point <= 0x9FA5) || (point >= 0x3040 && point <= 0x30FF);
        };
        for (const bool first = is_east(); at < text.size() && !has(at, is::number) && is_east() == first;) {
            at += character_at(text, at).length;
        }
        return at;
    }

    // [\p{P}\p{S}]
    bool has_sign(size_t at) const {
        return has(at, is::other) && edges::within(edges::punctuation_or_symbol, character_at(text, at).point);
    }

    size_t deepseek3_match(size_t at) const {
        const Character first = character_at(text, at);
        const bool is_sign = has_sign(at);
        size_t end = at + first.length;
        if (is_sign && first.point < 128) {
            while (has(end, is::letter) && character_at(text, end).point < 128) end++;
            if (end > at + 1) return end;
        }
        if (size_t word = run(at, is::letter | is::mark)) return word;
        if (size_t word = is_sign || has(at, "\r\n") ? 0 : run(end, is::letter | is::mark)) return word;
        if (!is_sign && !(has(at, " ") && has_sign(end))) return has(at, is::space) ? spaces(at, true) : 0;
        while (has_sign(end)) end += character_at(text, end).length;
        while (has(end, "\r\n")) end++;
        return end;
    }

    // The pattern skips some characters, and each run of those is a word too.
    size_t deepseek3_word(size_t at) const {
        if (size_t end = deepseek3_match(at)) return end;
        while (at < text.size() && !deepseek3_match(at)) at += character_at(text, at).length;
        return at;
    }

    size_t word(Pattern pattern, size_t at) const {
        switch (pattern) {
            case Pattern::gpt2: return gpt2(at);
            case Pattern::digits_then_gpt2: return between_digits(at);
            case Pattern::llama3: return by_letters(at, is::letter, 3);
            case Pattern::qwen2: return by_letters(at, is::letter, 1);
            case Pattern::qwen35: return by_letters(at, is::letter | is::mark, 1);
            case Pattern::tekken: return by_case(at, false, 1);
            case Pattern::o200k: return by_case(at, true, 3);
            case Pattern::kimi: return kimi(at);
            case Pattern::deepseek3: return between_scripts(at);
            case Pattern::deepseek3_words: return deepseek3_word(at);
            case Pattern::lines: return text[at] == '\n' ? text.find_first_not_of('\n', at) : text.find('\n', at);
            case Pattern::whole: break;
        }
        return text.size();
    }
};

}  // namespace

void pl::for_each_word(Pattern pattern, std::string_view text, const std::function<void(std::string_view)> &take) {
    const Scanner scanner = {text};
    for (size_t at = 0; at < text.size();) {
        const std::string_view word = text.substr(at, scanner.word(pattern, at) - at);
        if (pattern == Pattern::digits_then_gpt2) for_each_word(Pattern::gpt2, word, take);
        else if (pattern == Pattern::deepseek3) for_each_word(Pattern::deepseek3_words, word, take);
        else take(word);
        at += word.size();
    }
}
