"""PostgreSQL and MariaDB, each a real server that its test starts on a private socket."""

import subprocess
from functools import partial
from pathlib import Path

import pytest

from harness import run
from harness.programs import until
from harness.resources import sh

pytestmark = [pytest.mark.sandboxed, pytest.mark.slow]

# Whatever could end a quoted text, or reach a client's own commands.
ODD = "o'\"`; \\! -- é\\"
SECRET = f"s3cret #{ODD}"


@pytest.fixture
def psql(local):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    sh(f"""install -d -o postgres /srv/pg /srv/space; cd /
           as() {{ runuser -u postgres -- "$@"; }}
           as {programs}/initdb -N -E UTF8 --no-locale /srv/pg/data
           printf 'local all postgres peer\\nlocal all all md5\\n' >/srv/pg/data/pg_hba.conf
           as {programs}/pg_ctl -w -t 600 -D /srv/pg/data -l /srv/pg/log start \\
              -o "-F -h '' -k /srv/pg -p 5444 -c log_statement=all" """)
    local.configure(
        **{"postgres.host": "/srv/pg", "postgres.port": 5444, "postgres.bins_dir": programs}
    )

    def ask(sql, database="postgres", user="postgres", password=""):
        env = {"PGHOST": "/srv/pg", "PGPORT": "5444", "PGPASSWORD": password}
        argv = [programs / "psql", "-XAtw", "-U", user, "-d", database, "-c", sql]
        return run("runuser", "-u", "postgres", "--", *argv, env=env).stdout.strip()

    return ask


def postgres_roles(resources, psql):
    converge = resources.converge
    assert converge("postgres_group.present", "crew") == {"crew": "Present"}
    user = partial(converge, "postgres_user.present", ODD)
    assert user(password=SECRET, groups="crew") == {ODD: "Present"}
    assert psql("SELECT pg_has_role('crew', 'member')", user=ODD, password=SECRET) == "t"
    assert psql("SELECT rolcanlogin FROM pg_roles WHERE rolname = 'crew'") == "f"
    assert user(password=SECRET, encrypted="md5") == {ODD: {"password": True}}
    assert psql("SELECT 1", user=ODD, password=SECRET) == "1"
    resources.unchanged("postgres_user.present", ODD, password=SECRET, default_password="other")
    changes = {"createdb": True, "inherit": False, "valid_until": "2099-01-01"}
    assert user(password="new", **changes) == {ODD: {**changes, "password": True}}
    assert psql("SELECT 1", user=ODD, password=SECRET) == ""
    resources.unchanged("postgres_group.present", "crew", db_user=ODD, db_password="new")
    assert "s3cret" not in Path("/srv/pg/log").read_text()
    assert "none" in resources.refused("postgres_user.present", "bob", groups=["none"])
    assert psql("SELECT count(*) FROM pg_roles WHERE rolname = 'bob'") == "0"


def postgres_objects(resources, psql):
    converge = resources.converge
    space = partial(converge, "postgres_tablespace.present", "fast", directory="/srv/space/")
    assert space(options={"seq_page_cost": 1.1}) == {"fast": "Present"}
    assert space(owner="crew", options={"seq_page_cost": 1.1}) == {"fast": {"owner": "crew"}}
    assert "move" in resources.refused("postgres_tablespace.present", "fast", directory="/srv")
    database = partial(converge, "postgres_database.present", "shop")
    assert database(encoding="utf-8", lc_collate="C", template="template0") == {"shop": "Present"}
    assert database(owner=ODD, tablespace="fast") == {"shop": "Parameters changed"}
    assert psql("SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = 'shop'") == ODD
    assert "encoding" in resources.refused("postgres_database.present", "shop", encoding="LATIN1")
    assert converge("postgres_schema.present", ODD, dbname="shop", owner="crew") == {ODD: "Present"}
    extension = partial(converge, "postgres_extension.present", "hstore", maintenance_db="shop")
    assert extension(ext_version="1.7") == {"hstore": "Installed"}
    assert extension(ext_version="1.8", schema=ODD) == {"hstore": "Upgraded"}
    assert psql("SELECT extversion FROM pg_extension WHERE extname = 'hstore'", "shop") == "1.8"


def postgres_privileges(resources, psql):
    psql(
        'CREATE TABLE a (id serial); CREATE TABLE "B b" ();'
        "CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT 1';"
        "REVOKE ALL ON FUNCTION f FROM PUBLIC"
    )
    for kind, name, privileges, probe in [
        ("table", "ALL", ["select", "INSERT"], "table_privilege('crew', '\"B b\"', 'INSERT')"),
        ("sequence", "a_id_seq", "ALL", "sequence_privilege('crew', 'a_id_seq', 'UPDATE')"),
        ("function", "f(int)", "EXECUTE", "function_privilege('crew', 'f(int)', 'EXECUTE')"),
        ("database", "shop", "CREATE,TEMP", "database_privilege('crew', 'shop', 'CREATE')"),
        ("schema", "public", "CREATE", "schema_privilege('crew', 'public', 'CREATE')"),
    ]:
        on = {"object_type": kind, "object_name": name, "privileges": privileges}
        assert resources.converge("postgres_privileges.present", "crew", **on) == {
            "crew": "Present"
        }
        assert psql(f"SELECT has_{probe}") == "t"
        assert resources.converge("postgres_privileges.absent", "crew", **on) == {"crew": "Absent"}
        assert psql(f"SELECT has_{probe}") == "f"
    on = {"object_type": "group", "object_name": "crew"}
    resources.converge("postgres_privileges.present", ODD, grant_option=True, **on)
    resources.converge("postgres_privileges.absent", ODD, **on)
    refused = partial(resources.refused, "postgres_privileges.present", "crew", object_type="table")
    assert "no table c" in refused(object_name="c")
    assert "TRUNCATE" in refused(object_name="a", privileges="USAGE")


def postgres_functions(local, psql):
    def call(function, *words):
        return local.salt_call(f"postgres.{function}", *words)

    assert call("group_create", "team").code == 0
    assert local.call("postgres.user_create", "eve", "rolepassword=one", "groups=team") is True
    assert "exists already" in call("user_create", "eve", "rolepassword=two").text
    assert psql("SELECT pg_has_role('team', 'member')", user="eve", password="one") == "t"
    assert "createdb" in call("user_update", "eve", "rolepassword=two", "creatdb=True").text
    assert psql("SELECT 1", user="eve", password="one") == "1"
    assert call("group_update", "eve", "createdb=True").code == 0
    assert call("db_create", "notes", "user=eve", "password=one").code == 0
    assert call("db_alter", "notes", "owner=team").code == 0
    assert psql("SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = 'notes'") == "team"
    assert call("user_update", "eve", "rolepassword=False").code == 0
    assert psql("SELECT 1", user="eve", password="one") == ""
    for function, name in [("db", "notes"), ("user", "eve"), ("group", "team")]:
        assert call(f"{function}_remove", name).code == 0
    assert "does not exist" in call("user_update", "eve").text


def test_postgres(resources, local, psql):
    # An earlier state may yet start the server.
    assert resources.run("postgres_user.present", "a", True, db_port=1)["result"] is None
    assert "psql failed" in resources.refused("postgres_user.present", "a", db_port=1)
    postgres_roles(resources, psql)
    postgres_objects(resources, psql)
    postgres_privileges(resources, psql)
    postgres_functions(local, psql)

    rows = local.call("postgres.psql_query", "SELECT 1 AS a, true AS b, NULL AS c, 'x' AS d;")
    assert rows == [{"a": "1", "b": "t", "c": "", "d": "x"}]
    insert = ["postgres.psql_query", "INSERT INTO a DEFAULT VALUES RETURNING id"]
    assert "read-only" in local.salt_call(*insert).text
    assert local.call(*insert, "write=True") == [{"id": "1"}]
    assert local.call("postgres.version") == psql("SHOW server_version")
    assert local.call("postgres.db_exists", "shop")
    assert local.call("postgres.user_exists", "crew")
    for kind, name, more in [
        ("extension", "hstore", {"maintenance_db": "shop", "cascade": True}),
        ("schema", ODD, {"dbname": "shop"}),
        ("database", "shop", {}),
        ("tablespace", "fast", {}),
        ("user", ODD, {}),
        ("group", "crew", {}),
    ]:
        assert resources.converge(f"postgres_{kind}.absent", name, **more) == {name: "Absent"}
    assert local.call("postgres.db_exists", "shop") is False


@pytest.fixture
def mariadb(local):
    options = ["--no-defaults", "--datadir=/srv/my", "--user=root", "--innodb-log-file-size=4M"]
    run("mariadb-install-db", *options, "--skip-test-db", seconds=600).check()
    options += ["--socket=/srv/my.sock", "--skip-networking", "--sql-mode=NO_BACKSLASH_ESCAPES"]
    options += ["--general-log", "--general-log-file=/srv/my.log"]
    local.configure(**{"mysql.unix_socket": "/srv/my.sock"})

    def ask(sql, user="root", password=""):
        argv = ["mariadb", "--no-defaults", "-S", "/srv/my.sock", "-NBr", "-u", user, "-e", sql]
        return run(*argv, env={"MYSQL_PWD": password}).stdout.strip()

    with subprocess.Popen(["/usr/sbin/mariadbd", *options], stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: ask("SELECT 1"), "MariaDB", 300)
            yield ask
        finally:
            server.kill()


def mysql_grants(resources, mariadb):
    def held():
        return [line.split(" TO ")[0] for line in mariadb("SHOW GRANTS FOR a@'%'").split("\n")[1:]]

    who = {"user": "a", "host": "%", "database": "my_shop.*"}
    grant = partial(resources.converge, "mysql_grants.present", "g", **who)
    revoke = partial(resources.converge, "mysql_grants.absent", "g", **who)
    assert grant(grant="select, lock  tables") == {"g": "Present"}
    assert held() == [r"GRANT SELECT, LOCK TABLES ON `my\_shop`.*"]
    grant(grant="all", grant_option=True)
    resources.unchanged("mysql_grants.present", "g", grant="insert", grant_option=True, **who)
    grant(grant="insert,select", revoke_first=True)
    assert "GRANT OPTION" not in mariadb("SHOW GRANTS FOR a@'%'")
    assert revoke(grant="select,update") == {"g": "Absent"}
    assert held() == [r"GRANT INSERT ON `my\_shop`.*"]
    revoke(grant="all privileges")
    grant(grant="select (id, n), update", database="my_shop.t")
    revoke(grant="select (n)", database="my_shop.t")
    grant(grant="select", database="`my_%`.*", escape=False)
    assert held() == ["GRANT SELECT ON `my_%`.*", "GRANT SELECT (`id`), UPDATE ON `my_shop`.`t`"]
    grant(grant="select", database=f"{ODD}.*")
    grant(grant="replication client", database="*.*", ssl_option=[{"SSL": True}])
    assert "REQUIRE SSL" in mariadb("SHOW GRANTS FOR a@'%'")
    assert "privileges" in resources.refused("mysql_grants.present", "g", grant="a; b", **who)
    resources.unchanged("mysql_grants.absent", "g", grant="all", database="*.*", user="none")


def test_mariadb(resources, local, mariadb):
    converge = resources.converge
    assert converge("mysql_database.present", ODD) == {ODD: "Present"}
    converge("mysql_database.present", "my_shop", character_set="utf8", collate="utf8_bin")
    converge("mysql_database.present", "my_shop", character_set="latin1")
    converge("mysql_database.present", "My_Shop")
    assert ODD in mariadb("SHOW DATABASES").split("\n")

    assert converge("mysql_user.present", ODD, password=SECRET) == {ODD: "Present"}
    assert mariadb("SELECT 1", ODD, SECRET) == "1"
    login = {"connection_user": ODD, "connection_pass": SECRET}
    resources.unchanged("mysql_database.present", "information_schema", **login)
    assert "denied" in (comment := resources.refused("mysql_database.present", "other", **login))
    assert "CREATE DATABASE" not in comment
    options = local.write("my.cnf", "[client]\nuser=none\n")
    assert "'none'" in resources.refused("mysql_user.absent", "a", connection_default_file=options)
    new = mariadb("SELECT PASSWORD('new')")
    assert converge("mysql_user.present", ODD, password_hash=new) == {ODD: "Updated"}
    resources.unchanged("mysql_user.present", ODD, password="new")
    assert "s3cret" not in Path("/srv/my.log").read_text()
    assert "allow_passwordless" in resources.refused("mysql_user.present", "a")
    converge("mysql_user.present", "a", host="%", unix_socket=True)
    converge("mysql_user.present", "a", host="%", allow_passwordless=True)
    assert mariadb("SELECT 1", "a") == "1"

    query = partial(local.call, "mysql.query", "my_shop")
    query("CREATE TABLE t (id int, n text)")
    assert query(r"INSERT INTO t VALUES (1, 'a\tb'), (2, '');") == {"rows affected": 2}
    rows = [["1", "a\tb"], ["2", ""]]
    assert query("SELECT * FROM t") == {"columns": ["id", "n"], "results": rows, "rows returned": 2}
    mysql_grants(resources, mariadb)

    assert local.call("mysql.version") == mariadb("SELECT VERSION()")
    assert local.call("mysql.db_exists", "my_shop")
    assert local.call("mysql.user_exists", "a", "%")
    assert converge("mysql_user.absent", ODD) == {ODD: "Absent"}
    assert converge("mysql_database.absent", ODD) == {ODD: "Absent"}
    assert ODD not in local.call("mysql.db_list")
