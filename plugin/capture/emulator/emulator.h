/* The recorder for a program that runs under qemu-x86_64 with our plug-in (see qemu/).
 *
 * It is created before the program, which the caller then starts. Process tracing may begin before
 * that too, and then covers the first instruction. */
#ifndef PTRAIL_CAPTURE_EMULATOR_EMULATOR_H
#define PTRAIL_CAPTURE_EMULATOR_EMULATOR_H

#include "capture/recorder.h"

#define PTRAIL_QEMU_PROGRAM "qemu-x86_64"
#define PTRAIL_QEMU_PLUGIN_NAME "libptrail-qemu.so"

/* Succeeds if `qemu` can start `program` with the plug-in; else names the cause and the cure. */
struct ptrail_error *ptrail_emulator_check(const char *qemu, const char *plugin,
                                           const char *program);

struct ptrail_error *ptrail_emulator_create(const char *plugin, struct ptrail_recorder **recorder);
/* The value for QEMU's -plugin option. It lives as long as the recorder. */
const char *ptrail_emulator_plugin_option(const struct ptrail_recorder *recorder);
/* Ends the program after about this many instructions, in all its threads together. */
void ptrail_emulator_limit_instructions(struct ptrail_recorder *recorder, uint64_t count);
/* Once QEMU has started: destroying the recorder will kill it, unless it was detached from. */
void ptrail_emulator_adopt_process(struct ptrail_recorder *recorder);

#endif
