// Launches PTX through the NVIDIA driver, which is loaded at the first call. Code runs in a device's primary context,
// as that of the CUDA runtime and of PyTorch does.
#include <dlfcn.h>
#include <pthread.h>

#include "tilego_builtins.h"

#define DRIVER_FUNCTIONS(F)                                                                                                      \
  F(cuInit, unsigned)                                                                                                            \
  F(cuDriverGetVersion, int *)                                                                                                   \
  F(cuGetErrorString, int, const char **)                                                                                        \
  F(cuDeviceGet, int *, int)                                                                                                     \
  F(cuDeviceGetAttribute, int *, int, int)                                                                                       \
  F(cuDevicePrimaryCtxRetain, void **, int)                                                                                      \
  F(cuCtxPushCurrent_v2, void *)                                                                                                 \
  F(cuCtxPopCurrent_v2, void **)                                                                                                 \
  F(cuModuleLoadData, void **, const void *)                                                                                     \
  F(cuModuleUnload, void *)                                                                                                      \
  F(cuModuleGetFunction, void **, void *, const char *)                                                                          \
  F(cuFuncSetAttribute, void *, int, int)                                                                                        \
  F(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **)      \
  F(cuMemAllocAsync, uint64_t *, size_t, void *)                                                                                 \
  F(cuMemFreeAsync, uint64_t, void *)                                                                                            \
  F(cuMemsetD8Async, uint64_t, unsigned char, size_t, void *)                                                                    \
  F(cuMemcpyDtoHAsync_v2, void *, uint64_t, size_t, void *)                                                                      \
  F(cuStreamSynchronize, void *)                                                                                                 \
  F(cuTensorMapEncodeTiled, void *, int, uint32_t, void *, const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *, \
    int, int, int, int)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
DRIVER_FUNCTIONS(DECLARE)

enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MOST_SHARED_BYTES = 97, DYNAMIC_SHARED_BYTES = 8, PROMOTE_128 = 2 };
enum { MAX_GRID_YZ = 65535, SLICE_PARAMS = 6 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // held while a device is opened or code is loaded
static bool loaded;
static struct {
  void *context; // set last
  int capability, shared_bytes, version; // the last of PTX that its driver knows
} devices[TILEGO_MAX_DEVICES];

static int failed(int status, const char *kernel, const char *call, int result) {
  const char *reason = NULL;
  cuGetErrorString(result, &reason);
  return tilego_fail(status, "%s: %s: %s (%d)", kernel, call, reason ? reason : "unknown error", result);
}

// Calls the driver unless status holds a failure already.
#define TRY(status, failure, kernel, name, ...)                        \
  do {                                                                 \
    int result = status ? 0 : name(__VA_ARGS__);                       \
    if (result != 0) status = failed(failure, kernel, #name, result);  \
  } while (0)

static int load_driver(const char *kernel) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) return tilego_fail(TILEGO_UNAVAILABLE, "%s: no NVIDIA driver: %s", kernel, dlerror());
#define FIND(name, ...)                                       \
  if (!(name = (int (*)(__VA_ARGS__))dlsym(library, #name))) \
    return tilego_fail(TILEGO_UNAVAILABLE, "%s: the NVIDIA driver is older than CUDA 12, and lacks %s", kernel, #name);
  DRIVER_FUNCTIONS(FIND)
  loaded = true;
  return 0;
}

static int32_t ordinal_of(const tilego_context *context) { return context ? context->device : 0; }

// The last version of PTX that a version of CUDA knows. CUDA 12.6 brought none.
static int ptx_of(int major, int minor) { return 10 * (major - 4) + minor - (major == 12 && minor >= 6); }

int tilego_cuda_open(const char *kernel, const tilego_context *context) {
  int32_t ordinal = ordinal_of(context);
  if (ordinal < 0 || ordinal >= TILEGO_MAX_DEVICES) return tilego_fail(TILEGO_WRONG_VALUE, "%s: there is no device %d", kernel, (int)ordinal);
  if (__atomic_load_n(&devices[ordinal].context, __ATOMIC_ACQUIRE)) return 0;
  pthread_mutex_lock(&lock);
  int status = loaded ? 0 : load_driver(kernel), device = 0, major = 0, minor = 0, shared_bytes = 0, cuda = 0;
  void *primary = NULL;
  TRY(status, TILEGO_UNAVAILABLE, kernel, cuInit, 0);
  TRY(status, TILEGO_UNAVAILABLE, kernel, cuDeviceGet, &device, ordinal);
  TRY(status, TILEGO_UNAVAILABLE, kernel, cuDeviceGetAttribute, &major, CAPABILITY_MAJOR, device);
  TRY(status, TILEGO_UNAVAILABLE, kernel, cuDeviceGetAttribute, &minor, CAPABILITY_MINOR, device);
  TRY(status, TILEGO_UNAVAILABLE, kernel, cuDeviceGetAttribute, &shared_bytes, MOST_SHARED_BYTES, device);
  TRY(status, TILEGO_UNAVAILABLE, kernel, cuDriverGetVersion, &cuda);
  TRY(status, TILEGO_UNAVAILABLE, kernel, cuDevicePrimaryCtxRetain, &primary, device);
  if (status == 0 && !devices[ordinal].context) {
    devices[ordinal].capability = 10 * major + minor;
    devices[ordinal].shared_bytes = shared_bytes;
    devices[ordinal].version = ptx_of(cuda / 1000, cuda % 1000 / 10);
    __atomic_store_n(&devices[ordinal].context, primary, __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&lock);
  return status;
}

bool tilego_cuda_runs(const tilego_context *context, const tilego_code *code) {
  int32_t ordinal = ordinal_of(context);
  int capability = devices[ordinal].capability;
  if (code->shared_bytes > devices[ordinal].shared_bytes || code->version > devices[ordinal].version) return false;
  return capability == code->capability || (capability > code->capability && !code->exactly);
}

static int load_code(tilego_code *code, void **cached) {
  int status = 0;
  void *module = NULL, *function = NULL;
  pthread_mutex_lock(&lock);
  if (!*cached) {
    TRY(status, TILEGO_UNAVAILABLE, code->kernel, cuModuleLoadData, &module, code->ptx);
    TRY(status, TILEGO_UNAVAILABLE, code->kernel, cuModuleGetFunction, &function, module, code->entry);
    TRY(status, TILEGO_UNAVAILABLE, code->kernel, cuFuncSetAttribute, function, DYNAMIC_SHARED_BYTES, code->shared_bytes);
    if (status == 0)
      __atomic_store_n(cached, function, __ATOMIC_RELEASE);
    else if (module)
      cuModuleUnload(module);
  }
  pthread_mutex_unlock(&lock);
  return status;
}

typedef struct {
  _Alignas(128) char bytes[128];
} tensor_map;

static uint64_t resolve(tilego_quantity q, void **args) { return (uint64_t)q.scale * (q.param < 0 ? 1 : *(const uint64_t *)args[q.param]); }

static int encode_map(tensor_map *into, const tilego_code *code, const tilego_map *m, void **args) {
  static const uint32_t steps[5] = {1, 1, 1, 1, 1};
  uint64_t sizes[5] = {0}, strides[4] = {0};
  for (int axis = 0; axis < m->rank; axis++) sizes[axis] = resolve(m->sizes[axis], args);
  for (int axis = 0; axis + 1 < m->rank; axis++) strides[axis] = resolve(m->strides[axis], args) * (uint64_t)m->element_bytes;
  int status = 0, type = m->element_bytes / 2, swizzle = m->swizzle_bytes == 128 ? 3 : m->swizzle_bytes / 32;
  void *base = (void *)(uintptr_t) * (const uint64_t *)args[m->base];
  TRY(status, TILEGO_WRONG_VALUE, code->kernel, cuTensorMapEncodeTiled, into, type, (uint32_t)m->rank, base, sizes, strides, m->box, steps, 0,
      swizzle, PROMOTE_128, 0);
  return status;
}

static int32_t least(int64_t a, int64_t b) { return (int32_t)(a < b ? a : b); }

// A grid that is too large for the driver takes several launches, in the order of its programs. The first parameters say
// where each lies in the whole.
static int launch_slices(tilego_code *code, void *function, void *stream, const int32_t grid[3], void **params) {
  int32_t place[SLICE_PARAMS] = {0, 0, 0, grid[0], grid[1], grid[2]};
  for (int i = 0; i < SLICE_PARAMS; i++) params[i] = &place[i];
  int status = 0, depth = grid[1] > MAX_GRID_YZ ? 1 : MAX_GRID_YZ;
  for (int64_t z = 0; z < grid[2] && status == 0; z += depth) {
    for (int64_t y = 0; y < grid[1] && status == 0; y += MAX_GRID_YZ) {
      place[1] = (int32_t)y;
      place[2] = (int32_t)z;
      TRY(status, TILEGO_FAILED, code->kernel, cuLaunchKernel, function, (unsigned)grid[0], (unsigned)least(grid[1] - y, MAX_GRID_YZ),
          (unsigned)least(grid[2] - z, depth), (unsigned)code->threads, 1, 1, (unsigned)code->shared_bytes, stream, params, NULL);
    }
  }
  return status;
}

// A kernel with assertions gets a log on the device, and is waited for.
static int launch(tilego_code *code, void *function, void *stream, const int32_t grid[3], void **args, void *log) {
  void *params[SLICE_PARAMS + code->params + 1 + code->map_count];
  tensor_map maps[code->map_count + 1];
  uint64_t device_log = 0;
  int status = 0, count = SLICE_PARAMS;
  for (int i = 0; i < code->params; i++) params[count++] = args[i];
  if (log) {
    params[count++] = &device_log;
    TRY(status, TILEGO_UNAVAILABLE, code->kernel, cuMemAllocAsync, &device_log, TILEGO_LOG_BYTES, stream);
    TRY(status, TILEGO_FAILED, code->kernel, cuMemsetD8Async, device_log, 0, TILEGO_LOG_BYTES, stream);
  }
  for (int i = 0; i < code->map_count && status == 0; i++) status = encode_map(params[count++] = &maps[i], code, &code->maps[i], args);
  if (status == 0) status = launch_slices(code, function, stream, grid, params);
  if (device_log) {
    TRY(status, TILEGO_FAILED, code->kernel, cuMemcpyDtoHAsync_v2, log, device_log, TILEGO_LOG_BYTES, stream);
    cuMemFreeAsync(device_log, stream);
    TRY(status, TILEGO_FAILED, code->kernel, cuStreamSynchronize, stream);
  }
  return status;
}

int tilego_cuda_launch(const tilego_context *context, tilego_code *code, int64_t x, int64_t y, int64_t z, void **args, void *log) {
  if (x == 0 || y == 0 || z == 0) return 0;
  if (code->cluster > 1 && x > INT32_MAX / code->cluster)
    return tilego_fail(TILEGO_WRONG_VALUE, "%s: a grid of %d programs of %d cores each is too large", code->kernel, (int)x, code->cluster);
  if (code->cluster > 1) x *= code->cluster;
  int status = 0;
  void *primary = devices[ordinal_of(context)].context, **function = &code->functions[ordinal_of(context)];
  TRY(status, TILEGO_FAILED, code->kernel, cuCtxPushCurrent_v2, primary);
  if (status != 0) return status;
  if (!__atomic_load_n(function, __ATOMIC_ACQUIRE)) status = load_code(code, function);
  if (status == 0) status = launch(code, *function, context ? context->stream : NULL, (int32_t[]){(int32_t)x, (int32_t)y, (int32_t)z}, args, log);
  cuCtxPopCurrent_v2(&primary);
  return status;
}
