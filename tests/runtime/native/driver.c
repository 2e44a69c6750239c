// The kernels without Python, for sanitizers and other processors. Each array has an allocation of its exact size.
// A request is a struct shape, then: 0 for its sizes; or 1, a kernel's number, slope and gain, and the arrays.
#include <stdio.h>
#include <stdlib.h>

#include "convolution.h"

static void take(void *to, size_t bytes) {
    if (bytes && fread(to, bytes, 1, stdin) != 1) exit(0);
}

static int64_t number(void) {
    int64_t value;
    take(&value, sizeof value);
    return value;
}

int main(void) {
    struct kernel kernels[2];
    for (int i = 0, count = kernels_here(kernels); i < count; i++) printf("%s=%d ", kernels[i].name, kernels[i].panel);
    for (putchar('\n'); !fflush(stdout);) {
        struct layer layer;
        take(&layer.shape, sizeof layer.shape);
        const int64_t sizes[] = {tile_count(&layer.shape), scratch_floats(&layer.shape)};
        if (!number()) {
            fwrite(sizes, sizeof sizes, 1, stdout);
            continue;
        }
        const struct kernel *kernel = kernels + number();
        take(&layer.slope, sizeof(float)), take(&layer.gain, sizeof(float));
        for (int a = 0; a < ARRAYS; a++) {
            layer.floats[a] = a == SCRATCH ? sizes[1] : number();
            layer.data[a] = malloc(sizeof(float) * layer.floats[a]);
            if (a < Y) take(layer.data[a], sizeof(float) * layer.floats[a]);
        }
        if (layer_fault(&layer)) return fputs(layer_fault(&layer), stderr), 1;
        for (int64_t job = 0; job < sizes[0] * layer.shape.groups; job++) kernel->run(&layer, job);
        for (int a = Y; a <= SUMS; a++) fwrite(layer.data[a], sizeof(float), layer.floats[a], stdout);
        for (int a = 0; a < ARRAYS; a++) free(layer.data[a]);
    }
}
