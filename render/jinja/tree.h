/* A parsed template. It never changes after parsing, so any number of renders can share it. */
#pragma once
#include "render/jinja/jinja.h"

/* Each kind notes the fields that it uses. Lists are chained through `next`. */
enum node_kind {
    NODE_CONSTANT, /* value */
    NODE_NAME,     /* value, ref */
    NODE_LIST,     /* right: the items */
    NODE_TUPLE,    /* right: the items */
    NODE_DICT,     /* right: key, value, key, value... */
    NODE_ATTR,     /* left.value, methods */
    NODE_ITEM,     /* left[right] */
    NODE_SLICE,    /* left[right: start, stop and step] */
    NODE_CALL,     /* left(right) */
    NODE_FILTER,   /* left | value(right), builtin */
    NODE_TEST,     /* left is value(right), builtin */
    NODE_KEYWORD,  /* value=left, as an argument */
    NODE_STAR,     /* *left */
    NODE_STARS,    /* **left */
    NODE_NOT,      /* left */
    NODE_SIGN,     /* op left */
    NODE_AND,      /* left, right */
    NODE_OR,       /* left, right */
    NODE_BINARY,   /* left op right */
    NODE_COMPARE,  /* left, right: operands */
    NODE_OPERAND,  /* op left */
    NODE_CONCAT,   /* right: the parts */
    NODE_CHOICE,   /* body if left else orelse */
    NODE_CAPTURED, /* The text that the enclosing NODE_CAPTURE has just rendered. */
    NODE_MODULE,   /* left: the template's name; scope */
    NODE_MACRO,    /* value(right: names, with defaults in their left) body, scope */

    NODE_TEXT,    /* value */
    NODE_OUTPUT,  /* left */
    NODE_DO,      /* left */
    NODE_IF,      /* left, body, orelse. An elif is an orelse that is one NODE_IF. */
    NODE_FOR,     /* for left in right, body, scope; orelse: a NODE_WITH; filter */
    NODE_FOR_IF,  /* left: a copy of the loop's target; right: the condition; scope */
    NODE_SET,     /* left = right */
    NODE_WITH,    /* right: NODE_SETs; body, scope */
    NODE_CAPTURE, /* body, scope; left: the statement that uses the text */
    NODE_FROM,    /* from left import right: names, with the module's own name in their left */
    NODE_INCLUDE, /* left, scope */
    NODE_EXTENDS, /* left */
    NODE_BLOCK,   /* value, scope; body: a NODE_MACRO, listed in the template's `blocks` */
    NODE_BREAK,
    NODE_CONTINUE,
};

enum operation {
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_FLOOR_DIVIDE,
    OP_MODULO,
    OP_POWER,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_IN,
    OP_NOT_IN,
};

enum node_flag {
    /* Names that exist only in a body that mentions them. */
    USES_LOOP = 1 << 0,
    USES_CALLER = 1 << 1,
    USES_KWARGS = 1 << 2,
    USES_VARARGS = 1 << 3,

    FLAG_RECURSIVE = 1 << 4,
    FLAG_WITH_CONTEXT = 1 << 5, /* Also a scoped block. */
    FLAG_IGNORE_MISSING = 1 << 6,
    FLAG_REQUIRED = 1 << 7,
    FLAG_TOP_LEVEL = 1 << 8, /* An assigned name that blocks see, and importers unless private. */
    FLAG_PRIVATE = 1 << 9,
    FLAG_AUTOESCAPE = 1 << 10,
    FLAG_ACCUMULATES = 1 << 11, /* A NODE_SET of the form "a.b = a.b + c" or "a.b = a.b ~ c". */
};

/* Where a variable lives: in the frame `hops` closures out from the current one. */
struct slot_ref {
    uint32_t hops, slot;
};

/* What a variable holds when its scope is entered. */
enum symbol_start {
    START_CONTEXT, /* Whatever the context has under its name. */
    START_UNSET,
    START_OUTER, /* The value of `outer`. */
    START_BOUND, /* A parameter or a loop's target. */
};

struct symbol {
    struct symbol *next;
    struct value *name;
    uint32_t slot;
    enum symbol_start start;
    struct slot_ref outer;
};

struct scope {
    const struct scope *parent;
    struct symbol *assigned; /* The variables that this scope may write. */
    bool has_frame;          /* A template, block, macro or recursive loop. */
    uint32_t frame_slots;    /* If so, how many slots it and its inner scopes need. */
    /* The slots of `loop`, or of `caller`, `kwargs` and `varargs`, where the node uses them. */
    uint32_t loop, caller, kwargs, varargs;
};

struct node {
    enum node_kind kind : 8;
    enum operation op : 8;
    unsigned flags : 16;
    uint32_t line;
    struct node *next, *left, *right, *body, *orelse;
    union {
        struct value *value; /* A constant, or a name. */
        struct node *filter;
    };
    union {
        struct slot_ref ref;
        struct scope *scope;
        const struct builtin *builtin; /* NULL if there is none of that name. */
        const struct methods *methods; /* NULL if no type has a method of that name. */
    };
};

struct template {
    const char *name;
    struct str source; /* With "\n" for every line break, and no byte order mark. */
    bool had_bom, had_final_newline;
    struct node *body;
    struct scope *scope;
    struct node *blocks; /* NODE_MACROs. */
};

/* Parses `source` into `arena`. `options` has every delimiter set. NULL on a syntax error. */
struct template *jinja_parse(struct arena *arena, const struct jinja_options *options,
                             const char *name, struct str source, struct error *err);
/* Turns the cause in `err` into "FILE:LINE: cause", with that line of the source below it. */
void jinja_locate_error(struct error *err, const struct template *template, uint32_t line);
