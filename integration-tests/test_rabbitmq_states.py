"""rabbitmq_user, with a stand-in for rabbitmqctl that keeps one user in files."""

from functools import partial

from harness.stand_ins import StandIns

RABBITMQCTL = r"""
cd "$(dirname "$0")"
case $2 in
add_user) cat >password; echo '[]' >tags; echo '[]' >rights ;;
change_password) cat >password ;;
clear_password) : >password ;;
authenticate_user) [[ $(cat) == "$(<password)" ]] || exit 65 ;;
delete_user) rm password ;;
set_user_tags) jq -n '$ARGS.positional' --args "${@:4}" >tags ;;
set_permissions)
    printf '[{"vhost":"%s","configure":"%s","write":"%s","read":"%s"}]' "$8" "${@:4:3}" >rights ;;
list_users) [[ -e password ]] && echo "[{\"user\":\"ann\",\"tags\":$(<tags)}]" || echo '[]' ;;
list_user_permissions) cat rights ;;
*) exit 64 ;;
esac
"""


def test_users(resources, tmp_path, monkeypatch):
    programs = StandIns(tmp_path, monkeypatch)
    programs.add("rabbitmqctl", RABBITMQCTL)
    user = partial(resources.converge, "rabbitmq_user.present", "ann")
    changes = user(password="s3cret", tags="monitoring user", perms=[{"/": [".*", "a", ""]}])
    assert changes["tags"] == {"old": [], "new": ["monitoring", "user"]}
    assert changes["perms"]["new"] == {"/": {"configure": ".*", "write": "a", "read": ""}}
    assert (programs.folder / "password").read_text() == "s3cret\n"
    changes = user(password="s3cret 2", tags=["user", "monitoring"], perms=[{"/": ["", "", ""]}])
    assert set(changes) == {"password", "perms"}
    assert "s3cret" not in str(changes) + str(programs.calls())
    assert "three" in resources.refused("rabbitmq_user.present", "ann", perms=[{"/": [".*"]}])
    assert resources.converge("rabbitmq_user.absent", "ann") == {"name": {"old": "ann", "new": ""}}
    assert user() == {"user": {"old": "", "new": "ann"}}
    assert (programs.folder / "password").read_text() == ""
