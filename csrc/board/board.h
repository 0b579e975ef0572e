// A board: memory that one communicator's ranks on a host share, through which the rounds of their
// collectives go. It copies and reduces what a round lists, and reports whatever it did not expect.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { BOARD_MAX_MEMBERS = 256, BOARD_MAX_OPERANDS = 8 };

typedef struct board board;

// Gives a descriptor for the members to attach, or a negative errno.
int board_create(unsigned members);
// Member 0 attaches first, and leaves `token` for the others to check. Gives 0 or a negative errno.
int board_attach(int fd, unsigned members, unsigned member, uint64_t token, board **attached);
// Tells the others that this member takes nothing more.
void board_leave(board *self);
// The tag of the last chunk for a member, if that has left without it. Otherwise -1.
int board_left_unread(board *self, unsigned member);
void board_detach(board *self);

// What stands before each chunk.
typedef struct {
  double tag, signature, length;
} board_label;

// JavaScript writes a round, so its addresses and sizes are doubles. After this header come its slots, its
// transfers (the puts, then the takes, then the copies), and their operands.
typedef struct {
  int32_t tag, signature;
  // Set to start the round afresh.
  int32_t fresh;
  // How often to look again, when nothing can move, before returning.
  int32_t spins;
  // Of the reductions, as in reduce.h.
  int32_t type, op;
  // Set if a take overwrites what a put reads, and so must stay behind it.
  int32_t in_place;
  int32_t slots, puts, takes, copies;
  // How many chunks every put has written.
  int32_t level;
  // Of the last run.
  int32_t outcome;
  // With BOARD_FOREIGN: the member, the length that was expected, and the label that was found.
  int32_t culprit;
  double expected;
  board_label found;
  double board;
} board_round;

// Memory of the program's. `layout` is 0, or a section's as in pack.h.
typedef struct {
  double address, layout;
} board_slot;

// A put sends a range to each of its operands' members. A take or a copy fills one with its operands, reduced
// from the left.
typedef struct {
  double offset, length;
  int32_t slot, first_operand, operands;
  // The transfer that must end first, since it has a member in common, or -1.
  int32_t after;
  // The chunks done, or -1 once it is over.
  int64_t chunks;
} board_transfer;

// A member's chunk or, if `member` is negative, a range of a slot.
typedef struct {
  double offset;
  int32_t member, slot;
} board_operand;

enum {
  BOARD_DONE = 1,
  BOARD_MOVED = 2,
  // Call board_next_sleeper.
  BOARD_SLEEPERS = 4,
  // A chunk of an earlier call is in the way.
  BOARD_STALE = 8,
  // A chunk of this call has another signature or length.
  BOARD_FOREIGN = 16,
};

// Moves what can move, a few megabytes at most.
void board_run(board_round *round);

// Asks to be named to whoever next makes the round able to move. Run it again after this.
void board_arm(const board_round *round);
void board_disarm(board *self);
// A member that must be woken, or -1.
int board_next_sleeper(board *self);

enum { BOARD_UNHINDERED, BOARD_AWAITS_ROOM, BOARD_AWAITS_MEMBER };
// Whether the round waits for a member to read earlier chunks, or to do its part of this call.
int board_awaits(const board_round *round, unsigned member);

// The label of the next chunk from a member, if there is one.
bool board_peek(const board *self, unsigned member, board_label *label);
// Skips that chunk.
void board_drop(board *self, unsigned member);

#ifdef __cplusplus
}
#endif
