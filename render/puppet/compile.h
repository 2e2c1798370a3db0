/* Compiles Puppet manifests for one node into a catalog. It reads manifests, modules and their data
 * from this machine's disk, and changes nothing.
 *
 * A catalog is plain data, so it can be sent and stored: a map with
 *
 * - resources: in the order of their declaration, each {type, title, parameters, file, line, tags,
 *   sensitive, containers, is_container}. A type is in lower case. `parameters` has no undef and no
 *   relationship. `sensitive` names those that held a Sensitive value. `containers` has the indexes
 *   of the classes and defined resources that hold it.
 * - edges: each [first, then, refreshes], by index. An end may be a container.
 * - messages: each {level, text}, from notice, warning and the like. */
#pragma once
#include "base/error.h"
#include "base/value.h"

enum {
    PUPPET_MAX_RESOURCES = 1000000,
    PUPPET_MAX_STEPS = 100000000,
    PUPPET_MAX_MEMORY_MIB = 2048,
    PUPPET_MAX_DEPTH = 3000, /* Of expressions and calls together. */
};

/* A type that the agent applies itself. It hides a module's defined type of the same name. */
struct puppet_native {
    const char *name;
    const char *namevar;    /* What no two resources may share; the title by default. Or NULL. */
    const char *parameters; /* Parted by spaces, without the metaparameters. */
};

struct puppet_request {
    const char *manifest;                                /* A file, or a folder of them. */
    const char *code;                                    /* Takes its place, if not NULL. */
    const struct value *module_path;                     /* A list of folders. */
    const char *hiera_config, *environment_hiera_config; /* Each may be NULL, or not there. */
    const char *certname, *environment;
    struct value *facts;                 /* A map. */
    const struct puppet_native *natives; /* Ends with a zeroed row. */
};

/* Whether it is one of the type's, or a metaparameter. `native` may be NULL. */
bool puppet_takes(const struct puppet_native *native, struct str parameter);
/* Whether a function of that name is built in. */
bool puppet_has_function(const char *name);
/* A map whose keys are the built-in functions' names, in order. */
RETURNS_NONNULL struct value *puppet_function_names(struct arena *arena);

/* An error starts with the file and line, where there are any. */
struct value *puppet_compile(struct arena *arena, const struct puppet_request *request,
                             struct error *err);
