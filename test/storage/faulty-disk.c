// Preloaded into a process, this makes calls on the files of one folder fail, in Node and in level alike.
// FAULT is "<errno> <first> <last> <part of a path>": the calls from the first to the last on such paths fail.
// With the name of a call after that, only calls of that name count.
// Counting starts again whenever FAULT changes. Each failure adds a line to the file that FAULT_TRACE names.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char setting[1024];
static long calls;

static int fails(const char *call, const char *path) {
  const char *fault = getenv("FAULT");
  char part[1024], only[32] = {0};
  long error, first, last;
  if (!fault || sscanf(fault, "%ld %ld %ld %1023s %31s", &error, &first, &last, part, only) < 4) return 0;
  if (!strstr(path, part) || (*only && strcmp(only, call) != 0)) return 0;
  pthread_mutex_lock(&mutex);
  if (strcmp(setting, fault) != 0) calls = 0;
  snprintf(setting, sizeof setting, "%s", fault);
  long number = ++calls;
  pthread_mutex_unlock(&mutex);
  if (number < first || number > last) return 0;
  int trace = syscall(SYS_openat, AT_FDCWD, getenv("FAULT_TRACE"), O_WRONLY | O_APPEND | O_CREAT, 0600);
  dprintf(trace, "%s %s\n", call, path);
  close(trace);
  errno = error;
  return 1;
}

static int fails_on(const char *call, int descriptor) {
  char link[32], path[1024] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 && fails(call, path);
}

// The declarations in the headers are bypassed with an assembler name, so that one form fits every function.
#define WRAP(name, check, subject, failure)                             \
  long wrapped_##name(long a, long b, long c, long d) __asm__(#name);   \
  long wrapped_##name(long a, long b, long c, long d) {                 \
    static long (*real)(long, long, long, long);                        \
    if (!real) real = dlsym(RTLD_NEXT, #name);                          \
    return check(#name, subject) ? (failure) : real(a, b, c, d);        \
  }
#define BY_PATH(name, failure) WRAP(name, fails, (const char *)a, failure)
#define BY_DESCRIPTOR(name) WRAP(name, fails_on, (int)a, -1)
#define STREAM_ERROR(stream) (((FILE *)stream)->_flags |= _IO_ERR_SEEN, 0)

BY_PATH(open, -1)
BY_PATH(open64, -1)
BY_PATH(fopen, 0)
BY_PATH(fopen64, 0)
BY_PATH(opendir, 0)
BY_PATH(scandir64, -1)
BY_PATH(access, -1)
BY_PATH(link, -1)
BY_PATH(unlink, -1)
BY_PATH(rename, -1)
BY_DESCRIPTOR(read)
BY_DESCRIPTOR(write)
BY_DESCRIPTOR(fsync)
BY_DESCRIPTOR(fdatasync)
WRAP(readdir, fails_on, dirfd((DIR *)a), 0)
WRAP(readdir64, fails_on, dirfd((DIR *)a), 0)
WRAP(fread_unlocked, fails_on, fileno((FILE *)d), STREAM_ERROR(d))
WRAP(fwrite_unlocked, fails_on, fileno((FILE *)d), STREAM_ERROR(d))
