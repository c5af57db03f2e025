/* The parts of arm64 bionic that glibc lacks, or lays out differently. ci/shim/build forwards the
 * rest by name. A program that runs on this shows that its ARM code computes correctly. It shows
 * nothing about bionic's loader, which is not here. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Defines NAME at bionic's version only, so that a plain NAME in this file still means glibc's. */
#define BIONIC(type, name, parameters) \
    __asm__(".symver bionic_" #name ", " #name "@LIBC"); \
    type bionic_##name parameters

typedef int (*main_function)(int, char **, char **);
int __libc_start_main(main_function, int, char **, void *, void *, void *, void *);
int __xpg_strerror_r(int, char *, size_t);

/* A variable cannot be forwarded. This one is what children get, and setenv does not change it. */
__asm__(".symver bionic_environ, environ@LIBC");
char **bionic_environ;

BIONIC(int, execvp, (const char *file, char *const *words)) { return execvpe(file, words, bionic_environ); }

BIONIC(void, __libc_init, (long *stack, void *on_exit, main_function main, void *constructors)) {
    (void)on_exit, (void)constructors; /* glibc finds the constructors through the dynamic section. */
    bionic_environ = (char **)(stack + stack[0] + 2);
    __libc_start_main(main, (int)stack[0], (char **)(stack + 1), NULL, NULL, NULL, stack);
}

BIONIC(int *, __errno, (void)) { return &errno; }

BIONIC(int, strerror_r, (int code, char *text, size_t size)) { return __xpg_strerror_r(code, text, size); }

BIONIC(int, __system_property_get, (const char *name, char *value)) {
    (void)name;
    *value = '\0';
    return 0;
}

BIONIC(void, android_set_abort_message, (const char *message)) { (void)message; }

BIONIC(int, __android_log_write, (int priority, const char *tag, const char *text)) {
    (void)priority;
    return fprintf(stderr, "%s: %s\n", tag, text);
}

BIONIC(long, sysconf, (int name)) {
    switch (name) {
    case 0x06: return sysconf(_SC_CLK_TCK);
    case 0x0b: return sysconf(_SC_OPEN_MAX);
    case 0x27:
    case 0x28: return sysconf(_SC_PAGESIZE);
    case 0x60: return sysconf(_SC_NPROCESSORS_CONF);
    case 0x61: return sysconf(_SC_NPROCESSORS_ONLN);
    case 0x62: return sysconf(_SC_PHYS_PAGES);
    default: errno = EINVAL; return -1;
    }
}

/* A set of signals is one word in bionic and sixteen in glibc, with the same first word. */

static sigset_t widen(uint64_t word) {
    sigset_t set;
    sigemptyset(&set);
    memcpy(&set, &word, sizeof word);
    return set;
}

BIONIC(int, sigemptyset, (uint64_t *set)) {
    *set = 0;
    return 0;
}

BIONIC(int, sigaddset, (uint64_t *set, int signal)) {
    *set |= 1ull << (signal - 1);
    return 0;
}

BIONIC(int, pthread_sigmask, (int how, const uint64_t *new, uint64_t *old)) {
    sigset_t wide = widen(new ? *new : 0), before;
    int error = pthread_sigmask(how, new ? &wide : NULL, &before);
    if (!error && old) memcpy(old, &before, sizeof *old);
    return error;
}

struct bionic_action {
    int flags;
    void (*handler)(int);
    uint64_t mask;
    void (*restorer)(void);
};

BIONIC(int, sigaction, (int signal, const struct bionic_action *new, struct bionic_action *old)) {
    struct sigaction action = {0}, before;
    if (new) {
        action.sa_flags = new->flags;
        action.sa_handler = new->handler;
        action.sa_mask = widen(new->mask);
    }
    if (sigaction(signal, new ? &action : NULL, &before) != 0) return -1;
    if (old) {
        *old = (struct bionic_action){.flags = before.sa_flags, .handler = before.sa_handler};
        memcpy(&old->mask, &before.sa_mask, sizeof old->mask);
    }
    return 0;
}

/* glibc's thread attributes do not fit in bionic's, so those hold a pointer to them. */

BIONIC(int, pthread_attr_init, (pthread_attr_t **attributes)) {
    *attributes = malloc(sizeof **attributes);
    return *attributes ? pthread_attr_init(*attributes) : ENOMEM;
}

BIONIC(int, pthread_attr_destroy, (pthread_attr_t **attributes)) {
    int error = pthread_attr_destroy(*attributes);
    free(*attributes);
    return error;
}

BIONIC(int, pthread_attr_setstacksize, (pthread_attr_t **attributes, size_t size)) {
    size_t least = PTHREAD_STACK_MIN;
    return pthread_attr_setstacksize(*attributes, size < least ? least : size);
}

BIONIC(int, pthread_create,
       (pthread_t *thread, pthread_attr_t *const *attributes, void *(*start)(void *), void *argument)) {
    return pthread_create(thread, attributes ? *attributes : NULL, start, argument);
}
