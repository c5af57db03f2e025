/* <android/log.h>: the part of liblog that every API level has. bionic's headers lack it. */

#ifndef CLFORGE_ANDROID_LOG_H
#define CLFORGE_ANDROID_LOG_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum android_LogPriority {
    ANDROID_LOG_UNKNOWN,
    ANDROID_LOG_DEFAULT,
    ANDROID_LOG_VERBOSE,
    ANDROID_LOG_DEBUG,
    ANDROID_LOG_INFO,
    ANDROID_LOG_WARN,
    ANDROID_LOG_ERROR,
    ANDROID_LOG_FATAL,
    ANDROID_LOG_SILENT
} android_LogPriority;

typedef enum log_id {
    LOG_ID_MAIN,
    LOG_ID_RADIO,
    LOG_ID_EVENTS,
    LOG_ID_SYSTEM,
    LOG_ID_CRASH
} log_id_t;

int __android_log_write(int priority, const char *tag, const char *text);
__attribute__((format(printf, 3, 4)))
int __android_log_print(int priority, const char *tag, const char *format, ...);
__attribute__((format(printf, 3, 0)))
int __android_log_vprint(int priority, const char *tag, const char *format, va_list values);
__attribute__((noreturn, format(printf, 3, 4)))
void __android_log_assert(const char *condition, const char *tag, const char *format, ...);
int __android_log_buf_write(int buffer, int priority, const char *tag, const char *text);
__attribute__((format(printf, 4, 5)))
int __android_log_buf_print(int buffer, int priority, const char *tag, const char *format, ...);

#ifdef __cplusplus
}
#endif
#endif
