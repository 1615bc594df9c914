/* Putting the emulator's notices into words. */
#include "base/text/signal_name.h"
#include "capture/emulator/state.h"
#include "capture/size_limit.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>
#include <stdio.h>

#define NATIVE_CURE "or record it on a CPU with Intel PT"

static const char *obstacle_of(const struct ptrail_channel_notice *notice) {
    if (notice->kind == PTRAIL_NOTICE_32_BIT)
        return "it is a 32-bit program; build it for x86-64, " NATIVE_CURE;
    if (notice->kind == PTRAIL_NOTICE_PRIVILEGED)
        return "it gains privileges when it starts (set-user-ID, set-group-ID or capabilities); "
               "run it as a user who has them already";
    if (notice->kind == PTRAIL_NOTICE_UNREADABLE)
        return "its file is not readable; change its permissions";
    if (notice->kind == PTRAIL_NOTICE_UNNAMED)
        return "its file has no name";
    if (notice->kind == PTRAIL_NOTICE_NO_PROC)
        return "the emulator needs /proc; mount it";
    if (notice->number == 'a')
        return "it was built with AddressSanitizer; build it without "
               "-fsanitize=address, " NATIVE_CURE;
    if (notice->number == 'l')
        return "it was built with LeakSanitizer; build it without -fsanitize=leak, " NATIVE_CURE;
    if (notice->number == 'm')
        return "it was built with MemorySanitizer; build it without "
               "-fsanitize=memory, " NATIVE_CURE;
    return "it was built with ThreadSanitizer; build it without -fsanitize=thread, " NATIVE_CURE;
}

static void word_obstacle(const struct ptrail_channel_notice *notice, char *text, size_t size) {
    if (notice->is_exec)
        snprintf(text, size, "process %" PRIu32 " runs %s untraced, outside the emulator, as %s",
                 notice->pid, notice->text, obstacle_of(notice));
    else
        snprintf(text, size, "the emulator cannot run %s, as %s", notice->text,
                 obstacle_of(notice));
}

/* Gives false if the bytes are no instruction, so that a CPU would have refused them too. */
static bool word_instruction(const struct ptrail_channel_notice *notice, char *text, size_t size) {
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, notice->text,
                                                    ZYDIS_MAX_INSTRUCTION_LENGTH, &instruction)))
        return false;
    const char *set = ZydisISAExtGetString(instruction.meta.isa_ext);
    bool is_avx_512 = !strncmp(set, "AVX512", 6);
    snprintf(text, size,
             "the emulator cannot run the instruction %s (%s) at 0x%" PRIx64 ", so process %" PRIu32
             " gets SIGILL; build the program without it%s, " NATIVE_CURE,
             ZydisMnemonicGetString(instruction.mnemonic), is_avx_512 ? "AVX-512" : set,
             notice->number, notice->pid,
             is_avx_512 ? " (-march=x86-64-v3 in place of -march=native)" : "");
    return true;
}

static void word_crash(const struct ptrail_channel *channel,
                       const struct ptrail_channel_notice *notice, char *text, size_t size) {
    const struct ptrail_channel_process *process =
        &channel->processes[notice->number % PTRAIL_CHANNEL_PROCESSES];
    char place[64] = "";
    if (process->ending.has_fault_address)
        snprintf(place, sizeof place, " (fault address 0x%" PRIx64 ")",
                 process->ending.fault_address);
    snprintf(text, size, "process %" PRIu32 " (%.*s) crashed with %s%s", process->pid,
             PTRAIL_CHANNEL_NAME_SIZE, process->name,
             ptrail_name_signal(process->ending.signal).text, place);
}

/* Valgrind's messages have several lines, which begin with its process id. */
static void word_failure(const struct ptrail_channel_notice *notice, char *text, size_t size) {
    char said[sizeof notice->text], *end = said;
    for (const char *at = notice->text; *at; at++) {
        int length = 0;
        if (at == notice->text || at[-1] == '\n')
            sscanf(at, "%*2[-=]%*[0-9]%*2[-=]%n", &length);
        if (length)
            at += length - 1;
        else if ((unsigned char)*at > ' ')
            *end++ = *at;
        else if (end > said && end[-1] != ' ')
            *end++ = ' ';
    }
    end -= end > said && end[-1] == ' ';
    *end = '\0';
    snprintf(text, size, "the emulator has failed in process %" PRIu32 ": %s", notice->pid,
             *said ? said : "it gave no reason");
}

static bool word(const struct ptrail_channel *channel, const struct ptrail_channel_notice *notice,
                 char *text, size_t size) {
    switch (notice->kind) {
    case PTRAIL_NOTICE_CANNOT_EXEC:
        snprintf(text, size, "cannot run %s: %s", notice->text, strerror((int)notice->number));
        return true;
    case PTRAIL_NOTICE_32_BIT:
    case PTRAIL_NOTICE_SANITIZER:
    case PTRAIL_NOTICE_PRIVILEGED:
    case PTRAIL_NOTICE_UNREADABLE:
    case PTRAIL_NOTICE_UNNAMED:
    case PTRAIL_NOTICE_NO_PROC:
        word_obstacle(notice, text, size);
        return true;
    case PTRAIL_NOTICE_INSTRUCTION:
        return word_instruction(notice, text, size);
    case PTRAIL_NOTICE_SYSTEM_CALL:
        snprintf(text, size,
                 "the emulator lacks system call %" PRIu64
                 ", which fails with ENOSYS; ptrail built "
                 "with a newer Valgrind may have it",
                 notice->number);
        return true;
    case PTRAIL_NOTICE_X87:
        snprintf(text, size,
                 "the program uses x87 arithmetic (long double), to which the emulator gives only "
                 "the precision of a double");
        return true;
    case PTRAIL_NOTICE_FLOAT_MODE:
        snprintf(text, size,
                 "the program has set a floating-point mode (rounding, flush-to-zero or "
                 "traps), which the emulator's arithmetic ignores");
        return true;
    case PTRAIL_NOTICE_ADDRESS_SPACE:
        snprintf(
            text, size,
            "the program has failed to reserve gigabytes of addresses, as the emulator gives it "
            "only 128 GiB, and 63 in one piece; make it ask for less, such as with a smaller heap");
        return true;
    case PTRAIL_NOTICE_SIZE_LIMIT:
        snprintf(text, size, PTRAIL_PAST_SIZE_LIMIT_FORMAT, notice->number);
        return true;
    case PTRAIL_NOTICE_NO_SLOTS:
        snprintf(text, size,
                 "the program has started more than %d processes or %d threads; later ones are not "
                 "traced",
                 PTRAIL_CHANNEL_PROCESSES - 1, PTRAIL_CHANNEL_THREADS - 1);
        return true;
    case PTRAIL_NOTICE_TOO_MANY_THREADS:
        snprintf(text, size,
                 "the emulator runs at most %d threads in a process, so process %" PRIu32
                 " cannot start another",
                 PTRAIL_CHANNEL_THREADS_AT_ONCE, notice->pid);
        return true;
    case PTRAIL_NOTICE_CRASH:
        word_crash(channel, notice, text, size);
        return true;
    case PTRAIL_NOTICE_FAILURE:
        word_failure(notice, text, size);
        return true;
    default:
        return false;
    }
}

bool ptrail_emulator_take_notice(struct ptrail_recorder *recorder, char *text, size_t size) {
    struct ptrail_emulator *emulator = (struct ptrail_emulator *)recorder;
    const struct ptrail_channel_notice *notices = emulator->channel->notices;
    for (uint32_t next;
         (next = emulator->notices_taken) < PTRAIL_CHANNEL_NOTICES && notices[next].kind;) {
        if (!atomic_compare_exchange_strong(&emulator->notices_taken, &next, next + 1))
            continue;
        struct ptrail_channel_notice notice = notices[next];
        notice.text[sizeof notice.text - 1] = '\0';
        if (word(emulator->channel, &notice, text, size))
            return true;
    }
    return false;
}
