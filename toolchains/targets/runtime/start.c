/* What every Android program or library needs besides bionic itself.
 * Compiled with API_LEVEL set, and with PROGRAM defined for an executable. */

#define PRIVATE __attribute__((visibility("hidden")))
#define REPLACEABLE __attribute__((weak, visibility("hidden")))

typedef void (*procedure)(void);

int __cxa_atexit(void (*handler)(void *), void *argument, void *module);

/* Tools read the file's API level from this note. */
__attribute__((section(".note.android.ident"), aligned(4), used)) static const struct {
    unsigned name_size, value_size, type;
    char name[8];
    unsigned api_level;
} ident = {8, 4, 1, "Android", API_LEVEL};

/* libc files exit and fork handlers under this, to drop them when a library is unloaded. */
PRIVATE void *__dso_handle = &__dso_handle;

static void call_procedure(void *handler) { ((procedure)handler)(); }

REPLACEABLE int atexit(procedure handler) {
    return __cxa_atexit(call_procedure, (void *)handler, &__dso_handle);
}

#if API_LEVEL >= 23
int __register_atfork(procedure prepare, procedure parent, procedure child, void *module);

REPLACEABLE int pthread_atfork(procedure prepare, procedure parent, procedure child) {
    return __register_atfork(prepare, parent, child, &__dso_handle);
}
#endif

#ifdef PROGRAM

int main(int, char **, char **);
_Noreturn void __libc_init(void *stack, procedure unused, int (*entry)(int, char **, char **),
                           const void *const *arrays);
PRIVATE extern procedure __fini_array_start[], __fini_array_end[];

static void run_destructors(void) {
    // cppcheck-suppress comparePointers ; the linker puts both at the ends of one array
    for (long left = __fini_array_end - __fini_array_start; left > 0; left--)
        __fini_array_start[left - 1]();
}

/* The loader has run the constructors. libc gets empty arrays, since it would expect end markers
 * in them that only the NDK's objects add. */
__attribute__((used)) PRIVATE void __clforge_start(void *stack) {
    static const void *const no_arrays[8];
    atexit(run_destructors);
    __libc_init(stack, 0, main, no_arrays);
}

/* The cleared frame and return registers are where a backtrace ends. */
__attribute__((naked)) void _start(void) {
#if defined(__aarch64__)
    __asm__("mov x29, #0; mov x30, #0; mov x0, sp; b __clforge_start");
#elif defined(__arm__)
    __asm__("mov fp, #0; mov lr, #0; mov r0, sp; b __clforge_start");
#elif defined(__x86_64__)
    __asm__(".cfi_undefined rip; xor %ebp, %ebp; mov %rsp, %rdi; and $-16, %rsp;"
            "call __clforge_start");
#else
#error "no entry point is written for this architecture"
#endif
}

#else

void __cxa_finalize(void *module);

__attribute__((destructor)) static void unload(void) { __cxa_finalize(&__dso_handle); }

#endif
