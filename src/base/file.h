/* A bounds-checked reader of float32 GGUF. ggml's own reader aborts on some corrupt files. */
#pragma once

#include "base/base.h"

enum { VD_MAX_NAME = 64, VD_MAX_RANK = 4 };

typedef struct {
    char name[VD_MAX_NAME];
    int rank;
    int64_t shape[VD_MAX_RANK]; /* slowest axis first, as PyTorch gives it */
    int64_t count;
    uint64_t offset;
    const float * data; /* inside the file's bytes */
    bool used;
} vd_stored;

/* One metadata entry: a text, or numbers (a scalar is an array of one). */
typedef struct {
    const char * key;
    const char * text;
    const double * numbers;
    int64_t count;
} vd_entry;

typedef struct {
    vd_entry * entries;
    vd_stored * tensors; /* sorted by name */
    int64_t n_entries, n_tensors;
} vd_file;

/* All but the tensors' data is copied into the arena. */
vd_file vd_file_read(const void * bytes, size_t size, vd_arena * arena, vd_escape * escape);

/* Each gives NULL if there is none. */
const vd_entry * vd_file_entry(const vd_file * file, const char * key);
vd_stored * vd_file_first_from(const vd_file * file, const char * name); /* name or the next one */
