/* Puppet's language as a tree. Parsing evaluates nothing and opens no file. */
#pragma once
#include "base/arena.h"
#include "base/error.h"

enum {
    PUPPET_MAX_BYTES = 64 << 20,
    PUPPET_MAX_NESTING = 100,
    PUPPET_MAX_HEIGHT = 1000, /* Of a tree, chains of operators included. So walks may recurse. */
};

/* Each comment gives a node's `text`, if it has one, and then its `parts`. A part marked ? may be
 * NULL. */
enum pp_kind {
    PP_UNDEF,
    PP_DEFAULT,
    PP_BOOL,         /* In `integer`. */
    PP_INT,          /* In `integer`. */
    PP_FLOAT,        /* In `real`. */
    PP_STRING,       /* The text, with escapes resolved. */
    PP_WORD,         /* A bare word. */
    PP_REGEX,        /* The pattern. */
    PP_TYPE,         /* A capitalised name. */
    PP_VARIABLE,     /* Its name, without the $. */
    PP_INTERPOLATED, /* The pieces to join. */
    PP_ARRAY,        /* The items. */
    PP_HASH,         /* Key, value, key, value and so on. */

    PP_NOT, /* The operand, as for the next two. */
    PP_NEGATE,
    PP_SPLAT,
    PP_BINARY, /* `op`; left, right. Arrows and assignments too. */
    PP_ACCESS, /* The subject, then the keys. */
    /* The function; LAMBDA?, then the arguments. A method's receiver is the first of those, and
     * Type(x) is a call of "new" with the type first. */
    PP_CALL,
    PP_LAMBDA,     /* PARAMETERS, result type?, BLOCK. */
    PP_PARAMETERS, /* Each a PARAMETER, or for the last a REST. */
    PP_PARAMETER,  /* Its name; type?, default?. */
    PP_REST,       /* The same, for *$name. */

    PP_BLOCK, /* The statements. */
    PP_IF,    /* Pairs of a test and a BLOCK, then any `else`. `unless` has a NOT for its test. */
    PP_CASE,  /* The subject, then pairs of an ARRAY of options and a BLOCK. */
    PP_SELECTOR, /* The subject, then pairs of an option and a value. */

    PP_RESOURCE,  /* `form`; the type, then pairs of a title and ATTRIBUTES. A class's is a WORD. */
    PP_DEFAULTS,  /* A TYPE, ATTRIBUTES. */
    PP_OVERRIDE,  /* An expression that gives references or a type, ATTRIBUTES. */
    PP_COLLECTOR, /* `form`; a TYPE, query?, ATTRIBUTES?. */
    PP_ATTRIBUTES, /* Each an ATTRIBUTE or an ADDITION. */
    PP_ATTRIBUTE,  /* Its name, or "*"; the value. */
    PP_ADDITION,   /* The same, for +>. */

    PP_CLASS,    /* Its name as written; PARAMETERS, the parent's WORD?, BLOCK. */
    PP_DEFINE,   /* Its name; PARAMETERS, NULL, BLOCK. */
    PP_FUNCTION, /* Its name; PARAMETERS, result type?, BLOCK. */
    PP_NODE,     /* An ARRAY of STRING, REGEX and DEFAULT; BLOCK. */
    PP_ALIAS,    /* Its name; the type. */

    PP_TEMPLATE, /* PARAMETERS?, BLOCK. */
    PP_RENDER,   /* What a template prints: a STRING for its own text, or an expression. */
};

enum pp_op {
    PP_OP_IN,
    PP_OP_MATCH,
    PP_OP_MISMATCH,
    PP_OP_TIMES,
    PP_OP_DIVIDE,
    PP_OP_MODULO,
    PP_OP_PLUS,
    PP_OP_MINUS,
    PP_OP_SHIFT_LEFT,
    PP_OP_SHIFT_RIGHT,
    PP_OP_EQUAL,
    PP_OP_UNEQUAL,
    PP_OP_LESS,
    PP_OP_AT_MOST,
    PP_OP_GREATER,
    PP_OP_AT_LEAST,
    PP_OP_AND,
    PP_OP_OR,
    PP_OP_BEFORE,    /* -> */
    PP_OP_NOTIFY,    /* ~> */
    PP_OP_REQUIRE,   /* <- */
    PP_OP_SUBSCRIBE, /* <~ */
    PP_OP_ASSIGN,
};

enum pp_form {
    PP_REGULAR,
    PP_VIRTUAL,
    PP_EXPORTED,
};

struct pp_node {
    enum pp_kind kind;
    uint32_t line, height;
    const char *file;
    struct str text; /* Terminated. */
    union {
        int64_t integer;
        double real;
        enum pp_op op;
        enum pp_form form;
    };
    struct pp_node **parts;
    size_t len, cap;
};

/* These build in `arena`, borrow only `file`, and take linear time. An error reads
 * "file:line: cause". A byte order mark is skipped. */

/* Returns a BLOCK. CRLF counts as LF, in strings too. */
struct pp_node *puppet_parse(struct arena *arena, struct str text, const char *file,
                             struct error *err);
/* Returns a TEMPLATE. */
struct pp_node *puppet_parse_epp(struct arena *arena, struct str text, const char *file,
                                 struct error *err);

/* How the operator is written. */
const char *puppet_op_text(enum pp_op op);
