/* A C extension that predicts with a fitted csfm model, without the GIL. */
#include <Python.h>

#include "csfm.h"

static const csfm_api *csfm;

/* predict_proba(model, X, out): X and out are contiguous float64 arrays. */
static PyObject *predict_proba(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *wrapper;
    Py_buffer rows, out;
    if (!PyArg_ParseTuple(arguments, "Oy*w*", &wrapper, &rows, &out))
        return NULL;

    const csfm_model *model = csfm_model_of(wrapper);
    csfm_model_shape shape;
    int status = csfm->get_shape(model, &shape);
    if (status == CSFM_OK) {
        csfm_batch batch = {.n_rows = out.len / 8 / shape.n_classes, .values = rows.buf};
        csfm_options options = {.n_threads = 2};
        PyThreadState *thread = PyEval_SaveThread();
        status = rows.len == batch.n_rows * shape.n_columns * 8
                     ? csfm->predict_proba(&options, model, &batch, out.buf)
                     : CSFM_BAD_ARGUMENT;
        PyEval_RestoreThread(thread);
    }
    PyBuffer_Release(&rows);
    PyBuffer_Release(&out);
    if (!model)
        return NULL;
    if (status != CSFM_OK)
        return PyErr_Format(PyExc_ValueError, "csfm returned status %d", status);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"predict_proba", predict_proba, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "from_c", .m_methods = methods};

PyMODINIT_FUNC PyInit_from_c(void) {
    csfm = csfm_import();
    return csfm ? PyModule_Create(&definition) : NULL;
}
