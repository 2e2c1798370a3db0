#include "base/atom.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>

static struct str key_of(const void *atom) {
    return atom_str(atom);
}

void atoms_init(struct atoms *atoms) {
    *atoms = (struct atoms){.table.key_of = key_of};
}

void atoms_free(struct atoms *atoms) {
    assert(atoms->table.len == 0);
    table_free(&atoms->table);
}

struct atom *atom_intern(struct atoms *atoms, struct str s) {
    if (s.len == 0)
        return NULL;
    struct atom *atom = table_find(&atoms->table, s);
    if (!atom) {
        assert(s.len < UINT32_MAX);
        atom = xmalloc(sizeof *atom + s.len + 1);
        *atom = (struct atom){.len = (uint32_t)s.len};
        memcpy(atom->data, s.data, s.len);
        atom->data[s.len] = '\0';
        table_add(&atoms->table, atom);
        atoms->bytes += sizeof *atom + s.len;
    }
    atom->refs++;
    return atom;
}

void atom_release(struct atoms *atoms, struct atom *atom) {
    if (!atom || --atom->refs > 0)
        return;
    table_remove(&atoms->table, atom);
    atoms->bytes -= sizeof *atom + atom->len;
    free(atom);
}

void atom_assign(struct atoms *atoms, struct atom **atom, struct str s) {
    if (str_equal(atom_str(*atom), s))
        return;
    struct atom *old = *atom;
    *atom = atom_intern(atoms, s);
    atom_release(atoms, old);
}
