#include "values/condition/machine.h"

#include <dwarf.h>

enum { STACK_SIZE = 32, DWARF_XMM0 = 17, XMM_SIZE = 16 };

struct evaluation {
    struct ptrail_machine *machine;
    const struct ptrail_variable *variable;
    const struct ptrail_registers *registers;
    uint64_t stack[STACK_SIZE];
    size_t depth;
};

bool ptrail_machine_read(struct ptrail_machine *machine, uint64_t address, size_t size, void *out) {
    size_t count = 0;
    if (!machine->error)
        machine->error =
            ptrail_values_read(machine->values, &machine->memory, address, size, out, &count);
    return !machine->error && count == size;
}

static uint64_t first_bits(size_t count) {
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

bool ptrail_machine_read_object(struct ptrail_machine *machine, const struct ptrail_object *object,
                                uint64_t offset, size_t size, void *out) {
    if (object->is_in_memory)
        return ptrail_machine_read(machine, object->address + offset, size, out);
    if (offset >= sizeof object->bytes || ~(object->known >> offset) & first_bits(size))
        return false;
    memcpy(out, object->bytes + offset, size);
    return true;
}

static void hold(struct ptrail_object *object, const void *bytes, size_t size) {
    *object = (struct ptrail_object){.known = first_bits(size)};
    memcpy(object->bytes, bytes, size);
}

/* `number` is DWARF's. */
static bool read_register(const struct ptrail_registers *registers, uint64_t number,
                          struct ptrail_object *object) {
    static const uint8_t first[] = {PTRAIL_RAX, PTRAIL_RDX, PTRAIL_RCX, PTRAIL_RBX,
                                    PTRAIL_RSI, PTRAIL_RDI, PTRAIL_RBP, PTRAIL_RSP};
    if (number - DWARF_XMM0 < PTRAIL_COUNT_OF(registers->vectors)) {
        hold(object, registers->vectors[number - DWARF_XMM0], XMM_SIZE);
        return registers->known >> PTRAIL_VECTORS & 1;
    }
    if (number > PTRAIL_RIP)
        return false;
    number = number < sizeof first ? first[number] : number;
    hold(object, &registers->scalars[number], sizeof(uint64_t));
    return registers->known >> number & 1;
}

static bool push(struct evaluation *evaluation, uint64_t value) {
    if (evaluation->depth == STACK_SIZE)
        return false;
    evaluation->stack[evaluation->depth++] = value;
    return true;
}

static bool push_object(struct evaluation *evaluation, const struct ptrail_object *object,
                        uint64_t addend) {
    uint64_t value = object->address;
    if (!object->is_in_memory && !ptrail_machine_read_object(NULL, object, 0, sizeof value, &value))
        return false;
    return push(evaluation, value + addend);
}

static bool evaluate(const struct evaluation *outer, const Dwarf_Op *operations, size_t count,
                     struct ptrail_object *object);

/* The frame base may use the frame address, and neither may use anything else of its kind. */
static bool push_frame(struct evaluation *evaluation, bool is_base, uint64_t addend) {
    struct ptrail_variable rest = {0};
    struct ptrail_location location = evaluation->variable->frame_address;
    struct ptrail_object object;
    if (is_base) {
        rest.frame_address = location;
        location = evaluation->variable->frame_base;
    }
    const struct evaluation inner = {evaluation->machine, &rest, evaluation->registers};
    return evaluate(&inner, location.operations, location.count, &object) &&
           push_object(evaluation, &object, addend);
}

static bool combine(uint8_t atom, uint64_t *a, uint64_t b) {
    switch (atom) {
    case DW_OP_plus:
        return *a += b, true;
    case DW_OP_minus:
        return *a -= b, true;
    case DW_OP_mul:
        return *a *= b, true;
    case DW_OP_and:
        return *a &= b, true;
    case DW_OP_or:
        return *a |= b, true;
    case DW_OP_xor:
        return *a ^= b, true;
    case DW_OP_shl:
        return *a <<= b % 64, b < 64;
    case DW_OP_shr:
        return *a >>= b % 64, b < 64;
    case DW_OP_shra:
        return *a = (uint64_t)((int64_t)*a >> b % 64), b < 64;
    default:
        return false;
    }
}

static bool transform(struct evaluation *evaluation, const Dwarf_Op *operation) {
    uint64_t *top = &evaluation->stack[evaluation->depth - 1], address = *top;
    size_t size = operation->atom == DW_OP_deref ? sizeof *top : operation->number;
    switch (operation->atom) {
    case DW_OP_plus_uconst:
        return combine(DW_OP_plus, top, operation->number);
    case DW_OP_neg:
        return combine(DW_OP_mul, top, UINT64_MAX);
    case DW_OP_not:
        return combine(DW_OP_xor, top, UINT64_MAX);
    case DW_OP_dup:
        return push(evaluation, *top);
    case DW_OP_deref:
    case DW_OP_deref_size:
        *top = 0;
        return size <= sizeof *top && ptrail_machine_read(evaluation->machine, address, size, top);
    default:
        return --evaluation->depth && combine(operation->atom, top - 1, *top);
    }
}

static bool execute(struct evaluation *evaluation, const Dwarf_Op *operation) {
    struct ptrail_object object;
    uint8_t atom = operation->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(evaluation, atom - (uint64_t)DW_OP_lit0);
    if (atom == DW_OP_addr || (atom >= DW_OP_const1u && atom <= DW_OP_consts))
        return push(evaluation, operation->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return read_register(evaluation->registers, atom - (uint64_t)DW_OP_breg0, &object) &&
               push_object(evaluation, &object, operation->number);
    if (atom == DW_OP_bregx)
        return read_register(evaluation->registers, operation->number, &object) &&
               push_object(evaluation, &object, operation->number2);
    if (atom == DW_OP_fbreg || atom == DW_OP_call_frame_cfa)
        return push_frame(evaluation, atom == DW_OP_fbreg,
                          atom == DW_OP_fbreg ? operation->number : 0);
    return evaluation->depth && transform(evaluation, operation);
}

/* Of an expression that has no pieces. */
static bool evaluate(const struct evaluation *outer, const Dwarf_Op *operations, size_t count,
                     struct ptrail_object *object) {
    struct evaluation evaluation = {outer->machine, outer->variable, outer->registers};
    if (!count)
        return false;
    uint8_t last = operations[count - 1].atom;
    if (last == DW_OP_regx || (last >= DW_OP_reg0 && last <= DW_OP_reg31))
        return read_register(outer->registers,
                             last == DW_OP_regx ? operations[count - 1].number
                                                : last - (uint64_t)DW_OP_reg0,
                             object);
    for (size_t i = 0; i < count - (last == DW_OP_stack_value); i++)
        if (!execute(&evaluation, &operations[i]))
            return false;
    if (!evaluation.depth)
        return false;
    uint64_t top = evaluation.stack[evaluation.depth - 1];
    if (last == DW_OP_stack_value)
        hold(object, &top, sizeof top);
    else
        *object = (struct ptrail_object){true, top};
    return true;
}

bool ptrail_machine_find(struct ptrail_machine *machine, const struct ptrail_variable *variable,
                         struct ptrail_object *object) {
    const struct evaluation evaluation = {
        machine, variable, variable->is_in_body ? &machine->body_registers : &machine->registers};
    const Dwarf_Op *operations = variable->location.operations;
    size_t count = variable->location.count;
    if (!count || operations[count - 1].atom != DW_OP_piece)
        return evaluate(&evaluation, operations, count, object);
    *object = (struct ptrail_object){0};
    for (size_t i = 0, first = 0, offset = 0; i < count && offset < sizeof object->bytes; i++) {
        if (operations[i].atom == DW_OP_bit_piece)
            break;
        if (operations[i].atom != DW_OP_piece)
            continue;
        struct ptrail_object piece;
        size_t size = PTRAIL_MIN(operations[i].number, sizeof object->bytes - offset);
        if (evaluate(&evaluation, operations + first, i - first, &piece) &&
            ptrail_machine_read_object(machine, &piece, 0, size, object->bytes + offset))
            object->known |= first_bits(size) << offset;
        offset += size;
        first = i + 1;
    }
    return true;
}
