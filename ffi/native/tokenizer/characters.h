// Reads UTF-8, and classifies its characters as the tokenizers library's patterns do.
#pragma once

#include <cstdint>
#include <string_view>

namespace pl {

// A character's classes are a set of these bits.
namespace is {
constexpr uint8_t space = 1, upper = 2, lower = 4, caseless = 8, mark = 16, number = 32;
// What the Digits step splits off. It follows a later Unicode than `number` does.
constexpr uint8_t digit = 64;
// None of the first six.
constexpr uint8_t other = 128;
constexpr uint8_t letter = upper | lower | caseless;
}  // namespace is

struct Character {
    uint32_t point;
    uint8_t length;
    uint8_t classes;
};

// Past the end of the text there is a character with no length and no class. A stray byte is U+FFFD.
Character character_at(std::string_view text, size_t at);

}  // namespace pl
