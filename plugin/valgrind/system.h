/* System calls of the tool's own, which Valgrind does not see. There is no libc. */
#ifndef PTRAIL_VALGRIND_SYSTEM_H
#define PTRAIL_VALGRIND_SYSTEM_H

#include <pub_tool_basics.h>
#include <pub_tool_vki.h>
#include <pub_tool_vkiscnums.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline long system_call_6(long number, const long arguments[6]) {
    register long r10 __asm__("r10") = arguments[3];
    register long r8 __asm__("r8") = arguments[4];
    register long r9 __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8),
                       "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* Takes up to six arguments as integers. A failure gives the negated errno value. */
#define SYSTEM_CALL(name, ...) system_call_6(__NR_##name, (const long[6]){__VA_ARGS__})

/* Valgrind's own copies byte by byte wherever the two sides are aligned differently. */
static inline void copy_bytes(void *to, const void *from, size_t size) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

#endif
