/* Seeded property tests: each kernel against plain double-precision loops, at random sizes around
 * the edges of vectors, tiles, panels, chunks and blocks. */
#pragma once

#include "kernels/kernels.h"

typedef struct {
    const vd_kernels * kernels;
    vd_precision precision;
    uint64_t random;
    vd_arena arena; /* one trial's memory; under AddressSanitizer each block has its own bounds */
    vd_escape escape;
    char description[200];
    double worst; /* the largest error so far, as a share of what is allowed */
} trial;

int64_t between(trial * t, int64_t low, int64_t high);
#define ONE_OF(t, ...) ((int[]){__VA_ARGS__})[between(t, 0, VD_COUNT(((int[]){__VA_ARGS__})) - 1)]
#define SOMETIMES(t) (between(t, 0, 2) == 0)
#define DESCRIBE(t, ...) snprintf((t)->description, sizeof(t)->description, __VA_ARGS__)

/* Values in [-1, 1], ending where their memory does. */
float * random_floats(trial * t, int64_t count);
/* Random values, sometimes with other channels between the pixels. */
vd_view random_view(trial * t, int64_t channels, int64_t bands, int64_t frames, int64_t clips);
vd_affine random_affine(trial * t, int64_t channels);
vd_activation random_activation(trial * t);

/* The value, or `absent` if the view is. */
double at(const vd_view * v, int64_t clip, int64_t frame, int64_t band, int64_t channel,
          double absent);
double activated(vd_activation activation, double x);
double scaled(vd_affine affine, int64_t channel, double x);

#define EACH_VALUE(view)                                                                           \
    for (int64_t clip = 0; clip < (view).clips; clip++)                                            \
        for (int64_t frame = 0; frame < (view).frames; frame++)                                    \
            for (int64_t band = 0; band < (view).bands; band++)                                    \
                for (int64_t c = 0; c < (view).channels; c++)
#define HERE(view, absent) at(&(view), clip, frame, band, c, absent)

/* Runs the job on one thread and on several. The two outputs must be the same bits, and the
 * channels between the pixels untouched. */
void run(trial * t, const vd_kernel * kernel, void * job, const vd_view * out);
void expect(trial * t, double found, double wanted, double allowed);

void test_conv(trial *), test_expected_means(trial *), test_lone_values(trial *);
void test_map(trial *), test_norm(trial *), test_max_pool(trial *);
void test_mean(trial *), test_statistics(trial *), test_recurrent(trial *), test_attention(trial *);
void test_filterbank(trial *);
