/* Prints one core's float32 GFLOP/s on independent multiply-adds, in vectors of BYTES bytes. */
#include <stdio.h>
#include <time.h>

typedef float vector __attribute__((vector_size(BYTES)));

enum { CHAINS = 12, STEPS = 2000000, ROUNDS = 40 };

int main(int argc, char ** argv) {
    (void)argv;
    vector zero = {0}, scale = zero + 0.5f * (float)argc, sums[CHAINS];
    double best = 0;
    for (int i = 0; i < CHAINS; i++) sums[i] = zero + (float)i;
    for (int round = 0; round < ROUNDS; round++) {
        clock_t start = clock();
        for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
            for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * scale + scale;
        }
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        double rate = 2.0 * (BYTES / sizeof(float)) * CHAINS * STEPS / seconds;
        best = rate > best ? rate : best;
    }
    for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
    printf("%f %f\n", best / 1e9, (double)sums[0][0]); /* the sum keeps the loop alive */
    return 0;
}
