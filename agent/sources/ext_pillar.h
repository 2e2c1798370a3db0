/* `ext_pillar`: pillar from git remotes and from commands, laid over that of `pillar_roots`. */
#pragma once
#include "conf/conf.h"
#include "render/pillar.h"

struct ext_pillar {
    struct arena *arena;
    const struct conf *conf;
    const struct pillar_request *request;
    /* Compiles the tree in `roots`, whose templates see `pillar`. */
    struct value *(*compile)(const struct ext_pillar *ext, const struct value *roots,
                             struct value *pillar, struct error *err);
    void *data;
};

/* Merges each source into the map `pillar` in turn. One that fails fails the whole. */
int ext_pillar_add(const struct ext_pillar *ext, struct value *pillar, struct error *err);
