#include "support/fuzz/fuzz.h"

#include "recording/symbol_table.h"
#include "support/check.h"

#include <stdlib.h>

void fuzz_prepare(void) {
    static const char *const seeds[] = {
        "\uFEFF1000 20 JS:*f a.js:1\r\n0x1010 0x20 g\n1018 4 h\n1018 8 g\nffffffffffffff00 ff last",
        "ffffffff81000000 T _text\nffffffff81000000 t start\nffffffff81000010 d data\n"
        "ffffffffc0000000 t probe\t[module]\n"};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(seeds); i++)
        fuzz_add_seed(seeds[i], strlen(seeds[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    for (int is_map = 0; is_map < 2; is_map++) {
        struct ptrail_arena arena = {0};
        struct ptrail_parsed_symbols parsed;
        char *text = strndup(size ? (const char *)bytes : "", size);
        assert_ok((is_map ? ptrail_symbols_parse_map : ptrail_symbols_parse_kallsyms)(text, &arena,
                                                                                      &parsed));
        for (size_t i = 0; i < parsed.table->count; i++) {
            const struct ptrail_symbol *symbol = &parsed.table->items[i];
            if (symbol->start >= symbol->end || (i && symbol[-1].end > symbol->start) ||
                !*symbol->name)
                abort();
        }
        free(text);
        ptrail_arena_deinit(&arena);
    }
    return 0;
}
