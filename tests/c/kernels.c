/* test_kernels [TRIALS]: every kernel of every instruction set that this CPU runs. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char * name;
    void (*test)(trial *);
    int weight; /* trials for each that was asked for */
} TESTS[] = {
    {"conv", test_conv, 12},
    {"expected means", test_expected_means, 1},
    {"lone values", test_lone_values, 1},
    {"map", test_map, 2},
    {"norm", test_norm, 1},
    {"max_pool", test_max_pool, 1},
    {"mean", test_mean, 1},
    {"statistics", test_statistics, 1},
    {"recurrent", test_recurrent, 1},
    {"attention", test_attention, 1},
    {"filterbank", test_filterbank, 1},
};

static bool passes(trial * t, void (*test)(trial *)) {
    if (setjmp(t->escape.jump)) return false;
    test(t);
    return true;
}

int main(int argc, char ** argv) {
    const int trials = argc > 1 ? atoi(argv[1]) : 40;
    const char * const sets[] = {"avx512", "avx2", "neon", "portable"};
    int passed = 0, failed = 0;
    for (int set = 0; set < VD_COUNT(sets); set++) {
        trial t = {vd_find_kernels(sets[set])};
        if (!t.kernels) continue;
        /* The portable set has every product, though none is faster than float32. */
        const vd_precision lowest =
            set == VD_COUNT(sets) - 1 ? VD_INT8 : vd_lowest_precision(t.kernels);
        for (int i = 0; i < VD_COUNT(TESTS); i++) {
            t.worst = 0;
            for (int seed = 0; seed < trials * TESTS[i].weight; seed++) {
                t.random = (seed + 1) * 0x9e3779b97f4a7c15u;
                t.precision = vd_min(seed % 3, lowest);
                const bool ok = passes(&t, TESTS[i].test);
                vd_arena_clear(&t.arena);
                ok ? passed++ : failed++;
                if (!ok)
                    printf("FAILED %s %s, seed %d, precision %d (%s): %s\n", sets[set],
                           TESTS[i].name, seed, t.precision, t.description, t.escape.error.message);
            }
            printf("%s %s, to precision %d: the worst error is %.0f%% of what is allowed\n",
                   sets[set], TESTS[i].name, lowest, 100 * t.worst);
        }
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed || !passed;
}
