// One job of a layer. convolution.c includes this once for each vector width.

typedef float NAMED(vector) __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t NAMED(mask) __attribute__((vector_size(4 * LANES)));
#define VECTOR NAMED(vector)
#define AT(pointer) (*(VECTOR *)(pointer))
#define PANEL (VECTORS * LANES)
#define UNROLLED _Pragma("GCC unroll 12")

// `rows` rows of one panel of c = a b. It is inlined for each count, so that the sums stay in registers.
TARGET static inline __attribute__((always_inline)) void NAMED(rows)(int rows, int64_t depth, const float *a,
                                                                     int64_t a_step, const float *b, int64_t b_step,
                                                                     float *c, int64_t c_step, const float *later) {
    VECTOR sums[ROWS][VECTORS] = {0};
    for (int64_t k = 0; k < depth; k++, b += b_step) {
        // A panel is used for a few rows only, so the next one has to be on its way.
        if (later) __builtin_prefetch(later + k * 16, 0, 2);
        VECTOR column[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) column[v] = AT(b + v * LANES);
        UNROLLED for (int i = 0; i < rows; i++)
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[i][v] += a[i * a_step + k] * column[v];
    }
    UNROLLED for (int i = 0; i < rows; i++)
        UNROLLED for (int v = 0; v < VECTORS; v++) AT(c + i * c_step + v * LANES) = sums[i][v];
}

// c[rows, width] = a[rows, depth] b[depth, width]. A `b_step` of 0 means that b is packed panel by panel.
TARGET static inline __attribute__((always_inline)) void NAMED(product)(int64_t rows, int64_t width, int64_t depth,
                                                                        const float *a, int64_t a_step, const float *b,
                                                                        int64_t b_step, float *c, int64_t c_step) {
    for (int64_t column = 0; column < width; column += PANEL) {
        const float *panel = b + (b_step ? column : column * depth);
        int64_t row = 0, fetched = 0;
#define TAKE(count)                                                                                                   \
    for (; row + (count) <= rows; row += (count), fetched = (fetched + 16) % PANEL)                                   \
        NAMED(rows)(count, depth, a + row * a_step, a_step, panel, b_step ? b_step : PANEL, c + row * c_step + column, \
                    c_step, b_step ? NULL : panel + (PANEL + fetched) * depth);
        TAKE(ROWS) TAKE(ROWS * 2 / 3) TAKE(ROWS / 2) TAKE(ROWS / 3) TAKE(2) TAKE(1)
#undef TAKE
    }
}

TARGET static void NAMED(weigh)(int64_t rows, int64_t width, int64_t depth, const float *a, int64_t a_step,
                                const float *packed, float *c) {
    NAMED(product)(rows, width, depth, a, a_step, packed, 0, c, width);
}

TARGET static void NAMED(transform)(int64_t rows, int64_t width, int64_t depth, const float *matrix, const float *b,
                                    int64_t b_step, float *c, int64_t c_step) {
    if (b_step) NAMED(product)(rows, width, depth, matrix, depth, b, b_step, c, c_step);
}

TARGET static inline void NAMED(activate)(const struct layer *layer, const float *x, float *y) {
    // sin^2(pi r) / r^2 as a polynomial in r^2, by least squares over |r| <= 1/2. The error is under 1e-8.
    static const float series[] = {-3.27127898f, 12.9894613f, -30.0855894f, 42.7253366f, -32.4695782f, 9.86960286f};
    // Adding this and taking it away rounds to a whole number.
    const float rounder = 0x1.8p23f, slope = layer->slope;
    const int64_t width = layer->shape.inputs, snake = layer->shape.snake;
    const float *each = layer->data[CHANNELS];
    const int64_t ahead = ceiling(FLOATS_AHEAD, width) * width * layer->shape.dilation;
    for (int64_t c = 0; c < width; c += LANES) {
        FETCH(x + c, ahead);
        VECTOR v = AT(x + c) * AT(each + c) + AT(each + width + c);
        if (snake) {
            VECTOR turns = v * AT(each + 2 * width + c), r = turns - ((turns + rounder) - rounder), square = r * r;
            VECTOR sine = square * series[0];
            UNROLLED for (int i = 1; i < 6; i++) sine = (sine + series[i]) * square;
            AT(y + c) = v + sine * AT(each + 3 * width + c);
        } else {
            NAMED(mask) positive = v > 0;
            AT(y + c) = (VECTOR)(((NAMED(mask))v & positive) | ((NAMED(mask))(v * slope) & ~positive));
        }
    }
}

// The tile's rows are `count` steps of y from `first` on, a dilation apart. So it sees a convolution without one.
TARGET static void NAMED(finish)(const struct layer *layer, const float *result, int64_t first, int64_t count,
                                 int64_t column, int64_t width, float *sums) {
    const int64_t outputs = layer->shape.outputs, step = layer->shape.dilation * outputs;
    const float *residual = layer->floats[RESIDUAL] ? layer->data[RESIDUAL] : NULL, *bias = layer->data[BIAS] + column;
    const float *addend = layer->floats[ADDEND] ? layer->data[ADDEND] : NULL, gain = layer->gain;
    float *y = layer->data[Y];
    const int64_t ahead = ceiling(FLOATS_AHEAD, width) * step;
    for (int part = 0; sums && part < SUM_PARTS; part++)
        for (int64_t c = 0; c < width; c++) sums[part * outputs + c] = part == STEPS ? count : 0;
    for (int64_t row = 0, at = first * outputs + column; row < count; row++, at += step)
        for (int64_t c = 0; c < width; c += LANES) {
            VECTOR v = AT(result + row * width + c) + AT(bias + c);
            FETCH(y + at + c, ahead);
            if (residual) FETCH(residual + at + c, ahead), v += AT(residual + at + c);
            v *= gain;
            if (addend) FETCH(addend + at + c, ahead), v += AT(addend + at + c);
            AT(y + at + c) = v;
            if (!sums) continue;
            if (!row) AT(sums + ORIGIN * outputs + c) = v;
            v -= AT(sums + ORIGIN * outputs + c);
            AT(sums + TOTAL * outputs + c) += v, AT(sums + SQUARES * outputs + c) += v * v;
        }
}

TARGET static void NAMED(run)(const struct layer *layer, int64_t job) {
    const struct shape s = layer->shape;
    const int64_t tile = job / s.groups, width = s.outputs / s.groups, column = job % s.groups * width;
    const int64_t first = tile % s.dilation + tile / s.dilation * s.blocks * s.block * s.dilation;
    const int64_t left = first < s.rows ? ceiling(s.rows - first, s.dilation) : 0;
    const int64_t count = left < s.blocks * s.block ? left : s.blocks * s.block, blocks = ceiling(count, s.block);
    const int64_t slot = slot_floats(&s);
    float *rows = layer->data[SCRATCH], *slots = rows + tile_floats(&s), *result = slots;

    for (int64_t row = 0; row < (blocks * s.block - 1) * s.stride + s.taps; row++) {
        int64_t time = first * s.stride + row * s.dilation - s.front;
        if (time < 0 || time >= s.length) memset(rows + row * s.inputs, 0, sizeof(float) * s.inputs);
        else NAMED(activate)(layer, layer->data[X] + time * s.inputs, rows + row * s.inputs);
    }
    if (s.products) {
        // Each product's result goes one slot below its operands, whose own slot is then free.
        for (int64_t b = 0; b < blocks; b++)
            NAMED(transform)(s.products, s.inputs, s.block + s.taps - 1, layer->data[SPREAD],
                             rows + b * s.block * s.inputs, s.inputs, slots + slot + b * s.inputs, slot);
        for (int64_t p = 0; p < s.products; p++)
            NAMED(weigh)(blocks, width, s.inputs, slots + (p + 1) * slot, s.inputs,
                         layer->data[WEIGHTS] + p * s.inputs * width, slots + p * slot);
        result = rows;
        for (int64_t b = 0; b < blocks; b++)
            NAMED(transform)(s.block, width, s.products, layer->data[COMBINE], slots + b * width, slot,
                             result + b * s.block * width, width);
    } else {
        // A row's taps lie one after another, so the tile is already the left side of one product.
        const int64_t depth = s.taps * s.inputs;
        NAMED(weigh)(count, width, depth, rows, s.stride * s.inputs, layer->data[WEIGHTS] + column * depth, result);
    }
    float *sums = layer->floats[SUMS] ? layer->data[SUMS] + tile * SUM_PARTS * s.outputs + column : NULL;
    NAMED(finish)(layer, result, first, count, column, width, sums);
}

#undef NAMED
#undef TARGET
#undef LANES
#undef ROWS
#undef VECTORS
#undef VECTOR
#undef AT
#undef PANEL
#undef UNROLLED
