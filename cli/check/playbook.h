/* Reads an Ansible playbook with its roles, includes and templates, and reports what is not here.
 */
#pragma once
#include "cli/check/report.h"

/* Fails if the playbook cannot be read. */
int check_playbook(struct report *report, const char *path, struct error *err);
