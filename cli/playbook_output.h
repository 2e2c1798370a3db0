/* Ansible's output: its banners, results and recap. */
#pragma once
#include "cli/command.h"
#include "ops/playbook/run.h"

struct playbook_output {
    struct cli *cli;
    const struct playbook_settings *settings;
    int verbosity;
    bool is_ad_hoc, one_line;
    char *heading; /* Of the task, until a result is shown under it. Private. */
};

/* The first two are a run_watcher's, with a playbook_output as `data`. */
void playbook_output_hear(void *data, enum run_news news, const char *text);
void playbook_output_report(void *data, const struct task_report *report);
void playbook_output_recap(struct playbook_output *output, const struct value *tallies);
/* Appends text, which may hold line breaks, such that a terminal obeys none of it. */
void playbook_output_say(struct playbook_output *output, enum color color, const char *format, ...)
    PRINTF_LIKE(3, 4);
