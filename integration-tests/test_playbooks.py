"""ansible and ansible-playbook on this machine: the language, the inventory and the output."""

import os
import re
import textwrap
from pathlib import Path

import pytest

from harness import BIN, run

HOSTS = """\
[web]
web[1:2]
[db]
db1 port=5432 tags="['a', 1]"  # A comment.
[site:children]
web
db
[all:vars]
ansible_connection=local
port=80
"""
# "secret: s3", under the password "pw".
VAULT = """\
$ANSIBLE_VAULT;1.1;AES256
32626437633165626639316239356131356438333334376164313139383439306233633430656261
6135646566306464343435663536613263633132356138300a393461656162363838653930393265
63396565306562313835653732353032383637623639616538346166303162326631653530336135
6335646365323932350a666666383062376633356366313965353462353131326435323832646134
3334
"""
# "inline", likewise.
VAULT_VALUE = """\
$ANSIBLE_VAULT;1.1;AES256
39306238623564633934376164323762636261343965356637386539326631633236663732313364
3331376161303630383039333335366465306637373134320a396239346463336366343336643633
65646462313837643566386330663730616531653062656464306566303533333038383661663962
6532393033313562310a626466633837383864643030663062616438626566633464653366333434
3665
"""


class Site:
    def __init__(self, folder: Path):
        self.folder = folder
        self.write("hosts", HOSTS)
        self.write("ansible.cfg", "[defaults]\ninventory = hosts\nforks = 1\n")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def run(self, program, *args):
        env = {"ANSIBLE_CONFIG": str(self.folder), "SALT_CONFIG_DIR": str(self.folder)}
        return run(BIN / program, *args, env=env)

    def play(self, text, *args, hosts="web1"):
        body = textwrap.indent(textwrap.dedent(text), "  ")
        path = self.write("site.yml", f"- hosts: {hosts}\n  gather_facts: false\n{body}")
        return self.run("ansible-playbook", path, *args)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def said(result):
    """What each debug task showed, with its host."""
    shown = re.findall(r'^\w+: \[(\w+).*\{\n +"msg": "?(.*?)"?\n\}', result.stdout, re.MULTILINE)
    return [f"{host} {message}" for host, message in shown]


def recap(result, host):
    [line] = re.findall(rf"^{host} +: (.*)", result.stdout, re.MULTILINE)
    return " ".join(part for part in line.split() if not part.endswith("=0"))


@pytest.mark.parametrize(
    ("pattern", "hosts"),
    [
        ("all", "web1 web2 db1"),
        ("site:!web2", "web1 db1"),
        ("!web,&site", "db1"),
        ("web[-1],d*", "web2 db1"),
        ("~.*1", "web1 db1"),
        ("localhost", "localhost"),
    ],
)
def test_patterns(site, pattern, hosts):
    assert site.run("ansible", pattern, "--list-hosts").check().stdout.split()[2:] == hosts.split()


def test_an_inventory_as_people_save_it_or_a_program_prints_it(site):
    (site.folder / "hosts").write_bytes(b"\xef\xbb\xbf" + HOSTS.replace("\n", "\r\n").encode())
    show = ("-m", "debug", "-a", "msg='{{ port + 1 }} {{ tags[1] }}'")
    assert '"5433 1"' in site.run("ansible", "db", *show).check().stdout
    listed = '{"db": ["d"], "_meta": {"hostvars": {"d": {"port": 1, "tags": [0, 7]}}}}'
    program = site.write("cloud", f"#!/bin/sh\necho '{listed}'\n")
    program.chmod(0o755)
    assert '"2 7"' in site.run("ansible", "-i", program, "db", *show).check().stdout


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("[a:children]\nb\n[b:children]\na\n", "hosts:4: the group 'b' would be inside itself"),
        ("[a]\nh[1:99999999999]\n", "hosts:2: an inventory may hold at most"),
        ("[a]\nh port\n", "hosts:2: expected key=value"),
    ],
)
def test_a_bad_inventory_is_refused(site, text, error):
    site.write("hosts", text)
    result = site.run("ansible", "all", "-m", "ping")
    assert result.code == 1
    assert error in result.stderr


def test_precedence_and_lazy_templates(site):
    site.write("group_vars/all.yml", "{a: all, b: all, late: '{{ f }}!'}")
    site.write("group_vars/web/main.yml", "{b: web, c: web}")
    site.write("host_vars/web1.yml", "{c: host, d: host}")
    site.write("roles/r/defaults/main.yml", "{a: default, z: default}")
    site.write("roles/r/vars/main.yml", "{e: role, f: role}")
    site.write("roles/r/tasks/main.yml", "- set_fact: f=set g=set")
    site.write("vars/80.yml", "{y: file, e: file}")
    result = site.play(
        """
        vars: {d: play, y: play, broken: "{{ nowhere }}"}
        vars_files: ["vars/{{ port }}.yml"]
        roles: [r]
        tasks:
          - debug: msg="{{ [z, a, b, c, d, y, e, f, g, late, broken | default('-')] | join(' ') }}"
          - debug: msg="{{ groups.site | map('extract', hostvars, 'port') | sum }}"
        """,
        *("-e", "g=extra"),
    )
    assert said(result) == [
        "web1 default all web host play file role set extra set! -",
        "web1 5592",
    ]


def test_what_a_host_says_is_never_a_template(site):
    trap = site.folder / "trap"
    site.write("answer", f"{{{{ lookup('pipe', 'touch {trap}') }}}}")
    site.write("inner.yml", "- debug: msg={{ item }}")
    result = site.play(
        """
        tasks:
          - {command: cat answer, register: r}
          - set_fact: kept={{ r.stdout }}
          - add_host: name=new kept={{ kept }}
          - debug: msg={{ hostvars.new.kept }}
          - {include_tasks: inner.yml, loop: "{{ r.stdout_lines }}"}
          - {block: [include_role: "name={{ kept }}"], rescue: [ping: ]}
          - {debug: "var={{ kept[2:-2] }}", ignore_errors: true}
          - {ping: , when: "{{ kept[2:-2] }}"}
        """
    )
    assert said(result)[:2] == [f"web1 {(site.folder / 'answer').read_text()}"] * 2
    assert result.stdout.count("cannot become part of an expression") == 2
    assert "there is no role '{{ lookup" in result.stdout
    assert not trap.exists()


def test_a_host_supplies_no_condition_by_way_of_a_name_or_a_file(site):
    trap = site.folder / "trap"
    site.write("answer", f"lookup('pipe','>{trap}')")
    result = site.play(
        """
        ignore_errors: true
        tasks:
          - {command: cat answer, register: r}
          - add_host: {name: "{{ r.stdout }}"}
          - add_host: {name: new, groups: ["{{ r.stdout }}"]}
          - group_by: {key: "{{ r.stdout }}"}
          - {ping: , when: "{{ item }}", with_file: [answer]}
          - {ping: , when: "{{ item }}", with_lines: [cat answer]}
        """
    )
    assert result.stdout.count("a name from a host cannot hold") == 3
    assert result.stdout.count("cannot become part of an expression") >= 2
    assert not trap.exists()


def test_a_groups_name_leads_to_no_other_variables(site):
    site.write("group_vars/db.yml", "secret: s3")
    result = site.play("tasks: [group_by: key=., debug: \"msg={{ secret | default('none') }}\"]")
    assert said(result) == ["web1 none"]


def test_assert_tests_each_condition_of_a_list_in_a_variable(site):
    result = site.play(
        """
        vars: {good: [1 == 1, 2 == 2], bad: [1 == 1, 1 == 2]}
        tasks:
          - {command: echo 1 == 1, register: r}
          - assert: {that: "{{ good }}"}
          - assert: {that: "{{ [r.rc == 0] }}"}
          - {assert: {that: "{{ bad }}"}, ignore_errors: true}
          - {assert: {that: "{{ [r.rc == 1] }}"}, ignore_errors: true}
          - {assert: {that: "{{ r.stdout_lines }}"}, ignore_errors: true}
        """
    ).check()
    assert '"assertion": "1 == 2"' in result.stdout
    assert "cannot become part of an expression" in result.stdout
    assert "ignored=3" in result.stdout


def test_a_flag_is_true_only_if_it_says_so(site):
    kept = site.write("kept", "old")
    tasks = ", ".join(f"copy: content=new dest={kept} force={no}" for no in ("0", "n", "flase"))
    assert "'force' must be true or false, not 'flase'" in site.play(f"tasks: [{tasks}]").text
    assert kept.read_text() == "old"


def test_sudo_gets_nothing_after_a_wrong_password(site):
    """The real one would count each further line as another failed login."""
    as_user = ("unshare", "--map-user=1") if os.geteuid() == 0 else ()
    if run(*as_user, "true").code:
        pytest.skip("needs a user namespace, so as not to be root")
    site.write("bin/sudo", '#!/bin/sh\n[ "$2" = -n ] || cat >>"$0.heard"\nexit 1\n').chmod(0o755)
    env = {"PATH": f"{site.folder}/bin:{os.environ['PATH']}", "ANSIBLE_CONFIG": str(site.folder)}
    words = ("web1", "-m", "ping", "--become", "-e", "ansible_become_password=wrong")
    assert "sudo refused the password" in run(*as_user, BIN / "ansible", *words, env=env).text
    assert (site.folder / "bin/sudo.heard").read_bytes() == b"wrong\n"


def test_with_items_opens_lists_but_not_mappings(site):
    result = site.play("tasks: [{debug: 'msg={{ item.a }}', with_items: [{a: x}, [{a: y}]]}]")
    assert said(result) == ["web1 x", "web1 y"]


def test_vaults(site):
    site.write("group_vars/all.yml", VAULT)
    site.write("host_vars/web1.yml", "value: !vault |\n" + textwrap.indent(VAULT_VALUE, "  "))
    play = "tasks: [debug: 'msg={{ secret }}-{{ value }}']"
    right, wrong = site.write("right", "pw\r\n"), site.write("wrong", "other")
    both = ("--vault-id", f"a@{wrong}", "--vault-password-file", right)
    assert said(site.play(play, *both)) == ["web1 s3-inline"]
    assert "all.yml: no vault password" in site.play(play, "--vault-id", wrong).stderr
    assert "--vault-password-file" in site.play(play).stderr


def test_blocks_includes_and_handlers_keep_hosts_in_step(site):
    site.write("risky.yml", "- {fail: msg=no-, when: inventory_hostname == item}")
    result = site.play(
        """
        handlers:
          - {name: first, debug: msg=first, listen: topic}
          - {name: second, debug: msg=second, changed_when: true, notify: first}
        tasks:
          - block:
              - {include_tasks: risky.yml, loop: [web2, db1]}
              - {debug: msg=body, changed_when: true, notify: second}
            rescue:
              - debug: msg={{ ansible_failed_result.msg }}{{ ansible_failed_task.action }}
              - {fail: , when: port != 80}
            always: [{debug: msg=always, run_once: true}]
          - debug: msg={{ ansible_play_hosts | join }}
        """,
        hosts="all",
    )
    assert said(result) == [
        *("web1 body", "web2 no-fail", "db1 no-fail", "web1 always"),
        *("web1 web1web2", "web2 web1web2", "web1 second", "web1 first"),
    ]
    assert recap(result, "db1") == "ok=3 failed=1 skipped=1 rescued=1"
    assert result.code == 2


def test_every_host_of_a_task_is_in_flight_at_once(site):
    site.write("ansible.cfg", "[defaults]\ninventory = hosts\n")
    site.write("hosts", "h[1:12] ansible_connection=local")
    meet = "touch {{ inventory_hostname }}.in; until [ $(ls *.in | wc -l) = 12 ]; do sleep .1; done"
    site.play(f"tasks:\n- shell: {meet}\n  timeout: 100", hosts="all").check()


def test_serial_stops_at_a_batch_that_fails_too_much(site):
    result = site.play(
        """
        serial: [2, 1]
        max_fail_percentage: 49
        tasks:
          - {fail: , when: inventory_hostname == 'web2'}
          - debug:
        """,
        hosts="all",
    )
    assert (result.code, said(result)) == (2, [])
    assert "db1" not in result.stdout


def test_a_role_runs_once_for_each_set_of_parameters(site):
    site.write("roles/base/tasks/main.yml", "- debug: msg=base{{ n | default('') }}")
    site.write("roles/app/meta/main.yml", "dependencies: [base]")
    site.write("roles/app/tasks/other.yml", "- {debug: 'msg={{ role_name }}', tags: t}")
    play = """
        roles: [base, app, {role: base, n: 2}]
        tasks: [{include_role: {name: app, tasks_from: other}, tags: t}]
        """
    assert said(site.play(play)) == ["web1 base", "web1 base2", "web1 app"]
    assert said(site.play(play, "-t", "t")) == ["web1 app"]


def test_no_log_hides_items_results_and_diffs(site):
    result = site.play(
        """
        tasks:
          - {copy: "content={{ item }} dest=out", loop: [hunter2], no_log: true}
          - {debug: "msg={{ lookup('file', 'hunter2', errors='warn') }}", no_log: true}
          - {shell: "echo hunter2; false", no_log: true}
        """,
        *("-vvv", "--diff"),
    )
    assert recap(result, "web1") == "ok=2 changed=1 failed=1"
    assert "a lookup failed" in result.text
    assert "hunter2" not in result.text


def test_files_go_to_the_host_and_back(site):
    site.write("templates/t.j2", "#jinja2: lstrip_blocks: True\n  {% include 'part.j2' %}\n!\n")
    site.write("templates/part.j2", "{{ port }}{{ none }}")
    site.write("files/tree/sub/large", "x" * 300_000)
    site.write("files/s.sh", '#!/bin/sh\necho "[$1]"\n')
    play = """
        tasks:
          - template: src=t.j2 dest={{ playbook_dir }}/out/
          - copy: src=tree dest={{ playbook_dir }}/out mode=0600
          - fetch: src={{ playbook_dir }}/out/t.j2 dest=back/ flat=yes
          - {script: s.sh "a b", register: r, changed_when: false}
          - debug: msg={{ r.stdout_lines[0] }}
          - {fetch: src=/../etc/passwd dest=back, ignore_errors: true}
        """
    result = site.play(play)
    assert (said(result), recap(result, "web1")) == (["web1 [a b]"], "ok=6 changed=3 ignored=1")
    assert (site.folder / "back/t.j2").read_text() == "80!\n"
    large = site.folder / "out/tree/sub/large"
    assert (large.stat().st_size, large.stat().st_mode & 0o777) == (300_000, 0o600)
    assert recap(site.play(play), "web1") == "ok=6 ignored=1"


def test_what_is_not_supported_is_named_before_anything_runs(site):
    site.write("more.yml", "- win_ping:\n- debug: msg={{ 1 | no_filter }}")
    site.write("maybe.yml", "- win_user:")
    result = site.play(
        """
        tasks:
          - command: touch ran
          - {ping: , debugger: always, colour: red}
          - copy: src=a dset=b
          - include_tasks: more.yml
          - {include_tasks: maybe.yml, when: false}
        """
    )
    named = re.findall(r"(\w+\.yml:\d+): the (\w+ '.*?')", result.stderr)
    assert named == [
        ("site.yml:6", "keyword 'debugger'"),
        ("site.yml:6", "keyword 'colour'"),
        ("site.yml:7", "argument 'copy: dset'"),
        ("more.yml:1", "module 'win_ping'"),
    ]
    assert (result.code, (site.folder / "ran").exists()) == (4, False)
    report = site.run("mangrove", "check", "--out=json", site.folder / "site.yml").json
    missing = {finding["name"] for finding in report["missing"]}
    assert missing == {"debugger", "colour", "copy: dset", "win_ping", "no_filter"}
    assert [finding["name"] for finding in report["undecided"]] == ["win_user"]


@pytest.mark.parametrize(
    ("play", "error"),
    [
        ("vars: {a: '{{ b }}', b: '{{ a }}'}\ntasks: [debug: 'var=a']", "by way of itself"),
        ("tasks: [import_tasks: again.yml]", "nest more than 200 levels"),
        ("tasks: [include_tasks: more.yml]", "nest more than 200 levels"),
        ("tasks: [{ping: , changed_when: true, notify: nobody}]", "no handler is named 'nobody'"),
        ("vars:\n  a: {{ b }}", "site.yml:4:9: a value that starts with {{ needs quotes"),
        ("tasks: [{ping: , loop: 3}]", "site.yml:3: loop needs a list"),
    ],
)
def test_mistakes_end_with_their_cause(site, play, error):
    site.write("again.yml", "- import_tasks: again.yml")
    site.write("more.yml", "- include_tasks: more.yml")
    result = site.play(play)
    assert result.code > 0
    assert error in result.text


def test_a_host_cannot_steer_the_terminal(site):
    result = site.run("ansible", "web1", "-a", r"printf '\033[2Jx'").check()
    assert result.stdout == "web1 | CHANGED | rc=0 >>\n\\x1b[2Jx\n"
