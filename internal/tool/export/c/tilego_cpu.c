// Runs a launch's programs on the CPU. Workers claim batches of consecutive programs from one counter, so every
// program before a running one has started or is sure to, and a program may wait for an earlier one.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#endif

#include "tilego_builtins.h"

// The words of the block that the machine code takes.
enum { CALL_SCRATCH = 0, CALL_COUNT = 1, CALL_ID = 2, CALL_GRID = 5, CALL_POLL = 8, CALL_PAUSED = 9, CALL_ARGS = 11 };

enum { CACHE_LINE = 64, MAX_BATCH = 512, MAX_THREADS = 256, SPINS = 1 << 16, MAX_PATH = 4096 };

typedef struct {
  const tilego_code *code;
  int64_t grid[3], programs;
  void **args, *log;
  char *scratch;
  size_t scratch_each;
  int32_t workers;
  _Alignas(CACHE_LINE) _Atomic int64_t next;
} launch;

static void work(void *state, int32_t worker) {
  launch *l = state;
  uint64_t call[CALL_ARGS + l->code->params + 1];
  char *scratch = l->scratch + (size_t)worker * l->scratch_each;
  memset(scratch, 0, CACHE_LINE);
  call[CALL_SCRATCH] = (uintptr_t)scratch;
  call[CALL_PAUSED] = 0;
  call[CALL_POLL] = (uintptr_t)&call[CALL_PAUSED]; // which stays zero, so the code never pauses
  memcpy(call + CALL_GRID, l->grid, sizeof l->grid);
  for (int i = 0; i < l->code->params; i++) call[CALL_ARGS + i] = *(const uint64_t *)l->args[i];
  call[CALL_ARGS + l->code->params] = (uintptr_t)l->log;
  for (;;) {
    int64_t size = (l->programs - atomic_load(&l->next)) / (4 * l->workers);
    size = size < 1 ? 1 : size > MAX_BATCH ? MAX_BATCH : size;
    int64_t first = atomic_fetch_add(&l->next, size), left = l->programs - first;
    if (left <= 0) return;
    call[CALL_COUNT] = (uint64_t)(size < left ? size : left);
    for (int axis = 0; axis < 3; first /= l->grid[axis++]) call[CALL_ID + axis] = (uint64_t)(first % l->grid[axis]);
    l->code->run(call);
  }
}

// The built-in threads help one launch at a time. A launch that finds them busy runs on its caller's thread alone.
static struct {
  pthread_mutex_t lock;
  pthread_cond_t offered, finished;
  pthread_t threads[MAX_THREADS];
  int32_t started;
  bool stopping;
  launch *job;
  _Atomic int32_t places, working; // written under the lock, and read without it while spinning
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .offered = PTHREAD_COND_INITIALIZER, .finished = PTHREAD_COND_INITIALIZER};

static void *help(void *unused) {
  pthread_mutex_lock(&pool.lock);
  while (!pool.stopping) {
    if (pool.places == 0) {
      pthread_cond_wait(&pool.offered, &pool.lock);
      continue;
    }
    launch *l = pool.job;
    int32_t worker = pool.places--;
    pool.working++;
    pthread_mutex_unlock(&pool.lock);
    work(l, worker);
    pthread_mutex_lock(&pool.lock);
    if (--pool.working == 0) pthread_cond_signal(&pool.finished);
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < SPINS && pool.places == 0; i++) continue; // another launch usually follows
    pthread_mutex_lock(&pool.lock);
  }
  pthread_mutex_unlock(&pool.lock);
  return unused;
}

static void run_on_pool(launch *l) {
  pthread_mutex_lock(&pool.lock);
  bool leads = !pool.job && !pool.stopping;
  if (leads) {
    while (pool.started < l->workers - 1 && pthread_create(&pool.threads[pool.started], NULL, help, NULL) == 0) pool.started++;
    pool.job = l;
    pool.places = l->workers - 1;
    pthread_cond_broadcast(&pool.offered);
  }
  pthread_mutex_unlock(&pool.lock);
  work(l, 0);
  if (!leads) return;
  for (int i = 0; i < SPINS && pool.working > 0; i++) continue;
  pthread_mutex_lock(&pool.lock);
  pool.places = 0;
  while (pool.working > 0) pthread_cond_wait(&pool.finished, &pool.lock);
  pool.job = NULL;
  pthread_mutex_unlock(&pool.lock);
}

// The child of a fork has none of the threads.
static void forget_threads(void) {
  pthread_mutex_init(&pool.lock, NULL);
  pthread_cond_init(&pool.offered, NULL);
  pthread_cond_init(&pool.finished, NULL);
  pool.started = pool.places = pool.working = 0;
  pool.job = NULL;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_threads); }

// The threads must end before the library is unloaded.
__attribute__((destructor)) static void stop_threads(void) {
  pthread_mutex_lock(&pool.lock);
  pool.stopping = true;
  pthread_cond_broadcast(&pool.offered);
  pthread_mutex_unlock(&pool.lock);
  for (int32_t i = 0; i < pool.started; i++) pthread_join(pool.threads[i], NULL);
}

#ifndef TILEGO_ROOT
#define TILEGO_ROOT "" // tests have /proc and /sys elsewhere
#endif

// Reads up to two numbers from a file of a control group, and returns how many there were.
static int read_numbers(const char *mount, const char *group, const char *name, long long *first, long long *second) {
  char path[MAX_PATH + 128];
  snprintf(path, sizeof path, TILEGO_ROOT "/sys/fs/cgroup%s%s/%s", mount, group, name);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  int count = fscanf(file, "%lld %lld", first, second);
  fclose(file);
  return count;
}

// Lowers a count of cores to the quota of time that a control group has, and that each group above it has. In a
// container, only the last of them may be mounted.
static int32_t within_quota(int32_t count, char *group, bool version1) {
  for (;;) {
    long long quota = 0, period = 0, unused;
    if (version1) {
      read_numbers("/cpu", group, "cpu.cfs_quota_us", &quota, &unused);
      read_numbers("/cpu", group, "cpu.cfs_period_us", &period, &unused);
    } else {
      read_numbers("", group, "cpu.max", &quota, &period);
    }
    if (quota > 0 && period > 0 && (quota - 1) / period < count) count = (int32_t)((quota - 1) / period + 1);
    char *slash = strrchr(group, '/');
    if (!slash) return count;
    *slash = 0;
  }
}

// The lines of /proc/self/cgroup are like "0::/group" for version 2, and "4:cpu,cpuacct:/group" for version 1.
static int32_t within_quotas(int32_t count) {
  FILE *groups = fopen(TILEGO_ROOT "/proc/self/cgroup", "re");
  if (!groups) return count;
  char line[MAX_PATH];
  while (fgets(line, sizeof line, groups)) {
    line[strcspn(line, "\n")] = 0;
    char *controllers = strchr(line, ':'), *group = controllers ? strchr(controllers + 1, ':') : NULL;
    if (!group) continue;
    *controllers = *group = ',';
    if (group == controllers + 1 || strstr(controllers, ",cpu,")) count = within_quota(count, group + 1, group > controllers + 1);
  }
  fclose(groups);
  return count;
}

static int32_t cores(void) {
  static _Atomic int32_t known;
  if (known > 0) return known;
  int32_t count = (int32_t)sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  return known = within_quotas(count > 0 ? count : 1);
}

int tilego_cpu_open(const char *kernel, const tilego_context *context) {
  if (!context || context->threads >= 0) return 0;
  return tilego_fail(TILEGO_WRONG_VALUE, "%s: the context asks for %d threads", kernel, (int)context->threads);
}

#ifdef __x86_64__
static bool has_all(uint64_t word, uint64_t bits) { return (word & bits) == bits; }

// The bits are those of Intel's manual. Compilers that are a few years old have no names for the newer ones.
static int find_features(void) {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) return 0;
  unsigned subleaves, b, c, d, more = 0, unused;
  __cpuid_count(7, 0, subleaves, b, c, d);
  if (subleaves > 0) __cpuid_count(7, 1, more, unused, unused, unused);
  int found = TILEGO_VECTORS | (has_all(more, 1 << 4) ? TILEGO_AVX_VNNI : 0);
  if (!__builtin_cpu_supports("avx512f") || !has_all(b, 1 << 17 | 1 << 30 | 1u << 31)) return found; // DQ, BW and VL
  return found | TILEGO_AVX512 | (has_all(c, 1 << 11) ? TILEGO_AVX512_VNNI : 0) | (has_all(more, 1 << 5) ? TILEGO_AVX512_BF16 : 0) |
         (has_all(d, 1 << 22 | 1 << 24 | 1 << 25) ? TILEGO_AMX : 0);
}
#elif defined __linux__
static int find_features(void) {
  unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
  return TILEGO_VECTORS | (first >> 20 & 1 ? TILEGO_DOTPROD : 0) | (second >> 13 & 1 ? TILEGO_I8MM : 0) | (second >> 14 & 1 ? TILEGO_BF16 : 0);
}
#elif defined __APPLE__
static int find_features(void) { return TILEGO_VECTORS | TILEGO_DOTPROD; }
#else
static int find_features(void) { return TILEGO_VECTORS; }
#endif

// Asks Linux to let this process use the tile registers. It refuses if some thread's signal stack is too small for them.
static bool may_use_tiles(void) {
#if defined __x86_64__ && defined __linux__
  enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
  static _Atomic int answer;
  if (!answer) answer = syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0 ? 1 : -1;
  return answer > 0;
#else
  return false;
#endif
}

bool tilego_cpu_runs(const tilego_context *context, const tilego_code *code) {
  (void)context;
  static _Atomic int features = -1;
  if (features < 0) features = find_features();
  return (features & code->needs) == code->needs && (!(code->needs & TILEGO_AMX) || may_use_tiles());
}

int tilego_cpu_launch(const tilego_context *context, tilego_code *code, int64_t x, int64_t y, int64_t z, void **args, void *log) {
  launch l = {.code = code, .grid = {x, y, z}, .programs = x * y * z, .args = args, .log = log};
  if (l.programs == 0) return 0;
  l.workers = context && context->threads ? context->threads : cores();
  if (l.workers > MAX_THREADS) l.workers = MAX_THREADS;
  if (l.workers > l.programs) l.workers = (int32_t)l.programs;
  l.scratch_each = (code->scratch_bytes / CACHE_LINE + 1) * CACHE_LINE;
  char *memory = malloc((size_t)l.workers * l.scratch_each + CACHE_LINE);
  if (!memory) return tilego_fail(TILEGO_UNAVAILABLE, "%s: no memory for %d times %zu bytes of tiles", code->kernel, (int)l.workers, l.scratch_each);
  l.scratch = memory + -(uintptr_t)memory % CACHE_LINE;
  if (l.workers == 1)
    work(&l, 0);
  else if (context && context->parallel_for)
    context->parallel_for(context->user, l.workers, work, &l);
  else
    run_on_pool(&l);
  free(memory);
  return 0;
}
