/* The part of bionic's interface that LLVM's libunwind uses. Only the unwinder sees this file. */

#ifndef CLFORGE_UNWINDER_DECLARATIONS
#define CLFORGE_UNWINDER_DECLARATIONS

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#elif !defined(static_assert)
#define static_assert _Static_assert
#endif

#define assert(...) ((void)0)
#define alloca __builtin_alloca

__attribute__((noreturn)) void abort(void);
void *malloc(size_t);
void free(void *);
char *getenv(const char *);
void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t);
size_t strlen(const char *);
int strcmp(const char *, const char *);
int snprintf(char *, size_t, const char *, ...);
int getpid(void);
long syscall(long, ...);
unsigned long getauxval(unsigned long);
int *__errno(void);
#define errno (*__errno())
#define EFAULT 14
#define EINVAL 22
#define AT_HWCAP 16
#define AT_HWCAP2 26

/* `stderr` is a symbol only from API level 23, so its messages go by file descriptor. */
int dprintf(int, const char *, ...);
#define stderr 2
#define fprintf dprintf
#define fflush(stream) ((void)0)

#ifdef __LP64__
#define CLFORGE_POINTER_LENGTH "l"
#define CLFORGE_64_LENGTH "l"
#else
#define CLFORGE_POINTER_LENGTH ""
#define CLFORGE_64_LENGTH "ll"
#endif
#define PRIdPTR CLFORGE_POINTER_LENGTH "d"
#define PRIuPTR CLFORGE_POINTER_LENGTH "u"
#define PRIxPTR CLFORGE_POINTER_LENGTH "x"
#define PRId64 CLFORGE_64_LENGTH "d"
#define PRIu64 CLFORGE_64_LENGTH "u"
#define PRIx64 CLFORGE_64_LENGTH "x"
#define PRIX64 CLFORGE_64_LENGTH "X"
#define PRIu8 "u"
#define PRIu32 "u"
#define PRIx32 "x"

#if defined(__aarch64__)
#define SYS_rt_sigprocmask 135
#define NSIG 65
typedef struct {
    unsigned long bits[1];
} sigset_t;
#endif

typedef struct {
    int32_t state[sizeof(void *) == 8 ? 14 : 10];
} pthread_rwlock_t;
#define PTHREAD_RWLOCK_INITIALIZER {{0}}
int pthread_rwlock_rdlock(pthread_rwlock_t *);
int pthread_rwlock_wrlock(pthread_rwlock_t *);
int pthread_rwlock_unlock(pthread_rwlock_t *);

typedef struct {
    const char *dli_fname;
    void *dli_fbase;
    const char *dli_sname;
    void *dli_saddr;
} Dl_info;
int dladdr(const void *, Dl_info *);

#define ElfW(type) Elf_native_##type
typedef uint16_t Elf_native_Half;
typedef uintptr_t Elf_native_Addr;
typedef struct {
    uint32_t p_type;
#ifdef __LP64__
    uint32_t p_flags;
#endif
    uintptr_t p_offset, p_vaddr, p_paddr, p_filesz, p_memsz;
#ifndef __LP64__
    uint32_t p_flags;
#endif
    uintptr_t p_align;
} Elf_native_Phdr;
#define PT_LOAD 1
#define PT_GNU_EH_FRAME 0x6474e550
#define PT_ARM_EXIDX 0x70000001

struct dl_phdr_info {
    Elf_native_Addr dlpi_addr;
    const char *dlpi_name;
    const Elf_native_Phdr *dlpi_phdr;
    Elf_native_Half dlpi_phnum;
};
int dl_iterate_phdr(int (*)(struct dl_phdr_info *, size_t, void *), void *);
typedef uintptr_t _Unwind_Ptr;
_Unwind_Ptr dl_unwind_find_exidx(_Unwind_Ptr, int *);

#ifdef __cplusplus
}
#endif
#endif
