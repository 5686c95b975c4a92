// The groups of checks that the programs run.
#pragma once

void check_products();
void check_attention();
void check_row_operations();
void check_low_rank();
void check_chains();

void check_cell_tables(const char *path);
void check_tiling();
// The pretend back end and its kernels must be loaded.
void check_device_kernels();

void check_sampler();
// `path` is a tiny model, in which token N is byte N.
void check_tokenizer_and_matcher(const char *path);
