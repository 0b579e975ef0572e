#include "pmix/client.h"

#ifdef HAWSER_HAVE_PMIX

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pmix.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pmi/pmi.h"

// Only calls that PMIx 2 to 5 share. Most of the header's macros call the library, so none is used.
#define FUNCTIONS(X) \
  X(Init) X(Finalize) X(Abort) X(Put) X(Commit) X(Fence_nb) X(Get) X(Error_string) X(Register_event_handler)

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator.
#define DECLARE(name) __typeof__(PMIx_##name) *name;
static struct { FUNCTIONS(DECLARE) } library;

static pmix_proc_t self;
static int events[2];
static int abort_status;

const char *hw_pmix_describe(int status) { return library.Error_string(status); }

static const char *outcome(pmix_status_t status) {
  return status == PMIX_SUCCESS ? NULL : hw_pmix_describe(status);
}

const char *hw_pmix_load(void) {
  static char reason[512];
  // Global, because the plug-ins of some builds take their symbols from the process.
  void *handle = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
  bool loaded = handle != NULL;
#define RESOLVE(name) loaded = loaded && (library.name = dlsym(handle, "PMIx_" #name)) != NULL;
  FUNCTIONS(RESOLVE)
  if (loaded) return NULL;
  (void)snprintf(reason, sizeof reason, "%s: install libpmix2, or add its folder to LD_LIBRARY_PATH",
                 dlerror());
  return reason;
}

static void report(int32_t event) {
  // A few events in all cannot fill the pipe.
  if (write(events[1], &event, sizeof event) < 0) abort();
}

static void on_fence(pmix_status_t status, void *unused) {
  (void)unused;
  report(status);
}

static void on_server_lost(size_t handler, pmix_status_t status, const pmix_proc_t *source,
                           pmix_info_t info[], size_t info_count, pmix_info_t results[], size_t result_count,
                           pmix_event_notification_cbfunc_fn_t done, void *done_data) {
  (void)handler, (void)status, (void)source, (void)info, (void)info_count, (void)results, (void)result_count;
  report(HW_PMIX_SERVER_LOST);
  if (done != NULL) done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, done_data);
}

static void on_registered(pmix_status_t status, size_t handler, void *unused) {
  (void)status, (void)handler, (void)unused;
}

static pmix_status_t get(pmix_rank_t rank, const char *key, pmix_data_type_t type, pmix_value_t *value) {
  pmix_proc_t proc = self;
  proc.rank = rank;
  // After a fence the server has everything, so a missing key must fail and not wait for its owner.
  // PMIX_OPTIONAL would not ask the server, and only some of libpmix's stores share its data with clients.
  pmix_info_t no_wait = {.key = PMIX_IMMEDIATE, .value = {.type = PMIX_BOOL, .data.flag = true}};
  pmix_value_t *found = NULL;
  pmix_status_t status = library.Get(&proc, key, &no_wait, 1, &found);
  if (status != PMIX_SUCCESS) return status;
  *value = *found;
  free(found);
  return value->type == type ? PMIX_SUCCESS : PMIX_ERR_TYPE_MISMATCH;
}

const char *hw_pmix_open(struct hw_pmix_job *job) {
  const char *failure = hw_pmix_load();
  if (failure == NULL) failure = outcome(library.Init(&self, NULL, 0));
  if (failure != NULL) return failure;

  pmix_value_t value;
  failure = outcome(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, &value));
  if (failure == NULL && pipe2(events, O_CLOEXEC | O_NONBLOCK) != 0) failure = strerror(errno);
  if (failure != NULL) {
    library.Finalize(NULL, 0);
    return failure;
  }
  *job = (struct hw_pmix_job){.rank = self.rank, .size = value.data.uint32, .event_fd = events[0]};
  if (get(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, PMIX_UINT32, &value) == PMIX_SUCCESS) {
    job->local_size = value.data.uint32;
  }
  // PMIX_ERR_LOST_CONNECTION, and what it was before PMIx 4. No one header has both names.
  static pmix_status_t lost[] = {-61, -101};
  library.Register_event_handler(lost, 2, NULL, 0, on_server_lost, on_registered, NULL);
  return NULL;
}

void hw_pmix_close(void) {
  library.Finalize(NULL, 0);
  close(events[0]);
  close(events[1]);
}

const char *hw_pmix_put(const char *key, const char *text) {
  pmix_value_t value = {.type = PMIX_STRING, .data.string = (char *)text};
  return outcome(library.Put(PMIX_GLOBAL, key, &value));
}

const char *hw_pmix_fence(void) {
  // Static, because the library may read it until the fence ends.
  static const pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                      .value = {.type = PMIX_BOOL, .data.flag = true}};
  pmix_status_t status = library.Commit();
  if (status == PMIX_SUCCESS) status = library.Fence_nb(NULL, 0, &collect, 1, on_fence, NULL);
  if (status != PMIX_OPERATION_SUCCEEDED) return outcome(status);
  report(HW_PMIX_FENCED);
  return NULL;
}

const char *hw_pmix_get(uint32_t rank, const char *key, char **text) {
  pmix_value_t value;
  pmix_status_t status = get(rank, key, PMIX_STRING, &value);
  if (status == PMIX_SUCCESS) *text = value.data.string;
  return outcome(status);
}

int64_t hw_pmix_host(uint32_t rank) {
  pmix_value_t value;
  return get(rank, PMIX_NODEID, PMIX_UINT32, &value) == PMIX_SUCCESS ? (int64_t)value.data.uint32 : -1;
}

static void abort_job(void) { library.Abort(abort_status, "a Hawser rank ended the job", NULL, 0); }

void hw_pmix_abort_at_exit(int status) {
  abort_status = status;
  hw_last_act(abort_job);
}

#else

const char *hw_pmix_load(void) {
  return "Hawser was built without PMIx's headers: install libpmix-dev, then run \"npx hawser build\"";
}

#endif
