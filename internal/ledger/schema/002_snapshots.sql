-- Folded states of entities. They are only a cache, and any of these rows may go at any time.

CREATE TABLE tranche_snapshots (
    name    TEXT PRIMARY KEY,            -- a digest of the definitions and the source
    version BIGINT NOT NULL,             -- how often the head was replaced
    head    {bytes},                     -- lists the pages, and how far the events were read
    used    BIGINT NOT NULL
);

-- A page never changes. One that no head lists belongs to a draft.
CREATE TABLE tranche_snapshot_pages (
    name TEXT NOT NULL REFERENCES tranche_snapshots ON DELETE CASCADE,
    page BIGINT NOT NULL,
    data {bytes},
    PRIMARY KEY (name, page)
);
