/* <OpenCL/cl_ext.h>. Apple's has its own extensions, and none of those in Khronos's header. */

#pragma once

#include <OpenCL/cl.h>
#include <stdarg.h>

#define CL_DEVICE_HALF_FP_CONFIG 0x1033
#define CL_INVALID_ARG_NAME_APPLE -1060
#define CL_PROGRAM_NUM_KERNELS_APPLE 0x10000004
#define CL_PROGRAM_KERNEL_NAMES_APPLE 0x10000005
#define CL_1RGB_APPLE 0x10000006
#define CL_BGR1_APPLE 0x10000007
#define CL_SFIXED14_APPLE 0x10000008
#define CL_BIASED_HALF_APPLE 0x10000009
#define CL_YCbYCr_APPLE 0x10000010
#define CL_CbYCrY_APPLE 0x10000011
#define CL_ABGR_APPLE 0x10000012

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t cl_queue_properties_APPLE;

cl_int clSetMemObjectDestructorAPPLE(cl_mem, void (*)(cl_mem, void *), void *);
void clLogMessagesToSystemLogAPPLE(const char *, const void *, size_t, void *);
void clLogMessagesToStdoutAPPLE(const char *, const void *, size_t, void *);
void clLogMessagesToStderrAPPLE(const char *, const void *, size_t, void *);
cl_int clSetKernelArgsListAPPLE(cl_kernel, cl_uint, ...);
cl_int clSetKernelArgsVaListAPPLE(cl_kernel, cl_uint, va_list);
cl_int clSetKernelArgByNameAPPLE(cl_kernel, const char *, size_t, const void *);
cl_command_queue clCreateCommandQueueWithPropertiesAPPLE(cl_context, cl_device_id,
                                                         const cl_queue_properties_APPLE *, cl_int *);

#ifdef __cplusplus
}
#endif
