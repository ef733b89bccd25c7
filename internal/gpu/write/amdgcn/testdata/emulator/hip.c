// A HIP runtime with one card, whose memory is the host's and whose launches run at once in launch.py.
#include <Python.h>
#include <dlfcn.h>
#include <time.h>

enum { ok = 0, invalid_value = 1, out_of_memory = 2, launch_failure = 719, not_supported = 801 };

// Set by launch.py.
void *(*emulator_load)(const void *image);
int (*emulator_launch)(void *module, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned shared, void **params);

int hipInit(unsigned flags) {
	Dl_info python;
	dladdr(Py_Initialize, &python);
	dlopen(python.dli_fname, RTLD_NOW | RTLD_GLOBAL); // for Python's extension modules
	Py_InitializeEx(0);
	int failed = PyRun_SimpleString("import launch");
	PyEval_SaveThread();
	return failed ? launch_failure : ok;
}

int hipGetDevicePropertiesR0600(char *properties, int device) {
	strcpy(properties, "tinygrad's emulator");
	*(int *)(properties + 388) = 4;
	strcpy(properties + 1160, getenv("EMULATED_GPU"));
	return ok;
}

int hipDrvGetErrorName(int status, const char **text) { *text = status == not_supported ? "not supported" : "failed"; return ok; }
int hipDrvGetErrorString(int status, const char **text) { *text = "the emulator"; return ok; }
int hipDriverGetVersion(int *version) { *version = 70000000; return ok; }
int hipGetDeviceCount(int *count) { *count = 1; return ok; }
int hipDeviceGet(int *device, int ordinal) { *device = ordinal; return ok; }
int hipSetDevice(int device) { return device ? invalid_value : ok; }

// The emulator reads and writes whole words, even for a byte.
int hipMalloc(void **p, size_t size) { return posix_memalign(p, 256, size + 256) ? out_of_memory : ok; }
int hipFree(void *p) { free(p); return ok; }
int hipHostGetDevicePointer(void **device, void *host, unsigned flags) { *device = host; return ok; }
int hipMemsetD8Async(void *p, unsigned char byte, size_t size, void *stream) { memset(p, byte, size); return ok; }

int hipModuleLoadDataEx(void **module, const void *image) { return (*module = emulator_load(image)) ? ok : invalid_value; }
int hipModuleGetFunction(void **function, void *module, const char *name) { *function = module; return ok; }
int hipFuncGetAttribute(int *value, int which, void *function) { *value = which == 0 ? 1024 : 0; return ok; }
int hipModuleLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned threads_y,
		unsigned threads_z, unsigned shared, void *stream, void **params, void **extra) {
	return emulator_launch(function, x, y, z, threads * threads_y * threads_z, shared, params) ? ok : launch_failure;
}

int hipStreamCreateWithFlags(void **stream, unsigned flags) { return hipMalloc(stream, 1); }
int hipEventCreateWithFlags(void **event, unsigned flags) { return hipMalloc(event, sizeof(clock_t)); }
int hipEventRecord(clock_t *event, void *stream) { *event = clock(); return ok; }
int hipEventElapsedTime(float *ms, clock_t *start, clock_t *end) { *ms = 1e3 * (*end - *start) / CLOCKS_PER_SEC; return ok; }

#define COPIES(name) int name(void *to, void *from, size_t size, void *stream) { memmove(to, from, size); return ok; }
#define FREES(name) int name(void *p) { return hipFree(p); }
#define ANSWERS(status, name) int name() { return status; }

COPIES(hipMemcpyDtoDAsync) COPIES(hipMemcpyHtoDAsync) COPIES(hipMemcpyDtoHAsync)
FREES(hipStreamDestroy) FREES(hipEventDestroy)
ANSWERS(ok, hipDeviceSynchronize) ANSWERS(ok, hipStreamSynchronize) ANSWERS(ok, hipStreamWaitEvent)
ANSWERS(ok, hipEventQuery) ANSWERS(ok, hipEventSynchronize)
ANSWERS(ok, hipHostRegister) ANSWERS(ok, hipHostUnregister) ANSWERS(ok, hipModuleUnload)
ANSWERS(not_supported, hipStreamBeginCapture) ANSWERS(not_supported, hipStreamEndCapture)
ANSWERS(not_supported, hipGraphInstantiateWithFlags) ANSWERS(not_supported, hipGraphLaunch)
ANSWERS(not_supported, hipGraphDestroy) ANSWERS(not_supported, hipGraphExecDestroy)
