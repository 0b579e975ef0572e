#include "osc/osc.h"

#undef NDEBUG
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 100000, USERS = 3, ROUNDS = 60 };

static osc_header header;
static _Alignas(64) uint8_t elements[BYTES], expected[BYTES], source[BYTES];

static void fill(uint8_t *bytes, size_t count, unsigned seed) {
  // Small bytes keep floats finite.
  for (size_t i = 0; i < count; i++) bytes[i] = (uint8_t)((i * 7 + seed) * 2654435761U >> 26);
}

// Whether by vectors or by atomic instructions, and wherever it starts and ends, it gives what the kernel
// gives.
static void test_ranges(unsigned type, unsigned op, unsigned user) {
  const size_t size = reduce_element_bytes(type);
  const size_t ranges[][2] = {{0, 1},           {1, 1}, {3, 2}, {1, 40}, {5, 1000}, {32768 / size - 3, 9},
                              {0, BYTES / size}};
  const osc_part part = {&header, elements, user, type};
  for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
    const size_t offset = ranges[i][0] * size, count = ranges[i][1];
    memcpy(expected, elements, BYTES);
    if (op == OSC_REPLACE) {
      memcpy(expected + offset, source, count * size);
    } else {
      reduce_kernel_for(type, op)(expected + offset, expected + offset, source, count);
    }
    osc_accumulate(&part, offset, op, source, count * size);
    assert(memcmp(elements, expected, BYTES) == 0);
  }
}

static void test_list(unsigned user) {
  const struct {
    osc_update update;
    int16_t data[4];
  } list[] = {
      {{OSC_REPLACE << 8, 6, 2}, {10, 20, 30}},
      {{REDUCE_SUM << 8, 2, 4}, {5}},
      {{REDUCE_MAX << 8, 4, 2}, {11, 24}},
  };
  const osc_part part = {&header, elements, user, REDUCE_INT16};
  memset(elements, 0, BYTES);
  osc_accumulate_all(&part, (const uint8_t *)list, sizeof list);
  assert(memcmp(elements, (int16_t[]){0, 11, 25, 30, 0}, 10) == 0);
}

static void test_swap(void) {
  const osc_part part = {&header, elements, 1, REDUCE_UINT8};
  _Alignas(8) uint8_t operands[16] = {[0] = 9, [8] = 1};
  uint8_t before = 0;
  memset(elements, 2, BYTES);
  osc_fetch(&part, 3, OSC_COMPARE_AND_SWAP, operands, &before);
  assert(before == 2 && elements[3] == 2);
  operands[8] = 2;
  osc_fetch(&part, 3, OSC_COMPARE_AND_SWAP, operands, &before);
  assert(before == 2 && elements[2] == 2 && elements[3] == 9 && elements[4] == 2);
}

static void *add_ones(void *given) {
  const osc_part *part = given;
  uint8_t before[8];
  for (int round = 0; round < ROUNDS; round++) {
    osc_accumulate(part, 0, REDUCE_SUM, source, BYTES);
    for (size_t offset = 0; offset < BYTES; offset += 4) osc_fetch(part, offset, REDUCE_SUM, source, before);
  }
  return NULL;
}

// The owner takes vectors while its guests take atomic instructions.
static void test_race(unsigned type, const void *one, const void *total) {
  pthread_t threads[USERS];
  osc_part parts[USERS];
  memset(elements, 0, BYTES);
  for (size_t offset = 0; offset < BYTES; offset += 4) memcpy(source + offset, one, 4);
  for (unsigned user = 0; user < USERS; user++) {
    parts[user] = (osc_part){&header, elements, user, type};
    assert(pthread_create(&threads[user], NULL, add_ones, &parts[user]) == 0);
  }
  for (unsigned user = 0; user < USERS; user++) pthread_join(threads[user], NULL);
  for (size_t offset = 0; offset < BYTES; offset += 4) assert(memcmp(elements + offset, total, 4) == 0);
}

int main(void) {
  header.guests = USERS - 1;
  fill(source, BYTES, 1);
  for (unsigned user = 0; user < 2; user++) {
    for (unsigned type = 0; type < REDUCE_TYPES; type++) {
      for (unsigned op = 0; op <= OSC_REPLACE; op++) {
        fill(elements, BYTES, op);
        if (op == OSC_REPLACE || reduce_kernel_for(type, op) != NULL) test_ranges(type, op, user);
      }
    }
    test_list(user);
  }
  test_swap();
  test_race(REDUCE_INT32, &(int32_t){1}, &(int32_t){2 * USERS * ROUNDS});
  test_race(REDUCE_FLOAT32, &(float){1}, &(float){2 * USERS * ROUNDS});
  return EXIT_SUCCESS;
}
