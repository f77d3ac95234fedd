// A test compiles this with 8 bits, and expects the error that says why they do not fit.

#include <warpwright/cuda/block/rank.cuh>

#ifndef DIGIT_BITS
#define DIGIT_BITS 4
#endif

template class warpwright::block_rank<512, 4, DIGIT_BITS, warpwright::rank_algorithm::basic>;
