#include "values/condition/parser.h"

#include "base/text/text.h"
#include "values/condition/names.h"
#include "values/condition/operators.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>

/* Parsing and evaluating recurse, at most once for each character. */
enum { MAX_LENGTH = 1000 };

struct parser {
    struct ptrail_compiler *compiler;
    const char *next; /* never at a space */
};

static const struct ptrail_node *parse_binary(struct parser *parser, unsigned least_precedence);
static const struct ptrail_node *parse_unary(struct parser *parser);

static void advance(struct parser *parser, size_t count) {
    for (parser->next += count; isspace((unsigned char)*parser->next);)
        parser->next++;
}

static bool take(struct parser *parser, const char *token) {
    if (strncmp(parser->next, token, strlen(token)) != 0)
        return false;
    advance(parser, strlen(token));
    return true;
}

static void *fail_expecting(struct parser *parser, const char *what) {
    return ptrail_compiler_fail(
        parser->compiler, *parser->next ? ptrail_fail("expected %s before '%s'", what, parser->next)
                                        : ptrail_fail("expected %s at the end", what));
}

static void expect(struct parser *parser, char token) {
    if (!take(parser, (char[]){token, '\0'}))
        fail_expecting(parser, (char[]){'\'', token, '\'', '\0'});
}

static size_t measure_word(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] & 0x80 ||
           !strncmp(text + length, "::", 2))
        length += text[length] == ':' ? 2 : 1;
    return length;
}

static bool take_word(struct parser *parser, const char *word) {
    return measure_word(parser->next) == strlen(word) && take(parser, word);
}

static const char *parse_name(struct parser *parser) {
    size_t length = measure_word(parser->next);
    char *name = length ? ptrail_compiler_copy(parser->compiler, parser->next, length + 1)
                        : fail_expecting(parser, "a name or a number");
    if (name)
        name[length] = '\0';
    advance(parser, length);
    return name;
}

static const struct ptrail_node *make_int(struct parser *parser, int value) {
    return ptrail_compile_integer(parser->compiler, ptrail_number_type(PTRAIL_TYPE_SIGNED, 4),
                                  (uint64_t)value);
}

static const struct ptrail_node *parse_real(struct parser *parser) {
    /* The user's locale may have a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return ptrail_compiler_fail(parser->compiler, ptrail_out_of_memory());
    char *end;
    double real = strtod_l(parser->next, &end, plain);
    freelocale(plain);
    bool is_float = *end == 'f' || *end == 'F';
    uint64_t bits;
    real = is_float ? (float)real : real;
    memcpy(&bits, &real, sizeof bits);
    advance(parser, (size_t)(end + is_float - parser->next));
    return ptrail_compile_integer(parser->compiler,
                                  ptrail_number_type(PTRAIL_TYPE_REAL, is_float ? 4 : 8), bits);
}

static const struct ptrail_node *parse_number(struct parser *parser) {
    char *end;
    errno = 0;
    uint64_t value = strtoull(parser->next, &end, 0);
    if (*end == '.' || *end == 'e' || *end == 'E')
        return parse_real(parser);
    if (errno)
        return fail_expecting(parser, "a number of at most 64 bits");
    size_t suffix = strspn(end, "uUlL");
    bool is_unsigned = strcspn(end, "uU") < suffix, is_decimal = *parser->next != '0';
    bool is_long = strcspn(end, "lL") < suffix ||
                   value > (is_decimal && !is_unsigned ? INT32_MAX : UINT32_MAX);
    is_unsigned |= value > (is_long ? (uint64_t)INT64_MAX : INT32_MAX);
    advance(parser, (size_t)(end + suffix - parser->next));
    return ptrail_compile_integer(
        parser->compiler,
        ptrail_number_type(is_unsigned ? PTRAIL_TYPE_UNSIGNED : PTRAIL_TYPE_SIGNED,
                           is_long ? 8 : 4),
        value);
}

/* One character of a quoted text, which has not ended. */
static char parse_character(struct parser *parser) {
    static const char escapes[] = "n\nt\tr\r0";
    if (*parser->next != '\\' || !parser->next[1])
        return *parser->next++;
    parser->next += 2;
    const char *escape =
        isalnum((unsigned char)parser->next[-1]) ? strchr(escapes, parser->next[-1]) : NULL;
    if (!escape && isalnum((unsigned char)parser->next[-1]))
        fail_expecting(parser, "one of \\n, \\t, \\r and \\0");
    return escape ? escape[1] : parser->next[-1];
}

static const char *parse_quoted(struct parser *parser, char quote) {
    char text[MAX_LENGTH + 1] = "";
    size_t length = 0;
    if (*parser->next != quote)
        return fail_expecting(parser, "a quoted text");
    for (parser->next++; *parser->next && *parser->next != quote;)
        text[length++] = parse_character(parser);
    if (quote == '\'' && length != 1)
        fail_expecting(parser, "one character in quotes");
    expect(parser, quote);
    return ptrail_compiler_copy(parser->compiler, text, length + 1);
}

static const struct ptrail_node *parse_strcmp(struct parser *parser) {
    const struct ptrail_type *address = ptrail_number_type(PTRAIL_TYPE_UNSIGNED, 8);
    struct ptrail_node node = {PTRAIL_NODE_STRCMP, ptrail_number_type(PTRAIL_TYPE_SIGNED, 4)};
    expect(parser, '(');
    node.left = ptrail_compile_conversion(parser->compiler, address, parse_binary(parser, 0));
    expect(parser, ',');
    node.text = parse_quoted(parser, '"');
    expect(parser, ')');
    return ptrail_compiler_node(parser->compiler, node);
}

static const struct ptrail_node *parse_register(struct parser *parser) {
    /* The whole register, its lower half, and what LLDB also calls it. */
    static const char *const names[PTRAIL_VECTORS][3] = {
        {"rax", "eax"},
        {"rcx", "ecx", "arg4"},
        {"rdx", "edx", "arg3"},
        {"rbx", "ebx"},
        {"rsp", "esp", "sp"},
        {"rbp", "ebp", "fp"},
        {"rsi", "esi", "arg2"},
        {"rdi", "edi", "arg1"},
        {"r8", "r8d", "arg5"},
        {"r9", "r9d", "arg6"},
        {"r10", "r10d"},
        {"r11", "r11d"},
        {"r12", "r12d"},
        {"r13", "r13d"},
        {"r14", "r14d"},
        {"r15", "r15d"},
        {"rip", NULL, "pc"},
        {"rflags", "eflags", "flags"},
        {"fs_base"},
        {"gs_base"},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(names); i++)
        for (size_t j = 0; j < PTRAIL_COUNT_OF(*names); j++)
            if (names[i][j] && take_word(parser, names[i][j]))
                return ptrail_compiler_node(
                    parser->compiler,
                    (struct ptrail_node){PTRAIL_NODE_REGISTER,
                                         ptrail_number_type(PTRAIL_TYPE_UNSIGNED, j == 1 ? 4 : 8),
                                         .number = i});
    return fail_expecting(parser, "a general register of 32 or 64 bits");
}

/* Gives null, and takes nothing, unless one of C's own types comes next. */
static const struct ptrail_type *parse_type(struct parser *parser) {
    static const struct ptrail_type nothing = {PTRAIL_TYPE_OTHER};
    static const struct {
        const char *word;
        enum ptrail_type_kind kind;
        unsigned size; /* 0 leaves it as it is */
    } words[] = {
        {"const"},
        {"signed"},
        {"int"},
        {"unsigned", PTRAIL_TYPE_UNSIGNED},
        {"void", PTRAIL_TYPE_OTHER},
        {"char", .size = 1},
        {"short", .size = 2},
        {"long", .size = 8},
        {"float", PTRAIL_TYPE_REAL, 4},
        {"double", PTRAIL_TYPE_REAL, 8},
        {"int8_t", .size = 1},
        {"int16_t", .size = 2},
        {"int32_t", .size = 4},
        {"int64_t", .size = 8},
        {"uint8_t", PTRAIL_TYPE_UNSIGNED, 1},
        {"uint16_t", PTRAIL_TYPE_UNSIGNED, 2},
        {"uint32_t", PTRAIL_TYPE_UNSIGNED, 4},
        {"uint64_t", PTRAIL_TYPE_UNSIGNED, 8},
        {"size_t", PTRAIL_TYPE_UNSIGNED, 8},
        {"uintptr_t", PTRAIL_TYPE_UNSIGNED, 8},
    };
    const char *start = parser->next;
    enum ptrail_type_kind kind = PTRAIL_TYPE_SIGNED;
    unsigned size = 4;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(words);)
        if (take_word(parser, words[i++].word)) {
            kind = PTRAIL_MAX(kind, words[i - 1].kind);
            size = words[i - 1].size ? words[i - 1].size : size;
            i = 0;
        }
    if (parser->next == start)
        return NULL;
    const struct ptrail_type *type =
        kind == PTRAIL_TYPE_OTHER ? &nothing : ptrail_number_type(kind, size);
    while (take(parser, "*") && !parser->compiler->error)
        type = ptrail_compile_pointer_type(parser->compiler, type);
    return type;
}

static const struct ptrail_node *parse_primary(struct parser *parser) {
    if (take(parser, "(")) {
        const struct ptrail_type *type = parse_type(parser);
        const struct ptrail_node *inner = type ? NULL : parse_binary(parser, 0);
        expect(parser, ')');
        return type ? ptrail_compile_conversion(parser->compiler, type, parse_unary(parser))
                    : inner;
    }
    if (isdigit((unsigned char)*parser->next))
        return parse_number(parser);
    if (take(parser, "$"))
        return parse_register(parser);
    if (*parser->next == '\'') {
        const char *text = parse_quoted(parser, '\'');
        return text ? make_int(parser, *text) : NULL;
    }
    if (take_word(parser, "true"))
        return make_int(parser, 1);
    if (take_word(parser, "false") || take_word(parser, "NULL") || take_word(parser, "nullptr"))
        return make_int(parser, 0);
    if (take_word(parser, "strcmp"))
        return parse_strcmp(parser);
    const char *name = parse_name(parser);
    if (name && *parser->next == '(')
        return ptrail_compiler_fail(parser->compiler,
                                    ptrail_fail("'%s' cannot be called in the past", name));
    return name ? ptrail_compile_name(parser->compiler, name) : NULL;
}

static const struct ptrail_node *parse_postfix(struct parser *parser) {
    struct ptrail_compiler *compiler = parser->compiler;
    const struct ptrail_node *node = parse_primary(parser);
    while (node) {
        bool is_arrow = take(parser, "->");
        if (is_arrow || take(parser, ".")) {
            node = is_arrow ? ptrail_compile_target(compiler, node) : node;
            const char *name = parse_name(parser);
            node = name ? ptrail_compile_member(compiler, node, name) : NULL;
        } else if (take(parser, "[")) {
            node = ptrail_compile_binary(compiler, PTRAIL_NODE_ADD, node, parse_binary(parser, 0));
            expect(parser, ']');
            node = ptrail_compile_target(compiler, node);
        } else {
            break;
        }
    }
    return node;
}

static const struct ptrail_node *parse_unary(struct parser *parser) {
    struct ptrail_compiler *compiler = parser->compiler;
    if (take(parser, "!"))
        return ptrail_compile_binary(compiler, PTRAIL_NODE_EQUAL, make_int(parser, 0),
                                     parse_unary(parser));
    if (take(parser, "-"))
        return ptrail_compile_binary(compiler, PTRAIL_NODE_SUBTRACT, make_int(parser, 0),
                                     parse_unary(parser));
    if (take(parser, "~"))
        return ptrail_compile_binary(compiler, PTRAIL_NODE_BIT_XOR, make_int(parser, -1),
                                     parse_unary(parser));
    if (take(parser, "*"))
        return ptrail_compile_target(compiler, parse_unary(parser));
    if (take(parser, "&"))
        return ptrail_compile_address(compiler, parse_unary(parser));
    return parse_postfix(parser);
}

/* One that begins with another comes before it. */
static const struct binary {
    const char *token;
    enum ptrail_node_kind kind;
    unsigned precedence;
} binaries[] = {
    {"||", PTRAIL_NODE_OR, 0},
    {"&&", PTRAIL_NODE_AND, 1},
    {"|", PTRAIL_NODE_BIT_OR, 2},
    {"^", PTRAIL_NODE_BIT_XOR, 3},
    {"&", PTRAIL_NODE_BIT_AND, 4},
    {"==", PTRAIL_NODE_EQUAL, 5},
    {"!=", PTRAIL_NODE_UNEQUAL, 5},
    {"<<", PTRAIL_NODE_SHIFT_LEFT, 7},
    {">>", PTRAIL_NODE_SHIFT_RIGHT, 7},
    {"<=", PTRAIL_NODE_LESS_OR_EQUAL, 6},
    {">=", PTRAIL_NODE_GREATER_OR_EQUAL, 6},
    {"<", PTRAIL_NODE_LESS, 6},
    {">", PTRAIL_NODE_GREATER, 6},
    {"+", PTRAIL_NODE_ADD, 8},
    {"-", PTRAIL_NODE_SUBTRACT, 8},
    {"*", PTRAIL_NODE_MULTIPLY, 9},
    {"/", PTRAIL_NODE_DIVIDE, 9},
    {"%", PTRAIL_NODE_REMAINDER, 9},
};

static const struct binary *take_binary(struct parser *parser, unsigned least_precedence) {
    for (size_t i = 0; i < PTRAIL_COUNT_OF(binaries); i++)
        if (!strncmp(parser->next, binaries[i].token, strlen(binaries[i].token)))
            return binaries[i].precedence >= least_precedence && take(parser, binaries[i].token)
                       ? &binaries[i]
                       : NULL;
    return NULL;
}

static const struct ptrail_node *parse_binary(struct parser *parser, unsigned least_precedence) {
    const struct ptrail_node *node = parse_unary(parser);
    for (const struct binary *binary; node && (binary = take_binary(parser, least_precedence));)
        node = ptrail_compile_binary(parser->compiler, binary->kind, node,
                                     parse_binary(parser, binary->precedence + 1));
    return node;
}

const struct ptrail_node *ptrail_compile_condition(struct ptrail_compiler *compiler,
                                                   const char *text) {
    struct parser parser = {compiler, text};
    if (strlen(text) > MAX_LENGTH)
        return ptrail_compiler_fail(compiler,
                                    ptrail_fail("it has more than %d characters", MAX_LENGTH));
    advance(&parser, 0);
    const struct ptrail_node *node = parse_binary(&parser, 0);
    if (*parser.next)
        fail_expecting(&parser, "an operator");
    return ptrail_compile_truth(compiler, node);
}
