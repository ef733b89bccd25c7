// The checks on arguments, and the bridge to tvm-ffi.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "tilego_builtins.h"

// It is not static, so that libraries which are linked into one program share it, as they share tilego_error.
_Thread_local char tilego_message[2048];

const char *tilego_error(void) { return tilego_message; }

int tilego_fail(int status, const char *format, ...) {
  va_list args;
  va_start(args, format);
  vsnprintf(tilego_message, sizeof tilego_message, format, args);
  va_end(args);
  return status;
}

typedef struct {
  char text[48];
} name;

static name elem_name(tilego_dtype type) {
  static const char *const stems[] = {[TILEGO_INT] = "int", [TILEGO_UINT] = "uint", [TILEGO_FLOAT] = "float"};
  static const struct {
    uint8_t code, bits;
    name name;
  } own[] = {
      {TILEGO_FLOAT, 16, {"F16"}},    {TILEGO_BFLOAT, 16, {"BF16"}},  {TILEGO_BOOL, 8, {"bool"}},
      {TILEGO_F8E4M3, 8, {"F8E4M3"}}, {TILEGO_F8E5M2, 8, {"F8E5M2"}},
  };
  for (size_t i = 0; i < sizeof own / sizeof *own; i++)
    if (type.code == own[i].code && type.bits == own[i].bits && type.lanes == 1) return own[i].name;
  name n;
  if (type.code <= TILEGO_FLOAT && type.lanes == 1)
    snprintf(n.text, sizeof n.text, "%s%d", stems[type.code], type.bits);
  else
    snprintf(n.text, sizeof n.text, "DLPack type (%d, %d, %d)", type.code, type.bits, type.lanes);
  return n;
}

static name device_name(int64_t type, int32_t id) {
  name n = {"cpu"};
  if (type == TILEGO_CUDA)
    snprintf(n.text, sizeof n.text, "cuda:%" PRId32, id);
  else if (type != TILEGO_CPU)
    snprintf(n.text, sizeof n.text, "DLPack device %" PRId64, type);
  return n;
}

static bool is_number(tilego_value v) { return v.tag == TILEGO_TAG_INT || v.tag == TILEGO_TAG_BOOL || v.tag == TILEGO_TAG_FLOAT; }

static bool is_integer(tilego_dtype type) { return type.code == TILEGO_INT || type.code == TILEGO_UINT; }

const tilego_tensor *tilego_tensor_of(tilego_value v) {
  enum { object_header_bytes = 24 };
  if (v.tag == TILEGO_TAG_FFI_TENSOR && v.as.object) return (const tilego_tensor *)((const char *)v.as.object + object_header_bytes);
  return v.tag == TILEGO_TAG_TENSOR ? v.as.tensor : NULL;
}

static int wrong_tag(const char *what, tilego_value v, const char *remedy) {
  if (is_number(v) || tilego_tensor_of(v)) return tilego_fail(TILEGO_WRONG_TYPE, "%s: got a %s%s", what, is_number(v) ? "number" : "tensor", remedy);
  if (v.tag == 0 || v.tag == TILEGO_TAG_TENSOR) return tilego_fail(TILEGO_WRONG_TYPE, "%s: got null%s", what, remedy);
  return tilego_fail(TILEGO_WRONG_TYPE, "%s: got a value with tag %" PRId32 "%s", what, v.tag, remedy);
}

int tilego_check_count(const char *kernel, const tilego_value *args, int64_t count, int64_t want, const char *names) {
  if (!args) count = 0;
  if (count == want) return 0;
  return tilego_fail(TILEGO_WRONG_TYPE, "%s: got %" PRId64 " arguments, want %" PRId64 " (%s)", kernel, count, want, names);
}

int tilego_check_number(const char *what, tilego_value v, const char *remedy) { return is_number(v) ? 0 : wrong_tag(what, v, remedy); }

int tilego_check_fits(const char *what, tilego_value v, tilego_dtype type, bool signless) {
  if ((v.tag == TILEGO_TAG_BOOL) != (type.code == TILEGO_BOOL) || (v.tag == TILEGO_TAG_FLOAT && is_integer(type))) {
    const char *got = v.tag == TILEGO_TAG_BOOL ? "bool" : v.tag == TILEGO_TAG_FLOAT ? "float64" : "int64";
    return tilego_fail(TILEGO_WRONG_TYPE, "%s: got %s, want %s", what, got, elem_name(type).text);
  }
  if (!is_integer(type)) return type.code == TILEGO_BOOL ? 0 : tilego_check_real(what, tilego_real(v), type);
  int64_t n = v.as.integer, above_sign = n >> (type.bits - 1);
  bool as_signed = above_sign == 0 || above_sign == -1, as_unsigned = above_sign == 0 || above_sign == 1;
  if (signless ? as_signed || as_unsigned : type.code == TILEGO_INT ? as_signed : as_unsigned) return 0;
  return tilego_fail(TILEGO_WRONG_VALUE, "%s: %" PRId64 " does not fit in %s", what, n, elem_name(type).text);
}

int tilego_check_tensor(const char *what, tilego_value v, const char *remedy) { return tilego_tensor_of(v) ? 0 : wrong_tag(what, v, remedy); }

int tilego_check_device(const char *what, const tilego_tensor *t, int64_t type, const tilego_context *context) {
  int32_t id = context ? context->device : 0;
  if (t->device_type == TILEGO_CUDA_HOST || t->device_type == TILEGO_CUDA_MANAGED) return 0; // both sides reach these
  if (t->device_type == type && (type == TILEGO_CPU || t->device_id == id)) return 0;
  return tilego_fail(TILEGO_WRONG_VALUE, "%s: got a tensor on %s, want one on %s", what, device_name(t->device_type, t->device_id).text,
                     device_name(type, id).text);
}

bool tilego_has_elem(const tilego_tensor *t, tilego_dtype type, bool signless) {
  bool same = t->dtype.code == type.code || (signless && is_integer(t->dtype) && is_integer(type));
  return same && t->dtype.bits == type.bits && t->dtype.lanes == 1;
}

int tilego_wrong_elem(const char *what, const tilego_tensor *t, const char *remedy) {
  return tilego_fail(TILEGO_WRONG_TYPE, "%s: got a tensor of %s%s", what, elem_name(t->dtype).text, remedy);
}

int tilego_check_elem(const char *what, const tilego_tensor *t, tilego_dtype type, bool signless, const char *remedy) {
  return tilego_has_elem(t, type, signless) ? 0 : tilego_wrong_elem(what, t, remedy);
}

int tilego_check_rank(const char *what, const tilego_tensor *t, int64_t rank, const char *remedy) {
  return t->rank == rank ? 0 : tilego_fail(TILEGO_WRONG_TYPE, "%s: got a tensor of rank %" PRId32 "%s", what, t->rank, remedy);
}

int tilego_check_aligned(const char *what, const void *data, int64_t bytes, const char *remedy) {
  if (tilego_divides(bytes, (uintptr_t)data)) return 0;
  return tilego_fail(TILEGO_WRONG_VALUE, "%s: address %#" PRIxPTR "%s", what, (uintptr_t)data, remedy);
}

int tilego_check_pointer(const char *what, const void *data, int64_t count) {
  return data || count <= 0 ? 0 : tilego_fail(TILEGO_WRONG_VALUE, "%s: the data is null", what);
}

int tilego_check_shape(const char *what, const void *data, int64_t rank, const int64_t *shape) {
  if (!shape) return tilego_fail(TILEGO_WRONG_VALUE, "%s: the shape is null", what);
  bool filled = true;
  for (int64_t axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0) return tilego_fail(TILEGO_WRONG_VALUE, "%s: the size of axis %" PRId64 " is %" PRId64, what, axis, shape[axis]);
    filled = filled && shape[axis] > 0;
  }
  return tilego_check_pointer(what, data, filled);
}

int tilego_check_range(const char *what, int64_t n, int64_t min, int64_t max) {
  if (tilego_within(n, min, max)) return 0;
  return tilego_fail(TILEGO_WRONG_VALUE, "%s is %" PRId64 ", and the kernel takes only %" PRId64 " to %" PRId64, what, n, min, max);
}

int tilego_check_grid(const char *kernel, int64_t x, int64_t y, int64_t z) {
  if ((uint64_t)(x | y | z) <= INT32_MAX && (double)x * (double)y * (double)z < 0x1p62) return 0;
  return tilego_fail(TILEGO_WRONG_VALUE, "%s: grid [%" PRId64 " %" PRId64 " %" PRId64 "]: an axis takes 0 to %d programs, and a launch fewer than 2^62",
                     kernel, x, y, z, INT32_MAX);
}

int tilego_check_guard(const char *kernel, tilego_guard *guard, void **args) {
  const char *message = guard(args);
  return message ? tilego_fail(TILEGO_FAILED, "%s: %s", kernel, message) : 0;
}

int tilego_check_log(const tilego_code *code, const void *log) {
  const uint64_t *failure = (const uint64_t *)log; // the assertion's number from 1, and the program
  if (!failure[0]) return 0;
  const char *const *assertion = code->assertions;
  for (uint64_t n = 1; n < failure[0] && assertion[1]; n++) assertion++;
  return tilego_fail(TILEGO_FAILED, "%s: program (%" PRIu64 ", %" PRIu64 ", %" PRIu64 "): %s", code->kernel, failure[1], failure[2], failure[3], *assertion);
}

int tilego_wrong_constant(const char *what, int64_t n, const char *remedy) {
  return tilego_fail(TILEGO_WRONG_VALUE, "%s: got %" PRId64 "%s", what, n, remedy);
}

int tilego_wrong_target(const char *kernel, const char *targets) {
  return tilego_fail(TILEGO_UNAVAILABLE, "%s: this device cannot run code for %s", kernel, targets);
}

tilego_span tilego_reach(const void *data, int64_t bytes, int64_t rank, const int64_t *shape, const int64_t *strides) {
  tilego_span span = {(uintptr_t)data, (uintptr_t)data + (uintptr_t)bytes};
  for (int64_t axis = 0; axis < rank; axis++) {
    if (shape[axis] <= 0) return (tilego_span){0, 0};
    int64_t stride = tilego_stride(rank, shape, strides, axis);
    *(stride < 0 ? &span.start : &span.end) += (uintptr_t)(shape[axis] - 1) * (uintptr_t)stride * (uintptr_t)bytes;
  }
  return span;
}

tilego_span tilego_reach_count(const void *data, int64_t bytes, int64_t count) {
  // Kernels compare addresses as signed numbers.
  return count < 0 ? (tilego_span){0, INTPTR_MAX} : tilego_reach(data, bytes, 1, &count, NULL);
}

int64_t tilego_count(const tilego_tensor *t) {
  if (t->rank > 0 && !t->shape) return -1;
  tilego_span span = tilego_reach(NULL, 1, t->rank, t->shape, t->strides);
  return span.start == 0 ? (int64_t)span.end : -1;
}

// A count cannot describe memory before the data, and without one no access would be checked.
int tilego_check_bounded(const char *what, const tilego_tensor *t) {
  if (t->rank > 0 && !t->shape) return tilego_fail(TILEGO_WRONG_VALUE, "%s: the shape is null", what);
  if (tilego_count(t) >= 0) return 0;
  return tilego_fail(TILEGO_WRONG_VALUE, "%s: a pointer with a negative stride cannot be checked; pass a copy, or export with --unchecked", what);
}

// Two tensors overlap if a sum of terms can lie from low to high. Each term is step·x, for any whole x from 0 to most.
typedef struct {
  struct {
    int64_t step, most;
  } terms[2 * TILEGO_MAX_RANK]; // the largest step first
  int count, steps;
  int64_t low, high;
  bool absurd; // a term is larger than any memory
} equation;

static void add_term(equation *e, int64_t stride, int64_t bytes, int64_t most) {
  int64_t step, far;
  if (stride == 0 || most == 0) return;
  if (__builtin_mul_overflow(stride, bytes, &step) || __builtin_mul_overflow(step, most, &far) || !tilego_within(far, -(INT64_C(1) << 56), INT64_C(1) << 56)) {
    e->absurd = true;
    return;
  }
  if (step < 0) step = -step, e->low -= far, e->high -= far; // count from the other end
  int at = 0;
  while (at < e->count && e->terms[at].step > step) at++;
  if (at == e->count || e->terms[at].step != step) {
    memmove(e->terms + at + 1, e->terms + at, (size_t)(e->count++ - at) * sizeof *e->terms);
    e->terms[at].step = step, e->terms[at].most = 0;
  }
  e->terms[at].most += most;
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

// Tries each value of a term that leaves the later ones a sum within their reach. A search that takes too long says yes.
static bool solvable(equation *e, int first, int64_t low, int64_t high) {
  int64_t reach = 0;
  for (int i = first; i < e->count; i++) reach += e->terms[i].step * e->terms[i].most;
  low = low < 0 ? 0 : low, high = high > reach ? reach : high;
  if (low > high || first == e->count) return low <= high;
  int64_t divisor = 0, others = reach;
  for (int i = first; i < e->count; i++) {
    divisor = common_divisor(divisor, e->terms[i].step), others -= e->terms[i].step * e->terms[i].most;
    if (high / divisor * divisor + others < low) return false;
  }
  int64_t step = e->terms[first].step, most = e->terms[first].most, rest = reach - step * most;
  for (int64_t x = low > rest ? (low - rest + step - 1) / step : 0; x <= high / step && x <= most; x++) {
    if (++e->steps > 1 << 16 || solvable(e, first + 1, low - x * step, high - x * step)) return true;
  }
  return false;
}

static int64_t stride_of(tilego_layout a, int64_t axis) { return tilego_stride(a.rank, a.shape, a.strides, axis); }

static tilego_span span_of(tilego_layout a) { return tilego_reach(a.data, a.bytes, a.rank, a.shape, a.strides); }

// Two indices first differ along some axis, by at least one step, and may differ either way along the later ones.
int tilego_check_distinct(const char *message, tilego_layout a) {
  tilego_span span = span_of(a);
  for (int64_t axis = 0; axis < a.rank && span.start != span.end; axis++) {
    if (a.shape[axis] < 2) continue;
    equation e = {.count = 0};
    add_term(&e, stride_of(a, axis), 1, a.shape[axis] - 1);
    if (e.count == 0) return tilego_fail(TILEGO_FAILED, "%s", message);
    e.low = e.high = -e.terms[0].step, e.terms[0].most--;
    for (int64_t later = axis + 1; later < a.rank; later++) {
      add_term(&e, stride_of(a, later), 1, a.shape[later] - 1);
      add_term(&e, stride_of(a, later), -1, a.shape[later] - 1);
    }
    if (e.absurd || solvable(&e, 0, e.low, e.high)) return tilego_fail(TILEGO_FAILED, "%s", message);
  }
  return 0;
}

int tilego_check_apart(const char *message, tilego_layout a, tilego_layout b) {
  if (tilego_apart(span_of(a), span_of(b))) return 0;
  int64_t distance = (int64_t)((uintptr_t)b.data - (uintptr_t)a.data);
  equation e = {.low = distance - a.bytes + 1, .high = distance + b.bytes - 1};
  for (int64_t axis = 0; axis < a.rank; axis++) add_term(&e, stride_of(a, axis), a.bytes, a.shape[axis] - 1);
  for (int64_t axis = 0; axis < b.rank; axis++) add_term(&e, stride_of(b, axis), -b.bytes, b.shape[axis] - 1);
  return e.absurd || solvable(&e, 0, e.low, e.high) ? tilego_fail(TILEGO_FAILED, "%s", message) : 0;
}

int tilego_check_in_place(const char *message, tilego_layout a, tilego_layout b) {
  bool same = a.data == b.data && a.bytes == b.bytes && a.rank == b.rank;
  for (int64_t axis = 0; same && axis < a.rank; axis++) {
    same = a.shape[axis] == b.shape[axis] && (a.shape[axis] < 2 || stride_of(a, axis) == stride_of(b, axis));
  }
  return same ? 0 : tilego_check_apart(message, a, b);
}

// Rounds to the nearest, and ties to even. It reports whether the type has room for the result.
static bool round_to(tilego_dtype type, double x, uint64_t *bits) {
  uint64_t wide;
  memcpy(&wide, &x, sizeof wide);
  *bits = wide;
  if (type.bits == 64) return true;
  int mantissa = type.code == TILEGO_F8E4M3 ? 3 : type.code == TILEGO_F8E5M2 ? 2 : type.code == TILEGO_BFLOAT ? 7 : type.bits == 16 ? 10 : 23;
  uint64_t sign = wide >> 63 << (type.bits - 1), ones = (UINT64_C(1) << (type.bits - 1)) - 1, infinity = ones >> mantissa << mantissa;
  *bits = sign | (isnan(x) ? ones : isinf(x) ? infinity : 0);
  if (!isfinite(x)) return isnan(x) || type.bits > 8;

  int exponent = (int)(wide >> 52 & 0x7ff) - 1023 + (int)(ones >> (mantissa + 1));
  int dropped = 52 - mantissa + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 63) return true;
  uint64_t digits = (wide & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
  digits += (UINT64_C(1) << (dropped - 1)) - 1 + (digits >> dropped & 1);
  uint64_t magnitude = ((uint64_t)(exponent < 1 ? 0 : exponent - 1) << mantissa) + (digits >> dropped);
  *bits = sign | magnitude;
  return magnitude < (type.code == TILEGO_F8E4M3 ? ones : infinity);
}

int tilego_check_real(const char *what, double x, tilego_dtype type) {
  uint64_t bits;
  if (round_to(type, x, &bits)) return 0;
  if (isinf(x)) return tilego_fail(TILEGO_WRONG_VALUE, "%s: %cInf does not fit in %s", what, x < 0 ? '-' : '+', elem_name(type).text);
  return tilego_fail(TILEGO_WRONG_VALUE, "%s: %g does not fit in %s", what, x, elem_name(type).text);
}

uint64_t tilego_float_bits(double x, tilego_dtype type) {
  uint64_t bits;
  round_to(type, x, &bits);
  return bits;
}

// Finds a function of tvm-ffi in the process, so that the library need not be linked with it.
static void *find_once(void **cache, const char *symbol) {
  void *found = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
  if (!found && (found = dlsym(RTLD_DEFAULT, symbol))) __atomic_store_n(cache, found, __ATOMIC_RELEASE);
  return found;
}

int tilego_call_from_ffi(tilego_packed *packed, const tilego_value *args, int32_t count) {
  static void *stream_symbol, *raise_symbol;
  tilego_context context = {0};
  for (int32_t i = 0; args && i < count; i++) {
    const tilego_tensor *t = tilego_tensor_of(args[i]);
    if (!t || t->device_type != TILEGO_CUDA) continue;
    void *(*stream_of)(int32_t, int32_t) = (void *(*)(int32_t, int32_t))find_once(&stream_symbol, "TVMFFIEnvGetStream");
    context.device = t->device_id;
    context.stream = stream_of ? stream_of(TILEGO_CUDA, t->device_id) : NULL;
    break;
  }
  int status = packed(&context, args, count);
  if (status == TILEGO_OK) return 0;
  void (*set_raised)(const char *, const char *) = (void (*)(const char *, const char *))find_once(&raise_symbol, "TVMFFIErrorSetRaisedFromCStr");
  if (set_raised) set_raised(status == TILEGO_WRONG_TYPE ? "TypeError" : status == TILEGO_WRONG_VALUE ? "ValueError" : "RuntimeError", tilego_message);
  return -1;
}
