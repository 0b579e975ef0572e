// Collective calls on arrays. hawser/collectives.js describes their data.
#include "peer.h"

#define EACH(item, array, count) \
  for (__typeof__(&(array)[0]) item = (array); item < (array) + (count); item++)

enum { PERIOD = 41 };

struct part {
  uint64_t *words, period[PERIOD];
  int bytes;
};

struct buffer {
  uint8_t *array;
  int counts[MAX_RANKS], offsets[MAX_RANKS], used;
  struct part parts[MAX_RANKS];
};

static struct slot {
  struct buffer sent, received;
  MPI_Datatype type;
} slots[MAX_SLOTS];

static MPI_Op op;

#define DATA slot->sent.array
#define INTO slot->received.array
#define COUNT slot->sent.counts[0]
#define SEND DATA, COUNT, slot->type
#define RECV INTO, slot->received.counts[0], slot->type
#define SENDV DATA, slot->sent.counts, slot->sent.offsets, slot->type
#define RECVV INTO, slot->received.counts, slot->received.offsets, slot->type
#define REDUCE DATA, INTO, COUNT, slot->type, op

static void barrier(struct slot *slot) { MPI_Barrier(WORLD); }
static void bcast(struct slot *slot) {
  MPI_Bcast(rank == turn.root ? DATA : INTO, COUNT, slot->type, turn.root, WORLD);
}
static void reduce(struct slot *slot) { MPI_Reduce(REDUCE, turn.root, WORLD); }
static void allreduce(struct slot *slot) { MPI_Allreduce(REDUCE, WORLD); }
static void reduce_scatter(struct slot *slot) { MPI_Reduce_scatter_block(REDUCE, WORLD); }
static void reduce_scatterv(struct slot *slot) {
  MPI_Reduce_scatter(DATA, INTO, slot->sent.counts, slot->type, op, WORLD);
}
static void scan(struct slot *slot) { MPI_Scan(REDUCE, WORLD); }
static void exscan(struct slot *slot) { MPI_Exscan(REDUCE, WORLD); }
static void gather(struct slot *slot) { MPI_Gather(SEND, RECV, turn.root, WORLD); }
static void gatherv(struct slot *slot) { MPI_Gatherv(SEND, RECVV, turn.root, WORLD); }
static void scatter(struct slot *slot) { MPI_Scatter(SEND, RECV, turn.root, WORLD); }
static void scatterv(struct slot *slot) { MPI_Scatterv(SENDV, RECV, turn.root, WORLD); }
static void allgather(struct slot *slot) { MPI_Allgather(SEND, RECV, WORLD); }
static void allgatherv(struct slot *slot) { MPI_Allgatherv(SEND, RECVV, WORLD); }
static void alltoall(struct slot *slot) { MPI_Alltoall(SEND, RECV, WORLD); }
static void alltoallv(struct slot *slot) { MPI_Alltoallv(SENDV, RECVV, WORLD); }

static bool nobody(int from, int to) { return false; }
static bool everybody(int from, int to) { return true; }
static bool from_root(int from, int to) { return from == turn.root; }
static bool root_to_others(int from, int to) { return from == turn.root && to != turn.root; }
static bool to_root(int from, int to) { return to == turn.root; }
static bool onwards(int from, int to) { return from <= to; }
static bool beyond(int from, int to) { return from < to; }

enum { SPLITS = 1, COLLECTS = 2, UNEVEN = 4 };

static const struct call {
  const char *name;
  void (*make)(struct slot *slot);
  bool (*reaches)(int from, int to);
  int traits;
} * call, calls[] = {
              {"barrier", barrier, nobody},
              {"bcast", bcast, root_to_others},
              {"reduce", reduce, to_root},
              {"allreduce", allreduce, everybody},
              {"reduceScatter", reduce_scatter, everybody, SPLITS},
              {"reduceScatterv", reduce_scatterv, everybody, SPLITS | UNEVEN},
              {"scan", scan, onwards},
              {"exscan", exscan, beyond},
              {"gather", gather, to_root, COLLECTS},
              {"gatherv", gatherv, to_root, COLLECTS | UNEVEN},
              {"scatter", scatter, from_root, SPLITS},
              {"scatterv", scatterv, from_root, SPLITS | UNEVEN},
              {"allgather", allgather, everybody, COLLECTS},
              {"allgatherv", allgatherv, everybody, COLLECTS | UNEVEN},
              {"alltoall", alltoall, everybody, SPLITS | COLLECTS},
              {"alltoallv", alltoallv, everybody, SPLITS | COLLECTS | UNEVEN},
              {0},
};

static int combine(int a, int b) {
  if (op == MPI_SUM) return a + b;
  if (op == MPI_BXOR) return a ^ b;
  return (op == MPI_MIN) == (a < b) ? a : b;
}

// `senders` has a bit for each rank.
static void make_period(uint64_t *period, MPI_Datatype type, unsigned senders, int key) {
  int width = bytes_of(type);
  for (int index = 0; index < 8 * PERIOD / width; index++) {
    int value = -1;
    for (int from = 0; from < size; from++) {
      int own = (31 * from + 7 * key + index) % PERIOD;
      if (senders >> from & 1) value = value < 0 ? own : combine(value, own);
    }
    set_element(period, index, type, value);
  }
}

static int part_bytes(int from, int to) {
  int which = (call->traits & COLLECTS ? from : 0) + (call->traits & SPLITS ? 2 * to : 0);
  int halves = call->traits & UNEVEN ? (int[]){1, 3, 2}[which % 3] : 2;
  return 8 * ((turn.bytes * halves + 15) / 16);
}

static void make_buffer(struct slot *slot, bool is_sent) {
  struct buffer *buffer = is_sent ? &slot->sent : &slot->received;
  bool is_cut = call->traits & (is_sent ? SPLITS : COLLECTS);
  int parts = is_cut ? size : 1, width = bytes_of(slot->type), total = 0;
  unsigned senders = 0;
  for (int other = 0; other < size; other++) {
    if (is_sent && call->reaches(rank, other)) senders = 1U << rank;
    if (!is_sent && call->reaches(other, rank)) senders |= 1U << other;
  }
  for (int other = 0; other < parts; other++) {
    buffer->offsets[other] = total;
    total += buffer->counts[other] = (is_sent ? part_bytes(rank, other) : part_bytes(other, rank)) / width;
  }
  buffer->array = allocate((long)total * width);
  buffer->used = senders ? parts : 0;
  for (int other = 0; other < buffer->used; other++) {
    struct part *part = &buffer->parts[other];
    int key = size * (int)(slot - slots) + (call->traits & SPLITS ? (is_sent ? other : rank) : 0);
    part->words = (uint64_t *)(buffer->array + buffer->offsets[other] * width);
    part->bytes = buffer->counts[other] * width;
    make_period(part->period, slot->type, is_cut && !is_sent ? 1U << other : senders, key);
    if (!is_sent) memset(part->words, UNWRITTEN, part->bytes);
    if (is_sent) repeat(part->words, part->bytes, part->period, 8 * PERIOD);
  }
}

static void prepare(void) {
  op = op_of(turn.op);
  EACH(slot, slots, turn.slots) {
    slot->type = type_of(turn.content[(slot - slots) % strlen(turn.content)]);
    make_buffer(slot, true);
    make_buffer(slot, false);
  }
}

static void run(long steps) {
  for (long left = steps - 1; left >= 0; left--) {
    long at = left % PERIOD;
    EACH(slot, slots, turn.slots) {
      EACH(part, slot->sent.parts, slot->sent.used) part->words[0] = part->period[at];
      call->make(slot);
      EACH(part, slot->received.parts, slot->received.used) expect(part->words[0] == part->period[at]);
    }
  }
  MPI_Barrier(WORLD);
}

static void check(void) {
  EACH(slot, slots, turn.slots) {
    EACH(part, slot->received.parts, slot->received.used) {
      expect_repeats(part->words, part->bytes, part->period, 8 * PERIOD);
    }
  }
}

const struct pattern *find_collective(void) {
  static const struct pattern pattern = {"collective", prepare, run, check};
  for (call = calls; call->name; call++) {
    if (strcmp(call->name, turn.pattern) == 0) return &pattern;
  }
  return NULL;
}
