/* Small position-independent ELF files. */
#ifndef PTRAIL_TEST_SAMPLE_ELF_H
#define PTRAIL_TEST_SAMPLE_ELF_H

#include <stddef.h>
#include <stdint.h>

/* The headers are one segment, and the code another whose address is not its offset. */
enum { SAMPLE_CODE_OFFSET = 0x1000, SAMPLE_CODE_ADDRESS = 0x3000, SAMPLE_BUILD_ID_BYTES = 20 };

/* Its build id is `id_byte` twenty times; with 0 it has none. Gives `path`. */
const char *sample_elf_write(const char *path, uint8_t id_byte, const void *code, size_t size);
/* The same with no build id, but with the code at `address`, as in a copy of the kernel. */
const char *sample_elf_write_at(const char *path, uint64_t address, const void *code, size_t size);
/* That build id in hex. It lives until exit. */
const char *sample_build_id(uint8_t id_byte);

#endif
