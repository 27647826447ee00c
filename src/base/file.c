#include "base/file.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 1024, MAX_TENSORS = 16384, MAX_ARRAY = 4096, MAX_TEXT = 1 << 20 };
enum { MAX_AXIS = 1 << 20, DEFAULT_ALIGNMENT = 32 };
enum { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64 }; /* GGUF's types */

typedef struct {
    const char * next;
    size_t left;
    vd_arena * arena;
    vd_escape * escape;
} reader;

#define REFUSE(r, ...) vd_fail((r)->escape, VD_BAD_MODEL, __VA_ARGS__)
#define READ(r, type) (*(type *)memcpy(&(type){0}, take(r, sizeof(type)), sizeof(type)))

static const char * take(reader * r, uint64_t size) {
    if (size > r->left) REFUSE(r, "the file is cut short or corrupt");
    r->next += size;
    r->left -= size;
    return r->next - size;
}

static int64_t read_count(reader * r, uint64_t limit, const char * what) {
    const uint64_t count = READ(r, uint64_t);
    if (count > limit)
        REFUSE(r, "%s is %llu, over the limit of %llu", what, (unsigned long long)count,
               (unsigned long long)limit);
    return (int64_t)count;
}

static const char * read_text(reader * r, uint64_t limit, const char * what) {
    const int64_t length = read_count(r, limit, what);
    const char * bytes = take(r, length);
    return memcpy(vd_alloc_zeros(r->arena, r->escape, length + 1), bytes, length);
}

static double read_number(reader * r, uint32_t type, const char * key) {
    switch (type) {
    case BOOL:
    case U8: return READ(r, uint8_t);
    case I8: return READ(r, int8_t);
    case U16: return READ(r, uint16_t);
    case I16: return READ(r, int16_t);
    case U32: return READ(r, uint32_t);
    case I32: return READ(r, int32_t);
    case U64: return (double)READ(r, uint64_t);
    case I64: return (double)READ(r, int64_t);
    case F32: return READ(r, float);
    case F64: return READ(r, double);
    default: REFUSE(r, "metadata '%s' has the unsupported type %u", key, type);
    }
}

static vd_entry read_entry(reader * r) {
    vd_entry entry = {.key = read_text(r, MAX_TEXT, "a key's length"), .count = 1};
    if (!*entry.key) REFUSE(r, "a metadata key is empty");
    uint32_t type = READ(r, uint32_t);
    if (type == ARRAY) {
        type = READ(r, uint32_t);
        entry.count = read_count(r, MAX_ARRAY, "an array's length");
    }
    if (type == STRING) { /* of an array of texts, such as tags, the last is kept */
        for (int64_t i = 0; i < entry.count; i++)
            entry.text = read_text(r, MAX_TEXT, "a text's length");
        return entry;
    }
    double * numbers = vd_alloc(r->arena, r->escape, entry.count * sizeof *numbers);
    for (int64_t i = 0; i < entry.count; i++) numbers[i] = read_number(r, type, entry.key);
    entry.numbers = numbers;
    return entry;
}

static vd_stored read_tensor(reader * r) {
    vd_stored t = {.count = 1};
    strcpy(t.name, read_text(r, VD_MAX_NAME - 1, "the length of a tensor's name"));
    const uint32_t rank = READ(r, uint32_t);
    if (rank > VD_MAX_RANK) REFUSE(r, "tensor '%s' has %u axes", t.name, rank);
    t.rank = (int)rank;
    for (int axis = t.rank - 1; axis >= 0; axis--) {
        const uint64_t size = READ(r, uint64_t);
        if (size < 1 || size > MAX_AXIS || size * t.count > INT32_MAX)
            REFUSE(r, "tensor '%s' has an empty or oversized axis", t.name);
        t.count *= t.shape[axis] = (int64_t)size;
    }
    if (READ(r, uint32_t) != 0) REFUSE(r, "tensor '%s' is not float32", t.name);
    t.offset = READ(r, uint64_t);
    return t;
}

/* As GGUF requires, tensors follow each other with only padding between them. That also bounds
 * the memory that a file can claim by its own size. */
static void locate_data(reader * r, const vd_file * file, const char * start) {
    const vd_entry * stated = vd_file_entry(file, "general.alignment");
    const double alignment = !stated                            ? DEFAULT_ALIGNMENT
                             : stated->numbers && stated->count ? *stated->numbers
                                                                : 0;
    if (!(alignment >= 8 && alignment <= MAX_AXIS) || (int64_t)alignment % 8)
        REFUSE(r, "metadata 'general.alignment' is not a multiple of 8");
    const char * first = NULL;
    for (vd_stored * t = file->tensors; t < file->tensors + file->n_tensors; t++) {
        take(r, vd_round_up(r->next - start, (int64_t)alignment) - (r->next - start));
        if (!first) first = r->next;
        if (t->offset != (uint64_t)(r->next - first))
            REFUSE(r, "tensor '%s' is misplaced", t->name);
        t->data = (const float *)take(r, t->count * sizeof(float));
    }
}

static int by_name(const void * a, const void * b) {
    return strcmp(((const vd_stored *)a)->name, ((const vd_stored *)b)->name);
}

vd_file vd_file_read(const void * bytes, size_t size, vd_arena * arena, vd_escape * escape) {
    reader * r = &(reader){bytes, size, arena, escape};
    if ((uintptr_t)bytes % sizeof(float)) REFUSE(r, "the bytes are not aligned for floats");
    if (size < 4 || memcmp(take(r, 4), "GGUF", 4)) REFUSE(r, "not a GGUF file");
    const uint32_t version = READ(r, uint32_t);
    if (version != 3) REFUSE(r, "GGUF version %u; only little-endian version 3 is read", version);

    vd_file file = {.n_tensors = read_count(r, MAX_TENSORS, "the number of tensors")};
    const int64_t n_entries = read_count(r, MAX_ENTRIES, "the number of metadata entries");
    file.entries = vd_alloc(arena, escape, n_entries * sizeof *file.entries);
    while (file.n_entries < n_entries) {
        const vd_entry entry = read_entry(r);
        if (vd_file_entry(&file, entry.key)) REFUSE(r, "metadata '%s' stands twice", entry.key);
        file.entries[file.n_entries++] = entry;
    }
    file.tensors = vd_alloc(arena, escape, file.n_tensors * sizeof *file.tensors);
    for (int64_t i = 0; i < file.n_tensors; i++) file.tensors[i] = read_tensor(r);
    locate_data(r, &file, bytes);

    qsort(file.tensors, file.n_tensors, sizeof *file.tensors, by_name);
    for (int64_t i = 1; i < file.n_tensors; i++)
        if (!by_name(&file.tensors[i - 1], &file.tensors[i]))
            REFUSE(r, "tensor '%s' stands twice", file.tensors[i].name);
    return file;
}

const vd_entry * vd_file_entry(const vd_file * file, const char * key) {
    for (int64_t i = 0; i < file->n_entries; i++)
        if (!strcmp(file->entries[i].key, key)) return &file->entries[i];
    return NULL;
}

vd_stored * vd_file_first_from(const vd_file * file, const char * name) {
    int64_t low = 0, high = file->n_tensors;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (strcmp(file->tensors[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < file->n_tensors ? &file->tensors[low] : NULL;
}
