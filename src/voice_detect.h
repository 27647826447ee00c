/* voice-detect: 16 kHz mono samples in, named tensors out. examples/embed.c is a whole program.
 *
 *     vd_error error;
 *     vd_model * model = vd_model_load(gguf, gguf_size, NULL, &error);
 *     vd_run * run = vd_run_new(model);
 *     vd_clip clip = {.samples = samples, .n_samples = n_samples};
 *     if (vd_run_compute(run, &clip, 1, NULL, &error) == VD_OK)
 *         use(vd_run_tensor(run, 0, 0));
 *     vd_run_free(run);
 *     vd_model_free(model);
 *
 * A model is read-only, and any number of threads may share it. A run holds scratch memory and
 * results, and serves one thread at a time. The library never prints or exits, and no thread of
 * its own outlives a call. In every options struct, zero means the default, as does a NULL struct.
 */
#ifndef VOICE_DETECT_H
#define VOICE_DETECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(VD_BUILD)
#define VD_API __declspec(dllexport)
#elif defined(_WIN32)
#define VD_API __declspec(dllimport)
#else
#define VD_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* declarations: begin (the Python binding is generated from these lines) */

#define VD_ABI_VERSION 1

typedef struct vd_model vd_model;
typedef struct vd_run vd_run;

typedef enum {
    VD_OK,
    VD_BAD_MODEL,
    VD_BAD_INPUT,
    VD_BAD_DEVICE,
    VD_NO_MEMORY,
    VD_CANCELLED,
} vd_status;

typedef struct {
    vd_status status;
    char message[256];
} vd_error;

typedef enum {
    VD_EXACT, /* float32 throughout */
    VD_FAST,  /* 16-bit products where the device has them, otherwise the same as VD_EXACT */
    VD_INT8,  /* 8-bit products where the CPU has them and a layer bears them, otherwise VD_FAST */
} vd_precision;

typedef struct {
    vd_precision precision;
    /* "cpu" (the default): the best fused kernels that this CPU runs;
     * "cpu:avx512", "cpu:avx2", "cpu:neon", "cpu:portable": those kernels;
     * "cpu:stock": ggml's own ops on the CPU, the reference for the kernels;
     * "cuda", "metal", "vulkan", optionally with ":N": that GPU, if the library was built for it;
     * the same with ":stock" after it: ggml's own ops alone on that GPU. */
    const char * device;
} vd_model_options;

typedef struct {
    const float * samples; /* in [-1, 1] */
    int64_t n_samples;
    /* Optional pooling weights [n_masks][mask_frames], stretched over the clip. An encoder that
     * takes them gives one embedding per mask from one pass of its trunk. */
    const float * masks;
    int32_t n_masks, mask_frames;
} vd_clip;

typedef struct {
    int32_t threads;              /* the default is 1 */
    bool stages;                  /* also keep the intermediate stages, such as "fbank" */
    const volatile bool * cancel; /* polled between layers */
} vd_run_options;

typedef struct {
    const char * name;
    const float * data; /* [frames][bands][channels] */
    int64_t frames, bands, channels;
    bool is_stage; /* an intermediate stage, not a result */
} vd_tensor;

VD_API int32_t vd_abi_version(void);

/* Checks a whole GGUF file and packs its weights. The bytes may be freed afterwards.
 * Returns NULL and fills `error` on failure. */
VD_API vd_model * vd_model_load(const void * gguf, size_t size, const vd_model_options * options,
                                vd_error * error);
VD_API void vd_model_free(vd_model * model);

/* A metadata string, owned by the model, or NULL if the file has none under that key. */
VD_API const char * vd_model_text(const vd_model * model, const char * key);
/* The device in full, such as "cpu:avx2". */
VD_API const char * vd_model_device(const vd_model * model);
VD_API int64_t vd_model_min_samples(const vd_model * model);
VD_API int64_t vd_model_max_samples(const vd_model * model);
VD_API bool vd_model_takes_masks(const vd_model * model);
/* How many clips of this length are worth passing to one vd_run_compute. */
VD_API int32_t vd_model_batch(const vd_model * model, int64_t n_samples);

/* The model must outlive its runs. Returns NULL when out of memory. */
VD_API vd_run * vd_run_new(const vd_model * model);
VD_API void vd_run_free(vd_run * run);

/* Runs the network on each clip. On the CPU a clip's tensors depend neither on the other clips
 * nor on the number of threads. */
VD_API vd_status vd_run_compute(vd_run * run, const vd_clip * clips, int32_t n_clips,
                                const vd_run_options * options, vd_error * error);

/* A clip's tensors, counted from 0; NULL past the last. They last until the next compute. */
VD_API const vd_tensor * vd_run_tensor(const vd_run * run, int32_t clip, int32_t index);

/* declarations: end */

#ifdef __cplusplus
}
#endif

#endif
