/* Where a command's results go, and in which form. Text gathers in a buffer and leaves in large
 * writes. Whatever an agent sent is shown such that a terminal obeys none of it. */
#pragma once
#include "cli/options.h"

struct output_options {
    const char *format, *file, *state_output, *state_verbose;
    struct option_number indent;
    bool append, no_color, force_color;
};

extern const struct option_spec output_option_specs[];

enum color {
    COLOR_NONE,
    COLOR_RED,
    COLOR_GREEN,
    COLOR_YELLOW,
    COLOR_BLUE,
    COLOR_MAGENTA,
    COLOR_CYAN,
    COLOR_LIGHT_RED,
    COLOR_LIGHT_GREEN,
    COLOR_LIGHT_YELLOW,
    COLOR_LIGHT_BLUE,
    COLOR_LIGHT_MAGENTA,
};

struct output;

struct outputter {
    const char *name;
    /* Appends to `out->text`. It takes any value, and may reorder the keys of its maps. */
    void (*render)(struct output *out, struct value *data);
};

struct output {
    struct buf text;
    struct output_options options;
    const struct value *settings;   /* The node's, for outputters that have some. May be NULL. */
    const struct outputter *chosen; /* By the user. NULL leaves it to each result. */
    int fd;
    bool color;
    bool shows_status;
    bool failed;                       /* The data being rendered is a failure's. */
    bool timeless;                     /* It has lost its timings. */
    const struct outputter *suggested; /* For that data, or NULL. */
    struct folding *folding;           /* The results that --out=fold holds back, or NULL. */
    struct error write_error;          /* The first, if it has a code. Later text is dropped. */
};

/* The first is the usual one. Ends with a zeroed row. */
extern const struct outputter outputters[];

/* NULL if there is none of that name, or `name` is NULL. */
const struct outputter *outputter_find(const char *name);
/* The outputter that suits the results of a job's `fun`, or NULL for the usual one. */
const struct outputter *outputter_for_function(const struct value *name);

/* Checks the options, without touching any file. */
int output_check(const struct output_options *options, struct error *err);
/* `out->options` are set and checked. `settings` may name an outputter, as `output`. */
int output_open(struct output *out, const struct value *settings, struct error *err);
/* Flushes, and reports any write that failed. A reader that went away is no failure. */
int output_close(struct output *out, struct error *err);
void output_flush(struct output *out);
/* Prints whatever the outputter holds back until all results are in. Closing does so too. */
void output_finish(struct output *out);

/* Prints with the user's outputter, else with `suggested`, else nested. */
void output_print(struct output *out, const struct outputter *suggested, struct value *data,
                  bool failed);
/* Prints words for the operator, which go to standard output even if results go to a file. */
void output_say(struct output *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Writes harmless text on standard error, after whatever was printed so far. */
void output_aside(struct output *out, struct str text);
/* Shows one harmless line on standard error, which is a terminal, until anything else is printed.
 */
void output_show_status(struct output *out, struct str line);
void output_clear_status(struct output *out);

/* The rest is for outputters. */

/* The width of the terminal, and at least 80. */
size_t output_columns(const struct output *out);
/* Starts a colour, or ends it with COLOR_NONE. Does nothing unless colour is on. */
void output_color(struct output *out, enum color color);
/* Appends one line's worth of untrusted text, with no line break. */
void output_add_text(struct output *out, struct str text);
/* The same for a string, and Python's form of any other value. */
void output_add_value(struct output *out, const struct value *value);
/* Takes a line that ends in LF, CRLF or CR from `*rest`. False once that is empty. */
bool output_next_line(struct str *rest, struct str *line);
/* Orders the keys of every map. `spare_written` leaves alone those that were read from YAML. */
void output_sort_maps(struct value *value, bool spare_written);
