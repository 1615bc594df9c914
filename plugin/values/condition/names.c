#include "values/condition/names.h"

#include "symbols/lines/debug_info.h"

#include <dwarf.h>
#include <stdlib.h>

/* Of nested scopes and types. Damaged debug information may nest without end. */
enum { MAX_DEPTH = 64 };

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (int done_ = dwarf_child(parent, &(child)); !done_;                                        \
         done_ = dwarf_siblingof(&(child), &(child)))

static bool follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target) {
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, name, &attribute), target);
}

static bool find_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *number) {
    Dwarf_Attribute attribute;
    return !dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), number);
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Word number;
    return find_number(entry, name, &number) ? number : 0;
}

static bool has_name(Dwarf_Die *entry, const char *name, size_t length) {
    const char *own = dwarf_diename(entry);
    return own && !strncmp(own, name, length) && !own[length];
}

static const struct ptrail_type *type_of(struct ptrail_compiler *compiler, Dwarf_Die *owner,
                                         int depth);

/* The dimensions from `range` on. */
static const struct ptrail_type *array_of(struct ptrail_compiler *compiler, Dwarf_Die *array,
                                          Dwarf_Die range, int depth) {
    Dwarf_Word count, last;
    if (!find_number(&range, DW_AT_count, &count))
        count = find_number(&range, DW_AT_upper_bound, &last) ? last + 1 : 0;
    struct ptrail_type type = {PTRAIL_TYPE_ARRAY};
    type.target = depth < MAX_DEPTH && !dwarf_siblingof(&range, &range)
                      ? array_of(compiler, array, range, depth + 1)
                      : type_of(compiler, array, depth + 1);
    type.size = type.target ? count * type.target->size : 0;
    return ptrail_compiler_copy(compiler, &type, sizeof type);
}

static enum ptrail_type_kind kind_of_number(Dwarf_Word encoding, uint64_t size) {
    if (encoding == DW_ATE_float)
        return size == sizeof(float) || size == sizeof(double) ? PTRAIL_TYPE_REAL
                                                               : PTRAIL_TYPE_OTHER;
    if (!size || size > sizeof(uint64_t) || encoding == DW_ATE_complex_float)
        return PTRAIL_TYPE_OTHER;
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? PTRAIL_TYPE_SIGNED
                                                                       : PTRAIL_TYPE_UNSIGNED;
}

static const struct ptrail_type *type_of(struct ptrail_compiler *compiler, Dwarf_Die *owner,
                                         int depth) {
    struct ptrail_type type = {PTRAIL_TYPE_OTHER};
    Dwarf_Die *entry = &type.entry, range;
    if (depth > MAX_DEPTH || !follow(owner, DW_AT_type, entry) || dwarf_peel_type(entry, entry))
        return ptrail_compiler_copy(compiler, &type, sizeof type);
    type.size = number_of(entry, DW_AT_byte_size);
    switch (dwarf_tag(entry)) {
    case DW_TAG_enumeration_type:
        if (dwarf_hasattr(entry, DW_AT_type))
            return type_of(compiler, entry, depth + 1);
        type.kind = kind_of_number(DW_ATE_signed, type.size);
        break;
    case DW_TAG_base_type:
        type.kind = kind_of_number(number_of(entry, DW_AT_encoding), type.size);
        break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        type.kind =
            dwarf_tag(entry) == DW_TAG_pointer_type ? PTRAIL_TYPE_POINTER : PTRAIL_TYPE_REFERENCE;
        type.size = sizeof(uint64_t);
        type.target = type_of(compiler, entry, depth + 1);
        break;
    case DW_TAG_array_type:
        if (!dwarf_child(entry, &range))
            return array_of(compiler, entry, range, depth);
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        type.kind = PTRAIL_TYPE_STRUCTURE;
        break;
    default:
        break;
    }
    return ptrail_compiler_copy(compiler, &type, sizeof type);
}

/* A reference stands for what it refers to. */
static const struct ptrail_node *make_object(struct ptrail_compiler *compiler,
                                             struct ptrail_node node) {
    const struct ptrail_node *object = ptrail_compiler_node(compiler, node);
    if (!object || object->type->kind != PTRAIL_TYPE_REFERENCE)
        return object;
    return ptrail_compiler_node(
        compiler, (struct ptrail_node){PTRAIL_NODE_TARGET, object->type->target, object});
}

/* Gives false if the member's place is not a constant, as that of a virtual base is not. */
static bool find_bit_offset(Dwarf_Die *member, Dwarf_Word *bits) {
    Dwarf_Word bytes = 0, from_top;
    if (find_number(member, DW_AT_data_bit_offset, bits))
        return true;
    if (dwarf_hasattr(member, DW_AT_data_member_location) &&
        !find_number(member, DW_AT_data_member_location, &bytes))
        return false;
    *bits = 8 * bytes;
    if (find_number(member, DW_AT_bit_offset, &from_top))
        *bits +=
            8 * number_of(member, DW_AT_byte_size) - from_top - number_of(member, DW_AT_bit_size);
    return true;
}

/* Looks into base classes and nameless members too, once the structure's own do not have it. */
static bool find_member(Dwarf_Die *structure, const char *name, int depth, Dwarf_Die *member,
                        Dwarf_Word *bits) {
    Dwarf_Die child, type;
    FOR_EACH_CHILD(*member, structure)
    if (dwarf_tag(member) == DW_TAG_member && !dwarf_hasattr(member, DW_AT_declaration) &&
        has_name(member, name, strlen(name)))
        return find_bit_offset(member, bits);
    FOR_EACH_CHILD(child, structure) {
        Dwarf_Word outer;
        bool is_part = dwarf_tag(&child) == DW_TAG_inheritance ||
                       (dwarf_tag(&child) == DW_TAG_member && !dwarf_diename(&child));
        if (is_part && depth < MAX_DEPTH && find_bit_offset(&child, &outer) &&
            follow(&child, DW_AT_type, &type) && !dwarf_peel_type(&type, &type) &&
            find_member(&type, name, depth + 1, member, bits)) {
            *bits += outer;
            return true;
        }
    }
    return false;
}

static const struct ptrail_node *try_member(struct ptrail_compiler *compiler,
                                            const struct ptrail_node *object, const char *name) {
    Dwarf_Die structure = object->type->entry, member;
    Dwarf_Word bits;
    if (object->type->kind != PTRAIL_TYPE_STRUCTURE ||
        !find_member(&structure, name, 0, &member, &bits))
        return NULL;
    unsigned bit_size = (unsigned)PTRAIL_MIN(number_of(&member, DW_AT_bit_size), 64);
    return make_object(compiler,
                       (struct ptrail_node){PTRAIL_NODE_MEMBER, type_of(compiler, &member, 0),
                                            object, .number = bits, .bit_size = bit_size});
}

const struct ptrail_node *ptrail_compile_member(struct ptrail_compiler *compiler,
                                                const struct ptrail_node *object,
                                                const char *name) {
    const struct ptrail_node *member = object ? try_member(compiler, object, name) : NULL;
    return member
               ? member
               : ptrail_compiler_fail(compiler, ptrail_fail("there is no member named '%s'", name));
}

static struct ptrail_location keep_location(struct ptrail_compiler *compiler,
                                            Dwarf_Attribute *attribute, const Dwarf_Op *operations,
                                            size_t count) {
    Dwarf_Op *copy =
        count ? ptrail_compiler_copy(compiler, operations, count * sizeof *copy) : NULL;
    for (size_t i = 0; copy && i < count; i++) {
        Dwarf_Attribute indexed;
        Dwarf_Addr address;
        if ((copy[i].atom == DW_OP_addrx || copy[i].atom == DW_OP_GNU_addr_index) &&
            !dwarf_getlocation_attr(attribute, &operations[i], &indexed) &&
            !dwarf_formaddr(&indexed, &address))
            copy[i] = (Dwarf_Op){DW_OP_addr, address};
        if (copy[i].atom == DW_OP_addr)
            copy[i].number += compiler->bias;
        if (copy[i].atom == DW_OP_form_tls_address || copy[i].atom == DW_OP_GNU_push_tls_address)
            ptrail_compiler_fail(compiler, ptrail_fail("a thread-local variable cannot be tested"));
    }
    return (struct ptrail_location){copy, copy ? count : 0};
}

static struct ptrail_location find_location(struct ptrail_compiler *compiler, Dwarf_Die *entry,
                                            unsigned name, Dwarf_Addr address) {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr_integrate(entry, name, &attribute) ||
        dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) != 1)
        return (struct ptrail_location){0};
    return keep_location(compiler, &attribute, operations, count);
}

static struct ptrail_location find_frame_address(struct ptrail_compiler *compiler,
                                                 Dwarf_Addr address) {
    struct ptrail_location location = {0};
    Dwarf_Frame *frame;
    Dwarf_Op *operations;
    size_t count;
    if (!compiler->frames || dwarf_cfi_addrframe(compiler->frames, address, &frame))
        return location;
    if (!dwarf_frame_cfa(frame, &operations, &count))
        location = keep_location(compiler, NULL, operations, count);
    free(frame);
    return location;
}

/* The scopes that hold the address, from the unit inwards. */
struct scopes {
    Dwarf_Die entries[MAX_DEPTH];
    size_t count;
    Dwarf_Die *function; /* the innermost that is not inlined; may be null */
};

static bool enter_scopes(struct scopes *scopes, Dwarf_Addr address) {
    if (scopes->count == MAX_DEPTH)
        return false;
    Dwarf_Die *child = &scopes->entries[scopes->count++];
    FOR_EACH_CHILD(*child, child - 1) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
            tag == DW_TAG_lexical_block) {
            if (dwarf_haspc(child, address) > 0) {
                scopes->function = tag == DW_TAG_subprogram ? child : scopes->function;
                enter_scopes(scopes, address);
                return true;
            }
        } else if ((tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
                    tag == DW_TAG_class_type) &&
                   enter_scopes(scopes, address)) {
            return true;
        }
    }
    scopes->count--;
    return false;
}

/* If `address` lies in the function's prologue, where that ends; else `address`. */
static Dwarf_Addr skip_prologue(Dwarf_Die *function, Dwarf_Addr address) {
    Dwarf_Addr *ends, entry, end = address;
    if (dwarf_entrypc(function, &entry) || dwarf_entry_breakpoints(function, &ends) <= 0)
        return address;
    if (entry <= address && address < ends[0])
        end = ends[0];
    free(ends);
    return end;
}

static const struct ptrail_node *make_constant(struct ptrail_compiler *compiler, Dwarf_Die *entry,
                                               const struct ptrail_type *type) {
    Dwarf_Word value;
    if (!type || type->kind > PTRAIL_TYPE_POINTER || !find_number(entry, DW_AT_const_value, &value))
        return NULL;
    return ptrail_compiler_node(compiler,
                                (struct ptrail_node){PTRAIL_NODE_CONSTANT, type, .number = value});
}

static const struct ptrail_node *make_variable(struct ptrail_compiler *compiler, Dwarf_Die *entry,
                                               Dwarf_Die *function) {
    const struct ptrail_type *type = type_of(compiler, entry, 0);
    const struct ptrail_node *constant = make_constant(compiler, entry, type);
    if (constant)
        return constant;
    Dwarf_Addr address = compiler->address - compiler->bias;
    struct ptrail_variable variable = {find_location(compiler, entry, DW_AT_location, address)};
    if (function) {
        /* One place for the whole function holds only once the prologue has put the value there. */
        Dwarf_Attribute attribute;
        Dwarf_Op *operations;
        size_t count;
        Dwarf_Addr body = address;
        if (!dwarf_getlocation(dwarf_attr(entry, DW_AT_location, &attribute), &operations,
                               &count) &&
            count && operations->atom >= DW_OP_breg0 && operations->atom <= DW_OP_fbreg)
            body = skip_prologue(function, address);
        if ((variable.is_in_body = body != address))
            compiler->body = body + compiler->bias;
        variable.frame_base = find_location(compiler, function, DW_AT_frame_base, body);
        variable.frame_address = find_frame_address(compiler, body);
    }
    return make_object(compiler, (struct ptrail_node){PTRAIL_NODE_VARIABLE, type,
                                                      .variable = ptrail_compiler_copy(
                                                          compiler, &variable, sizeof variable)});
}

static bool find_variable(Dwarf_Die *scope, const char *name, Dwarf_Die *found) {
    FOR_EACH_CHILD(*found, scope)
    if ((dwarf_tag(found) == DW_TAG_variable || dwarf_tag(found) == DW_TAG_formal_parameter) &&
        !dwarf_hasattr(found, DW_AT_declaration) && has_name(found, name, strlen(name)))
        return true;
    return false;
}

static const struct ptrail_node *find_local(struct ptrail_compiler *compiler, struct scopes *scopes,
                                            const char *name) {
    Dwarf_Die entry;
    Dwarf_Die *innermost =
        compiler->is_entry ? scopes->function : &scopes->entries[scopes->count - 1];
    for (Dwarf_Die *scope = innermost; scopes->function && scope >= scopes->function; scope--) {
        if (find_variable(scope, name, &entry))
            return make_variable(compiler, &entry, scopes->function);
        const struct ptrail_node *self = find_variable(scope, "this", &entry)
                                             ? make_variable(compiler, &entry, scopes->function)
                                             : NULL;
        if (self && self->type->kind == PTRAIL_TYPE_POINTER &&
            (self = ptrail_compiler_node(
                 compiler, (struct ptrail_node){PTRAIL_NODE_TARGET, self->type->target, self})) &&
            (self = try_member(compiler, self, name)))
            return self;
    }
    return NULL;
}

static const struct ptrail_node *find_enumerator(struct ptrail_compiler *compiler,
                                                 Dwarf_Die *enumeration, const char *name) {
    static const struct ptrail_type plain = {PTRAIL_TYPE_SIGNED, sizeof(int)};
    Dwarf_Die child;
    FOR_EACH_CHILD(child, enumeration)
    if (has_name(&child, name, strlen(name)))
        return make_constant(
            compiler, &child,
            dwarf_hasattr(enumeration, DW_AT_type) ? type_of(compiler, enumeration, 0) : &plain);
    return NULL;
}

/* A definition lies outside the scope that declares it, and is found by that declaration. */
static const struct ptrail_node *find_definition(struct ptrail_compiler *compiler,
                                                 Dwarf_Die *declaration) {
    Dwarf_Die unit, child, declared;
    if (dwarf_hasattr(declaration, DW_AT_location) || dwarf_hasattr(declaration, DW_AT_const_value))
        return make_variable(compiler, declaration, NULL);
    FOR_EACH_CHILD(child, dwarf_diecu(declaration, &unit, NULL, NULL))
    if (dwarf_tag(&child) == DW_TAG_variable && follow(&child, DW_AT_specification, &declared) &&
        declared.addr == declaration->addr)
        return make_variable(compiler, &child, NULL);
    return NULL;
}

/* `name` may be qualified, as in a::b. */
static const struct ptrail_node *find_static(struct ptrail_compiler *compiler, Dwarf_Die *scope,
                                             const char *name, int depth) {
    const char *colons = strstr(name, "::");
    size_t length = colons ? (size_t)(colons - name) : strlen(name);
    const struct ptrail_node *node = NULL;
    Dwarf_Die child;
    if (dwarf_tag(scope) == DW_TAG_enumeration_type)
        return find_enumerator(compiler, scope, name);
    FOR_EACH_CHILD(child, scope) {
        int tag = dwarf_tag(&child);
        bool is_open =
            (tag == DW_TAG_enumeration_type && !dwarf_hasattr(&child, DW_AT_enum_class)) ||
            (tag == DW_TAG_namespace && !dwarf_diename(&child));
        if (colons && depth < MAX_DEPTH && has_name(&child, name, length))
            node = find_static(compiler, &child, colons + 2, depth + 1);
        else if (is_open && depth < MAX_DEPTH)
            node = find_static(compiler, &child, name, depth + 1);
        else if ((tag == DW_TAG_variable || tag == DW_TAG_member) && has_name(&child, name, length))
            node = find_definition(compiler, &child);
        if (node)
            break;
    }
    return node;
}

static const struct ptrail_node *find_name(struct ptrail_compiler *compiler, const char *name) {
    struct scopes scopes = {.count = 1};
    const struct ptrail_node *node = NULL;
    Dwarf_Addr address = compiler->address - compiler->bias;
    Dwarf_Die *unit = scopes.entries, split, declaration, *around = NULL;
    if (ptrail_dwarf_find_unit(compiler->dwarf, address, unit)) {
        if (!dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) && split.addr)
            *unit = split;
        enter_scopes(&scopes, address);
        node = find_local(compiler, &scopes, name);
        /* GCC defines a function outside the namespaces and classes that declare it. */
        int count =
            !node && scopes.function && follow(scopes.function, DW_AT_specification, &declaration)
                ? dwarf_getscopes_die(&declaration, &around)
                : 0;
        for (int i = 1; !node && i < count; i++)
            node = find_static(compiler, &around[i], name, 0);
        free(around);
        for (size_t i = scopes.count; !node && i--;)
            node = find_static(compiler, &scopes.entries[i], name, 0);
    }
    for (Dwarf_CU *each = NULL;
         !node && !dwarf_get_units(compiler->dwarf, each, &each, NULL, NULL, unit, &split);)
        node = find_static(compiler, split.addr ? &split : unit, name, 0);
    return node;
}

const struct ptrail_node *ptrail_compile_name(struct ptrail_compiler *compiler, const char *name) {
    compiler->has_met_name = true;
    if (!compiler->dwarf)
        return ptrail_compiler_fail(
            compiler, ptrail_fail("there is no debug information to tell what '%s' is; a register "
                                  "such as $arg1 needs none",
                                  name));
    const struct ptrail_node *node = find_name(compiler, name);
    return node ? node
                : ptrail_compiler_fail(compiler,
                                       ptrail_fail("there is no variable named '%s'", name));
}
