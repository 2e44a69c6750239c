// The checks, and the kernel at each vector width.
#include "convolution.h"

#include <string.h>

static int64_t ceiling(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Of the activated input that a tile reads.
static int64_t input_rows(const struct shape *s) { return (s->blocks * s->block - 1) * s->stride + s->taps; }

// One product's operands or results. The odd cache line keeps the slots out of the same cache set.
static int64_t slot_floats(const struct shape *s) {
    return s->blocks * (s->inputs > s->outputs ? s->inputs : s->outputs) + 16;
}

// The input, which a Winograd tile then overwrites with its output.
static int64_t tile_floats(const struct shape *s) {
    int64_t in = input_rows(s) * s->inputs, out = s->blocks * s->block * s->outputs;
    return in > out ? in : out;
}

int64_t tile_count(const struct shape *s) {
    return s->dilation * ceiling(ceiling(s->rows, s->dilation), s->blocks * s->block);
}

int64_t scratch_floats(const struct shape *s) { return tile_floats(s) + (s->products + 1) * slot_floats(s); }

const char *shape_fault(const struct shape *s) {
    // Within these, no product of sizes overflows.
    const int64_t sizes[] = {s->inputs, s->outputs, s->taps, s->dilation, s->stride, s->block, s->blocks, s->groups};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if (sizes[i] < 1 || sizes[i] > 1 << 14) return "a size is out of range";
    if (s->length < 1 || s->rows < 1 || s->length > 1 << 30 || s->rows > 1 << 30) return "a length is out of range";
    if (s->products < 0 || s->products > 256 || s->front < 0 || s->front > 1 << 28) return "a size is out of range";
    if (s->inputs % CHANNEL_MULTIPLE || s->outputs % (s->groups * CHANNEL_MULTIPLE))
        return "the channels are not a whole number of vectors";
    if (s->products ? s->stride > 1 || s->groups > 1 : s->block > 1) return "only a direct one has strides or groups";
    return s->stride > 1 && s->dilation > 1 ? "it is both strided and dilated" : NULL;
}

const char *layer_fault(const struct layer *layer) {
    const struct shape *s = &layer->shape;
    const char *fault = shape_fault(s);
    if (fault) return fault;
    const int64_t needed[ARRAYS] = {
        [X] = s->length * s->inputs,
        [CHANNELS] = 4 * s->inputs,
        [SPREAD] = s->products * (s->block + s->taps - 1),
        [COMBINE] = s->block * s->products,
        [WEIGHTS] = (s->products ? s->products : s->taps) * s->inputs * s->outputs,
        [BIAS] = s->outputs,
        [RESIDUAL] = layer->floats[RESIDUAL] ? s->rows * s->outputs : 0,
        [ADDEND] = layer->floats[ADDEND] ? s->rows * s->outputs : 0,
        [Y] = s->rows * s->outputs,
        [SUMS] = layer->floats[SUMS] ? tile_count(s) * SUM_PARTS * s->outputs : 0,
        [SCRATCH] = scratch_floats(s),
    };
    for (int array = 0; array < ARRAYS; array++)
        if (array == SCRATCH ? layer->floats[array] < needed[array] : layer->floats[array] != needed[array])
            return "an array is not of the size that the shape needs";
    uintptr_t x = (uintptr_t)layer->data[X], y = (uintptr_t)layer->data[Y];
    return x < y + sizeof(float) * needed[Y] && y < x + sizeof(float) * needed[X] ? "x and y overlap" : NULL;
}

// A long signal comes from main memory, and a processor does not foresee the jumps between a dilated tile's rows. So
// each is asked for this many floats before it is needed. A prefetch never faults, and may point past the signal's end.
enum { FLOATS_AHEAD = 1536 };
#define FETCH(pointer, floats) __builtin_prefetch((const void *)((uintptr_t)(pointer) + sizeof(float) * (floats)))

// The product's accumulators are ROWS x VECTORS registers.
#if defined(__x86_64__)

#define NAMED(name) name##_avx512
#define TARGET __attribute__((target("avx512f,fma")))
#define LANES 16
#define ROWS 12
#define VECTORS 2
#include "tile.h"

#define NAMED(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define LANES 8
#define ROWS 6
#define VECTORS 2
#include "tile.h"

int kernels_here(struct kernel found[static 2]) {
    int count = 0;
    if (__builtin_cpu_supports("avx512f")) found[count++] = (struct kernel){"avx512", 32, run_avx512};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        found[count++] = (struct kernel){"avx2", 16, run_avx2};
    return count;
}

#elif defined(__aarch64__)

#define NAMED(name) name##_neon
#define TARGET
#define LANES 4
#define ROWS 6
#define VECTORS 4
#include "tile.h"

int kernels_here(struct kernel found[static 2]) {
    found[0] = (struct kernel){"neon", 16, run_neon};
    return 1;
}

#else
#error "The kernels are for x86-64 and AArch64. voxkiln runs without them."
#endif
