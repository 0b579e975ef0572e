// What the files of the MPI rank share.
#pragma once
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { MAX_SLOTS = 64, MAX_RANKS = 6, UNWRITTEN = 255 };

extern struct turn {
  char pattern[32], content[32], op[32];
  int bytes, slots, width, root, shape[3];
  long offset, untimed, steps;
} turn;

struct pattern {
  const char *name;
  void (*prepare)(void);
  void (*run)(long steps);
  void (*check)(void);
};

extern int rank, size;
extern long max_bytes;

void fail(const char *why);

static inline void expect(bool is_right) {
  if (!is_right) fail("received wrong data");
}

// The turn's next buffer, which lasts until its end.
uint8_t *allocate(long bytes);
MPI_Datatype type_of(char letter);
int bytes_of(MPI_Datatype type);
MPI_Op op_of(const char *name);
// The bytes that tell a sender and a slot.
const uint8_t *pattern_of(int sender, int index);
void set_element(void *array, int index, MPI_Datatype type, long value);
void repeat(void *array, int bytes, const void *period, int period_bytes);
void expect_repeats(const void *array, int bytes, const void *period, int period_bytes);
void free_windows(void);

// Each gives the turn's pattern, or NULL if it is not one of these.
const struct pattern *find_among(const struct pattern *patterns);
const struct pattern *find_collective(void);
const struct pattern *find_section(void);
const struct pattern *find_access(void);
