// Checks the two products of a LoRA adapter against sums in double precision.
#include "kernels/cpu/low-rank.h"
#include "checks.h"
#include "graph.h"

void check_low_rank() {
    repeat("low rank", 40, 6, [](int) {
        Graph graph;
        const int inputs = 16 * dice.between(1, 9), outputs = 16 * dice.between(1, 9), rank = 4 * dice.between(1, 9),
                  tokens = dice.among({1, 2, 5, 7, 23, 64});
        describe("%d tokens, %d to %d to %d", tokens, inputs, rank, outputs);
        ggml_tensor *a = graph.noise(GGML_TYPE_F16, {inputs, rank}), *b = graph.noise(GGML_TYPE_F16, {rank, outputs});
        ggml_tensor *in = graph.noise(GGML_TYPE_F32, {inputs, tokens}),
                    *product = graph.noise(GGML_TYPE_F32, {outputs, tokens});
        const auto down = values_of(a), up = values_of(b), x = values_of(in), before = values_of(product);
        expect(pl::suits_low_rank(a, b), "the kernel does not take it");
        pl::pack_low_rank(b, reinterpret_cast<const uint16_t *>(bytes_of(b).data()));
        ggml_tensor *node = pl::build_low_rank(graph.c, product, a, b, in);
        graph.run({node}, dice.between(1, 5));

        const auto got = values_of(node);
        for (int token = 0; token < tokens; token++) {
            std::vector<double> thin(rank);
            for (int i = 0; i < rank * inputs; i++)
                thin[i / inputs] += double{down[i]} * x[token * inputs + i % inputs];
            for (int row = 0, at = token * outputs; row < outputs; row++, at++) {
                double due = before[at];
                for (int r = 0; r < rank; r++) due += up[row * rank + r] * thin[r];
                expect_near(got[at], due, 1e-4, at);
            }
        }
    });
}
