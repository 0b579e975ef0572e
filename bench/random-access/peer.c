// examples/random-access.ts, in C. Its argument is the logarithm of the table's size.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { LOOK_AHEAD = 1024 };

static uint64_t next(uint64_t random) { return (random << 1) ^ ((random >> 63) * 7); }

static uint64_t random_at(long steps) {
  if (steps == 0) return 1;
  uint64_t root = random_at(steps / 2), square = 0;
  for (int bit = 63; bit >= 0; bit--) square = next(square) ^ (((root >> bit) & 1) * root);
  return steps % 2 == 0 ? square : next(square);
}

static void update(MPI_Win table, long entries, long per_rank, long start, long count) {
  static uint64_t operands[LOOK_AHEAD];
  uint64_t random = random_at(start);
  for (long done = 1; done <= count; done++) {
    random = next(random);
    long entry = (long)(random & (entries - 1));
    uint64_t *operand = &operands[done % LOOK_AHEAD];
    *operand = random;
    MPI_Accumulate(operand, 1, MPI_UINT64_T, (int)(entry / per_rank), entry % per_rank, 1, MPI_UINT64_T,
                   MPI_BXOR, table);
    if (done % LOOK_AHEAD == 0) MPI_Win_flush_all(table);
  }
}

static long wrong_entries(uint64_t *part, long entries, long first, long length) {
  uint64_t random = random_at(0);
  for (long done = 0; done < 4 * entries; done++) {
    random = next(random);
    long offset = (long)(random & (entries - 1)) - first;
    if (offset >= 0 && offset < length) part[offset] ^= random;
  }
  long wrong = 0;
  for (long offset = 0; offset < length; offset++) wrong += part[offset] != (uint64_t)(first + offset);
  return wrong;
}

// A fence, within an epoch of lock_all.
static void settle(MPI_Win table) {
  MPI_Win_flush_all(table);
  MPI_Win_sync(table);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(table);
}

static long least(long a, long b) { return a < b ? a : b; }

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  long entries = 1L << atoi(argv[1]), updates = 4 * entries, per_rank = (entries + size - 1) / size;
  long first = least(rank * per_rank, entries), length = least(per_rank, entries - first);
  uint64_t *part;
  MPI_Win table;
  MPI_Win_allocate(length * 8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &table);
  MPI_Win_lock_all(0, table);
  for (long offset = 0; offset < length; offset++) part[offset] = first + offset;

  long start = updates * rank / size;
  settle(table);
  double began = MPI_Wtime();
  update(table, entries, per_rank, start, updates * (rank + 1) / size - start);
  settle(table);
  double seconds = MPI_Wtime() - began;

  long wrong = wrong_entries(part, entries, first, length);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  MPI_Win_unlock_all(table);
  MPI_Win_free(&table);
  if (rank == 0) {
    printf("random-access: %ld updates on %d ranks, %.0f a second\n", updates, size, updates / seconds);
    fprintf(wrong ? stderr : stdout, "random-access: %ld of %ld entries are wrong\n", wrong, entries);
  }
  MPI_Finalize();
  return wrong > 0;
}
