// What an all-reduce costs with NCCL alone, as BenchmarkAllReduce in package collective measures it.
//
//   gcc -O2 peers/nccl.c -o nccl -ldl
//   RANK=0 WORLD_SIZE=2 LOCAL_RANK=0 NCCL_COMM_ID=127.0.0.1:29400 ./nccl 100     # and likewise for each other rank
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
  char bytes[128];
} unique_id;

static void check(int status, const char *name) {
  if (status == 0) return;
  fprintf(stderr, "%s: error %d\n", name, status);
  exit(1);
}

#define CALL(name, ...) check(((int (*)())dlsym(RTLD_DEFAULT, #name))(__VA_ARGS__), #name)

static long now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000L + t.tv_nsec;
}

static int compare(const void *a, const void *b) { return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b); }

int main(int argc, char **argv) {
  enum { FLOAT32 = 7, SUM = 0, NON_BLOCKING = 1, WARM_UP = 10 };
  const char *nccl = getenv("TILEGO_NCCL") ?: "libnccl.so.2";
  check(argc != 2 || !getenv("RANK") || !getenv("WORLD_SIZE") || !getenv("LOCAL_RANK"), "the arguments and variables");
  check(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) || !dlopen(nccl, RTLD_NOW | RTLD_GLOBAL), "loading the libraries");
  int calls = atoi(argv[1]), rank = atoi(getenv("RANK")), cards;
  void *context, *stream, *comm, *x;
  unique_id id;
  CALL(cuInit, 0);
  CALL(cuDeviceGetCount, &cards);
  CALL(cuDevicePrimaryCtxRetain, &context, atoi(getenv("LOCAL_RANK")) % cards);
  CALL(cuCtxPushCurrent_v2, context);
  CALL(cuStreamCreate, &stream, NON_BLOCKING);
  CALL(cuMemAlloc_v2, &x, 1L << 20);
  CALL(ncclGetUniqueId, &id);
  CALL(ncclCommInitRank, &comm, atoi(getenv("WORLD_SIZE")), id, rank);

  int (*all_reduce)(void *, void *, size_t, int, int, void *, void *) = dlsym(RTLD_DEFAULT, "ncclAllReduce");
  long sizes[] = {16, 16 << 10, 1 << 20}, *times = calloc(calls + WARM_UP, sizeof *times);
  for (int i = 0; i < 3; i++) {
    long start;
    for (int warm = 0; warm < 2; warm++) {
      start = now();
      for (int call = 0; call < (warm ? calls : WARM_UP); call++) {
        long before = now();
        check(all_reduce(x, x, sizes[i] / 4, FLOAT32, SUM, comm, stream), "ncclAllReduce");
        times[call] = now() - before;
      }
      CALL(cuStreamSynchronize, stream);
    }
    long each = (now() - start) / calls;
    qsort(times, calls, sizeof *times, compare);
    printf("NCCL/%ldB %d %ld ns/op %ld ns-to-queue\n", sizes[i], calls, each, times[calls / 2]);
  }
  CALL(ncclCommDestroy, comm);
}
