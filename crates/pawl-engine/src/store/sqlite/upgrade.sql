-- Format 1 to format 2. No row changes.
--
-- A process of format 1 looks at the format only as it starts, and cannot be seen until it writes. These triggers stop
-- one that has been idle since. This release turns triggers off on its own connections.
CREATE TRIGGER format_1_events BEFORE INSERT ON events BEGIN
    SELECT RAISE(ABORT, 'a newer Pawl has upgraded the journal, which is sound. Restart this process with the newer Pawl');
END;
CREATE TRIGGER format_1_items BEFORE INSERT ON items BEGIN
    SELECT RAISE(ABORT, 'a newer Pawl has upgraded the journal, which is sound. Restart this process with the newer Pawl');
END;
PRAGMA user_version = 2;
