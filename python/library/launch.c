//go:build tritonplugin

// The quick way for a launch on a card, where Python's own time would be most of it. It packs the same words as
// _launcher.py, for arguments that are numbers and tensors on the card, and leaves every other launch to that.

#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#include "_cgo_export.h"

// These are the same in every Python 3, so one library serves all, and building it needs no headers.
typedef struct PyObject PyObject;
typedef struct {
	const char *name;
	PyObject *(*function)(PyObject *, PyObject *const *, ssize_t);
	int flags;
	const char *doc;
} PyMethodDef;
enum { METH_FASTCALL = 0x80 };
extern PyObject _Py_NoneStruct, _Py_TrueStruct;
PyObject *PyCFunction_NewEx(PyMethodDef *, PyObject *, PyObject *);
PyObject *PyObject_Vectorcall(PyObject *, PyObject *const *, size_t, PyObject *);
PyObject *PyObject_VectorcallMethod(PyObject *, PyObject *const *, size_t, PyObject *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_GetAttr(PyObject *, PyObject *);
PyObject *PyTuple_GetItem(PyObject *, ssize_t);
PyObject *PyList_GetItem(PyObject *, ssize_t);
PyObject *PyUnicode_InternFromString(const char *);
PyObject *PyErr_Occurred(void);
ssize_t PyList_Size(PyObject *);
ssize_t PyByteArray_Size(PyObject *);
char *PyByteArray_AsString(PyObject *);
long long PyLong_AsLongLong(PyObject *);
double PyFloat_AsDouble(PyObject *);
void PyErr_Clear(void);
void Py_IncRef(PyObject *);
void Py_DecRef(PyObject *);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *);

// The items of a launcher's tuple, and the arguments that Triton gives a launcher.
enum { PLAN, RECORDERS, GENERAL, FINISH };
enum { GRID, STREAM = 3, ENTER_HOOK = 7, EXIT_HOOK, ARGUMENTS };

typedef struct {
	uint64_t kernel;
	struct {
		int32_t position, kind; // 'q' for an integer, 'd' for a float, 'P' for a pointer
	} parameters[];
} plan;

static PyObject *calls, *is_cuda, *data_ptr, *untyped_storage, *nbytes;

static int forked; // Go is then gone, which the general launcher reports

static void note_fork(void) { forked = 1; }

static int integer(PyObject *value, int64_t *word) {
	*word = PyLong_AsLongLong(value);
	return *word != -1 || !PyErr_Occurred();
}

static int ask(PyObject *value, PyObject *method, int64_t *word) {
	PyObject *answer = PyObject_VectorcallMethod(method, &value, 1, NULL);
	int ok = answer && integer(answer, word);
	Py_DecRef(answer);
	return ok;
}

static int pointer(PyObject *tensor, int64_t *words) {
	PyObject *on_card = PyObject_GetAttr(tensor, is_cuda);
	Py_DecRef(on_card);
	if (on_card != &_Py_TrueStruct) return 0;
	PyObject *storage = PyObject_VectorcallMethod(untyped_storage, &tensor, 1, NULL);
	int ok = storage && ask(tensor, data_ptr, words) && ask(storage, data_ptr, words + 1) && ask(storage, nbytes, words + 2);
	Py_DecRef(storage);
	return ok;
}

static int is_idle(PyObject *hook) {
	if (hook == &_Py_NoneStruct) return 1;
	PyObject *chain = PyObject_GetAttr(hook, calls);
	int idle = chain && PyList_Size(chain) == 0;
	Py_DecRef(chain);
	return idle;
}

// pack returns how many words it wrote, or 0.
static size_t pack(const plan *p, size_t parameters, PyObject *const *args, ssize_t count, int64_t *words) {
	if (count < ARGUMENTS || !is_idle(args[ENTER_HOOK]) || !is_idle(args[EXIT_HOOK]) || !integer(args[STREAM], words)) return 0;
	size_t size = 1;
	for (int axis = 0; axis < 3; axis++) {
		if (!integer(args[GRID + axis], &words[size++])) return 0;
	}
	for (size_t i = 0; i < parameters; i++) {
		if (ARGUMENTS + p->parameters[i].position >= count) return 0;
		PyObject *value = args[ARGUMENTS + p->parameters[i].position];
		if (p->parameters[i].kind == 'P') {
			if (!pointer(value, &words[size])) return 0;
			size += 3;
		} else if (p->parameters[i].kind == 'd') {
			double number = PyFloat_AsDouble(value);
			if (PyErr_Occurred()) return 0;
			memcpy(&words[size++], &number, sizeof number);
		} else if (!integer(value, &words[size++])) {
			return 0;
		}
	}
	return size;
}

static PyObject *launch(PyObject *self, PyObject *const *args, ssize_t count) {
	PyObject *bytes = PyTuple_GetItem(self, PLAN), *recorders = PyTuple_GetItem(self, RECORDERS);
	const plan *p = (plan *)PyByteArray_AsString(bytes);
	size_t length = PyByteArray_Size(bytes), parameters = length ? (length - sizeof *p) / sizeof p->parameters[0] : 0;
	int recording = PyList_GetItem(recorders, PyList_Size(recorders) - 1) != &_Py_NoneStruct;

	int64_t words[4 + 3 * parameters];
	size_t size = length && !recording && !forked ? pack(p, parameters, args, count, words) : 0;
	if (!size) {
		PyErr_Clear();
		return PyObject_Vectorcall(PyTuple_GetItem(self, GENERAL), args, count, NULL);
	}
	uintptr_t kernel = p->kernel;
	void *thread = PyEval_SaveThread();
	char *reply = tilego_launch(kernel, (char *)words, size * sizeof words[0]);
	PyEval_RestoreThread(thread);
	if (reply) return PyObject_CallFunction(PyTuple_GetItem(self, FINISH), "KO", (unsigned long long)reply, args[STREAM]);
	Py_IncRef(&_Py_NoneStruct);
	return &_Py_NoneStruct;
}

// tilego_launcher returns a function that Triton can call as a kernel's launcher. Its plan is empty until it may be used.
PyObject *tilego_launcher(PyObject *items) {
	static PyMethodDef method = {"launch", launch, METH_FASTCALL, NULL};
	if (!calls) {
		pthread_atfork(NULL, NULL, note_fork);
		calls = PyUnicode_InternFromString("calls");
		is_cuda = PyUnicode_InternFromString("is_cuda");
		data_ptr = PyUnicode_InternFromString("data_ptr");
		untyped_storage = PyUnicode_InternFromString("untyped_storage");
		nbytes = PyUnicode_InternFromString("nbytes");
	}
	return PyCFunction_NewEx(&method, items, NULL);
}
