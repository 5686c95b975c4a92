// Drives the sampler, the tokenizer and the grammar matcher for a sanitizer. Usage: text SET MODULE EFFORT SEED MODEL
#include "checks.h"
#include "harness.h"

int main(int count, char **arguments) {
    start(count, arguments);
    check_sampler();
    check_tokenizer_and_matcher(arguments[5]);
    return finish();
}
