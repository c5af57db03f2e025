/* Does what its first argument says. It includes no header, so it needs no NDK. */
int printf(const char *, ...), strcmp(const char *, const char *), raise(int), pause(void);
int open(const char *, int, ...), answer(void);
long read(int, void *, __SIZE_TYPE__);
char *getenv(const char *), *dlerror(void);
void *dlopen(const char *, int), exit(int);

__attribute__((noinline)) void stumble(void) { __builtin_trap(); }

int main(int count, char **words) {
    const char *verb = count > 1 ? words[1] : "";
    char text[32] = "";
    if (!strcmp(verb, "find")) {
        if (!dlopen(words[2], 2)) return printf("%s\n", dlerror()), 1;
        printf("{\"driver\": \"gpu\"}\n");
    } else if (!strcmp(verb, "show")) {
        read(open(words[2], 0), text, sizeof text - 1);
        printf("%s|%s|%s|%d\n", text, words[3], getenv("GREETING"), answer());
    } else if (!strcmp(verb, "exit")) {
        printf("unflushed");
        exit(77);
    } else if (!strcmp(verb, "crash")) {
        stumble();
    } else if (!strcmp(verb, "hang")) {
        for (;;) pause();
    }
    return 0;
}
