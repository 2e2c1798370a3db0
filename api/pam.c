#include "api/pam.h"

#include "base/file.h"
#include "base/process.h"

#include <grp.h>
#include <limits.h>
#include <security/pam_appl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 30000,
    INPUT_MAX_BYTES = 64 << 10,
    EXIT_REFUSED = 3,
};

int pam_check(struct arena *arena, const char *service, struct login *login, const char *password,
              struct error *err) {
    CLEANUP(buf_free) struct buf input = {0};
    CLEANUP(process_result_free) struct process_result result = {0};
    buf_printf(&input, "%s%c%s", login->user, '\0', password);
    struct process_spec spec = {
        .argv = (const char *const[]){"/proc/self/exe", PAM_WORKER_WORD, service, NULL},
        .input = buf_str(&input),
        .timeout_ms = TIMEOUT_MS};
    if (process_run(&spec, &result, err) < 0)
        return error_wrap(err, "asking PAM");
    if (result.timed_out)
        return error_set(err, "PAM gave no answer in %d s", TIMEOUT_MS / 1000);
    if (result.status == EXIT_REFUSED)
        return 0;
    if (result.status != 0)
        return error_set(err, "the PAM check ended with status %d: %s", result.status,
                         buf_text(&result.err));
    struct str rest = buf_str(&result.out), name;
    if (str_next_field(&rest, '\n', &name))
        login->user = arena_str(arena, name).data;
    while (str_next_field(&rest, '\n', &name))
        value_append(login->groups, value_str(arena, name));
    return 1;
}

/* Every hidden prompt gets the password. */
static int converse(int count, const struct pam_message **messages, struct pam_response **responses,
                    void *password) {
    *responses = xcalloc((size_t)count, sizeof **responses);
    for (int i = 0; i < count; i++)
        if (messages[i]->msg_style == PAM_PROMPT_ECHO_OFF)
            (*responses)[i].resp = xstrdup(password);
    return PAM_SUCCESS;
}

/* Failures are slowed by api/throttle.h, which holds up nobody else's login. */
static void skip_delay(int status UNUSED, unsigned delay_us UNUSED, void *data UNUSED) {
}

/* PAM may know users who have no account here. */
static void print_account(FILE *out, const char *user) {
    const struct passwd *account = getpwnam(user);
    int count = NGROUPS_MAX;
    CLEANUP(freep) gid_t *gids = xcalloc(NGROUPS_MAX, sizeof *gids);
    if (!account)
        return;
    fprintf(out, "%s\n", account->pw_name);
    if (getgrouplist(account->pw_name, account->pw_gid, gids, &count) < 0)
        return;
    for (int i = 0; i < count; i++) {
        const struct group *group = getgrgid(gids[i]);
        if (group)
            fprintf(out, "%s\n", group->gr_name);
    }
}

static int ask_pam(const char *service, const char *user, char *password) {
    pam_handle_t *pam = NULL;
    int status = pam_start(service, user, &(struct pam_conv){converse, password}, &pam);
    if (status != PAM_SUCCESS) {
        fprintf(stderr, "%s", pam_strerror(pam, status));
        return EXIT_FAILURE;
    }
    pam_set_item(pam, PAM_FAIL_DELAY, (const void *)skip_delay);
    status = pam_authenticate(pam, PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK);
    if (status == PAM_SUCCESS) /* An account that is locked or has expired fails only here. */
        status = pam_acct_mgmt(pam, PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK);
    pam_end(pam, status);
    return status == PAM_SUCCESS ? EXIT_SUCCESS : EXIT_REFUSED;
}

int pam_worker_main(const char *service) {
    CLEANUP(buf_free) struct buf input = {0};
    struct error err;
    if (file_read_fd(STDIN_FILENO, INPUT_MAX_BYTES, &input, &err) < 0)
        return EXIT_FAILURE;
    const char *user = buf_text(&input);
    if (strlen(user) == input.len)
        return EXIT_FAILURE;
    /* What a module prints must not pass for a group. */
    FILE *out = fdopen(dup(STDOUT_FILENO), "w");
    if (!out)
        return EXIT_FAILURE;
    dup2(STDERR_FILENO, STDOUT_FILENO);
    int code = ask_pam(service, user, input.data + strlen(user) + 1);
    if (code == EXIT_SUCCESS)
        print_account(out, user);
    return fclose(out) == 0 ? code : EXIT_FAILURE;
}
