/* A recording written as text: a program, its packets, and labels in place of addresses.
 *
 * Statements end at `;` or a new line, `#` begins a comment, and `name:` labels the next
 * instruction. An address is a number, a label, or `-` for none.
 *
 * Set-up      process PID | model N | clock MTC-PERIOD TSC-PER-CRYSTAL-TICK NOMINAL-RATIO
 *             thresholds LOOP-CHECK GIVE-UP | filter START END | hidetime
 *             kernel missing, ondisk or copied
 * Code        code ADDRESS [FROM-TSC] begins a module of the current process, and then:
 *             nop | pause | ret | syscall | sysret | int3 | ptwrite | movcr3 | vmresume
 *             jmp* | call* | jmp ADDRESS | call ADDRESS | jcc ADDRESS
 *             jumps COUNT (each to the next) | hex BYTE... | changeable (it may have changed)
 * Buffers     thread TID | cpu ID begin one; `untraced TID` lists a thread that has none
 * Switches    in TID TSC | out TID TSC | lost; the pid is the listed thread's, or else the tid
 * Packets     header TSC ADDRESS (a whole PSB+) | psb | psbend | ovf | pad | gap
 *             tnt TNT... | longtnt TNT... | tip, pge, pgd or fup ADDRESS [LEAST-BYTES]
 *             tsc N | tma CTC FC | mtc N | cyc N | cbr N | mode BITS | tsx begin, commit or abort
 *             pip [guest] | ptw SIZE PAYLOAD [fup] | loops COUNT (the emulator's) | hex BYTE...
 *
 * The pid is 1 until `process` says otherwise, and a nanosecond is one TSC tick. */
#ifndef PTRAIL_TEST_TRACE_SCRIPT_H
#define PTRAIL_TEST_TRACE_SCRIPT_H

#include "recording/recording.h"

struct script_label {
    char name[32];
    uint64_t address;
};

struct trace_script {
    struct ptrail_recording *recording;
    struct ptrail_thresholds thresholds;
    PTRAIL_ARRAY(struct script_label) labels;
};

/* A mistake in the text fails the test. */
struct trace_script trace_script_read(const char *text);
void trace_script_deinit(struct trace_script *script);

/* The items of a thread, as `start; start+1; (sync); (tick 5); (error overflow)`. With `times`,
 * each that has a time ends in `@` and its nanoseconds. The caller frees the text. */
char *trace_script_list(const struct trace_script *script, struct ptrail_thread *thread,
                        bool times);

#endif
