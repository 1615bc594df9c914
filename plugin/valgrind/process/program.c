#include "valgrind/process/program.h"

#include "base/array.h"

#include <pub_tool_libcbase.h>

#include <elf.h>
#include <unistd.h>

enum { MAX_SCRIPT_DEPTH = 4, MAX_FIRST_LINE = 256 };

struct file {
    const char *bytes;
    uint64_t size;
};

static void object(struct verdict *verdict, enum ptrail_channel_notice_kind kind, uint64_t number) {
    verdict->obstacle.kind = kind;
    verdict->obstacle.number = number;
}

/* Null if the file is too short. */
static const void *part_of(struct file file, uint64_t offset, uint64_t size) {
    return offset <= file.size && size <= file.size - offset ? file.bytes + offset : NULL;
}

/* The letter at `pattern`'s question mark where it first matches with one of `letters`, or 0. */
static char find_letter(const char *bytes, uint64_t size, const char *pattern,
                        const char *letters) {
    size_t length = VG_(strlen)(pattern) + 1,
           before = (size_t)(VG_(strchr)(pattern, '?') - pattern);
    for (const char *at = bytes; bytes && (uint64_t)(at - bytes) + length <= size; at++)
        if (at[before + 1] == pattern[before + 1] && at[before] &&
            VG_(strchr)(letters, at[before]) && !VG_(memcmp)(at, pattern, before) &&
            !VG_(memcmp)(at + before + 1, pattern + before + 1, length - before - 1))
            return at[before];
    return 0;
}

/* Gives the first letter of a sanitizer whose runtime the program starts, or 0. Most map terabytes
 * at fixed addresses, and LeakSanitizer stops the program with ptrace. */
static char find_sanitizer(struct file file, const Elf64_Phdr *segments, size_t count,
                           const Elf64_Phdr *dynamic) {
    const Elf64_Dyn *tags = part_of(file, dynamic->p_offset, dynamic->p_filesz);
    uint64_t address = 0, size = 0;
    for (size_t i = 0; tags && i < dynamic->p_filesz / sizeof *tags; i++) {
        if (tags[i].d_tag == DT_STRTAB)
            address = tags[i].d_un.d_ptr;
        if (tags[i].d_tag == DT_STRSZ)
            size = tags[i].d_un.d_val;
    }
    const char *names = NULL;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && address - segments[i].p_vaddr < segments[i].p_filesz)
            names = part_of(file, address - segments[i].p_vaddr + segments[i].p_offset, size);
    char letter = find_letter(names, size, "__?san_init", "almt");
    /* GCC's static runtimes export no such symbol. The variable that one reads tells which it is.
     */
    if (!letter && find_letter(names, size, "__?anitizer_symbolize_code", "s"))
        letter = VG_(tolower)(find_letter(file.bytes, file.size, "?SAN_OPTIONS", "ALMT"));
    return letter;
}

static void examine_elf(struct file file, struct verdict *verdict) {
    const Elf64_Ehdr *header = (const void *)file.bytes;
    if (header->e_machine == EM_386 || header->e_ident[EI_CLASS] == ELFCLASS32) {
        bool runs_natively = header->e_machine == EM_386;
        object(verdict, runs_natively ? PTRAIL_NOTICE_32_BIT : PTRAIL_NOTICE_CANNOT_EXEC,
               runs_natively ? 0 : VKI_ENOEXEC);
        return;
    }
    const Elf64_Phdr *segments = part_of(file, header->e_phoff, header->e_phnum * sizeof *segments);
    if (!segments || !header->e_phnum || header->e_machine != EM_X86_64 ||
        (header->e_type != ET_EXEC && header->e_type != ET_DYN)) {
        object(verdict, PTRAIL_NOTICE_CANNOT_EXEC, VKI_ENOEXEC);
        return;
    }
    for (size_t i = 0; i < header->e_phnum && !verdict->obstacle.kind; i++) {
        const Elf64_Phdr *segment = &segments[i];
        const char *bytes = part_of(file, segment->p_offset, segment->p_filesz);
        long error;
        char letter;
        if (segment->p_type == PT_INTERP && (error = SYSTEM_CALL(access, (long)bytes, X_OK)))
            object(verdict, PTRAIL_NOTICE_CANNOT_EXEC, (uint64_t)(bytes ? -error : VKI_ENOEXEC));
        if (segment->p_type == PT_DYNAMIC &&
            (letter = find_sanitizer(file, segments, header->e_phnum, segment)))
            object(verdict, PTRAIL_NOTICE_SANITIZER, (uint64_t)letter);
    }
}

static void examine(const char *path, int depth, struct verdict *verdict);

static void examine_script(struct file file, int depth, struct verdict *verdict) {
    char interpreter[MAX_FIRST_LINE] = "";
    size_t end = PTRAIL_MIN(file.size, sizeof interpreter), at = 2, length = 0;
    while (at < end && (file.bytes[at] == ' ' || file.bytes[at] == '\t'))
        at++;
    while (at < end && file.bytes[at] && !VG_(strchr)(" \t\n", file.bytes[at]))
        interpreter[length++] = file.bytes[at++];
    verdict->is_script = true;
    if (length && depth < MAX_SCRIPT_DEPTH)
        examine(interpreter, depth + 1, verdict);
    else
        object(verdict, PTRAIL_NOTICE_CANNOT_EXEC, length ? VKI_ELOOP : VKI_ENOEXEC);
}

static bool gains_privileges(const char *path, const struct vki_stat *status) {
    return (status->st_mode & VKI_S_ISUID && status->st_uid != SYSTEM_CALL(geteuid)) ||
           (status->st_mode & VKI_S_ISGID && status->st_gid != SYSTEM_CALL(getegid)) ||
           (SYSTEM_CALL(geteuid) &&
            SYSTEM_CALL(getxattr, (long)path, (long)"security.capability") > 0);
}

static void examine(const char *path, int depth, struct verdict *verdict) {
    struct vki_stat status = {0};
    long error = SYSTEM_CALL(stat, (long)path, (long)&status);
    if (!error)
        error = VKI_S_ISREG(status.st_mode) ? SYSTEM_CALL(access, (long)path, X_OK) : -VKI_EACCES;
    if (error || !status.st_size) {
        object(verdict, PTRAIL_NOTICE_CANNOT_EXEC, (uint64_t)(error ? -error : VKI_ENOEXEC));
        return;
    }
    long descriptor = SYSTEM_CALL(open, (long)path, VKI_O_RDONLY);
    long bytes = SYSTEM_CALL(mmap, 0, status.st_size, VKI_PROT_READ, VKI_MAP_PRIVATE, descriptor);
    SYSTEM_CALL(close, descriptor);
    if (bytes < 0) {
        object(verdict, PTRAIL_NOTICE_UNREADABLE, 0);
        return;
    }
    struct file file = {(const char *)bytes, (uint64_t)status.st_size};
    if (!VG_(memcmp)(file.bytes, "#!", 2))
        examine_script(file, depth, verdict);
    else if (file.size < sizeof(Elf64_Ehdr) || VG_(memcmp)(file.bytes, ELFMAG, SELFMAG))
        object(verdict, PTRAIL_NOTICE_CANNOT_EXEC, VKI_ENOEXEC);
    else if (gains_privileges(path, &status))
        object(verdict, PTRAIL_NOTICE_PRIVILEGED, 0);
    else
        examine_elf(file, verdict);
    SYSTEM_CALL(munmap, bytes, status.st_size);
}

struct verdict program_examine(const char *path) {
    struct verdict verdict = {0};
    VG_(strncpy)(verdict.obstacle.text, path, sizeof verdict.obstacle.text - 1);
    examine(path, 0, &verdict);
    return verdict;
}
