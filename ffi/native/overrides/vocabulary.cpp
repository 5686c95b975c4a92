// Reads libllama's vocabulary: its pre-tokenizer, its entries and its merges.
#include "vocabulary.h"

#include <llama-vocab.h>
#include <unicode.h>

namespace {

std::optional<pl::Pattern> byte_level_pattern(llama_vocab_pre_type type) {
    using pl::Pattern;
    switch (type) {
        case LLAMA_VOCAB_PRE_TYPE_GPT2:
        case LLAMA_VOCAB_PRE_TYPE_MPT:
        case LLAMA_VOCAB_PRE_TYPE_OLMO:
        case LLAMA_VOCAB_PRE_TYPE_JAIS:
        case LLAMA_VOCAB_PRE_TYPE_TRILLION:
        case LLAMA_VOCAB_PRE_TYPE_GRANITE_DOCLING: return Pattern::gpt2;
        case LLAMA_VOCAB_PRE_TYPE_SMOLLM:
        case LLAMA_VOCAB_PRE_TYPE_STARCODER:
        case LLAMA_VOCAB_PRE_TYPE_REFACT:
        case LLAMA_VOCAB_PRE_TYPE_COMMAND_R:
        case LLAMA_VOCAB_PRE_TYPE_CODESHELL:
        case LLAMA_VOCAB_PRE_TYPE_EXAONE:
        case LLAMA_VOCAB_PRE_TYPE_MINERVA:
        case LLAMA_VOCAB_PRE_TYPE_MELLUM2: return Pattern::digits_then_gpt2;
        case LLAMA_VOCAB_PRE_TYPE_LLAMA3:
        case LLAMA_VOCAB_PRE_TYPE_DBRX:
        case LLAMA_VOCAB_PRE_TYPE_SMAUG:
        case LLAMA_VOCAB_PRE_TYPE_CHATGLM4: return Pattern::llama3;
        case LLAMA_VOCAB_PRE_TYPE_QWEN2:
        case LLAMA_VOCAB_PRE_TYPE_STABLELM2:
        case LLAMA_VOCAB_PRE_TYPE_HUNYUAN:
        case LLAMA_VOCAB_PRE_TYPE_SOLAR_OPEN:
        case LLAMA_VOCAB_PRE_TYPE_GROK_2: return Pattern::qwen2;
        case LLAMA_VOCAB_PRE_TYPE_QWEN35: return Pattern::qwen35;
        case LLAMA_VOCAB_PRE_TYPE_TEKKEN: return Pattern::tekken;
        case LLAMA_VOCAB_PRE_TYPE_GPT4O:
        case LLAMA_VOCAB_PRE_TYPE_MINIMAX_M2:
        case LLAMA_VOCAB_PRE_TYPE_GRANITE_EMB_MULTI: return Pattern::o200k;
        case LLAMA_VOCAB_PRE_TYPE_DEEPSEEK3_LLM: return Pattern::deepseek3;
        case LLAMA_VOCAB_PRE_TYPE_KIMI_K2: return Pattern::kimi;
        default: return std::nullopt;
    }
}

}  // namespace

std::optional<pl::BpeScheme> pl::bpe_scheme(const llama_vocab *vocabulary) {
    const std::string model = vocabulary->get_tokenizer_model();
    if (model == "llama") return BpeScheme{Pattern::whole, false, false};
    if (model != "gpt2" && model != "gemma4") return std::nullopt;
    if (vocabulary->get_pre_type() == LLAMA_VOCAB_PRE_TYPE_GEMMA4) return BpeScheme{Pattern::lines, false, false};
    const auto pattern = byte_level_pattern(vocabulary->get_pre_type());
    if (!pattern) return std::nullopt;
    // tiktoken takes a word that is in its vocabulary whole, which libllama does not do for Kimi.
    return BpeScheme{*pattern, true, vocabulary->get_ignore_merges() || pattern == Pattern::kimi};
}

const std::string &pl::spelling_of(const llama_vocab *vocabulary, llama_token token) {
    return vocabulary->get_token_data(token).text;
}

llama_token pl::token_spelled(const llama_vocab *vocabulary, const std::string &spelling) {
    return vocabulary->text_to_token(spelling);
}

int pl::merge_rank(const llama_vocab *vocabulary, const std::string &left, const std::string &right) {
    return vocabulary->find_bpe_rank(left, right);
}

size_t pl::longest_spelling(const llama_vocab *vocabulary) { return vocabulary->max_token_len(); }

std::string pl::byte_spelling(uint8_t byte) { return unicode_byte_to_utf8(byte); }
