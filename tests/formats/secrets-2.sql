-- A secrets.db in format 2, with made-up values. It never changes.
BEGIN TRANSACTION;
CREATE TABLE replacements (
            session TEXT NOT NULL, seq INTEGER NOT NULL, place TEXT NOT NULL, name TEXT NOT NULL, id TEXT NOT NULL,
            machine TEXT NOT NULL, folder TEXT NOT NULL, mark TEXT NOT NULL, PRIMARY KEY (session, mark));
INSERT INTO "replacements" VALUES('second',7,'','pw','0000000000000002','machine-1','','mark-2');
CREATE TABLE secrets (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, value TEXT NOT NULL, lasting INTEGER NOT NULL,
            session TEXT NOT NULL, host TEXT NOT NULL, rotation TEXT, previous TEXT, scope TEXT NOT NULL,
            created REAL NOT NULL);
INSERT INTO "secrets" VALUES('0000000000000001','pw','FirstValue1',1,'first','db1',NULL,NULL,'',1799077800.0);
INSERT INTO "secrets" VALUES('0000000000000002','pw','SecondValue2',1,'second','db1','2027-01-04-ab12','0000000000000001','',1799077802.0);
INSERT INTO "secrets" VALUES('0000000000000003','token','SharedValue3',1,'third','web1',NULL,NULL,'/srv/hosts.ini',1799077804.0);
INSERT INTO "secrets" VALUES('0000000000000004','smtp','it''s "typed"
密码4',0,'second','db1',NULL,NULL,'',1799077806.0);
INSERT INTO "secrets" VALUES('0000000000000005','','BackedUpValue5',0,'second','',NULL,NULL,'',1799077807.0);
CREATE TABLE uses (
            machine TEXT NOT NULL, folder TEXT NOT NULL, id TEXT NOT NULL, host TEXT NOT NULL, at REAL NOT NULL, marks TEXT NOT NULL DEFAULT '',
            PRIMARY KEY (machine, folder, id));
INSERT INTO "uses" VALUES('machine-1','','0000000000000001','db1',1799077801.0,'mark-1');
INSERT INTO "uses" VALUES('machine-1','','0000000000000002','db1',1799077803.0,'mark-1 mark-2');
INSERT INTO "uses" VALUES('machine-2','/srv/应用','0000000000000003','web1',1799077805.0,'mark-3');
CREATE INDEX secrets_by_host ON secrets (host);
CREATE INDEX secrets_by_session ON secrets (session);
CREATE INDEX uses_by_host ON uses (host);
CREATE INDEX secrets_by_name ON secrets (name);
COMMIT;
PRAGMA user_version=2;
