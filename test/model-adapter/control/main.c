// Changes a fabric for test/support/model-adapter.js. Each line of its input is one of:
//   port PORT DEVICE SYSFS      set PORT SETTING VALUE      gid PORT INDEX HEX TYPE INTERFACE
//   pkey PORT INDEX VALUE       cut PORT PORT MS            layout
// A cut of -1 ms lasts, and one of 0 mends.
#include <stdio.h>
#include <string.h>

#include "../library/fabric.h"

#define AS_JSON(name) "\"" #name "\","

static void print_layout(void) {
  // Each list ends with a comma, so an empty name closes it.
  printf("{\"countAt\":%zu,\"talliesAt\":%zu,\"stride\":%zu,", offsetof(shared_fabric, tally_count),
         offsetof(shared_fabric, tallies), sizeof(tally));
  puts("\"calls\":[" CALLS(AS_JSON) "\"\"],\"counts\":[" COUNTS(AS_JSON) "\"\"],\"last\":[" LAST_ATTRIBUTES(
      AS_JSON) "\"\"]}");
}

static bool set(shared_port *port, const char *setting, int64_t value) {
  bool flips = strcmp(setting, "up") == 0 && port->up != value;
#define SET(name)                    \
  if (strcmp(setting, #name) == 0) { \
    port->name = value;              \
    port->flips += flips;            \
    return true;                     \
  }
  PORT_SETTINGS(SET)
  return false;
}

static bool set_gid(shared_port *port, const char *words) {
  struct ibv_gid_entry entry = {.port_num = (uint32_t)port->number};
  char hex[33] = "";
  int found = sscanf(words, "%u %32s %u %u", &entry.gid_index, hex, &entry.gid_type, &entry.ndev_ifindex);
  if (found != 4 || entry.gid_index >= MOST_GIDS) return false;
  for (size_t i = 0; i < sizeof entry.gid.raw; i++) sscanf(hex + 2 * i, "%2hhx", &entry.gid.raw[i]);
  port->gids[entry.gid_index] = entry;
  return true;
}

static bool obey(const char *line) {
  char verb[8], setting[32];
  unsigned index, other;
  int64_t value;
  int length;
  if (strcmp(line, "layout\n") == 0) return print_layout(), true;
  if (sscanf(line, "%7s %u %n", verb, &index, &length) != 2 || index >= MOST_PORTS) return false;
  shared_port *port = &fabric->ports[index];
  const char *words = line + length;
  if (strcmp(verb, "port") == 0) {
    fabric->port_count = index + 1;
    return sscanf(words, "%63s %159[^\n]", port->device, port->sysfs) == 2;
  }
  if (strcmp(verb, "set") == 0)
    return sscanf(words, "%31s %ld", setting, &value) == 2 && set(port, setting, value);
  if (strcmp(verb, "gid") == 0) return set_gid(port, words);
  if (sscanf(words, "%u %ld", &other, &value) != 2) return false;
  if (strcmp(verb, "pkey") == 0 && other < MOST_PKEYS) {
    port->pkeys[other] = (uint16_t)value;
    return true;
  }
  if (strcmp(verb, "cut") != 0 || other >= MOST_PORTS) return false;
  fabric->cut_until[index][other] = fabric->cut_until[other][index] =
      value < 0 ? NEVER : now_ns() + value * 1000000;
  return true;
}

int main(void) {
  if (!map_fabric()) return 1;
  char line[512];
  while (fgets(line, sizeof line, stdin) != NULL) {
    if (obey(line)) continue;
    fprintf(stderr, "model adapter: cannot %s", line);
    return 1;
  }
  fabric->epoch++;
  for (uint32_t process = 1; process <= fabric->process_count; process++) {
    if (is_alive(process)) ring_bell(process);
  }
  return 0;
}
