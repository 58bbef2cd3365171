"""The tables of the workspace's SQLite file: what each format adds to the one before."""

FORMATS = (
    (
        "CREATE TABLE tables (key TEXT PRIMARY KEY, version TEXT NOT NULL, entry TEXT NOT NULL)",
        "CREATE TABLE files (name TEXT PRIMARY KEY, key TEXT, released REAL)",
        "CREATE TABLE moves (staged TEXT NOT NULL, target TEXT NOT NULL)",
        "CREATE TABLE rule_changes (key TEXT NOT NULL, rule TEXT NOT NULL, at TEXT NOT NULL, user TEXT, spec TEXT)",
        "CREATE INDEX rule_changes_by_rule ON rule_changes (key, rule)",
        "CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL)",
    ),
    (
        "CREATE TABLE versions (version TEXT PRIMARY KEY, key TEXT NOT NULL, entry TEXT NOT NULL, profile TEXT)",
        "CREATE INDEX versions_by_table ON versions (key)",
        "INSERT INTO versions SELECT version, key, entry, NULL FROM tables",
    ),
    ("CREATE TABLE corrections (key TEXT NOT NULL, number INTEGER NOT NULL, batch TEXT, PRIMARY KEY (key, number))",),
    (
        "CREATE TABLE runs (workflow TEXT NOT NULL, run TEXT NOT NULL, alive REAL NOT NULL)",
        "CREATE INDEX runs_by_workflow ON runs (workflow)",
        "CREATE TABLE trusted (digest TEXT PRIMARY KEY)",
    ),
    (
        "ALTER TABLE runs DROP COLUMN alive",
        "ALTER TABLE runs ADD COLUMN claim TEXT NOT NULL DEFAULT ''",
        "CREATE TABLE published (claim TEXT PRIMARY KEY)",
    ),
    (
        "CREATE TABLE check_runs (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, at REAL NOT NULL, "
        "claim TEXT, facts TEXT, version TEXT, rows INTEGER, row_score REAL)",
        "CREATE INDEX check_runs_by_table ON check_runs (key, at)",
        "CREATE INDEX check_runs_by_time ON check_runs (at)",
        "CREATE TABLE rule_specs (id INTEGER PRIMARY KEY, spec TEXT UNIQUE)",
        "CREATE TABLE series (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, rule TEXT, target TEXT, label TEXT, "
        "type TEXT, category TEXT, family TEXT, columns TEXT, logic TEXT, status INTEGER, run INTEGER, at REAL, "
        "UNIQUE (key, rule, target, label))",
        "CREATE TABLE results (series INTEGER, at REAL, run INTEGER, period TEXT, status INTEGER, passed INTEGER, "
        "failed INTEGER, blank INTEGER, filtered INTEGER, value TEXT, low REAL, high REAL, message TEXT, spec INTEGER, "
        "PRIMARY KEY (series, at, run, period)) WITHOUT ROWID",
        "CREATE TABLE days (key TEXT, day TEXT, valid_results INTEGER, warnings INTEGER, errors INTEGER, "
        "fatals INTEGER, execution_errors INTEGER, PRIMARY KEY (key, day)) WITHOUT ROWID",
        "CREATE TABLE measures (key TEXT, series TEXT, at REAL, run INTEGER, rule TEXT, value TEXT)",
        "CREATE INDEX measures_by_series ON measures (key, series, at)",
        "CREATE TABLE kept (run INTEGER PRIMARY KEY, key TEXT, record TEXT, flags BLOB)",
        "CREATE INDEX kept_by_table ON kept (key)",
        "CREATE TABLE pins (run INTEGER, file TEXT)",
        "CREATE TRIGGER unpin AFTER DELETE ON kept BEGIN DELETE FROM pins WHERE run = old.run; END",
        "CREATE TABLE watched (key TEXT PRIMARY KEY, stamp TEXT, rules TEXT)",
        "CREATE TABLE incidents (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, status TEXT, facts TEXT)",
        "CREATE INDEX incidents_by_table ON incidents (key, status)",
        "CREATE TABLE alerts (id INTEGER PRIMARY KEY, incident INTEGER, channel TEXT, at REAL, due REAL, body TEXT, "
        "status TEXT DEFAULT 'waiting', attempts INTEGER DEFAULT 0, error TEXT DEFAULT '')",
        "CREATE INDEX alerts_by_status ON alerts (status, incident)",
        "CREATE TABLE schedules (name TEXT PRIMARY KEY, times TEXT, due REAL, claim TEXT, last TEXT DEFAULT '{}')",
        "CREATE TABLE schedulers (claim TEXT)",
    ),
    (
        "CREATE TABLE users (name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT NOT NULL, password TEXT)",
        "CREATE TABLE sign_ins (digest TEXT PRIMARY KEY, user TEXT COLLATE NOCASE, until REAL)",
        "CREATE TABLE keys (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, user TEXT COLLATE NOCASE, "
        "signed_in INTEGER, digest TEXT UNIQUE, created TEXT, used TEXT DEFAULT '')",
        "CREATE TABLE salt AS SELECT hex(randomblob(16)) AS value",
        "CREATE TABLE reads (key TEXT, other TEXT, PRIMARY KEY (key, other))",
        "CREATE TABLE samples (key TEXT, at REAL, facts TEXT)",
        "CREATE INDEX samples_by_table ON samples (key, at)",
        "CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, type TEXT, user TEXT COLLATE NOCASE, signed_in "
        "INTEGER, "
        "business_key TEXT, about TEXT, status TEXT DEFAULT 'queued', created TEXT, changed TEXT, "
        "error TEXT DEFAULT '', result TEXT, claim TEXT, made_as TEXT)",
        "CREATE INDEX jobs_by_key ON jobs (business_key)",
        "CREATE INDEX jobs_by_status ON jobs (status)",
        "ALTER TABLE runs ADD COLUMN made_as TEXT NOT NULL DEFAULT ''",
    ),
    (
        "ALTER TABLE results ADD COLUMN waived INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE violations (key TEXT, rule TEXT, target TEXT, row_key TEXT, first_run INTEGER, last_run INTEGER, "
        "accepted INTEGER, spans BLOB, PRIMARY KEY (key, rule, target))",
    ),
)
