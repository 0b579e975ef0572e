// An MPI rank of the wide benchmark. job.js describes its turns, and hawser/ its patterns and their data.
#include "peer.h"

#include <stdio.h>

#define EACH_SLOT(slot) for (struct slot *slot = slots; slot < slots + turn.slots; slot++)

enum { PERIOD = 251, CACHE_LINE = 64 };

struct turn turn;
int rank, size;
long max_bytes;

static struct slot {
  uint8_t *data, *into;
  const uint8_t *expected;
  MPI_Datatype type;
  int count, dest, source, tag;
  unsigned sum;
} slots[MAX_SLOTS];

static int left, right, last;
static uint8_t *arena, *cycle, *own_arrays[2 * MAX_SLOTS];
static int own_count;
static long arena_used;
static MPI_Request requests[2 * MAX_SLOTS];

void fail(const char *why) {
  fprintf(stderr, "rank %d %s\n", rank, why);
  MPI_Abort(WORLD, 1);
}

// Slots

const uint8_t *pattern_of(int sender, int index) { return cycle + (31 * sender + 7 * index) % PERIOD; }

static inline unsigned read_lines(const uint8_t *bytes) {
  unsigned sum = 0;
  for (int index = 0; index < last; index += CACHE_LINE) sum += bytes[index];
  return sum;
}

uint8_t *allocate(long bytes) {
  if (turn.offset < 0) return own_arrays[own_count++] = malloc(bytes);
  uint8_t *view = arena + turn.offset + arena_used;
  arena_used += 8 * ((bytes + 7) / 8);
  return view;
}

static void free_buffers(void) {
  while (own_count > 0) free(own_arrays[--own_count]);
  arena_used = 0;
}

int bytes_of(MPI_Datatype type) {
  int bytes;
  MPI_Type_size(type, &bytes);
  return bytes;
}

MPI_Datatype type_of(char letter) {
  const char *letters = "dfqihB";
  MPI_Datatype types[] = {MPI_DOUBLE, MPI_FLOAT, MPI_INT64_T, MPI_INT32_T, MPI_INT16_T, MPI_UINT8_T};
  return types[strchr(letters, letter) - letters];
}

MPI_Op op_of(const char *name) {
  const char *names[] = {"sum", "min", "max", "bxor"};
  int index = 0;
  while (index < 3 && strcmp(name, names[index]) != 0) index++;
  return (MPI_Op[]){MPI_SUM, MPI_MIN, MPI_MAX, MPI_BXOR}[index];
}

void set_element(void *array, int index, MPI_Datatype type, long value) {
  int width = bytes_of(type);
  union {
    double d;
    float f;
    int64_t q;
    int32_t i;
    int16_t h;
    uint8_t b;
  } element;
  if (type == MPI_DOUBLE)
    element.d = (double)value;
  else if (type == MPI_FLOAT)
    element.f = (float)value;
  else if (width == 8)
    element.q = value;
  else if (width == 4)
    element.i = (int32_t)value;
  else if (width == 2)
    element.h = (int16_t)value;
  else
    element.b = (uint8_t)value;
  memcpy((uint8_t *)array + index * width, &element, width);
}

void repeat(void *array, int bytes, const void *period, int period_bytes) {
  for (int at = 0; at < bytes; at += period_bytes)
    memcpy((uint8_t *)array + at, period, bytes - at < period_bytes ? bytes - at : period_bytes);
}

void expect_repeats(const void *array, int bytes, const void *period, int period_bytes) {
  int head = bytes < period_bytes ? bytes : period_bytes;
  expect(memcmp(array, period, head) == 0);
  expect(memcmp((const uint8_t *)array + head, array, bytes - head) == 0);
}

static void set_route(struct slot *slot, int dest, int source, int origin) {
  slot->dest = dest;
  slot->source = source;
  slot->expected = pattern_of(origin, slot->tag);
  slot->sum = read_lines(slot->expected);
}

// Makes slots that send to the right.
static void make_slots(void) {
  last = turn.bytes - 1;
  EACH_SLOT(slot) {
    int tag = slot->tag = (int)(slot - slots);
    slot->type = type_of(turn.content[tag % strlen(turn.content)]);
    slot->count = turn.bytes / bytes_of(slot->type);
    slot->data = memcpy(allocate(turn.bytes), pattern_of(rank, tag), turn.bytes);
    slot->into = memset(allocate(turn.bytes), UNWRITTEN, turn.bytes);
    set_route(slot, right, left, left);
  }
}

static void check_slots(void) { EACH_SLOT(slot) expect(memcmp(slot->into, slot->expected, last) == 0); }

static inline void stamp_all(long step) { EACH_SLOT(slot) slot->data[last] = step & 127; }

static inline void expect_stamps(long step) { EACH_SLOT(slot) expect(slot->into[last] == (step & 127)); }

// Messages

static void prepare_ping_pong(void) {
  make_slots();
  EACH_SLOT(slot) {
    set_route(slot, right, left, 0);
    if (rank == 0) memcpy(slot->into, slot->data, turn.bytes);
  }
}

static inline void send_ball(struct slot *slot, long step) {
  slot->into[last] = (step + rank) & 127;
  MPI_Send(slot->into, slot->count, slot->type, right, slot->tag, WORLD);
}

static inline void bounce(long steps, bool is_wild, bool probes) {
  for (long step = 0; step < steps; step++) {
    EACH_SLOT(slot) {
      if (rank == 0) send_ball(slot, step);
      if (is_wild) {
        MPI_Status status = {.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
        if (probes) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        MPI_Recv(slot->into, slot->count, slot->type, status.MPI_SOURCE, status.MPI_TAG, WORLD, &status);
        expect(status.MPI_SOURCE == left && status.MPI_TAG == slot->tag);
      } else {
        MPI_Recv(slot->into, slot->count, slot->type, left, slot->tag, WORLD, MPI_STATUS_IGNORE);
      }
      expect(slot->into[last] == ((step + left) & 127) && read_lines(slot->into) == slot->sum);
      if (rank != 0) send_ball(slot, step);
    }
  }
}

static void ping_pong(long steps) { bounce(steps, false, false); }

static void wildcard(long steps) { bounce(steps, true, false); }

static void probe(long steps) { bounce(steps, true, true); }

static void sendrecv(long steps) {
  for (long step = 0; step < steps; step++) {
    stamp_all(step);
    EACH_SLOT(slot) {
      MPI_Sendrecv(slot->data, slot->count, slot->type, right, slot->tag, slot->into, slot->count, slot->type,
                   left, slot->tag, WORLD, MPI_STATUS_IGNORE);
    }
    expect_stamps(step);
  }
}

static void prepare_halo(void) {
  make_slots();
  EACH_SLOT(slot) {
    if (slot->tag % 2 == 1) set_route(slot, left, right, right);
  }
}

static inline void start_halos(long step) {
  MPI_Request *next = requests;
  stamp_all(step);
  EACH_SLOT(slot) MPI_Irecv(slot->into, slot->count, slot->type, slot->source, slot->tag, WORLD, next++);
  EACH_SLOT(slot) MPI_Isend(slot->data, slot->count, slot->type, slot->dest, slot->tag, WORLD, next++);
}

static inline void exchange_halos(long step) {
  start_halos(step);
  MPI_Waitall(2 * turn.slots, requests, MPI_STATUSES_IGNORE);
  expect_stamps(step);
}

static void halo(long steps) {
  for (long step = 0; step < steps; step++) exchange_halos(step);
}

static void test(long steps) {
  for (long step = 0; step < steps; step++) {
    start_halos(step);
    for (int done = 0; !done;) MPI_Testall(2 * turn.slots, requests, &done, MPI_STATUSES_IGNORE);
    expect_stamps(step);
  }
}

static void one_by_one(long steps) {
  for (long step = 0; step < steps; step++) {
    start_halos(step);
    for (int done = 0, index; done < 2 * turn.slots; done++)
      MPI_Waitany(2 * turn.slots, requests, &index, MPI_STATUS_IGNORE);
    expect_stamps(step);
  }
}

static void prepare_persistent(void) {
  MPI_Request *next = requests;
  prepare_halo();
  EACH_SLOT(slot) MPI_Recv_init(slot->into, slot->count, slot->type, slot->source, slot->tag, WORLD, next++);
  EACH_SLOT(slot) MPI_Send_init(slot->data, slot->count, slot->type, slot->dest, slot->tag, WORLD, next++);
}

static void persistent(long steps) {
  for (long step = 0; step < steps; step++) {
    stamp_all(step);
    MPI_Startall(2 * turn.slots, requests);
    MPI_Waitall(2 * turn.slots, requests, MPI_STATUSES_IGNORE);
    expect_stamps(step);
  }
}

static void check_persistent(void) {
  for (int index = 0; index < 2 * turn.slots; index++) MPI_Request_free(&requests[index]);
  check_slots();
}

static void burst(long steps) {
  struct slot *window[MAX_SLOTS];
  for (int index = 0; index < turn.width; index++) window[index] = &slots[index % turn.slots];
  int32_t ack = 0;
  for (long step = 0; step < steps; step++) {
    if (rank == 0) stamp_all(step);
    for (int index = 0; index < turn.width; index++) {
      struct slot *slot = window[index];
      if (rank == 0)
        MPI_Isend(slot->data, slot->count, slot->type, 1, 0, WORLD, &requests[index]);
      else
        MPI_Irecv(slot->into, slot->count, slot->type, 0, 0, WORLD, &requests[index]);
    }
    MPI_Waitall(turn.width, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) {
      MPI_Recv(&ack, 1, MPI_INT32_T, 1, 1, WORLD, MPI_STATUS_IGNORE);
    } else {
      expect_stamps(step);
      MPI_Send(&ack, 1, MPI_INT32_T, 0, 1, WORLD);
    }
  }
}

static void check_burst(void) {
  if (rank != 0) check_slots();
}

static void solver_step(long steps) {
  for (long step = 0; step < steps; step++) {
    exchange_halos(step);
    double part = (double)(rank + step), sum;
    MPI_Allreduce(&part, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    expect(sum == (double)(size * step + size * (size - 1) / 2));
  }
}

// Turns

static const struct pattern patterns[] = {
    {"pingpong", prepare_ping_pong, ping_pong, check_slots},
    {"wildcard", prepare_ping_pong, wildcard, check_slots},
    {"sendrecv", make_slots, sendrecv, check_slots},
    {"halo", prepare_halo, halo, check_slots},
    {"persistent", prepare_persistent, persistent, check_persistent},
    {"burst", make_slots, burst, check_burst},
    {"probe", prepare_ping_pong, probe, check_slots},
    {"test", prepare_halo, test, check_slots},
    {"waitAny", prepare_halo, one_by_one, check_slots},
    {"step", prepare_halo, solver_step, check_slots},
    {0},
};

const struct pattern *find_among(const struct pattern *pattern) {
  while (pattern->name && strcmp(pattern->name, turn.pattern) != 0) pattern++;
  return pattern->name ? pattern : NULL;
}

static double take_turn(void) {
  const struct pattern *pattern = find_among(patterns);
  if (!pattern) pattern = find_collective();
  if (!pattern) pattern = find_section();
  if (!pattern) pattern = find_access();
  if (!pattern) fail("has no such pattern");
  if (turn.slots > MAX_SLOTS || turn.width > MAX_SLOTS || size > MAX_RANKS) fail("has too few slots");
  pattern->prepare();
  MPI_Barrier(WORLD);
  pattern->run(turn.untimed);
  double start = MPI_Wtime();
  pattern->run(turn.steps);
  double seconds = MPI_Wtime() - start;
  MPI_Barrier(WORLD);
  pattern->check();
  free_buffers();
  return seconds;
}

static void answer(double seconds) {
  MPI_Barrier(WORLD);
  if (rank == 0) printf("%.9f\n", seconds);
  fflush(stdout);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  left = (rank + size - 1) % size;
  right = (rank + 1) % size;
  max_bytes = atol(argv[3]);
  long cycle_bytes = max_bytes + PERIOD;
  arena = calloc(atol(argv[2]), 1);
  cycle = malloc(cycle_bytes);
  for (long index = 0; index < cycle_bytes; index++) cycle[index] = index % PERIOD;

  char path[4096];
  snprintf(path, sizeof path, "%s/%d", argv[1], rank);
  FILE *fifo = fopen(path, "r");
  if (!fifo) fail("cannot open its FIFO");
  answer(0);
  while (fscanf(fifo, "%31s %*s %31s %31s %d %d %d %ld %d %d %d %d %ld %ld", turn.pattern, turn.content,
                turn.op, &turn.bytes, &turn.slots, &turn.width, &turn.offset, &turn.root, &turn.shape[0],
                &turn.shape[1], &turn.shape[2], &turn.untimed, &turn.steps) == 13)
    answer(take_turn());
  free_windows();
  return MPI_Finalize();
}
