/* zygote FOLDER LIBRARIES SYSTEM VENDOR ACTIVITY
 *
 * Starts the library ACTIVITY where there is bionic and no more of Android. As libnativeloader does
 * for an app, it makes an isolated namespace that searches only LIBRARIES, and links it to the
 * public libraries in SYSTEM and VENDOR, which are lists with colons. */

struct activity {
    void *callbacks, *vm, *env, *object;
    const char *folder;
};

/* android_dlextinfo */
struct extension {
    unsigned long long flags;
    void *reserved;
    __SIZE_TYPE__ reserved_size;
    int relro_file, file;
    long long offset;
    void *space;
};

int dprintf(int, const char *, ...), pause(void);
char *dlerror(void);
void *dlopen(const char *, int), *dlsym(void *, const char *);
void *android_dlopen_ext(const char *, int, const struct extension *);

enum { RTLD_NOW = 2, ISOLATED = 1, USE_NAMESPACE = 0x200, CANNOT_START = 127 };

typedef void *create_space(const char *name, const char *first, const char *usual,
                           unsigned long long type, const char *permitted, void *parent);
typedef _Bool link_spaces(void *from, void *to, const char *names);
typedef void *exported_space(const char *name);
typedef void create_activity(struct activity *, void *state, __SIZE_TYPE__ state_size);

static int refuse(const char *why) {
    dprintf(2, "cannot imitate an app: %s\n", why);
    return CANNOT_START;
}

int main(int count, char **words) {
    if (count != 6) return refuse("it takes five arguments");
    /* Android 10 moved these functions. */
    void *linker = dlopen("libdl_android.so", RTLD_NOW);
    if (!linker) linker = dlopen("libdl.so", RTLD_NOW);
    create_space *create = (create_space *)dlsym(linker, "android_create_namespace");
    link_spaces *join = (link_spaces *)dlsym(linker, "android_link_namespaces");
    exported_space *exported = (exported_space *)dlsym(linker, "android_get_exported_namespace");
    if (!create || !join || !exported) return refuse("that takes the linker of Android 8 or later");

    /* A null namespace is the default one, which serves where the vendor has none. */
    void *space = create("classloader-namespace", 0, words[2], ISOLATED, words[1], 0);
    if (!space || !join(space, 0, words[3])) return refuse(dlerror());
    if (*words[4] && !join(space, exported("sphal"), words[4])) return refuse(dlerror());

    const struct extension in_space = {.flags = USE_NAMESPACE, .space = space};
    void *library = android_dlopen_ext(words[5], RTLD_NOW, &in_space);
    if (!library) return refuse(dlerror());
    struct activity activity = {.folder = words[1]};
    ((create_activity *)dlsym(library, "ANativeActivity_onCreate"))(&activity, 0, 0);
    for (;;) pause();
}
