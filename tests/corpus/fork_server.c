/* Preloaded into ffmpeg or ffprobe. Once the program's libraries are loaded, this waits on the
 * socket that is its standard input, and runs `main` in a forked copy for each request.
 *
 * A request holds a working folder and the arguments, each ended by a zero. With it come the copy's
 * standard input, output and error, and a pipe for its exit status. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS = 3, FILES, MOST_BYTES = 1 << 16 };

typedef int main_function(int, char **, char **);
typedef int start_function(main_function *, int, char **, void *, void *, void *, void *);

static main_function *program;
static char request[MOST_BYTES], *words[MOST_BYTES + 1];

static void report(int status, void *pipe)
{
    if (write(*(int *)pipe, &(char){status}, 1) != 1)
        abort();
}

static void run_request(ssize_t size, int *files)
{
    int count = 0;
    for (char *word = request; word < request + size; word += strlen(word) + 1)
        words[count++] = word;
    for (int i = 0; i < STATUS; i++)
        dup2(files[i], i);
    on_exit(report, &files[STATUS]);
    exit(chdir(words[0]) ? 1 : program(count - 1, words + 1, environ));
}

static int serve(int count, char **arguments, char **variables)
{
    if (write(0, "", 1) != 1)
        return 1;
    for (;;) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(FILES * sizeof(int))];
        struct msghdr message = {
            .msg_iov = &(struct iovec){request, sizeof request}, .msg_iovlen = 1,
            .msg_control = control, .msg_controllen = sizeof control,
        };
        const ssize_t size = recvmsg(0, &message, 0);
        /* Collect the copies that have ended; and all of them, once the client has gone. */
        while (waitpid(-1, NULL, size > 0 ? WNOHANG : 0) > 0)
            continue;
        if (size <= 0)
            return 0;
        int *files = (int *)CMSG_DATA(CMSG_FIRSTHDR(&message));
        if (!(message.msg_flags & MSG_TRUNC) && fork() == 0)
            run_request(size, files);
        for (int i = 0; i < FILES; i++)
            close(files[i]);
    }
}

int __libc_start_main(main_function *main, int count, char **arguments, void *init, void *fini,
                      void *loader_fini, void *stack)
{
    start_function *start = dlsym(RTLD_NEXT, "__libc_start_main");
    program = main;
    /* The name may belong to a script, which goes on to start the real program. */
    return start(dlsym(RTLD_DEFAULT, "avformat_version") ? serve : main, count, arguments, init,
                 fini, loader_fini, stack);
}
