/* Prints a clip's speaker embedding:  embed MODEL.gguf SAMPLES.f32 [PRECISION]
 * The samples are raw float32 in [-1, 1], mono, at 16 kHz. PRECISION is a vd_precision. */
#include <stdio.h>
#include <stdlib.h>
#include <voice_detect.h>

static void * read_file(const char * path, size_t * size) {
    FILE * file = fopen(path, "rb");
    const long length = file && !fseek(file, 0, SEEK_END) ? ftell(file) : -1;
    void * bytes = length > 0 ? malloc(length) : NULL;
    if (!bytes || fseek(file, 0, SEEK_SET) || fread(bytes, length, 1, file) != 1) {
        fprintf(stderr, "%s: cannot be read\n", path);
        exit(2);
    }
    fclose(file);
    *size = length;
    return bytes;
}

int main(int argc, char ** argv) {
    if (argc != 3 && argc != 4) {
        fprintf(stderr, "usage: embed MODEL.gguf SAMPLES.f32 [PRECISION]\n");
        return 2;
    }
    size_t size;
    vd_error error = {VD_NO_MEMORY, "out of memory"};
    void * gguf = read_file(argv[1], &size);
    const vd_model_options options = {.precision = argc == 4 ? atoi(argv[3]) : VD_EXACT};
    vd_model * model = vd_model_load(gguf, size, &options, &error);
    free(gguf);

    float * samples = read_file(argv[2], &size);
    const vd_clip clip = {.samples = samples, .n_samples = size / sizeof(float)};
    vd_run * run = model ? vd_run_new(model) : NULL;
    const bool ok =
        run && vd_run_compute(run, &clip, 1, &(vd_run_options){.threads = 2}, &error) == VD_OK;
    if (ok) {
        const vd_tensor * embedding = vd_run_tensor(run, 0, 0);
        for (int64_t i = 0; i < embedding->channels; i++) printf("%.9g\n", embedding->data[i]);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    vd_run_free(run);
    vd_model_free(model);
    free(samples);
    return ok ? 0 : 2;
}
