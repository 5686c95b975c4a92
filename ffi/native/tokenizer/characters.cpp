// Reads UTF-8, and classifies its characters as the tokenizers library's patterns do.
#include "characters.h"

#include "character-runs.h"

#include <sstream>
#include <vector>

namespace {

constexpr uint32_t code_points = 0x110000, replacement = 0xFFFD;

std::vector<uint8_t> classify() {
    using namespace pl;
    const std::pair<uint8_t, const char *> classes[] = {
        {is::space, runs::space}, {is::upper, runs::upper},   {is::lower, runs::lower}, {is::caseless, runs::caseless},
        {is::mark, runs::mark},   {is::number, runs::number}, {is::digit, runs::digit},
    };
    std::vector<uint8_t> table(code_points, is::other);
    for (const auto &[bit, runs] : classes) {
        std::istringstream lengths(runs);
        for (uint32_t point = 0, outside, inside; lengths >> outside >> inside;) {
            for (point += outside; inside > 0; inside--, point++) {
                table[point] = bit == is::digit ? table[point] | bit : bit;
            }
        }
    }
    return table;
}

}  // namespace

pl::Character pl::character_at(std::string_view text, size_t at) {
    static const std::vector<uint8_t> table = classify();
    if (at >= text.size()) return {};
    const uint8_t lead = text[at];
    if (lead < 0x80) return {lead, 1, table[lead]};
    const Character stray = {replacement, 1, is::other};
    const uint8_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC2 || lead > 0xF4 || text.size() - at < length) return stray;
    uint32_t point = lead & 0x7F >> length;
    for (size_t next = at + 1; next < at + length; next++) {
        if ((text[next] & 0xC0) != 0x80) return stray;
        point = point << 6 | (text[next] & 0x3F);
    }
    return point < code_points ? Character{point, length, table[point]} : stray;
}
