// Lets Qwen3-Next take a draft back. Its graph keeps a state for each token with the same code as Qwen3.5's, but
// libllama's list of such architectures lacks it.
#include "original.h"

#include <llama-arch.h>

PL_OVERRIDE bool llm_arch_supports_rs_rollback(const llm_arch &arch) {
    static const auto supports = pl::original<bool(const llm_arch &)>("_Z29llm_arch_supports_rs_rollbackRK8llm_arch");
    return arch == LLM_ARCH_QWEN3NEXT || supports(arch);
}
