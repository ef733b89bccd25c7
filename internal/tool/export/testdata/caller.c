// Calls exported kernels as a C program would, and prints what went wrong.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tg_Gr_u00f6_u00dfe.h"
#include "tg_MatMul.h"
#include "tg_Softmax.h"

static _Atomic int failures;

#define EXPECT(ok)                                                      \
  do {                                                                  \
    if (!(ok)) {                                                        \
      printf("line %d: %s (%s)\n", __LINE__, #ok, tilego_error());      \
      failures++;                                                       \
    }                                                                   \
  } while (0)

#define REFUSED(call, status, message) EXPECT((call) == (status) && strstr(tilego_error(), message))

static float *numbers(int64_t n) {
  float *x = malloc(n * sizeof *x + !n);
  for (int64_t i = 0; i < n; i++) x[i] = (float)(i * 7919 % 101 - 50) / 16;
  return x;
}

static tilego_tensor tensor(float *data, const int64_t *shape, const int64_t *strides) {
  return (tilego_tensor){data, TILEGO_CPU, 0, 2, {TILEGO_FLOAT, 32, 1}, shape, strides, 0};
}

// Each row of in starts at an offset, and has its elements a step apart.
static void softmax(const tilego_context *context, int64_t rows, int64_t cols, int64_t offset, int64_t step, bool in_place) {
  int64_t shape[] = {rows, cols}, strides[] = {offset + cols * step, step};
  float *in = numbers(rows * strides[0]), *out = numbers(rows * strides[0]), *want = numbers(rows * strides[0]);
  for (int64_t i = 0; i < rows; i++) {
    float *row = want + offset + i * strides[0];
    double sum = 0;
    for (int64_t j = 0; j < cols; j++) sum += exp(row[j * step]);
    for (int64_t j = 0; j < cols; j++) row[j * step] = (float)(exp(row[j * step]) / sum);
  }
  EXPECT(tg_Softmax_float32(context, out + offset, shape, strides, (in_place ? out : in) + offset, shape, strides, cols > 64 ? 1024 : 64) == 0);
  int64_t wrong = 0;
  for (int64_t i = 0; i < rows * strides[0]; i++) wrong += !(fabs(out[i] - want[i]) <= 1e-5 * fabs(want[i]));
  EXPECT(wrong == 0);
  free(in), free(out), free(want);
}

static void matmul(int64_t m, int64_t n, int64_t k, bool transposed) {
  int64_t c_shape[] = {m, n}, a_shape[] = {m, k}, b_shape[] = {n, k}, b_strides[] = {transposed ? 1 : k, transposed ? n : 1};
  float *a = numbers(m * k), *b = numbers(n * k), *c = numbers(m * n);
  tilego_tensor tc = tensor(c, c_shape, NULL), ta = tensor(a, a_shape, NULL), tb = tensor(b, b_shape, b_strides);
  tilego_value args[] = {tilego_ref(&tc), tilego_ref(&ta), tilego_ref(&tb)};
  EXPECT(tg_MatMul_packed(NULL, args, 3) == 0);
  int64_t wrong = 0;
  for (int64_t i = 0; i < m * n; i++) {
    double want = 0;
    for (int64_t j = 0; j < k; j++) want += (double)a[i / n * k + j] * b[i % n * b_strides[0] + j * b_strides[1]];
    wrong += c[i] != want; // the sums are exact
  }
  EXPECT(wrong == 0);
  free(a), free(b), free(c);
}

static void backwards(void *calls, int32_t count, void (*task)(void *, int32_t), void *state) {
  *(int *)calls += count;
  while (count-- > 0) task(state, count);
}

static void *many_launches(void *context) {
  for (int i = 0; i < 20; i++) softmax(context, 9, 64, 0, 1, false);
  return NULL;
}

static void refusals(void) {
  int64_t shape[] = {2, 4}, negative[] = {2, -4};
  float *in = numbers(9), out[8] = {0};
  tilego_tensor y = tensor(out, shape, NULL), x = tensor(in, shape, NULL), bad = x;
  tilego_value args[] = {tilego_ref(&y), tilego_ref(&bad), tilego_int(64)};
#define WITH(change, status, message) \
  change;                             \
  REFUSED(tg_Softmax_packed(NULL, args, 3), status, message); \
  bad = x, args[1] = tilego_ref(&bad), args[2] = tilego_int(64)

  REFUSED(tg_Softmax_packed(NULL, args, 2), TILEGO_WRONG_TYPE, "Softmax: got 2 arguments, want 3 (out, in, width)");
  REFUSED(tg_Softmax_packed(NULL, NULL, 3), TILEGO_WRONG_TYPE, "got 0 arguments");
  WITH(args[1] = tilego_float(1), TILEGO_WRONG_TYPE, "argument in: got a number, want a tensor");
  WITH(args[1] = tilego_ref(NULL), TILEGO_WRONG_TYPE, "argument in: got null, want a tensor");
  WITH(args[1].tag = 8, TILEGO_WRONG_TYPE, "argument in: got a value with tag 8");
  WITH(args[2] = tilego_ref(&x), TILEGO_WRONG_TYPE, "argument width: got a tensor, want a number of type int32");
  WITH(args[2] = tilego_int(65), TILEGO_WRONG_VALUE, "argument width: got 65, want 64 or 1024");
  WITH(bad.dtype.bits = 64, TILEGO_WRONG_TYPE, "argument in: got a tensor of float64, but T is float32 in this launch");
  WITH(bad.dtype.lanes = 2, TILEGO_WRONG_TYPE, "argument in: got a tensor of DLPack type (2, 32, 2)");
  WITH(bad.rank = 1, TILEGO_WRONG_TYPE, "argument in: got a tensor of rank 1, want rank 2");
  WITH(bad.device_type = TILEGO_CUDA, TILEGO_WRONG_VALUE, "argument in: got a tensor on cuda:0, want one on cpu");
  WITH(bad.byte_offset = 2, TILEGO_WRONG_VALUE, "is not aligned for float32");
  WITH(bad.shape = negative, TILEGO_WRONG_VALUE, "argument in: the size of axis 1 is -4");
  WITH(bad.shape = NULL, TILEGO_WRONG_VALUE, "argument in: the shape is null");
  WITH(bad.data = NULL, TILEGO_WRONG_VALUE, "argument in: the data is null");
  WITH(y.dtype.code = TILEGO_INT, TILEGO_WRONG_TYPE, "argument out: got a tensor of int32, want float32 or F16");
  REFUSED(tg_Softmax_float32(&(tilego_context){.threads = -1}, out, shape, NULL, in, shape, NULL, 64), TILEGO_WRONG_VALUE, "-1 threads");
  EXPECT(memcmp(out, (float[8]){0}, sizeof out) == 0);
  free(in);
}

static void odd_kernel(void) {
  int32_t in[] = {1, 2, -3}, out[3] = {0};
  int64_t shape[] = {3};
  REFUSED(tg_Gr_u00f6_u00dfe(NULL, out, 3, 0, 0, 200, in, shape, NULL, true, -1, 1, 1), TILEGO_WRONG_VALUE, "grid [-1 1 1]");
  EXPECT(tg_Gr_u00f6_u00dfe(NULL, out, 3, 0, 0, 200, in, shape, NULL, true, 2, 1, 1) == 0 && out[0] == 201 && out[1] == 202);
  EXPECT(tg_Gr_u00f6_u00dfe(NULL, in, -1, 0, 0, 200, in, shape, NULL, false, 1, 1, 1) == 0 && in[0] == 1);
  REFUSED(tg_Gr_u00f6_u00dfe(NULL, out, 3, 0, 0, 0, in, shape, NULL, true, 3, 1, 1), TILEGO_FAILED, "Größe: program (2, 0, 0): ");
  EXPECT(strstr(tilego_error(), "kernels.go:9:") && strstr(tilego_error(), "a \"negative\" element?\?/") && out[2] == 0);
}

// The data of a reversed view is its last element, so the kernel's second store would land past the end.
static void reversed_pointer(void) {
  int32_t in[] = {1, 2}, out[3] = {0};
  int64_t shape[] = {2}, reversed[] = {-1};
  tilego_tensor x = {in, TILEGO_CPU, 0, 1, {TILEGO_INT, 32, 1}, shape, NULL, 0}, y = x;
  y.data = out + 1, y.strides = reversed;
  tilego_value zero = tilego_int(0), one = tilego_int(1);
  tilego_value args[] = {tilego_ref(&y), zero, zero, zero, tilego_ref(&x), tilego_bool(false), tilego_int(2), one, one};
  REFUSED(tg_Gr_u00f6_u00dfe_packed(NULL, args, 9), TILEGO_WRONG_VALUE, "argument register: a pointer with a negative stride");
  y.shape = NULL;
  REFUSED(tg_Gr_u00f6_u00dfe_packed(NULL, args, 9), TILEGO_WRONG_VALUE, "argument register: the shape is null");
  EXPECT(out[1] == 0 && out[2] == 0);
  y = x, y.data = out;
  EXPECT(tg_Gr_u00f6_u00dfe_packed(NULL, args, 9) == 0 && out[0] == 1 && out[1] == 2 && out[2] == 0);
}

int main(int argc, char **argv) {
  odd_kernel();
  if (argc > 1 && strcmp(argv[1], "briefly") == 0) return failures != 0;

  const int64_t sizes[] = {0, 1, 63, 64, 781};
  for (int i = 0; i < 5; i++) {
    for (int variant = 0; variant < 4; variant++) softmax(NULL, sizes[4 - i] + 2, sizes[i], variant == 1, 1 + (variant == 2), variant == 3);
    matmul(sizes[i] % 100, 70, sizes[(i + 2) % 5], i % 2);
    matmul(64, sizes[i], 64, i % 2 == 0);
  }
  softmax(NULL, 0, 8, 0, 1, false);

  int calls = 0;
  softmax(&(tilego_context){.threads = 3, .parallel_for = backwards, .user = &calls}, 50, 64, 0, 1, false);
  EXPECT(calls == 3);
  pthread_t threads[3];
  tilego_context four = {.threads = 4};
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, many_launches, &four);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);

  refusals();
  reversed_pointer();
  return failures != 0;
}
