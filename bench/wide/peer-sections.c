// Sections of an array, as derived types. hawser/sections.js describes their data.
#include "peer.h"

#define EACH_TRANSFER(each) for (struct transfer *each = transfers; each < transfers + transfer_count; each++)

// The section is sent from the array's start, and received `shift` elements on.
static struct transfer {
  int runs, *offsets, *lengths, shift, sender;
  MPI_Datatype section;
} transfers[6];

static int transfer_count, width;
static MPI_Datatype element;
static uint8_t *array;

static inline uint8_t byte_at(int sender, int at) {
  return 31 * sender + at + 3 * (at >> 8) + 5 * (at >> 16);
}

static struct transfer *add_transfer(int runs, int sender) {
  element = type_of(turn.content[0]);
  width = bytes_of(element);
  struct transfer *transfer = &transfers[transfer_count++];
  *transfer =
      (struct transfer){runs, malloc(runs * sizeof(int)), malloc(runs * sizeof(int)), .sender = sender};
  return transfer;
}

static void make_array(long length) {
  array = allocate(length * width);
  EACH_TRANSFER(transfer) {
    MPI_Type_commit(&transfer->section);
    for (int run = 0; run < transfer->runs; run++) {
      for (int at = transfer->offsets[run] * width, end = at + transfer->lengths[run] * width; at < end;
           at++) {
        array[at] = byte_at(rank, at);
        array[at + transfer->shift * width] = ~byte_at(transfer->sender, at);
      }
    }
  }
}

static void prepare_column(void) {
  int blocks = turn.shape[0], stride = turn.shape[1];
  struct transfer *transfer = add_transfer(blocks, 1 - rank);
  for (int row = 0; row < blocks; row++) {
    transfer->offsets[row] = row * stride;
    transfer->lengths[row] = 1;
  }
  transfer->shift = stride - 1;
  MPI_Type_vector(blocks, 1, stride, element, &transfer->section);
  make_array((long)blocks * stride);
}

static void add_face(int axis, int from, int to, int sender) {
  int *shape = turn.shape, start[3], sizes[3], strides[] = {shape[1] * shape[2], shape[2], 1};
  for (int other = 0; other < 3; other++) {
    start[other] = other == axis ? from : 1;
    sizes[other] = other == axis ? 1 : shape[other] - 2;
  }
  struct transfer *transfer = add_transfer(sizes[0] * sizes[1], sender);
  for (int run = 0; run < transfer->runs; run++) {
    transfer->offsets[run] =
        (start[0] + run / sizes[1]) * strides[0] + (start[1] + run % sizes[1]) * strides[1] + start[2];
    transfer->lengths[run] = sizes[2];
  }
  transfer->shift = (to - from) * strides[axis];
  MPI_Type_create_subarray(3, shape, sizes, start, MPI_ORDER_C, element, &transfer->section);
}

static long cells(void) { return (long)turn.shape[0] * turn.shape[1] * turn.shape[2]; }

static void prepare_face(void) {
  add_face(turn.root, 1, turn.shape[turn.root] - 1, 1 - rank);
  make_array(cells());
}

static void prepare_halo(void) {
  for (int axis = 0; axis < 3; axis++) {
    int sender = axis == turn.root ? 1 - rank : rank;
    add_face(axis, 1, turn.shape[axis] - 1, sender);
    add_face(axis, turn.shape[axis] - 2, 0, sender);
  }
  make_array(cells());
}

static void prepare_indexed(void) {
  struct transfer *transfer = add_transfer(turn.shape[0], 1 - rank);
  int runs = 0, at = 0;
  for (int left = turn.shape[0]; left > 0; runs++) {
    int hash = (int)((runs + 1) * 0x9e3779b1U >> 8), length = 1 + hash % turn.shape[1];
    transfer->offsets[runs] = at;
    transfer->lengths[runs] = length < left ? length : left;
    left -= transfer->lengths[runs];
    at += transfer->lengths[runs] + 1 + (hash >> 12) % 3;
  }
  transfer->runs = runs;
  transfer->shift = at;
  MPI_Type_indexed(runs, transfer->lengths, transfer->offsets, element, &transfer->section);
  make_array(2L * at);
}

static inline uint8_t *arrival(const struct transfer *transfer) { return array + transfer->shift * width; }

static inline void stamp(long left) {
  EACH_TRANSFER(transfer) {
    int at = transfer->offsets[0] * width;
    array[at] = byte_at(rank, at) + left;
  }
}

static inline void expect_stamps(long left) {
  EACH_TRANSFER(transfer) {
    int at = transfer->offsets[0] * width;
    expect(arrival(transfer)[at] == (uint8_t)(byte_at(transfer->sender, at) + left));
  }
}

static void swap(long steps) {
  for (long left = steps - 1; left >= 0; left--) {
    stamp(left);
    MPI_Sendrecv(array, 1, transfers->section, 1 - rank, 0, arrival(transfers), 1, transfers->section,
                 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    expect_stamps(left);
  }
}

static void exchange_halo(long steps) {
  for (long left = steps - 1; left >= 0; left--) {
    MPI_Request requests[12], *next = requests;
    stamp(left);
    EACH_TRANSFER(face)
    MPI_Irecv(arrival(face), 1, face->section, face->sender, (int)(face - transfers), WORLD, next++);
    EACH_TRANSFER(face)
    MPI_Isend(array, 1, face->section, face->sender, (int)(face - transfers), WORLD, next++);
    MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
    expect_stamps(left);
  }
}

static void check(void) {
  EACH_TRANSFER(transfer) {
    for (int run = 0; run < transfer->runs; run++) {
      for (int at = transfer->offsets[run] * width, end = at + transfer->lengths[run] * width; at < end; at++)
        expect(arrival(transfer)[at] == byte_at(transfer->sender, at));
    }
    MPI_Type_free(&transfer->section);
    free(transfer->offsets);
    free(transfer->lengths);
  }
  transfer_count = 0;
}

const struct pattern *find_section(void) {
  static const struct pattern patterns[] = {
      {"column", prepare_column, swap, check},
      {"face", prepare_face, swap, check},
      {"indexed", prepare_indexed, swap, check},
      {"exchangeHalo", prepare_halo, exchange_halo, check},
      {0},
  };
  return find_among(patterns);
}
