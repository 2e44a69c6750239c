// The kernels for Python. _kernels.pyi describes the functions.
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <string.h>

#include "convolution.h"

static struct kernel kernels[2];
static int kernel_count;

static int read_shape(PyObject *sizes, void *address) {
    int64_t fields[sizeof(struct shape) / sizeof(int64_t)];
    const Py_ssize_t count = sizeof fields / sizeof *fields;
    if (!PyTuple_Check(sizes) || PyTuple_Size(sizes) != count)
        return PyErr_SetString(PyExc_TypeError, "the shape is not a tuple of all its sizes"), 0;
    for (Py_ssize_t i = 0; i < count; i++)
        if ((fields[i] = PyLong_AsLongLong(PyTuple_GetItem(sizes, i))) == -1 && PyErr_Occurred()) return 0;
    const char *fault = shape_fault(memcpy(address, fields, sizeof fields));
    return fault ? PyErr_SetString(PyExc_ValueError, fault), 0 : 1;
}

static PyObject *panels(PyObject *module, PyObject *nothing) {
    PyObject *found = PyDict_New();
    for (int i = 0; found && i < kernel_count; i++) {
        PyObject *panel = PyLong_FromLong(kernels[i].panel);
        if (!panel || PyDict_SetItemString(found, kernels[i].name, panel)) Py_CLEAR(found);
        Py_XDECREF(panel);
    }
    return found;
}

static PyObject *sizes(PyObject *module, PyObject *given) {
    struct shape shape;
    if (!PyArg_ParseTuple(given, "O&", read_shape, &shape)) return NULL;
    return Py_BuildValue("LL", (long long)tile_count(&shape), (long long)scratch_floats(&shape));
}

static PyObject *convolve(PyObject *module, PyObject *given) {
    struct layer layer;
    const char *name, *fault = NULL;
    PyObject *arrays;
    long long first, last;
    if (!PyArg_ParseTuple(given, "sO&ffO!LL", &name, read_shape, &layer.shape, &layer.slope, &layer.gain, &PyTuple_Type,
                          &arrays, &first, &last))
        return NULL;
    const struct kernel *kernel = NULL;
    for (int i = 0; i < kernel_count; i++) kernel = strcmp(name, kernels[i].name) ? kernel : kernels + i;
    if (!kernel) fault = "this processor lacks those vectors";
    if (PyTuple_Size(arrays) != ARRAYS) fault = "some arrays are missing";
    if (first < 0 || last > tile_count(&layer.shape) * layer.shape.groups) fault = "there are no such jobs";

    Py_buffer views[ARRAYS];
    int held = 0;
    for (; !fault && held < ARRAYS; held++) {
        int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (held >= Y ? PyBUF_WRITABLE : 0);
        if (PyObject_GetBuffer(PyTuple_GetItem(arrays, held), views + held, flags)) break;
        if (strcmp(views[held].format, "f")) fault = "an array is not float32";
        layer.data[held] = views[held].buf, layer.floats[held] = views[held].len / sizeof(float);
    }
    if (!fault && held == ARRAYS && !(fault = layer_fault(&layer))) {
        Py_BEGIN_ALLOW_THREADS
        for (long long job = first; job < last; job++) kernel->run(&layer, job);
        Py_END_ALLOW_THREADS
    }
    while (held) PyBuffer_Release(views + --held);
    if (fault) PyErr_SetString(PyExc_ValueError, fault);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"panels", panels, METH_NOARGS, NULL},
    {"sizes", sizes, METH_VARARGS, NULL},
    {"convolve", convolve, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

PyMODINIT_FUNC PyInit__kernels(void) {
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_kernels", .m_methods = functions};
    kernel_count = kernels_here(kernels);
    return PyModuleDef_Init(&module);
}
