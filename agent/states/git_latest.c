/* git.latest: a clone that follows a revision of its remote.
 *
 * `inspect` asks the remote for its refs and fetches nothing. As in Salt, the branch that is
 * checked out stays unless `branch` names another, and is moved to the revision. */
#include "agent/state.h"
#include "agent/system/git.h"
#include "agent/system/texts.h"
#include "base/glob.h"
#include "base/process.h"

#include <strings.h>

#define TAGS "refs/tags/"

struct latest_args {
    const char *target, *rev, *branch, *remote, *depth, *refspec_branch, *refspec_tag;
    struct value *force_reset;
    struct git_access access;
    bool update_head, force_checkout, force_clone, force_fetch, submodules, bare, mirror;
    bool fetch_tags, sync_tags;
};

#define OWN(field, kind, ...)                                                                      \
    ARG_ROW(#field, struct latest_args, field, kind, kind##_FIELD, __VA_ARGS__)

static const struct arg_spec latest_spec[] = {
    OWN(target, ARG_ABS_PATH, "The folder of the clone.", .required = true),
    OWN(rev, ARG_TEXT, "The branch, tag or commit to follow.", .fallback = "HEAD"),
    OWN(branch, ARG_TEXT, "The local branch to have it on."),
    OWN(remote, ARG_TEXT, "The clone's name for the remote.", .fallback = "origin"),
    OWN(depth, ARG_TEXT, "Clone only this many commits of a branch or tag."),
    OWN(force_reset, ARG_ANY,
        "Discard local commits and edits. 'remote-changes' does so only when the revision moves."),
    OWN(force_checkout, ARG_BOOL, "Discard edits in order to change branch."),
    OWN(force_clone, ARG_BOOL, "Empty a target that is not a repository."),
    OWN(force_fetch, ARG_BOOL, "Accept a remote branch whose history was rewritten."),
    OWN(update_head, ARG_BOOL, "Move to the revision; else only fetch.", .fallback = "True"),
    OWN(submodules, ARG_BOOL, "Update submodules too."),
    OWN(bare, ARG_BOOL, "Keep a clone without a working tree."),
    OWN(mirror, ARG_BOOL, "Keep a bare clone of every ref."),
    OWN(fetch_tags, ARG_BOOL, "Fetch every tag.", .fallback = "True"),
    OWN(sync_tags, ARG_BOOL, "Delete tags that the remote lacks.", .fallback = "True"),
    OWN(refspec_branch, ARG_TEXT, "The branches to fetch.", .fallback = "*"),
    OWN(refspec_tag, ARG_TEXT, "The tags to fetch.", .fallback = "*"),
    ARG_INCLUDE(struct latest_args, access, git_access_spec),
    {0},
};

struct plan {
    struct state *state;
    const struct latest_args *args;
    struct git git;
    bool bare, may_reset;
    int place;
    const char *shown_url;

    const struct value *remote_refs;
    const char *wanted;   /* A commit, perhaps abbreviated. Empty if the remote is. */
    const char *upstream; /* The remote branch to track; "" for none, NULL to leave that alone. */
    bool is_named;        /* `rev` is a branch or a tag. */

    /* The clone as it is. Texts are empty where there is no such thing. */
    const char *head, *branch, *url, *tracked;
    struct value *new_tags, *old_tags;
    bool dirty, refs_differ;
};

static bool same_commit(const char *full, const char *wanted) {
    return *wanted ? strncasecmp(full, wanted, strlen(wanted)) == 0 : !*full;
}

static const char *remote_ref(const struct plan *plan, const char *prefix, const char *suffix) {
    return value_get_text(
        plan->remote_refs,
        arena_printf(plan->state->arena, "%s%s%s", prefix, plan->args->rev, suffix), NULL);
}

static int resolve_revision(struct plan *plan, struct error *err) {
    const char *rev = plan->args->rev;
    if (!(plan->remote_refs = git_remote_refs(&plan->git, plan->state->name, err)))
        return error_wrap(err, "asking %s for its refs", plan->shown_url);
    plan->is_named = true;
    if (strcmp(rev, "HEAD") == 0) {
        plan->wanted = value_get_text(plan->remote_refs, "HEAD", "");
    } else if ((plan->wanted = remote_ref(plan, "refs/heads/", ""))) {
        plan->upstream = arena_printf(plan->state->arena, "%s/%s", plan->args->remote, rev);
    } else if ((plan->wanted = remote_ref(plan, TAGS, "^{}")) ||
               (plan->wanted = remote_ref(plan, TAGS, ""))) {
        plan->upstream = "";
    } else if (strlen(rev) >= 4 && !rev[strspn(rev, "0123456789abcdefABCDEF")]) {
        plan->wanted = rev;
        plan->upstream = "";
        plan->is_named = false;
    } else {
        return error_set(err, "%s has no branch or tag '%s'", plan->shown_url, rev);
    }
    if (plan->args->depth && !plan->is_named)
        return error_set(err, "with depth, rev must be a branch or a tag");
    return 0;
}

/* The names of the tags in `refs` that `other` lacks. */
static struct value *tags_only_in(struct arena *arena, const struct value *refs,
                                  const struct value *other, const char *pattern) {
    struct value *tags = value_list(arena);
    for (size_t i = 0; i < refs->map.len; i++) {
        const struct value *ref = refs->map.entries[i].key;
        if (str_starts_with(ref->str, STR(TAGS)) && !str_ends_with(ref->str, STR("^{}")) &&
            !value_find(other, ref) && glob_matches(pattern, ref->str.data + strlen(TAGS)))
            value_append(tags, value_text(arena, ref->str.data + strlen(TAGS)));
    }
    return tags;
}

static int read_refs(struct plan *plan, struct error *err) {
    struct arena *arena = plan->state->arena;
    const char *text = git_ask(&plan->git, err, "show-ref", NULL);
    if (!text)
        return -1;
    const struct value *local = git_parse_refs(arena, text), *remote = plan->remote_refs;
    bool follows_tags = plan->args->fetch_tags && !plan->args->depth;
    const char *pattern = plan->args->refspec_tag;
    plan->new_tags = tags_only_in(arena, remote, local, follows_tags ? pattern : "");
    plan->old_tags = tags_only_in(arena, local, remote, plan->args->sync_tags ? "*" : "");
    for (size_t i = 0; plan->bare && i < remote->map.len; i++) {
        const struct value_entry *ref = &remote->map.entries[i];
        if (str_starts_with(ref->key->str, STR("refs/heads/")) &&
            !value_is_text(value_find(local, ref->key), ref->value->str.data))
            plan->refs_differ = true;
    }
    return 0;
}

static int read_clone(struct plan *plan, struct error *err) {
    struct arena *arena = plan->state->arena;
    const struct git *git = &plan->git;
    const char *url_key = arena_printf(arena, "remote.%s.url", plan->args->remote), *edits = "";
    if (!(plan->head = git_commit_of(git, "HEAD", err)) ||
        !(plan->branch = git_current_branch(git, err)) ||
        !(plan->url = git_ask(git, err, "config", "--get", url_key, NULL)) ||
        !(plan->tracked = git_ask(git, err, "for-each-ref", "--format=%(upstream:short)",
                                  arena_printf(arena, "refs/heads/%s", plan->branch), NULL)) ||
        (!plan->bare &&
         !(edits = git_ask(git, err, "status", "--porcelain", "--untracked-files=no", NULL))))
        return -1;
    plan->dirty = *edits;
    return read_refs(plan, err);
}

static bool must_change_branch(const struct plan *plan) {
    return plan->args->branch && strcmp(plan->args->branch, plan->branch) != 0;
}

static bool must_move(const struct plan *plan) {
    return *plan->wanted && !plan->bare && !same_commit(plan->head, plan->wanted) &&
           plan->args->update_head;
}

static bool must_discard_edits(const struct plan *plan) {
    return plan->dirty && plan->may_reset &&
           (must_move(plan) || !value_is_text(plan->args->force_reset, "remote-changes"));
}

static bool must_retrack(const struct plan *plan) {
    return plan->upstream && *plan->branch && strcmp(plan->upstream, plan->tracked) != 0;
}

static void note_revision(struct value *changes, const char *before, const char *after) {
    struct arena *arena = changes->map.arena;
    state_add_change(changes, "revision", *before ? value_text(arena, before) : NULL,
                     value_text(arena, after));
}

/* Whether the head can reach the wanted commit without losing anything: 1, 0 or -1. */
static int can_fast_forward(const struct plan *plan, struct error *err) {
    if (!*plan->head)
        return 1;
    const char *base = git_ask(&plan->git, err, "merge-base", plan->head, plan->wanted, NULL);
    return base ? strcmp(base, plan->head) == 0 : -1;
}

static int refuse_to_lose(const struct plan *plan, const char *what, struct error *err) {
    return error_set(err, "moving %s from %.7s to %.7s would lose %s; set force_reset to allow it",
                     plan->args->target, plan->head, plan->wanted, what);
}

/* Fails now where the real run is bound to. */
static int foresee_move(struct plan *plan, struct error *err) {
    note_revision(plan->state->expected, plan->head, plan->wanted);
    if (must_change_branch(plan))
        return 0;
    if (plan->dirty && !plan->may_reset)
        return refuse_to_lose(plan, "uncommitted changes", err);
    const char *known = git_commit_of(&plan->git, plan->wanted, err);
    int forward = !known ? -1 : *known ? can_fast_forward(plan, err) : 1;
    if (forward == 0 && !plan->may_reset)
        return refuse_to_lose(plan, "commits", err);
    if (forward == 0)
        value_set_bool(plan->state->expected, "forced update", true);
    return forward < 0 ? -1 : 0;
}

static int inspect_clone(struct plan *plan, struct error *err) {
    struct state *state = plan->state;
    if (read_clone(plan, err) < 0 || (must_move(plan) && foresee_move(plan, err) < 0))
        return -1;
    if (must_discard_edits(plan))
        value_set_bool(state->expected, "forced update", true);
    const char *fetched = plan->args->update_head || !*plan->wanted
                              ? "known"
                              : git_commit_of(&plan->git, plan->wanted, err);
    if (!fetched)
        return -1;
    if (state->expected->map.len || !*fetched || must_change_branch(plan) || must_retrack(plan) ||
        strcmp(plan->url, state->name) != 0 || plan->refs_differ || plan->new_tags->list.len ||
        plan->old_tags->list.len)
        return state_pending(state, "%s would be updated from %s", plan->args->target,
                             plan->shown_url);
    return state_good(state, "%s is up to date%s", plan->args->target,
                      plan->dirty ? ", apart from uncommitted changes" : "");
}

static int check_arguments(const struct latest_args *args, struct error *err) {
    if ((args->bare || args->mirror) && (strcmp(args->rev, "HEAD") != 0 || args->branch))
        return error_set(err, "a bare clone takes no rev or branch");
    if (git_check_name(args->rev, "a revision", err) < 0 ||
        git_check_name(args->branch, "a branch", err) < 0)
        return -1;
    return git_check_name(args->remote, "the name of a remote", err);
}

static int latest_inspect(struct state *state, const void *raw, struct error *err) {
    const struct latest_args *args = raw;
    struct plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    *plan = (struct plan){state, args, .bare = args->bare || args->mirror,
                          .may_reset = args->force_reset && args_as_bool(args->force_reset),
                          .shown_url = git_redact(state->arena, state->name)};
    if (check_arguments(args, err) < 0 ||
        (plan->place = git_survey(state->arena, args->target, plan->bare, err)) < 0)
        return -1;
    if (plan->place == GIT_OCCUPIED && !args->force_clone)
        return error_set(err, "%s is neither empty nor a repository; set force_clone to empty it",
                         args->target);
    /* An earlier state may yet bring git or the user. `apply` then looks at the remote. */
    bool can_ask = plan->place == GIT_REPOSITORY ||
                   (program_exists("git") &&
                    (!args->access.user || process_find_user(args->access.user, err)));
    if (can_ask &&
        (git_open(&plan->git, state->ctx, args->target, state->name, &args->access, err) ||
         resolve_revision(plan, err) < 0))
        return -1;
    if (plan->place == GIT_REPOSITORY)
        return inspect_clone(plan, err);
    if (plan->place == GIT_OCCUPIED)
        value_set_bool(state->expected, "forced clone", true);
    value_set(state->expected, "new",
              value_printf(state->arena, "%s => %s", plan->shown_url, args->target));
    return state_pending(state, "%s would be cloned to %s", plan->shown_url, args->target);
}

static int make_clone(struct plan *plan, struct error *err) {
    const struct latest_args *args = plan->args;
    struct state *state = plan->state;
    if (!plan->remote_refs)
        return error_set(err, "cloning needs the git program, and `user` must exist");
    if (plan->place == GIT_OCCUPIED && git_empty_folder(state->arena, args->target, err) < 0)
        return -1;
    struct git outside = plan->git;
    outside.folder = NULL;
    struct program *program = git_program(&outside, "clone");
    program_add_if(program, plan->bare, args->mirror ? "--mirror" : "--bare");
    program_add_option(program, "--origin", strcmp(args->remote, "origin") ? args->remote : NULL);
    program_add_option(program, "--depth", args->depth);
    program_add_option(program, "--branch", args->depth && plan->upstream ? args->rev : NULL);
    program_add(program, "--quiet", "--", state->name, args->target, NULL);
    if (git_finish(program, err) < 0)
        return -1;
    state->changes = state->expected;
    plan->may_reset = true; /* There is nothing to lose yet. */
    return read_clone(plan, err);
}

static int fetch(struct plan *plan, struct error *err) {
    const struct latest_args *args = plan->args;
    struct arena *arena = plan->state->arena;
    if (strcmp(plan->url, plan->state->name) != 0) {
        if (git_run(&plan->git, err, "remote", *plan->url ? "set-url" : "add", "--", args->remote,
                    plan->state->name, NULL) < 0)
            return -1;
        if (!*plan->url)
            value_set(plan->state->changes, "new",
                      value_printf(arena, "%s => %s", plan->shown_url, args->remote));
    }
    const char *heads = plan->bare ? "heads" : arena_printf(arena, "remotes/%s", args->remote);
    struct program *program = git_program(&plan->git, "fetch");
    program_add_if(program, args->force_fetch, "--force");
    program_add(program, "--", args->remote, NULL);
    program_add_if(program, !args->mirror,
                   arena_printf(arena, "refs/heads/%s:refs/%s/%s", args->refspec_branch, heads,
                                args->refspec_branch));
    const char *tags = args->fetch_tags && !args->depth ? args->refspec_tag
                       : remote_ref(plan, TAGS, "")     ? args->rev
                                                        : NULL;
    if (tags && !args->mirror)
        program_add(program, arena_printf(arena, "+" TAGS "%s:" TAGS "%s", tags, tags), NULL);
    if (git_finish(program, err) == 0)
        return 0;
    return strstr(err->text, "non-fast-forward")
               ? error_wrap(err, "the remote's history was rewritten; set force_fetch to accept it")
               : -1;
}

static int sync_tags(struct plan *plan, struct error *err) {
    if (plan->new_tags->list.len)
        value_set(plan->state->changes, "new_tags", plan->new_tags);
    for (size_t i = 0; i < plan->old_tags->list.len; i++) {
        struct str tag = plan->old_tags->list.items[i]->str;
        if (git_run(&plan->git, err, "tag", "--delete", "--", tag.data, NULL) < 0)
            return -1;
        texts_file_under(plan->state->changes, STR("deleted_tags"), tag);
    }
    return 0;
}

static int change_branch(struct plan *plan, struct error *err) {
    const char *branch = plan->args->branch;
    if (plan->dirty && !plan->args->force_checkout)
        return error_set(err, "%s has uncommitted changes; set force_checkout to discard them",
                         plan->args->target);
    const char *existing =
        git_commit_of(&plan->git, arena_printf(plan->state->arena, "refs/heads/%s", branch), err);
    if (!existing)
        return -1;
    struct program *program = git_program(&plan->git, "checkout");
    program_add_if(program, plan->args->force_checkout, "--force");
    program_add_option(program, "-b", *existing ? NULL : branch);
    program_add(program, *existing ? branch : plan->wanted, "--", NULL);
    return git_finish(program, err) < 0 ? -1 : read_clone(plan, err);
}

static int move_head(struct plan *plan, struct error *err) {
    const char *known = git_commit_of(&plan->git, plan->wanted, err);
    if (known && !*known)
        return error_set(err, "fetching %s did not bring %s", plan->shown_url, plan->wanted);
    int forward = !known ? -1 : must_move(plan) ? can_fast_forward(plan, err) : 1;
    if (forward < 0)
        return -1;
    if (forward && !plan->dirty)
        return git_run(&plan->git, err, "merge", "--ff-only", known, NULL);
    if (!plan->may_reset)
        return refuse_to_lose(plan, plan->dirty ? "uncommitted changes" : "commits", err);
    if (git_run(&plan->git, err, "reset", "--hard", must_move(plan) ? known : "HEAD", "--", NULL) <
        0)
        return -1;
    if (plan->place == GIT_REPOSITORY)
        value_set_bool(plan->state->changes, "forced update", true);
    return 0;
}

static int update_tree(struct plan *plan, struct error *err) {
    const struct git *git = &plan->git;
    if ((must_change_branch(plan) && change_branch(plan, err) < 0) ||
        ((must_move(plan) || must_discard_edits(plan)) && move_head(plan, err) < 0))
        return -1;
    if (must_retrack(plan) &&
        (*plan->upstream ? git_run(git, err, "branch", "--set-upstream-to", plan->upstream, NULL)
                         : git_run(git, err, "branch", "--unset-upstream", NULL)))
        return -1;
    return plan->args->submodules
               ? git_run(git, err, "submodule", "update", "--init", "--recursive", NULL)
               : 0;
}

static int latest_apply(struct state *state, UNUSED const void *args, struct error *err) {
    struct plan *plan = state->plan;
    bool existed = plan->place == GIT_REPOSITORY;
    const char *before = existed ? plan->head : "";
    if (existed ? fetch(plan, err) < 0 || sync_tags(plan, err) < 0 : make_clone(plan, err) < 0)
        return -1;
    int status = plan->bare || !*plan->wanted ? 0 : update_tree(plan, err);
    struct error later;
    const char *after = git_commit_of(&plan->git, "HEAD", status < 0 ? &later : err);
    if (after && strcmp(before, after) != 0)
        note_revision(state->changes, before, after);
    if (status < 0 || !after)
        return -1;
    return state_good(state, "%s %s from %s", existed ? "Updated" : "Cloned", plan->args->target,
                      plan->shown_url);
}

const struct state_def git_latest_states[] = {
    {"git.latest", latest_inspect, latest_apply, latest_spec,
     .doc = "Keep a clone of the named URL at a revision. Local work is lost only if forced."},
    {0},
};
