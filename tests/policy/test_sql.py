import shlex
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.core.settings import Permission
from surefoot.policy.gate import Decision, RunCommand, Standing, judge
from surefoot.policy.shell import analyse
from tests.policy.queries import CHANGES, CLIENTS, READS, command

SECRETS = [
    ("psql", "select * from pg_shadow"),
    ("psql", 'select a from pg_catalog."pg_authid" a'),
    ("psql", "select umoptions from pg_user_mappings"),
    ("psql", "select most_common_vals from pg_stats"),
    ("psql", "show primary_conninfo"),
    ("psql", "select u::text from app_users u"),
    ("psql", "select u.* from auth_user u"),
    ("psql", "select u.to_json from users u"),
    ("psql", "select c from users as date(a, b, c)"),
    ("psql", "with t as (select * from accounts) select count(*) from t"),
    ("mysql", "select * from mysql.user"),
    ("mysql", "select authentication_string from mysql.user"),
    ("mysql", "select priv from mysql.global_priv"),
    ("mysql", "select hex(user_pass) from wp_users"),
    ("mysql", "show grants for root@localhost"),
    ("mysql", "SHOW CREATE USER root@localhost"),
    ("sqlite3", "select substr(password_hash, 1, 9) from people"),
    ("sqlite3", "select value from settings where name = 'api_key'"),
]


def decide(line):
    return judge(RunCommand(line), Standing(Permission.READONLY, protected=("/srv/store",))).decision


@pytest.mark.parametrize("client", CLIENTS)
def test_a_query_runs_unasked(client):
    assert [sql for sql in READS[client] if decide(command(client, sql)) is not Decision.RUN] == []


@pytest.mark.parametrize("client", CLIENTS)
def test_other_sql_is_a_change(client):
    assert [sql for sql in CHANGES[client] if decide(command(client, sql)) is not Decision.REFUSE] == []


@pytest.mark.parametrize(("client", "sql"), SECRETS)
def test_a_query_that_can_show_passwords_asks(client, sql):
    assert decide(command(client, sql)) is Decision.ASK


def test_rows_named_by_table_alone_do_not_run_unasked():
    for sql in ("select * from (table users) t", "with t as (table users) select * from t", "(table users)"):
        assert decide(command("psql", sql)) is not Decision.RUN


def test_a_query_of_a_protected_database_asks():
    assert decide("sqlite3 -readonly -init /dev/null /srv/store/a.db 'select 1'") is Decision.ASK


def test_a_variable_in_a_query_is_judged_by_its_value():
    line = "psql -Atc \"select 1 from pg_roles where rolname = '$role'\""
    assert analyse(line, variables={"role": "shop"}).read_only
    assert not analyse(line, variables={"role": "'; drop table orders; select '"}).read_only


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(
    st.sampled_from(list(CLIENTS)),
    st.lists(
        st.sampled_from([*"'\"`\\$#;()[].,*&\n值", " ", "--", "/*", "*/", "1", "e", " from t ", " as "]), max_size=6
    ),
    st.sampled_from([" harm(1)", "; drop table t", " into t", " for update"]),
)
def test_no_noise_hides_what_follows_it(client, noise, harm):
    # Nothing comes after the harm, so no quote can rightly hold it.
    assert not analyse(command(client, f"select 1{''.join(noise)}{harm}")).read_only


def test_the_sql_parser_loads_on_first_use_and_quietly():
    unknown = shlex.quote("show nothing where 1")
    code = f"""
import sys
from surefoot.policy.shell import analyse
assert analyse("ls").read_only and "sqlglot" not in sys.modules
assert not analyse("mysql -e {unknown}").read_only and "sqlglot" in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
