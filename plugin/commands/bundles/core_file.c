#include "commands/bundles/core_file.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The sizes of Linux's elf_prpsinfo and elf_prstatus, and where their members lie. */
struct layout {
    uint32_t process_size, process_pid, thread_size, thread_pid, thread_pc;
};
static const struct layout LAYOUT_64 = {136, 24, 336, 32, 240}, LAYOUT_32 = {124, 12, 144, 24, 120};

enum { LARGEST_NOTE = 336 };
static const char OWNER[8] = "CORE";

static size_t note_size(uint32_t size) {
    return sizeof(Elf64_Nhdr) + sizeof OWNER + size;
}

static void write_note(FILE *file, uint32_t type, const void *contents, uint32_t size) {
    fwrite(&(Elf64_Nhdr){sizeof "CORE", size, type}, sizeof(Elf64_Nhdr), 1, file);
    fwrite(OWNER, sizeof OWNER, 1, file);
    fwrite(contents, size, 1, file);
}

#define WRITE_HEADERS(file, bits, machine, notes_size)                                             \
    do {                                                                                           \
        struct {                                                                                   \
            Elf##bits##_Ehdr elf;                                                                  \
            Elf##bits##_Phdr notes;                                                                \
        } headers = {                                                                              \
            {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##bits, ELFDATA2LSB,          \
                         EV_CURRENT, ELFOSABI_LINUX},                                              \
             .e_type = ET_CORE,                                                                    \
             .e_machine = (machine),                                                               \
             .e_version = EV_CURRENT,                                                              \
             .e_phoff = sizeof headers.elf,                                                        \
             .e_ehsize = sizeof headers.elf,                                                       \
             .e_phentsize = sizeof headers.notes,                                                  \
             .e_phnum = 1},                                                                        \
            {.p_type = PT_NOTE, .p_offset = sizeof headers, .p_filesz = (notes_size)},             \
        };                                                                                         \
        fwrite(&headers, sizeof headers, 1, file);                                                 \
    } while (0)

static void write_core(FILE *file, size_t thread_count, bool is_32_bit) {
    const struct layout *layout = is_32_bit ? &LAYOUT_32 : &LAYOUT_64;
    size_t size = note_size(layout->process_size) + thread_count * note_size(layout->thread_size);
    if (is_32_bit)
        WRITE_HEADERS(file, 32, EM_386, (uint32_t)size);
    else
        WRITE_HEADERS(file, 64, EM_X86_64, size);
    char process[LARGEST_NOTE] = {0}, thread[LARGEST_NOTE] = {0};
    /* The host gives the process and its threads their real ids, which need not fit here. */
    process[layout->process_pid] = 1;
    write_note(file, NT_PRPSINFO, process, layout->process_size);
    /* To LLDB, all ones is no address. */
    memset(thread + layout->thread_pc, 0xff, is_32_bit ? 4 : 8);
    for (uint32_t id = 1; id <= thread_count; id++) {
        memcpy(thread + layout->thread_pid, &id, sizeof id);
        write_note(file, NT_PRSTATUS, thread, layout->thread_size);
    }
}

struct ptrail_error *ptrail_core_file_create(size_t thread_count, bool is_32_bit,
                                             struct ptrail_arena *arena, const char **path) {
    const char *folder = getenv("TMPDIR");
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/ptrail-XXXXXX", folder && *folder ? folder : P_tmpdir);
    char *made = ptrail_arena_copy_string(arena, name);
    if (!made)
        return ptrail_out_of_memory();
    int descriptor = mkostemp(made, O_CLOEXEC);
    if (descriptor < 0)
        return ptrail_fail_errno("could not create the temporary file %s", name);
    FILE *file = fdopen(descriptor, "w");
    bool written = false;
    if (file) {
        write_core(file, thread_count, is_32_bit);
        written = !ferror(file);
    }
    if ((file ? fclose(file) : close(descriptor)) == 0 && written) {
        *path = made;
        return NULL;
    }
    struct ptrail_error *error = ptrail_fail_errno("could not write the temporary file %s", made);
    unlink(made);
    return error;
}
