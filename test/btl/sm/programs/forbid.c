// Runs a command under a seccomp filter, as a container would: forbid CALL,CALL... COMMAND...
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int forbid(unsigned call) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  int failed = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (strstr(argv[1], "process_vm_readv")) failed |= forbid(SYS_process_vm_readv);
  if (strstr(argv[1], "process_vm_writev")) failed |= forbid(SYS_process_vm_writev);
  if (strstr(argv[1], "memfd_create")) failed |= forbid(SYS_memfd_create);
  if (!failed) execvp(argv[2], argv + 2);
  perror("forbid");
  return 1;
}
