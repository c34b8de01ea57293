-- The newest commits, until the other tables have caught up with them.
CREATE TABLE tail (slot INTEGER PRIMARY KEY, round INTEGER NOT NULL, length INTEGER NOT NULL, writes BLOB NOT NULL);
