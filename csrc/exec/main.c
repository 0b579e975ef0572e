// `hawser-exec PROGRAM [ARGUMENT...]` becomes that program, in a process group of its own and with no
// terminal. Node's spawn can only start a new session. Linux schedules each session apart (autogroup), and a
// rank's yield would then not reach another rank on its CPU.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *describe(int error) {
  // The launcher has seen that the file exists.
  if (error == ENOENT) return "its interpreter is missing";
  return error == EACCES ? "permission denied" : strerror(error);
}

int main(int count, char **arguments) {
  if (count < 2) return 2;
  // A background group that read its terminal would be stopped.
  int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (terminal >= 0) ioctl(terminal, TIOCNOTTY);
  setpgid(0, 0);
  execvp(arguments[1], arguments + 1);
  int error = errno;
  (void)fprintf(stderr, "hawser: cannot run %s: %s\n", arguments[1], describe(error));
  return error == ENOENT ? 127 : 126;
}
