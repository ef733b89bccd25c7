// What all kernels that tilego exports have in common. Every function may be called from many threads at once.
#ifndef TILEGO_H
#define TILEGO_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// What a kernel's functions return. After any of the first three failures, no program has run.
enum {
  TILEGO_OK = 0,
  TILEGO_WRONG_TYPE,   // the count of arguments, a tag, an element type or a rank
  TILEGO_WRONG_VALUE,  // a device, an address, a size, a number or the grid
  TILEGO_UNAVAILABLE,  // there is no memory, no driver, or no processor that runs the code
  TILEGO_FAILED,       // an assertion in the kernel, or a call of the driver
};

// Returns the message of this thread's latest failure.
const char *tilego_error(void);

// Where a kernel runs. A null pointer stands for all zeros.
typedef struct tilego_context {
  void *stream;    // NVIDIA: a CUstream of the device's primary context
  int32_t device;  // NVIDIA: the device's ordinal
  int32_t threads; // CPU: the most threads to use, or 0 for one on each core

  // CPU: if set, it takes the place of the built-in threads. It must call task(state, i) for each i below count,
  // in any order or all at once, and return when those calls have.
  void (*parallel_for)(void *user, int32_t count, void (*task)(void *state, int32_t i), void *state);
  void *user;
} tilego_context;

// The numbers and layouts below are those of DLPack and tvm-ffi, whose pointers can be cast to these types.

enum { TILEGO_CPU = 1, TILEGO_CUDA = 2, TILEGO_CUDA_HOST = 3, TILEGO_CUDA_MANAGED = 13 };

enum {
  TILEGO_INT = 0,
  TILEGO_UINT = 1,
  TILEGO_FLOAT = 2,
  TILEGO_BFLOAT = 4,
  TILEGO_BOOL = 6,
  TILEGO_F8E4M3 = 10,
  TILEGO_F8E5M2 = 12,
};

// A DLDataType.
typedef struct tilego_dtype {
  uint8_t code, bits;
  uint16_t lanes; // always 1
} tilego_dtype;

// A DLTensor.
typedef struct tilego_tensor {
  void *data;
  int32_t device_type, device_id;
  int32_t rank;
  tilego_dtype dtype;
  const int64_t *shape;
  const int64_t *strides; // in elements, or null for row-major order
  uint64_t byte_offset;
} tilego_tensor;

enum { TILEGO_TAG_INT = 1, TILEGO_TAG_BOOL = 2, TILEGO_TAG_FLOAT = 3, TILEGO_TAG_TENSOR = 7, TILEGO_TAG_FFI_TENSOR = 70 };

// A TVMFFIAny: one argument of a packed call.
typedef struct tilego_value {
  int32_t tag;
  uint32_t zero;
  union {
    int64_t integer; // or a truth value
    double real;
    const tilego_tensor *tensor;
    const void *object; // a tensor of tvm-ffi
  } as;
} tilego_value;

static inline tilego_value tilego_int(int64_t n) {
  tilego_value v = {TILEGO_TAG_INT, 0, {n}};
  return v;
}

static inline tilego_value tilego_bool(bool b) {
  tilego_value v = {TILEGO_TAG_BOOL, 0, {b}};
  return v;
}

static inline tilego_value tilego_float(double x) {
  tilego_value v = {TILEGO_TAG_FLOAT, 0, {0}};
  v.as.real = x;
  return v;
}

static inline tilego_value tilego_ref(const tilego_tensor *t) {
  tilego_value v = {TILEGO_TAG_TENSOR, 0, {0}};
  v.as.tensor = t;
  return v;
}

#ifdef __cplusplus
}
#endif
#endif
