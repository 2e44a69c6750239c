// One 1-D convolution in one pass over memory, a cache-sized tile at a time:
//
//     y = gain * (convolution(activation(x * scale + shift)) + bias + residual) + addend
//
// with the sums of y that the next instance norm needs. Signals are [time, channels].
#pragma once
#include <stddef.h>
#include <stdint.h>

// Channel counts are multiples of this, which is a whole number of panels at every vector width.
enum { CHANNEL_MULTIPLE = 32 };

struct shape {
    // Steps of x and of y, and their channels.
    int64_t length, rows, inputs, outputs;
    // y[t] reads x[t * stride + tap * dilation - front]. Beyond its ends, the activated signal is 0.
    int64_t taps, dilation, stride, front;
    // A Winograd block gives this many rows for that many products. With no products, the convolution is direct.
    int64_t block, products;
    // A job is one tile of this many blocks, in one of this many groups of output channels.
    int64_t blocks, groups;
    // 1 for x + sin^2(alpha x) / alpha, and 0 for a leaky ReLU.
    int64_t snake;
};

enum array {
    X,
    // [4, inputs]: scale, shift, and for Snake alpha / pi and 1 / alpha.
    CHANNELS,
    // [products, block + taps - 1] and [block, products].
    SPREAD,
    COMBINE,
    // [products, panels, inputs, panel], or for a direct one [panels, taps * inputs, panel].
    WEIGHTS,
    BIAS,
    // These two may be empty, and may be y itself.
    RESIDUAL,
    ADDEND,
    Y,
    // [tiles, SUM_PARTS, outputs]. It may be empty.
    SUMS,
    SCRATCH,
    ARRAYS
};

// A tile sums y's distance from its first value, since a variance is lost in sums about 0 where the mean dwarfs it.
enum sum_part { STEPS, ORIGIN, TOTAL, SQUARES, SUM_PARTS };

struct layer {
    struct shape shape;
    float slope, gain;
    float *data[ARRAYS];
    int64_t floats[ARRAYS];
};

struct kernel {
    const char *name;
    // Output channels that it computes at once, by which the weights are packed.
    int panel;
    void (*run)(const struct layer *, int64_t job);
};

// Those that this processor can run, the widest first. Returns how many.
int kernels_here(struct kernel found[static 2]);

// Each is NULL, or what is wrong. Nothing below may be called on a layer that has a fault.
const char *shape_fault(const struct shape *);
const char *layer_fault(const struct layer *);

int64_t tile_count(const struct shape *);
int64_t scratch_floats(const struct shape *);
