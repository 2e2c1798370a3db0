/* `mangrove complete LINE`: what the scripts in deploy/completion/ ask when Tab is pressed. */
#pragma once

/* Prints the words that could take the place of the last one of `line`, one on each line. A word
 * that a shell would have to quote is left out, since agents choose their own names. */
int completion_main(const char *line);
