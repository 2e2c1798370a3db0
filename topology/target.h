/* The tree of terms that a target expression stands for, with its node groups written out. */
#pragma once
#include "base/regex.h"
#include "topology/data_pattern.h"
#include "topology/match.h"
#include "topology/subnet.h"

enum term_kind {
    TERM_AND,
    TERM_OR,
    TERM_NOT,
    TERM_NAMES,
    TERM_GLOB,
    TERM_RANGES,
    TERM_REGEX,
    TERM_RELAY,
    TERM_DATA,
    TERM_SUBNET,
};

struct term {
    enum term_kind kind;
    enum match_source source; /* For TERM_DATA and TERM_SUBNET. */
    struct term *next;        /* The parent's next operand. */
    union {
        struct term *operands;
        struct value *names; /* A map whose keys are the names. */
        const char *glob;    /* Also for TERM_RANGES and TERM_RELAY. */
        struct regex *regex;
        struct data_pattern *data;
        struct subnet subnet;
    };
};

/* The tree lives in `arena`, and borrows nothing from `query`. */
struct term *target_parse(struct arena *arena, const struct match_query *query, struct error *err);
