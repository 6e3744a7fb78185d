/* A C extension that trains a csfm model, and predicts with one, without the GIL. */
#include <Python.h>

#include "csfm.h"

#include <time.h>

static const csfm_api *csfm;

static int is_too_late(void *deadline, int64_t done, int64_t total) {
    return done < total && time(NULL) >= *(time_t *)deadline;
}

static int train(const csfm_dataset *data, int seconds, csfm_model **model) {
    time_t deadline = time(NULL) + seconds;
    csfm_fit_options options = {.n_threads = 2,
                                .memory_limit = 500000000,
                                .on_progress = is_too_late,
                                .progress_data = &deadline};
    csfm_margin_settings settings = {.kernel = CSFM_KERNEL_RBF};
    return csfm->fit_margin(&options, data, &settings, model);
}

/* Copies the model into a Python classifier, and frees it. */
static PyObject *hand_to_python(csfm_model *model) {
    PyObject *capi = PyImport_ImportModule("csfm.capi"), *estimator = NULL;
    if (capi)
        estimator = PyObject_CallMethod(capi, "to_estimator", "N", PyLong_FromVoidPtr(model));
    Py_XDECREF(capi);
    csfm->free_model(model);
    return estimator;
}

/* fit(X, codes, n_classes, seconds): X is contiguous float64, and codes are int32. */
static PyObject *fit(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer rows, codes;
    int n_classes, seconds;
    if (!PyArg_ParseTuple(arguments, "y*y*ii", &rows, &codes, &n_classes, &seconds))
        return NULL;

    int64_t n_rows = codes.len / 4;
    csfm_dataset data = {.rows = {.n_rows = n_rows, .values = rows.buf},
                         .n_columns = n_rows ? rows.len / 8 / n_rows : 0,
                         .n_classes = n_classes,
                         .codes = codes.buf};
    csfm_model *model;
    PyThreadState *thread = PyEval_SaveThread();
    int status = train(&data, seconds, &model);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&rows);
    PyBuffer_Release(&codes);
    if (status == CSFM_CANCELLED)
        return PyErr_Format(PyExc_TimeoutError, "the fit took over %d seconds", seconds);
    if (status != CSFM_OK)
        return PyErr_Format(PyExc_ValueError, "csfm returned status %d", status);
    return hand_to_python(model);
}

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

static PyMethodDef methods[] = {
    {"fit", fit, METH_VARARGS, NULL}, {"predict_proba", predict_proba, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "from_c", .m_methods = methods};

PyMODINIT_FUNC PyInit_from_c(void) {
    csfm = csfm_import();
    return csfm ? PyModule_Create(&definition) : NULL;
}
