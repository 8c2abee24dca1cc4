-- Every request that a provider may bill, whoever sent it. A line is written before its request is sent, with the most
-- that it can cost, and is amended afterwards. The ledger is a record of its own: it outlives a purge, and also holds
-- what no log here does, such as connection tests and the trials of benchmarks.
CREATE TABLE ledger (
    id TEXT NOT NULL UNIQUE,
    time_ms INTEGER NOT NULL,
    -- The ids of the plan or run and of its call. A connection test has neither.
    log TEXT,
    call TEXT,
    charge TEXT NOT NULL
) STRICT;
CREATE INDEX ledger_by_time ON ledger (time_ms);
CREATE INDEX ledger_by_call ON ledger (log, call);

-- The ids follow from the calls, so that a backup of format 1 brings no line a second time. A call with no transcript
-- was cut off by a crash, and may have cost its whole reservation.
WITH calls AS (
    SELECT coalesce(logs.id, state ->> 'purged') AS log, items.id AS call, body
    FROM items JOIN logs ON logs.key = items.log
    WHERE view = 'model call'
)
INSERT OR IGNORE INTO ledger
SELECT log || '/' || call || '/' || charges.key, CAST(unixepoch(body ->> 'started_at', 'subsec') * 1000 AS INTEGER),
    log, call, charges.value
FROM calls, json_each(iif(
    body ->> 'transcript' IS NOT NULL,
    body -> 'charges',
    json_array(json_object(
        'provider', body ->> 'provider',
        'model', body ->> 'model',
        'at_most_usd', iif(body ->> 'priced', body ->> '$.reserved.cost_usd', NULL),
        'at_most_tokens', body ->> '$.reserved.tokens'
    ))
)) AS charges;

DELETE FROM items WHERE log IN (SELECT key FROM logs WHERE id IS NULL);
DROP INDEX calls_by_time;
