// A stand-in for NCCL, beside that for the driver. Its memory is the host's, and a message is a file in FOLDER.
// Each call does its work at once, and so blocks where the real one's kernel would, until the communicator is aborted.
// It only sums, and only int32.
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INTERNAL_ERROR = 3, INVALID_ARGUMENT = 4, UINT8 = 1, INT32 = 2, SUM = 0, MOST_RANKS = 8 };

typedef struct {
  char name[128];
} unique_id;

typedef struct {
  char name[256];
  int rank, size, sent[MOST_RANKS], received[MOST_RANKS];
  atomic_int aborted;
} communicator;

const char *ncclGetErrorString(int status) { return "the stand-in refuses"; }
const char *ncclGetLastError(communicator *c) { return ""; }
int ncclCommGetAsyncError(communicator *c, int *status) { return *status = 0; }
int ncclCommAbort(communicator *c) { return c->aborted = 1, 0; }
int ncclCommDestroy(communicator *c) { return free(c), 0; }

// Messages

int ncclSend(const void *data, size_t bytes, int type, int to, communicator *c) {
  char path[4096], draft[4200];
  snprintf(path, sizeof path, FOLDER "/%s-%d-%d-%d", c->name, c->rank, to, c->sent[to]++);
  snprintf(draft, sizeof draft, "%s-draft", path);
  FILE *file = fopen(draft, "we");
  fwrite(data, 1, bytes, file);
  fclose(file);
  return type != UINT8 || rename(draft, path) ? INVALID_ARGUMENT : 0;
}

static int receive(void *data, size_t bytes, int from, communicator *c) {
  char path[4096];
  snprintf(path, sizeof path, FOLDER "/%s-%d-%d-%d", c->name, from, c->rank, c->received[from]++);
  FILE *file;
  while (!(file = fopen(path, "re"))) {
    if (c->aborted) return memset(data, 0x55, bytes), 0; // an aborted kernel also ends as if all were well
    usleep(200);
  }
  int whole = fread(data, 1, bytes, file) == bytes && fgetc(file) == EOF;
  fclose(file);
  unlink(path);
  return whole ? 0 : INTERNAL_ERROR;
}

// Within a group, receives wait until all has been sent.
static _Thread_local struct {
  void *data;
  size_t bytes;
  int from;
  communicator *c;
} deferred[256];
static _Thread_local int grouped, receives;

int ncclGroupStart(void) { return grouped = 1, receives = 0; }

int ncclGroupEnd(void) {
  int status = grouped ? 0 : INVALID_ARGUMENT;
  for (int i = 0; i < receives; i++) status |= receive(deferred[i].data, deferred[i].bytes, deferred[i].from, deferred[i].c);
  return grouped = 0, status;
}

int ncclRecv(void *data, size_t bytes, int type, int from, communicator *c) {
  if (!grouped) return receive(data, bytes, from, c);
  deferred[receives++] = (typeof(*deferred)){data, bytes, from, c};
  return 0;
}

// Collectives

// gather gives each rank, from each, the bytes that lie stride apart for one and the next.
static int gather(const char *src, char *dst, size_t bytes, size_t stride, communicator *c) {
  int status = 0;
  for (int rank = 0; rank < c->size; rank++) status |= ncclSend(src + rank * stride, bytes, UINT8, rank, c);
  for (int rank = 0; rank < c->size; rank++) status |= receive(dst + rank * bytes, bytes, rank, c);
  return status;
}

static int reduce(const void *src, int32_t *dst, size_t count, size_t stride, int type, int op, communicator *c) {
  if (type != INT32 || op != SUM) return INVALID_ARGUMENT;
  int32_t *all = malloc(4 * count * c->size);
  int status = gather(src, (char *)all, 4 * count, 4 * stride, c);
  memset(dst, 0, 4 * count);
  for (size_t i = 0; i < count * c->size; i++) dst[i % count] += all[i];
  return free(all), status;
}

int ncclAllReduce(void *src, void *dst, size_t count, int type, int op, communicator *c) { return reduce(src, dst, count, 0, type, op, c); }
int ncclReduceScatter(void *src, void *dst, size_t count, int type, int op, communicator *c) { return reduce(src, dst, count, count, type, op, c); }
int ncclAllGather(void *src, void *dst, size_t bytes, int type, communicator *c) { return gather(src, dst, bytes, 0, c); }

int ncclBroadcast(void *src, void *dst, size_t bytes, int type, int root, communicator *c) {
  int status = 0;
  for (int rank = 0; rank < c->size && c->rank == root; rank++) status |= ncclSend(src, bytes, type, rank, c);
  return status | receive(dst, bytes, root, c);
}

// Joining

int ncclGetUniqueId(unique_id *id) {
  static atomic_int made;
  const char *address = getenv("NCCL_COMM_ID");
  return snprintf(id->name, sizeof id->name, "%s.%d.%d", address ?: "", address ? 0 : getpid(), made++), 0;
}

static int join(communicator **made, const char *name, const char *suffix, int rank, int size) {
  communicator *c = *made = calloc(1, sizeof *c);
  char all[MOST_RANKS];
  snprintf(c->name, sizeof c->name, "%.200s%s", name, suffix);
  c->rank = rank, c->size = size;
  return size > MOST_RANKS ? INVALID_ARGUMENT : gather("", all, 1, 0, c);
}

int ncclCommInitRank(communicator **c, int size, unique_id id, int rank) { return join(c, id.name, "", rank, size); }
int ncclCommSplit(communicator *parent, int color, int key, communicator **c) { return join(c, parent->name, "+", key, parent->size); }
