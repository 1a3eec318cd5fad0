/* The preload library's connection to pm4-record. */
#include "connection.h"
#include "protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

static int socket_descriptor = -1;
static uint64_t socket_cookie;
static bool has_failed;

static uint64_t get_cookie(int descriptor)
{
    uint64_t cookie = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
}

/* A program may close all descriptors, and then reuse the number of the socket. */
static bool is_connected(void)
{
    return socket_descriptor >= 0 && get_cookie(socket_descriptor) == socket_cookie;
}

static bool open_socket(void)
{
    const char *name = getenv(RECORD_SOCKET_VARIABLE);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name)
        return false;
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.64s", name);
    socket_descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (socket_descriptor < 0)
        return false;
    socket_cookie = get_cookie(socket_descriptor);
    return connect(socket_descriptor, (const struct sockaddr *)&address,
                   (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length) == 0;
}

void connection_reset(void)
{
    if (is_connected())
        close(socket_descriptor);
    socket_descriptor = -1;
}

static bool fail_connection(void)
{
    dprintf(STDERR_FILENO,
            "pm4-record: process %d has no connection to the recorder; its further submissions are "
            "not recorded\n",
            getpid());
    connection_reset();
    has_failed = true;
    return false;
}

bool connection_send(const void *bytes, size_t size)
{
    return !has_failed &&
           (((is_connected() || open_socket()) && record_send(socket_descriptor, bytes, size)) ||
            fail_connection());
}

bool connection_receive(void *bytes, size_t size)
{
    return !has_failed && (record_receive(socket_descriptor, bytes, size) || fail_connection());
}
