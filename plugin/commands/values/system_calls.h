/* The names of the system calls of x86-64 Linux that write to a program's memory. */
#ifndef PTRAIL_COMMANDS_VALUES_SYSTEM_CALLS_H
#define PTRAIL_COMMANDS_VALUES_SYSTEM_CALLS_H

#include <stdint.h>

/* Null for any other. */
const char *ptrail_system_call_name(uint32_t number);

#endif
