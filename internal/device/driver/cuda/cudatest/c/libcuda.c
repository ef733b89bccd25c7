// A stand-in for NVIDIA's driver. Its memory is the host's, its compiler is ptxas, and its launches do nothing.
// It refuses what the real one would: PTX that is too new, code for another chip, and too much shared memory or too many programs.
//
// The build defines CUDA, as 1000·major + 10·minor; PTX, the last version that it knows; CARDS, a list of
// {capability, shared bytes}; TOGETHER; and the paths FOLDER and PTXAS.
// Each compile and launch adds a line to FOLDER/log.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_DEVICE = 101, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, INVALID_PTX = 218, NEWER_PTX = 222 };

typedef struct {
  int capability, shared_bytes;
} card;

static card cards[] = {CARDS};
static _Thread_local card *contexts[16];
static _Thread_local int depth;

#define LOG(...)                                                               \
  do {                                                                         \
    int log = open(FOLDER "/log", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600); \
    dprintf(log, __VA_ARGS__);                                                 \
    close(log);                                                                \
  } while (0)

// Devices and contexts

int cuDriverGetVersion(int *version) { return *version = CUDA, 0; }
int cuDeviceGetCount(int *count) { return *count = sizeof cards / sizeof *cards, 0; }
int cuDeviceGet(int *device, unsigned ordinal) { return *device = ordinal, ordinal < sizeof cards / sizeof *cards ? 0 : INVALID_DEVICE; }
int cuDeviceGetName(char *name, int room, int device) { return snprintf(name, room, "Stand-in %d", cards[device].capability), 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = 1ul << 34, 0; }
int cuDevicePrimaryCtxRetain(card **context, int device) { return *context = &cards[device], 0; }
int cuCtxPushCurrent_v2(card *context) { return contexts[depth++] = context, 0; }
int cuDeviceCanAccessPeer(int *can, int device, int peer) { return *can = device != peer, 0; }
int cuCtxEnablePeerAccess(card *peer) { return depth > 0 && peer != contexts[depth - 1] ? 0 : INVALID_DEVICE; }
int cuCtxPopCurrent_v2(card **context) { return depth--, 0; }

int cuDeviceGetAttribute(int *value, int which, int device) {
  card *c = &cards[device];
  *value = which == 16 ? 40 : which == 75 ? c->capability / 10 : which == 76 ? c->capability % 10 : which == 97 ? c->shared_bytes : 0;
  return 0;
}

int cuGetErrorString(int status, const char **text) {
  *text = status == NEWER_PTX ? "the PTX is too new" : status == INVALID_PTX ? "the PTX does not compile" : "the stand-in refuses";
  return 0;
}
int cuGetErrorName(int status, const char **text) { return *text = NULL, INVALID_VALUE; }

// Memory

int cuMemAlloc_v2(void **address, size_t size) { return posix_memalign(address, 256, size) ? OUT_OF_MEMORY : 0; }
int cuMemFree_v2(void *address) { return free(address), 0; }
int cuMemAllocAsync(void **address, size_t size) { return cuMemAlloc_v2(address, size); }
int cuMemFreeAsync(void *address) { return cuMemFree_v2(address); }
int cuMemHostGetDevicePointer_v2(void **address, void *host) { return *address = host, 0; }
int cuMemsetD8Async(void *to, int byte, size_t size) { return memset(to, byte, size), 0; }
int cuMemcpyAsync(void *to, void *from, size_t size) { return memmove(to, from, size), 0; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t size) { return cuMemcpyAsync(to, from, size); }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t size) { return cuMemcpyAsync(to, from, size); }

// Code

typedef struct {
  card *card;
  int shared_bytes; // that a launch may ask for
  int sliced;       // its first parameters say which part of a grid a launch is
} function;

static char *error_log(unsigned count, int *options, void **values, size_t *room) {
  char *log = NULL;
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == 5) log = values[i];
    if (options[i] == 6) *room = (size_t)values[i];
  }
  return log;
}

static int compile(const char *ptx, char *log, size_t room) {
  static atomic_int files;
  int major = 0, minor = 0, capability = contexts[depth - 1]->capability;
  char target[16] = "", specific[16], path[4096], command[3 * sizeof path];
  if (sscanf(ptx, ".version %d.%d .target %15s", &major, &minor, target) != 3) return INVALID_IMAGE;
  if (10 * major + minor > PTX) return NEWER_PTX;
  snprintf(specific, sizeof specific, "sm_%da", capability);
  snprintf(path, sizeof path, FOLDER "/%d-%d.ptx", getpid(), files++);
  FILE *file = fopen(path, "we");
  fputs(ptx, file);
  fclose(file);
  snprintf(command, sizeof command, "'" PTXAS "' -O0 -arch sm_%d%s -o /dev/null '%s' 2>&1", capability, strcmp(target, specific) ? "" : "a", path);
  for (int waits = 0; files < TOGETHER; waits++) {
    if (waits == 2000) return INVALID_VALUE;
    usleep(10000);
  }
  LOG("compile sm_%d %d.%d %s\n", capability, major, minor, target);
  FILE *output = popen(command, "re");
  if (log) log[fread(log, 1, room - 1, output)] = 0;
  while (fgetc(output) != EOF) continue;
  int failed = pclose(output);
  unlink(path);
  return failed ? INVALID_PTX : 0;
}

static int load(function **module, const char *ptx, char *log, size_t room) {
  int status = depth == 0 ? INVALID_CONTEXT : compile(ptx, log, room);
  if (status != 0) return status;
  *module = malloc(sizeof **module);
  **module = (function){contexts[depth - 1], 48 << 10, strstr(ptx, "_sliced_kernel") != NULL};
  return 0;
}

// As in the real driver, modules are compiled one at a time, and libraries side by side.
int cuModuleLoadDataEx(function **module, const char *ptx, unsigned count, int *options, void **values) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  size_t room = 0;
  char *log = error_log(count, options, values, &room);
  pthread_mutex_lock(&lock);
  int status = load(module, ptx, log, room);
  pthread_mutex_unlock(&lock);
  return status;
}

int cuLibraryLoadData(function **library, const char *ptx) { return load(library, ptx, NULL, 0); }
int cuLibraryGetModule(function **module, function *library) { return *module = library, 0; }
int cuLibraryUnload(function *library) { return free(library), 0; }
int cuModuleLoadData(function **module, const char *ptx) { return cuModuleLoadDataEx(module, ptx, 0, NULL, NULL); }
int cuModuleUnload(function *module) { return free(module), 0; }
int cuModuleGetFunction(function **f, function *module) { return *f = module, 0; }
int cuFuncGetAttribute(int *value, int which) { return *value = which == 0 ? 1024 : 0, 0; }

int cuFuncSetAttribute(function *f, int which, int value) {
  if (which != 8) return 0;
  if (value > f->card->shared_bytes) return INVALID_VALUE;
  return f->shared_bytes = value, 0;
}

// Launches

int cuLaunchKernel(function *f, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned one, unsigned another, unsigned shared_bytes,
                   void *stream, int32_t **params) {
  if (x > INT32_MAX || y > 65535 || z > 65535 || !x || !y || !z || threads > 1024 || shared_bytes > f->shared_bytes) return INVALID_VALUE;
  if (f->sliced)
    LOG("launch %u %u %u from %d %d %d of %d %d %d\n", x, y, z, *params[0], *params[1], *params[2], *params[3], *params[4], *params[5]);
  else
    LOG("launch %u %u %u\n", x, y, z);
  return 0;
}

int cuLaunchKernelEx(unsigned *c, function *f, int32_t **params) { return cuLaunchKernel(f, c[0], c[1], c[2], c[3], 1, 1, c[6], NULL, params); }
