/* The program's end of the bridge. process.py is the other end, and describes the messages. */
#define _GNU_SOURCE
#include "bridge.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { RETURN, CALL, KEEP_FILE };
struct message {
    uint64_t kind, value, arguments[BRIDGE_WORDS];
    char name[96];
};
typedef uint64_t function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} attachment;

static struct sockaddr_un server = {AF_UNIX};
static pthread_mutex_t joining = PTHREAD_MUTEX_INITIALIZER;
static int lifeline = -1;     /* the server ends when this is closed */
static pthread_key_t channel; /* each thread's socket, plus one */

static _Noreturn void give_up(const char *what) {
    dprintf(STDERR_FILENO, "rdnasim: process %d %s\n", getpid(), what);
    _exit(70);
}

/* Files are opened and closed by system call, since a forwarder may stand in for open and close. */
static void close_file(int file) { syscall(SYS_close, file); }

static void put(int socket, struct message *message, int file) {
    attachment extra = {{.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&extra.header), &file, sizeof file);
    struct iovec data = {message, sizeof *message};
    struct msghdr all = {.msg_iov = &data, .msg_iovlen = 1};
    if (file >= 0) all.msg_control = &extra, all.msg_controllen = sizeof extra;
    while (sendmsg(socket, &all, MSG_NOSIGNAL) < 0)
        if (errno != EINTR) give_up("has lost its emulated card");
}

/* Returns the file that came with the message, or -1. */
static int get(int socket, struct message *message) {
    attachment extra;
    struct iovec data = {message, sizeof *message};
    struct msghdr all = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &extra, .msg_controllen = sizeof extra};
    ssize_t size;
    while ((size = recvmsg(socket, &all, MSG_CMSG_CLOEXEC)) <= 0)
        if (size == 0 || errno != EINTR) give_up("has lost its emulated card");
    int file = -1;
    if (all.msg_controllen) memcpy(&file, CMSG_DATA(&extra.header), sizeof file);
    return file;
}

static void join(void) {
    lifeline = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(server.sun_path + 1);
    while (connect(lifeline, (struct sockaddr *)&server, size))
        if (errno != EINTR) give_up("cannot reach `rdnasim exec`, which must be running for it to have a card");
    int memory = syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC);
    if (memory < 0) give_up("cannot open /proc/self/mem, through which the emulator reads its arguments");
    put(lifeline, &(struct message){.value = getpid(), .arguments = {(uintptr_t)mmap, (uintptr_t)munmap}}, memory);
    close_file(memory);
}

static void close_channel(void *stored) { close_file((intptr_t)stored - 1); }

/* A child of fork gets a server of its own, if it ever calls. */
static void forget_parent(void) {
    if (pthread_getspecific(channel)) close_channel(pthread_getspecific(channel));
    if (lifeline >= 0) close_file(lifeline);
    pthread_setspecific(channel, NULL);
    pthread_mutex_init(&joining, NULL);
    lifeline = -1;
}

static void set_up(void) {
    const char *name = getenv(BRIDGE_VARIABLE);
    strncpy(server.sun_path + 1, name ? name : "", sizeof server.sun_path - 2);
    pthread_key_create(&channel, close_channel);
    pthread_atfork(NULL, NULL, forget_parent);
}

static int own_channel(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT; /* not a constructor: another library's may call before it runs */
    pthread_once(&once, set_up);
    int ends[2] = {(intptr_t)pthread_getspecific(channel) - 1};
    if (ends[0] >= 0) return ends[0];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) give_up("has too many files open");
    pthread_mutex_lock(&joining);
    if (lifeline < 0) join();
    put(lifeline, &(struct message){0}, ends[1]);
    pthread_mutex_unlock(&joining);
    close_file(ends[1]);
    pthread_setspecific(channel, (void *)(intptr_t)(ends[0] + 1));
    return ends[0];
}

uint64_t bridge_send(const char *name, const uint64_t arguments[BRIDGE_WORDS]) {
    int saved_errno = errno, socket = own_channel();
    struct message message = {CALL};
    memcpy(message.arguments, arguments, sizeof message.arguments);
    strncpy(message.name, name, sizeof message.name - 1);
    for (;;) {
        put(socket, &message, -1);
        int file = get(socket, &message);
        if (message.kind == RETURN) break;
        const uint64_t *a = message.arguments;
        if (message.kind == KEEP_FILE) message.value = file;
        else message.value = ((function *)message.value)(a[0], a[1], a[2], a[3], a[4], a[5]);
        message.kind = RETURN;
    }
    errno = saved_errno;
    return message.value;
}
