#define CL_TARGET_OPENCL_VERSION 120
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif

int count_platforms(void) {
    cl_uint count = 0;
    return clGetPlatformIDs(0, NULL, &count) == CL_SUCCESS ? (int)count : 0;
}
