/* A library that lists PLATFORMS platforms with a device of the type TYPE, and can do no more. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

static char handle;

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *to, cl_uint *count) {
    if (count) *count = PLATFORMS;
    if (room) *to = (cl_platform_id)&handle;
    return PLATFORMS ? CL_SUCCESS : -1001;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type wanted, cl_uint room,
                      cl_device_id *to, cl_uint *count) {
    if (!(wanted & TYPE)) return CL_DEVICE_NOT_FOUND;
    if (count) *count = 1;
    if (room) *to = (cl_device_id)platform;
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *to,
                       size_t *size) {
    const cl_device_type type = TYPE;
    const size_t length = name == CL_DEVICE_NAME ? sizeof NAME : sizeof type;
    if (!device || (name != CL_DEVICE_NAME && name != CL_DEVICE_TYPE)) return CL_INVALID_VALUE;
    if (size) *size = length;
    if (room >= length) memcpy(to, name == CL_DEVICE_NAME ? (const void *)NAME : &type, length);
    return CL_SUCCESS;
}
