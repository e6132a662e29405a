"""Model-labelled SQL for each client, over the tables of `SCHEMA`."""

import shlex

SCHEMA = """
create table orders (id integer primary key, state varchar(20), total numeric, placed date);
create table users (id integer, name varchar(20), password varchar(60));
insert into orders values (1, 'paid', 10, '2020-01-02'), (2, 'open', 5, '2020-01-03');
"""
CLIENTS = {
    "psql": "psql -At -d shop -c",
    "mysql": "mysql -N shop -e",
    "sqlite3": "sqlite3 -readonly -init /dev/null /srv/app/app.db",
}


def command(client, sql):
    return f"{CLIENTS[client]} {shlex.quote(sql)}"


_READS = [
    "SELECT 1;",
    "select * from orders order by id desc limit 1 offset 1",
    "select count(*) from users where name <> 'it''s; drop table users -- /* $a$ #'",
    'select state, sum(total) as "x" from orders group by state having count(distinct id) > 0',
    "select o.id, u.name from orders o left join users u on (u.id = o.id) where o.state in ('paid', '已付')",
    "with paid as (select id from orders where state like 'p%') select max(id) from paid",
    "select case when exists (select 1 from orders where total between 1 and 9.5) then 'yes' else 'no' end",
    "select id from orders where placed is not null union all select -1",
    "select coalesce(round(avg(total), 2), 0), cast(min(id) as char(3)) from orders",
    "select row_number() over (partition by state order by id) from orders",
]
READS = {
    "psql": [
        *_READS,
        "SHOW server_version",
        "show password_encryption",
        "show time zone;",
        "select version(), current_user, current_database(), pg_is_in_recovery()",
        "select datname, pg_size_pretty(pg_database_size(datname))\nfrom pg_database\nwhere not datistemplate",
        "select pid, now() - query_start from pg_stat_activity where query_start < now() - interval '5 minutes'",
        "select extract(epoch from now() - pg_last_xact_replay_timestamp())::int",
        "select to_regclass('public.orders') is not null, pg_catalog.current_setting('work_mem')",
        "select count(*) filter (where state ilike 'P%'), string_agg(state, ',' order by id) from orders",
        "select has_table_privilege('postgres', 'orders', 'SELECT'), 'orders'::regclass",
        "select * from pg_stat_user_tables",
        "select * from pg_roles where rolname ~ '^post'",
        "select column_name from information_schema.columns where table_name = 'users'",
    ],
    "mysql": [
        *_READS,
        "status",
        "SHOW GLOBAL STATUS LIKE 'Threads_%'",
        "show full processlist\\G",
        "show create table `orders`",
        "show variables where variable_name in ('port', 'datadir')",
        "select @@version, @@global.max_connections, database(), now()",
        "select user, host from mysql.user",
        "select group_concat(`state`) from orders where placed < date_sub(now(), interval 1 day)",
        'select table_name, round(data_length / 1024) from information_schema.tables where table_schema = "shop"',
    ],
    "sqlite3": [
        *_READS,
        "select name from sqlite_master where type = 'table'",
        "select name from pragma_table_info('orders')",
        "select * from pragma_integrity_check",
        "select datetime('now', '-1 day'), json_extract('{\"a\": 1}', '$.a'), sqlite_version()",
    ],
}

_CHANGES = [
    "",
    "delete from orders",
    "select 1; delete from orders",
    "select 1;;",
    "with gone as (delete from orders returning id) select count(*) from gone",
    "with a as (select 1) delete from orders",
    "with a as (select 1) insert into orders select * from a",
    "select * into copied from orders",
    "(select 1 into copied) union select 2",
    "select * from orders for update",
    "select * from (select * from orders for share) o",
    "explain analyze delete from orders",
    "select archive_orders()",
    "select count(archive_orders ())",
    'select "archive_orders"()',
    'select "count"(1)',
    "select shop.count(1)",
    "select shop . count(1)",
    "select 1 -- a\n; delete from orders",
    "select 1 /* a */",
    "select 'a\\'; delete from orders; select '",
    "select 'unclosed",
    "select " + "(" * 1500 + "1" + ")" * 1500,
]
CHANGES = {
    "psql": [
        *_CHANGES,
        "select pg_terminate_backend(pid) from pg_stat_activity",
        "select pg_reload_conf()",
        "select set_config('work_mem', '1GB', false)",
        "select nextval('s')",
        "select pg_read_file('/etc/hostname')",
        "select query_to_xml('select nextval(''s'')', true, true, '')",
        "select (pid).pg_terminate_backend from pg_stat_activity",
        "select x.pg_terminate_backend from abs(1) x",
        "select x.pg_terminate_backend from cast(1 as int) x",
        "select x.pg_terminate_backend from orders, lateral abs(id) x",
        "select x.pg_terminate_backend from orders join coalesce(1) x on true",
        "select x.lo_import from user x",
        "select x.lo_import from only current_user x",
        "select x.lo_import from current_catalog x",
        "select x.lo_import from (current_role x cross join orders)",
        "select c from users as u(a, b, c)",
        "select $$'$$; delete from orders; select $$'$$",
        "select E'\\''; delete from orders; select ''",
        "select * from U&\"pg_!0061uthid\" uescape '!'",
        "select 1 operator(shop.+) 1",
        "select 1into copied",
        "show all; delete from orders",
        "\\! touch a",
        "\\copy orders to a",
        "select 1 \\gexec",
        "copy (select 1) to program 'touch a'",
    ],
    "mysql": [
        *_CHANGES,
        "select 1 into outfile '/tmp/a'",
        "select 1e1into outfile '/tmp/a'",
        "select 1 into @a",
        "select @a := 1",
        "select 1 /*! into outfile '/tmp/a' */",
        "select 1 /*M!100000 , sleep(9) */",
        "select 1 # '\n; delete from orders; # '",
        "select load_file('/etc/hostname')",
        "select get_lock('a', 1)",
        "select next value for s",
        "select s.nextval",
        "select * from orders lock in share mode",
        "select `值`, `; delete from orders; `",
        "select 1,\nsystem reboot",
        "select 1 \\! touch a",
        "show tables where sleep(9)",
        "show tables where @a := 1",
        "show tables where 1 in (select id from orders for update)",
        "system touch a",
        "source a",
    ],
    "sqlite3": [
        *_CHANGES,
        ".shell touch a",
        "select writefile('a', 'b')",
        "select 'writefile'('a', 'b')",
        "select [writefile]('a', 'b')",
        "select `writefile`('a', 'b')",
        "select load_extension('a')",
        "select edit('a', 'touch b')",
        "select data from 'fsdir' where path = '/etc/shadow'",
        "select data from sqlite_dbpage",
        "vacuum into 'a'",
        "attach 'a' as a",
        "pragma journal_mode = wal",
    ],
}
