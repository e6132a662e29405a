"""Proves that SQL is one SELECT or SHOW that changes nothing, and notes whether it can show passwords."""

import logging
import re
from enum import StrEnum

from surefoot.policy.shell.findings import Findings, Opened
from surefoot.policy.shell.words import Unproven, Word


class Dialect(StrEnum):
    POSTGRES = "postgres"
    MYSQL = "mysql"
    SQLITE = "sqlite"


_LONGEST = 4000
# The text that every client, server and the parser split alike. That leaves out backslashes, comments, dollar quotes,
# U&"…", [names], numbers that run into a word, and wide characters, which in GBK can swallow a backtick.
_QUOTED = r"'[^'\\]*+'" + r'|"[^"\\]*+"'
_BACKTICKS = r"|`[A-Za-z0-9_ -]++`"
_UNQUOTED = re.compile(r"""(?!.*(--|/\*|:=|&\0|\b\d+\.?[a-z_]))[\w\0 \t\n.,()*/%+<>=!|&~^:@-]*""", re.ASCII | re.DOTALL)
_PLAIN_SHOW = re.compile(r"show(?!.*\b(where|into)\b)\s[\w\0\s.,@]+", re.DOTALL)

# What may stand before a parenthesis: keywords, types, and built-in functions that change nothing and open no file.
_EVERYWHERE = """select from join on using where having by as and or not in exists between like case when then else
    union intersect except all distinct over filter cast char varchar numeric decimal count sum avg min max abs round
    floor ceil coalesce nullif length lower upper trim ltrim rtrim substr substring replace concat concat_ws date
    row_number rank dense_rank lag lead"""
_CALLABLE = {
    Dialect.POSTGRES: """any array ilike extract now age date_trunc date_part to_char to_timestamp greatest least left
        right position split_part starts_with char_length md5 string_agg array_agg array_length array_to_string bool_and
        bool_or json_agg jsonb_typeof jsonb_array_length version current_database current_schema current_setting
        to_regclass to_regrole to_regnamespace to_regtype format_type obj_description inet_server_port
        has_database_privilege has_schema_privilege has_table_privilege has_column_privilege has_sequence_privilege
        pg_has_role pg_get_userbyid pg_get_indexdef pg_get_constraintdef pg_get_viewdef pg_encoding_to_char
        pg_size_pretty pg_size_bytes pg_database_size pg_relation_size pg_table_size pg_indexes_size
        pg_total_relation_size pg_backend_pid pg_blocking_pids pg_postmaster_start_time pg_conf_load_time
        pg_is_in_recovery pg_is_wal_replay_paused pg_current_wal_lsn pg_last_wal_receive_lsn pg_last_wal_replay_lsn
        pg_last_xact_replay_timestamp pg_wal_lsn_diff""",
    Dialect.MYSQL: """any extract if ifnull now curdate utc_timestamp unix_timestamp from_unixtime date_add date_sub
        date_format datediff timestampdiff year month day greatest least left right instr locate char_length format md5
        hex group_concat json_extract json_unquote json_length version database schema user current_user""",
    Dialect.SQLITE: """iif ifnull total instr hex typeof printf time datetime julianday strftime unixepoch group_concat
        json_extract json_array_length sqlite_version pragma_table_info pragma_index_list pragma_foreign_key_list""",
}
# These act without parentheses. SQLite's are tables, which it lets a string name too.
_ACTS = {
    Dialect.POSTGRES: r"(?!)",
    Dialect.MYSQL: r"\n|\b(nextval|next\s+value|procedure\s+analyse)\b",  # A line can be a command to the client.
    Dialect.SQLITE: r"\b(fsdir|zipfile|sqlite_db\w+|pragma_(optimize|wal_checkpoint|incremental_vacuum))\b",
}
_VALUE = re.compile(r"(?i)(session_|system_)?user|current_\w+|localtime(stamp)?")
_CLAUSES = """Select Union Intersect Except Subquery With CTE From Join Where Group Having Order Ordered Limit Offset
    Fetch LimitOptions Distinct Table TableAlias Alias Column Identifier Star Literal Boolean Null Tuple Var Interval
    DataType DataTypeParam ObjectIdentifier Window WindowSpec Filter SessionParameter JSONPath JSONPathRoot JSONPathKey
    JSONPathSubscript Any All Show"""

_SECRET = re.compile(
    r"\b\w*?(passw(?!ord_encryption)|passphrase|(\b|_)(pass|pwd?)(\b|_)|secret|token|hash|credential|conninfo"
    r"|(api|private|access)_?key|authentication_string)\w*"
    r"|\b(pg_(authid|shadow|user_mappings?|hba_file_rules|stats|statistic|toast\w*)|global_priv|(general|slow)_log"
    r"|column_stats|show\s+(grants|create\s+(user|server)|(bin|relay)log.*events))\b"
)
_TAKES_ROW = re.compile(r"json|concat|record_|_agg|quote_|hstore")
# Tables whose whole rows are likely to hold one.
_ACCOUNTS = re.compile(
    r"(?!pg_stat|pg_user$).*(user|account|auth|login|member|admin|customer|session|subscription|servers|master_info)"
)


def prove_query(sql: Word, dialect: Dialect, found: Findings) -> None:
    if not sql.known or len(sql.text) > _LONGEST:
        raise Unproven("shell.sql")
    text = re.sub(r"(;|\\G)$" if dialect is Dialect.MYSQL else ";$", "", sql.text.strip(" \t\n"))
    lowered = text.lower()
    if dialect is Dialect.MYSQL and lowered == "status":
        return
    bare = re.sub(_QUOTED + _BACKTICKS * (dialect is not Dialect.POSTGRES), "\0", text)
    if not (bare.isascii() and re.match(r"select\b|with\b|show\b|\(", lowered) and _UNQUOTED.fullmatch(bare.lower())):
        raise Unproven("shell.sql")
    if re.search(_ACTS[dialect], lowered):
        raise Unproven("shell.sql")
    # Names come from the text, since the parser renames the functions that it knows.
    for name in re.findall(r"(?<![\w.\0])([\w.\0]++)\s*+\(", re.sub(r"\s*\.\s*", ".", bare.lower())):
        if name.removeprefix("pg_catalog.") not in f"{_EVERYWHERE} {_CALLABLE[dialect]}".split():
            raise Unproven("shell.construct", text=f"{name}(…)")
    if not _PLAIN_SHOW.fullmatch(bare.lower()):  # No SHOW writes, and only its WHERE can hold an expression.
        _prove_parsed(text, dialect, found)
    if secret := _SECRET.search(lowered):
        found.opened.append(Opened(secret[0], secret=True))


def _prove_parsed(text: str, dialect: Dialect, found: Findings) -> None:
    import sqlglot
    from sqlglot import exp

    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # It warns of each statement that it does not know.
    try:
        query = sqlglot.parse_one(text, dialect=dialect.value)
    except Exception:  # On odd input it raises more than its own errors.
        raise Unproven("shell.sql") from None
    if not isinstance(query, exp.Query | exp.Show):
        raise Unproven("shell.sql")
    # To PostgreSQL, `(x).f` is `f(x)`. So is `x.f`, where the source `x` is a single value such as a function's.
    for node in query.walk():
        computes = isinstance(node, exp.Func | exp.Binary | exp.Unary | exp.Predicate)
        picks_field = isinstance(node, exp.Dot) and not isinstance(node.expression, exp.Func)
        if picks_field or not (computes or type(node).__name__ in _CLAUSES.split()):
            raise Unproven("shell.sql")

    tables = list(query.find_all(exp.Table))
    for table in tables if dialect is Dialect.POSTGRES else ():
        if not isinstance(table.this, exp.Identifier) or (not table.db and _VALUE.fullmatch(table.this.sql())):
            raise Unproven("shell.sql")
    # Whole rows show without their columns' names: by `*`, by renaming, and in PostgreSQL by the source's own name.
    sources = {name.lower() for table in tables for name in (table.name, table.alias)}
    columns = {column.name.lower() for column in query.find_all(exp.Column) if dialect is Dialect.POSTGRES}
    if (
        any(not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star))
        or any(alias.columns for alias in query.find_all(exp.TableAlias))
        or any(name in sources or _TAKES_ROW.search(name) for name in columns)
    ):
        found.opened += [Opened(name, secret=True) for name in sorted(sources) if _ACCOUNTS.match(name)]
