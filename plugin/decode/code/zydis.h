#ifndef PTRAIL_DECODE_CODE_ZYDIS_H
#define PTRAIL_DECODE_CODE_ZYDIS_H

#include <Zydis/Zydis.h>

/* `mode` is 16, 32 or 64. */
static inline ZydisDecoder ptrail_zydis_decoder(unsigned mode) {
    ZydisDecoder decoder;
    if (mode == 64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (mode == 32)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
    return decoder;
}

#endif
