// A PMIx client. libpmix is opened on first use, and keeps one session for the whole process.
// Functions that return text return NULL on success, and else why they failed.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// What the event descriptor yields, as int32. Anything else is the status of a fence that failed.
enum { HW_PMIX_FENCED = 0, HW_PMIX_SERVER_LOST = 1 };

struct hw_pmix_job {
  uint32_t rank;
  uint32_t size;
  // Ranks on this host, or 0 if the server does not say.
  uint32_t local_size;
  // libpmix calls back on a thread of its own, so its news comes through this pipe.
  int event_fd;
};

const char *hw_pmix_load(void);
const char *hw_pmix_open(struct hw_pmix_job *job);
void hw_pmix_close(void);

const char *hw_pmix_put(const char *key, const char *text);
// Starts a fence, after which every rank can get what was put before it.
const char *hw_pmix_fence(void);
// The caller frees `*text`.
const char *hw_pmix_get(uint32_t rank, const char *key, char **text);
// The number of the rank's host, or -1 if the server does not say.
int64_t hw_pmix_host(uint32_t rank);
void hw_pmix_abort_at_exit(int status);
const char *hw_pmix_describe(int status);

#ifdef __cplusplus
}
#endif
