// What the generated sources call. Programs include only a kernel's own header.
#ifndef TILEGO_BUILTINS_H
#define TILEGO_BUILTINS_H

#include <stddef.h>
#include <string.h>

#include "tilego.h"

#pragma GCC visibility push(hidden)

// These bracket the bytes of machine code in an asm statement.
#ifdef __APPLE__
#define TILEGO_BEGIN_CODE(name) ".text\n.balign 64\n.private_extern " name "\n" name ":\n"
#define TILEGO_END_CODE ""
#else
#define TILEGO_BEGIN_CODE(name) ".pushsection .text\n.balign 64\n.globl " name "\n.hidden " name "\n.type " name ", %function\n" name ":\n"
#define TILEGO_END_CODE ".popsection\n"
#endif

// A number known at launch: scale, times the signed argument numbered param unless that is negative.
typedef struct {
  int param;
  int64_t scale;
} tilego_quantity;

// How to describe a tensor to the GPU's unit for bulk copies. Axis 0 is the contiguous one.
typedef struct {
  int base, element_bytes, rank, swizzle_bytes;
  tilego_quantity sizes[5], strides[4];
  uint32_t box[5];
} tilego_map;

enum { TILEGO_MAX_DEVICES = 64, TILEGO_LOG_BYTES = 512, TILEGO_MAX_RANK = 24 };

// What a processor may have. The first is AVX2 with FMA and BMI2, or NEON.
enum {
  TILEGO_VECTORS = 1,
  TILEGO_AVX512 = 2,
  TILEGO_AVX_VNNI = 4,
  TILEGO_AVX512_VNNI = 8,
  TILEGO_AVX512_BF16 = 16,
  TILEGO_AMX = 32,
  TILEGO_DOTPROD = 64,
  TILEGO_I8MM = 128,
  TILEGO_BF16 = 256,
};

// One compiled variant of a kernel.
typedef struct {
  const char *kernel, *target;
  int params;                    // without the log
  const char *const *assertions; // by number, or null if it writes no log

  void (*run)(uint64_t *call);
  size_t scratch_bytes;
  int needs; // of the processor

  const char *ptx, *entry;
  int capability; // the least, such as 80
  bool exactly;   // later cards do not run it
  int version;    // of PTX, such as 84
  int threads, shared_bytes, cluster, map_count;
  const tilego_map *maps;
  void *functions[TILEGO_MAX_DEVICES]; // loaded at first use
} tilego_code;

// The addresses from start up to end.
typedef struct {
  uintptr_t start, end;
} tilego_span;

// Where a tensor's elements are.
typedef struct {
  const void *data;
  int64_t bytes, rank;
  const int64_t *shape, *strides;
} tilego_layout;

// Takes the addresses of words: the arguments, the grid, and the start and end of each buffer. Returns the message of the
// first assertion about them that fails, or null.
typedef const char *tilego_guard(void **args);

// In all that follows, what is the start of a message, such as "Softmax: argument in", and remedy is its end.

int tilego_fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

int tilego_check_count(const char *kernel, const tilego_value *args, int64_t count, int64_t want, const char *names);
int tilego_check_number(const char *what, tilego_value v, const char *remedy);
int tilego_check_fits(const char *what, tilego_value v, tilego_dtype type, bool signless);
int tilego_check_real(const char *what, double x, tilego_dtype type);
int tilego_check_tensor(const char *what, tilego_value v, const char *remedy);
int tilego_check_device(const char *what, const tilego_tensor *t, int64_t type, const tilego_context *context);
int tilego_check_elem(const char *what, const tilego_tensor *t, tilego_dtype type, bool signless, const char *remedy);
int tilego_check_rank(const char *what, const tilego_tensor *t, int64_t rank, const char *remedy);
int tilego_check_bounded(const char *what, const tilego_tensor *t);
int tilego_check_aligned(const char *what, const void *data, int64_t bytes, const char *remedy);
int tilego_check_shape(const char *what, const void *data, int64_t rank, const int64_t *shape);
int tilego_check_pointer(const char *what, const void *data, int64_t count);
int tilego_check_range(const char *what, int64_t n, int64_t min, int64_t max);
int tilego_check_grid(const char *kernel, int64_t x, int64_t y, int64_t z);
int tilego_check_guard(const char *kernel, tilego_guard *guard, void **args);
int tilego_check_distinct(const char *message, tilego_layout a);
int tilego_check_apart(const char *message, tilego_layout a, tilego_layout b);
int tilego_check_in_place(const char *message, tilego_layout a, tilego_layout b);
int tilego_check_log(const tilego_code *code, const void *log);
int tilego_wrong_elem(const char *what, const tilego_tensor *t, const char *remedy);
int tilego_wrong_constant(const char *what, int64_t n, const char *remedy);
int tilego_wrong_target(const char *kernel, const char *targets);

const tilego_tensor *tilego_tensor_of(tilego_value v);
bool tilego_has_elem(const tilego_tensor *t, tilego_dtype type, bool signless);
int64_t tilego_count(const tilego_tensor *t);
tilego_span tilego_reach(const void *data, int64_t bytes, int64_t rank, const int64_t *shape, const int64_t *strides);
tilego_span tilego_reach_count(const void *data, int64_t bytes, int64_t count);
uint64_t tilego_float_bits(double x, tilego_dtype type);

typedef int tilego_packed(const tilego_context *context, const tilego_value *args, int32_t count);
int tilego_call_from_ffi(tilego_packed *packed, const tilego_value *args, int32_t count);

// A launch takes a checked grid, the addresses of the arguments' words, and zeroed room for the log if it needs one.
int tilego_cpu_open(const char *kernel, const tilego_context *context);
bool tilego_cpu_runs(const tilego_context *context, const tilego_code *code);
int tilego_cpu_launch(const tilego_context *context, tilego_code *code, int64_t x, int64_t y, int64_t z, void **args, void *log);
int tilego_cuda_open(const char *kernel, const tilego_context *context);
bool tilego_cuda_runs(const tilego_context *context, const tilego_code *code);
int tilego_cuda_launch(const tilego_context *context, tilego_code *code, int64_t x, int64_t y, int64_t z, void **args, void *log);

#pragma GCC visibility pop

static inline void *tilego_data(const tilego_tensor *t) { return (void *)((uintptr_t)t->data + t->byte_offset); }

static inline double tilego_real(tilego_value v) { return v.tag == TILEGO_TAG_FLOAT ? v.as.real : (double)v.as.integer; }

static inline int64_t tilego_stride(int64_t rank, const int64_t *shape, const int64_t *strides, int64_t axis) {
  if (strides) return strides[axis];
  uint64_t stride = 1;
  while (++axis < rank) stride *= (uint64_t)shape[axis];
  return (int64_t)stride;
}

static inline tilego_layout tilego_layout_of(const void *data, int64_t bytes, int64_t rank, const int64_t *shape, const int64_t *strides) {
  return (tilego_layout){data, bytes, rank, shape, strides};
}

static inline bool tilego_within(int64_t n, int64_t min, int64_t max) { return min <= n && n <= max; }

static inline bool tilego_divides(int64_t power_of_two, uint64_t n) { return (n & (uint64_t)(power_of_two - 1)) == 0; }

static inline bool tilego_apart(tilego_span a, tilego_span b) { return a.end <= b.start || b.end <= a.start; }

static inline uint64_t tilego_start(tilego_span span) { return span.start; }

static inline uint64_t tilego_end(tilego_span span) { return span.end; }

static inline bool tilego_passes(tilego_guard *guard, void **args) { return !guard(args); }

// These read the low bits of a word.
static inline uint64_t tilego_wrap(uint64_t word, int bits) { return word << (64 - bits) >> (64 - bits); }

static inline int64_t tilego_signed(uint64_t word, int bits) { return (int64_t)(word << (64 - bits)) >> (64 - bits); }

static inline double tilego_float_of(uint64_t word, int bits) {
  union {
    uint64_t word;
    float narrow;
    double wide;
  } as = {word};
  return bits == 32 ? as.narrow : as.wide;
}

// Returns product·⌈n/d⌉. What no grid can be stays so: it is negative or too large.
static inline int64_t tilego_times_quotient(int64_t product, int64_t n, int64_t d) {
  if (product < 0 || n < 0 || d <= 0) return -1;
  return __builtin_mul_overflow(product, n / d + (n % d != 0), &product) ? INT64_MAX : product;
}

#endif
