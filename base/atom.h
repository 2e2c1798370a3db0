/* Interned strings: equal bytes are stored once, shared by count, and compare equal by address. */
#pragma once
#include "base/table.h"

struct atom {
    uint32_t refs, len;
    char data[]; /* Terminated. */
};

struct atoms {
    struct table table;
    size_t bytes; /* Held by all of the atoms. */
};

void atoms_init(struct atoms *atoms);
/* Every atom must have been released. */
void atoms_free(struct atoms *atoms);
/* Returns a new reference. The empty string is NULL. */
struct atom *atom_intern(struct atoms *atoms, struct str s);
void atom_release(struct atoms *atoms, struct atom *atom);
/* Points `*atom` at `s`, releasing what it pointed at. */
void atom_assign(struct atoms *atoms, struct atom **atom, struct str s);

static inline struct str atom_str(const struct atom *atom) {
    return atom ? str_bytes(atom->data, atom->len) : STR("");
}
