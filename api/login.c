#include "api/login.h"

#include "api/body.h"
#include "api/pam.h"
#include "api/password_file.h"
#include "api/routes.h"
#include "api/throttle.h"
#include "base/clock.h"
#include "base/file.h"

#include <pthread.h>
#include <strings.h>

#define COOKIE "session_id"

enum {
    USER_MAX_BYTES = 256,
    PASSWORD_MAX_BYTES = 511,
    PASSWORD_FILE_MAX_BYTES = 64 << 20,
    MAX_CHECKS = 8, /* At once. The throttle knows only of those that have ended. */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_room;
    int checks;
    struct throttle throttle;
} desk = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_room = PTHREAD_COND_INITIALIZER};

/* Waits for a turn. Returns 0 if end_check must follow, or else how long the caller is barred. */
static int64_t begin_check(const char *address, const char *user) {
    int64_t wait_ms;
    pthread_mutex_lock(&desk.lock);
    while (!(wait_ms = throttle_wait_ms(&desk.throttle, address, user, clock_monotonic_ms())) &&
           desk.checks == MAX_CHECKS)
        pthread_cond_wait(&desk.has_room, &desk.lock);
    desk.checks += !wait_ms;
    pthread_mutex_unlock(&desk.lock);
    return wait_ms;
}

static void end_check(const char *address, const char *user, bool failed) {
    pthread_mutex_lock(&desk.lock);
    if (failed)
        throttle_note_failure(&desk.throttle, address, user, clock_monotonic_ms());
    desk.checks--;
    pthread_cond_broadcast(&desk.has_room);
    pthread_mutex_unlock(&desk.lock);
}

static int check_file(const struct value *section, const char *user, const char *password,
                      struct error *err) {
    struct password_file file;
    CLEANUP(buf_free) struct buf text = {0};
    if (password_file_describe(section, &file, err) < 0 ||
        file_read(file.path, PASSWORD_FILE_MAX_BYTES, &text, err) < 0)
        return -1;
    return password_file_check(&file, buf_str(&text), user, password, err);
}

/* With no `eauth`, each section is tried. Why a check failed is for the log, not for a stranger. */
static bool password_holds(struct api_call *call, const char *eauth, const char *user,
                           const char *password) {
    const struct value *sections = call->settings->external_auth;
    for (size_t i = 0; i < sections->map.len; i++) {
        const char *name = sections->map.entries[i].key->str.data;
        if (eauth && strcmp(eauth, name) != 0)
            continue;
        struct login login = {.user = user, .eauth = name, .groups = value_list(call->arena)};
        struct error err;
        int verdict =
            strcmp(name, "pam") == 0
                ? pam_check(call->arena, call->settings->pam_service, &login, password, &err)
                : check_file(sections->map.entries[i].value, user, password, &err);
        if (verdict < 0)
            log_error("checking a password: %s", err.text);
        if (verdict > 0) {
            call->login = login;
            return true;
        }
    }
    return false;
}

static bool address_suits(const struct api_call *call, const char *user) {
    const struct value *acl = call->settings->api_acl;
    return !acl ||
           api_settings_list_address(value_get(acl, user) ?: value_get(acl, "*"), call->peer);
}

/* NULL unless it is text of a fitting length, with no NUL. YAML reads 1234 as a number. */
static const char *credential(struct api_call *call, const struct value *fields, const char *key,
                              size_t max_bytes) {
    const struct value *value = value_get(fields, key);
    if (value_is(value, VALUE_INT))
        return arena_printf(call->arena, "%lld", (long long)value->integer);
    bool fits = value_is(value, VALUE_STR) && value->str.len && value->str.len <= max_bytes &&
                strlen(value->str.data) == value->str.len;
    return fits ? value->str.data : NULL;
}

static int check_password(struct api_call *call, const struct value *fields, const char *eauth) {
    const char *user = credential(call, fields, "username", USER_MAX_BYTES);
    const char *password = credential(call, fields, "password", PASSWORD_MAX_BYTES);
    if (!user || !password)
        return api_refuse(call, STATUS_UNAUTHORIZED, "a username and a password are needed");
    int wait_s = (int)((begin_check(call->peer, user) + 999) / 1000);
    if (wait_s) {
        value_set(call->reply_headers, "Retry-After", value_printf(call->arena, "%d", wait_s));
        return api_refuse(call, STATUS_TOO_MANY, "too many failed logins; try again in %d s",
                          wait_s);
    }
    bool holds = address_suits(call, user) && password_holds(call, eauth, user, password);
    end_check(call->peer, user, !holds);
    if (holds)
        return 0;
    log_warning("a login from %s failed for the user %s", call->peer, user);
    return api_refuse(call, STATUS_UNAUTHORIZED, "the username, password or eauth is wrong");
}

static int act_as_user(struct api_call *call) {
    const struct login *login = &call->login;
    struct value *section = value_get(call->settings->external_auth, login->eauth);
    if (!section || !address_suits(call, login->user))
        return api_refuse(call, STATUS_UNAUTHORIZED, "this login does not hold here");
    struct value *as = call->session.as = value_map(call->arena);
    value_set_text(as, "user", login->user);
    value_set(as, "groups", login->groups);
    value_set(as, "permissions", section);
    if (!call->session.client && master_connect(&call->session, CLIENT_RUNNING_MASTER) < 0) {
        call->status = STATUS_UNAVAILABLE;
        return -1;
    }
    return 0;
}

static const char *token_of(const struct api_call *call) {
    const char *token = api_header(call, "x-auth-token");
    const char *authorization = api_header(call, "authorization") ?: "";
    if (!token && strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
        token = authorization + strlen("Bearer ");
    if (!token && call->route->takes_token_in_query)
        token =
            value_get_text(call->query, "token", value_get_text(call->query, "salt_token", NULL));
    return token ?: body_cookie(call->arena, api_header(call, "cookie") ?: "", COOKIE);
}

bool login_from_token(struct api_call *call) {
    const char *token = token_of(call);
    return token && tokens_find(call->arena, token, &call->login);
}

int login_complete(struct api_call *call) {
    if (call->login.user)
        return act_as_user(call);
    const struct value *basic =
        body_basic_credentials(call->arena, api_header(call, "authorization") ?: "");
    if (!basic)
        return api_refuse(call, STATUS_UNAUTHORIZED, "log in first");
    return check_password(call, basic, NULL) < 0 ? -1 : act_as_user(call);
}

static int login_from_password(struct api_call *call, const struct value *fields) {
    return check_password(call, fields, value_get_text(fields, "eauth", NULL)) < 0
               ? -1
               : act_as_user(call);
}

int login_from_fields(struct api_call *call, const struct value *fields) {
    const char *token = value_get_text(fields, "token", NULL);
    if (!token)
        return login_from_password(call, fields);
    if (!tokens_find(call->arena, token, &call->login))
        return api_refuse(call, STATUS_UNAUTHORIZED, "the token is unknown, or has expired");
    return act_as_user(call);
}

static void set_cookie(struct api_call *call, const char *token, int64_t lifetime_ms) {
    value_set(call->reply_headers, "Set-Cookie",
              value_printf(call->arena,
                           COOKIE "=%s; Path=/; Max-Age=%lld; HttpOnly; SameSite=Strict%s", token,
                           (long long)(lifetime_ms / 1000),
                           call->settings->disable_ssl ? "" : "; Secure"));
}

int login_get(struct api_call *call) {
    value_set_text(call->reply_headers, "WWW-Authenticate", "Session");
    return api_return(call, value_text(call->arena, "Please log in"));
}

/* The user's name goes under `name_key`. */
static struct value *describe(struct arena *arena, const struct login *login, const char *name_key,
                              struct value *permissions) {
    struct value *fields = value_map(arena), *list = value_list(arena);
    double start = (double)login->start_us / 1e6;
    value_set_text(fields, "token", login->token);
    value_set(fields, "expire", value_float(arena, start + (double)login->lifetime_ms / 1e3));
    value_set(fields, "start", value_float(arena, start));
    value_set_text(fields, name_key, login->user);
    value_set_text(fields, "eauth", login->eauth);
    value_set(fields, "perms", permissions ?: value_list(arena));
    value_append(list, fields);
    return list;
}

/* One whom the master would allow nothing gets no token. */
static struct value *grant_token(struct api_call *call, const char *name_key) {
    struct session *session = &call->session;
    struct items list = items_of(call->body);
    const struct value *fields = list.len ? list.at[0] : call->body;
    if (login_from_password(call, fields) < 0)
        return NULL;
    const struct value *rights =
        master_call_one(session, master_request(session, "permissions"), VALUE_MAP);
    if (!rights) {
        call->status = api_was_denied(call) ? STATUS_UNAUTHORIZED : STATUS_UNAVAILABLE;
        return NULL;
    }
    int64_t wanted_s = value_get_int(fields, "token_expire", 0);
    call->login.lifetime_ms = call->settings->token_expire_ms;
    if (wanted_s > 0 && wanted_s < call->login.lifetime_ms / 1000)
        call->login.lifetime_ms = wanted_s * 1000;
    tokens_issue(call->arena, &call->login);
    log_info("%s logged in from %s", call->login.user, call->peer);
    return describe(call->arena, &call->login, name_key, value_get(rights, "permissions"));
}

int login_post(struct api_call *call) {
    struct value *granted = grant_token(call, "user");
    if (!granted)
        return -1;
    value_set_text(call->reply_headers, "X-Auth-Token", call->login.token);
    set_cookie(call, call->login.token, call->login.lifetime_ms);
    return api_return(call, granted);
}

int token_post(struct api_call *call) {
    return api_reply(call, grant_token(call, "name"));
}

/* It asks nothing of the master, so a token can be given up while that is away. */
int logout_post(struct api_call *call) {
    if (!login_from_token(call))
        return api_refuse(call, STATUS_UNAUTHORIZED, "there is no login to end");
    tokens_revoke(call->login.token);
    set_cookie(call, "", 0);
    return api_return(call, value_text(call->arena, "Your token has been cleared"));
}
