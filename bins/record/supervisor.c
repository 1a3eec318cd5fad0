/* Starts the program, accepts the connections of its processes, and waits for their end. */
#include "supervisor.h"
#include "formats/base/cleanup.h"
#include "formats/base/vector.h"
#include "protocol.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_INDEX, LISTENER_INDEX, FIRST_PROCESS_INDEX };

struct supervisor {
    struct cli *cli;
    struct recorder *recorder;
    PM4K_VECTOR(struct pollfd) descriptors;
    pid_t program_id; /* 0 after its exit */
    bool is_interrupted;
};

static bool add_descriptor(struct supervisor *supervisor, int descriptor)
{
    if (descriptor >= 0 &&
        pm4k_vector_push(&supervisor->descriptors, (struct pollfd){descriptor, POLLIN, 0}))
        return true;
    cli_fail(supervisor->cli, "cannot communicate with the program: %s", strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return false;
}

/* Binding to an empty address selects an unused abstract name, which needs no cleanup. */
static int open_listener(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener >= 0 &&
        (bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
         getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
         listen(listener, SOMAXCONN) != 0 ||
         setenv(RECORD_SOCKET_VARIABLE, address.sun_path + 1, true) != 0)) {
        close(listener);
        return -1;
    }
    return listener;
}

static void accept_process(struct supervisor *supervisor)
{
    const int socket =
        accept4(supervisor->descriptors.items[LISTENER_INDEX].fd, nullptr, nullptr, SOCK_CLOEXEC);
    struct ucred peer = {};
    /* An abstract socket has no file permissions. */
    if (socket >= 0 &&
        (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
         peer.uid != geteuid())) {
        recorder_report_missing(supervisor->recorder, "process %d belongs to another user",
                                peer.pid);
        close(socket);
    } else if (!add_descriptor(supervisor, socket)) {
        supervisor->is_interrupted = true;
    }
}

static bool start_program(struct supervisor *supervisor, const sigset_t *signal_mask)
{
    struct cli *cli = supervisor->cli;
    if (!pm4k_vector_reserve(&cli->operands, 1)) {
        cli_fail(cli, "out of memory");
        return false;
    }
    cli->operands.items[cli->operands.count] = nullptr;
    sigset_t default_signals; /* that cli_main ignores */
    sigemptyset(&default_signals);
    sigaddset(&default_signals, SIGPIPE);
    sigaddset(&default_signals, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &default_signals);
    posix_spawnattr_setsigmask(&attributes, signal_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    const int error_number = posix_spawnp(&supervisor->program_id, cli->operands.items[0], nullptr,
                                          &attributes, (char *const *)cli->operands.items, environ);
    posix_spawnattr_destroy(&attributes);
    if (error_number)
        cli_fail(cli, "cannot run %s: %s", cli->operands.items[0], strerror(error_number));
    return !error_number;
}

static void check_program_exit(struct supervisor *supervisor)
{
    struct cli *cli = supervisor->cli;
    int status;
    if (!supervisor->program_id || waitpid(supervisor->program_id, &status, WNOHANG) <= 0)
        return;
    supervisor->program_id = 0;
    if (WIFSIGNALED(status))
        cli_print_message(cli, "%s was terminated by signal %d (%s)", cli->operands.items[0],
                          WTERMSIG(status), strsignal(WTERMSIG(status)));
    else if (status)
        cli_print_message(cli, "%s exited with %d", cli->operands.items[0], WEXITSTATUS(status));
    if (status)
        cli_set_exit_findings(cli);
}

static void handle_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    if (read(supervisor->descriptors.items[SIGNAL_INDEX].fd, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGCHLD) {
        check_program_exit(supervisor);
    } else if (!supervisor->program_id) {
        recorder_report_missing(supervisor->recorder,
                                "it was interrupted while other processes were running");
        supervisor->is_interrupted = true;
    } else if (info.ssi_code != SI_KERNEL) { /* the terminal signals the program itself */
        kill(supervisor->program_id, (int)info.ssi_signo);
    }
}

/* Handles pending events. Returns false if there will be no more. */
static bool poll_descriptors(struct supervisor *supervisor)
{
    struct pollfd *descriptors = supervisor->descriptors.items;
    const size_t count = supervisor->descriptors.count;
    const bool is_running = supervisor->program_id || count > FIRST_PROCESS_INDEX;
    const int ready_count = poll(descriptors, count, is_running ? -1 : 0);
    if (ready_count < 0 && errno != EINTR)
        cli_fail(supervisor->cli, "cannot wait for the program: %s", strerror(errno));
    if (ready_count <= 0)
        return ready_count < 0 && errno == EINTR;
    supervisor->descriptors.count = FIRST_PROCESS_INDEX;
    for (size_t i = FIRST_PROCESS_INDEX; i < count; i++) {
        if (!descriptors[i].revents ||
            recorder_handle_event(supervisor->recorder, descriptors[i].fd)) {
            descriptors[supervisor->descriptors.count++] = descriptors[i];
        } else {
            recorder_remove_process(supervisor->recorder, descriptors[i].fd);
            close(descriptors[i].fd);
        }
    }
    if (descriptors[SIGNAL_INDEX].revents)
        handle_signal(supervisor);
    if (descriptors[LISTENER_INDEX].revents)
        accept_process(supervisor);
    return !supervisor->is_interrupted;
}

void supervise_program(struct cli *cli, struct recorder *recorder)
{
    struct supervisor supervisor = {.cli = cli, .recorder = recorder};
    sigset_t signals;
    sigset_t original_mask;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0}; *number;)
        sigaddset(&signals, *number++);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, the kernel discards the exit status */
    /* The signals stay blocked, so that they cannot interrupt the end of the file. */
    sigprocmask(SIG_BLOCK, &signals, &original_mask);
    if (add_descriptor(&supervisor, signalfd(-1, &signals, SFD_CLOEXEC)) &&
        add_descriptor(&supervisor, open_listener()) && start_program(&supervisor, &original_mask))
        while (poll_descriptors(&supervisor))
            ;
    for (size_t i = 0; i < supervisor.descriptors.count; i++)
        close(supervisor.descriptors.items[i].fd);
    free(supervisor.descriptors.items);
}
