/* Like Pixel's library: no cl* symbol, and no answer before it is enabled. */
#include <dlfcn.h>

static void *loader;

void enableOpenCL(void) { loader = dlopen(LOADER, RTLD_LAZY); }

void *loadOpenCLPointer(const char *name) { return loader ? dlsym(loader, name) : 0; }
