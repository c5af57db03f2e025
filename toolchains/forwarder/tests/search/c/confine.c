/* Preloaded, it makes a process look for OpenCL libraries only under $ROOT. A bare name is found
   in $ROOT itself. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *dlopen(const char *name, int flags) {
    void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    char confined[4096];
    if (name && (strstr(name, "libOpenCL") || strstr(name, "mali.so") || strstr(name, "PVROCL"))) {
        snprintf(confined, sizeof confined, "%s/%s", getenv("ROOT"), name);
        name = confined;
    }
    // cppcheck-suppress returnDanglingLifetime ; the call does not return its argument
    return next(name, flags);
}
