/* Ansible's dialect of Jinja: where its templates get their names from. */
#pragma once
#include "render/jinja/builtin.h"
#include "render/playbook/vars.h"

/* The `data` of an environment's host, for as long as one render lasts. */
struct rendering {
    struct vars *vars;
    const char *folder; /* Of the template's file, or NULL. */
    bool captures;      /* The template is one `{{ }}`, whose value is wanted and not its text. */
    struct value *captured; /* Holds no object. */
};

extern const struct jinja_dialect playbook_dialect;
