/* Reads the Puppet manifests and templates under some folders, and reports what is not here. */
#pragma once
#include "cli/check/report.h"

/* `folders` is a list of paths, whose modules may use each other. Fails if one cannot be read. */
int check_manifests(struct report *report, const struct value *folders, struct error *err);
/* Whether the file is of a kind that is read here, and so is no Jinja. */
bool check_is_puppets(const char *path);
