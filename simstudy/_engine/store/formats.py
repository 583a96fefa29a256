"""The store's formats. A new store goes through them all, as an old one goes through the rest."""

from __future__ import annotations

from typing import Any

from simstudy._core.fields import FIELDS

APPLICATION_ID = int.from_bytes(b"sims")

# A format only adds tables, so reading an older store needs no write.
MIGRATIONS = (
    f"""
    PRAGMA application_id = {APPLICATION_ID};
    CREATE TABLE segments (
        sample TEXT, start INTEGER, stop INTEGER, data_seconds REAL, own_seconds REAL,
        warnings TEXT, checksum TEXT, losses BLOB);
    CREATE UNIQUE INDEX segments_by_sample ON segments (sample, start);
    CREATE TABLE failures (
        sample TEXT, start INTEGER, signature TEXT, message TEXT, traceback TEXT, replicates BLOB);
    CREATE INDEX failures_by_sample ON failures (sample, start);
    CREATE TABLE samples (sample TEXT UNIQUE, slot TEXT, ingredients TEXT);
    CREATE INDEX samples_by_slot ON samples (slot);
    CREATE TABLE answers (key TEXT PRIMARY KEY, answer TEXT) WITHOUT ROWID;
    CREATE TABLE runs (finished INTEGER, results BLOB, samples BLOB);
    """,
    """
    CREATE TABLE estimates (
        fit TEXT, start INTEGER, stop INTEGER, seconds REAL, curve_length INTEGER,
        layouts TEXT, kinds BLOB, checksum TEXT, numbers BLOB);
    CREATE UNIQUE INDEX estimates_by_fit ON estimates (fit, start);
    CREATE TABLE probes (
        fit TEXT, replicate INTEGER, machine TEXT, rows INTEGER, sketches TEXT,
        PRIMARY KEY (fit, replicate)) WITHOUT ROWID;
    CREATE TABLE versions (key TEXT UNIQUE, inputs TEXT, signs TEXT, is_suspect INTEGER);
    CREATE TABLE fingerprints (fingerprint TEXT, origin TEXT, key TEXT, UNIQUE (fingerprint, key));
    """,
)
FORMAT_VERSION = len(MIGRATIONS)


def upgraded_run(run: dict[str, Any]) -> dict[str, Any]:
    """Return a finished run's records as the present format has them."""
    if "estimands" not in run:  # Format 1 recorded a field as a loss with that field's name.
        losses, options = run["manifest"]["config"].get("losses", {}), run["manifest"]["arguments"]
        only = [each for each in options or () if each.startswith("--only=")]
        run["manifest"] |= {
            "only": only,
            "is_changed": bool(options and options[1:]),
            "config_file": None,
        }
        for risk in run["risks"]:
            if risk["loss"] in FIELDS and "reported" in str(losses.get(risk["loss"])):
                risk["reports"] = risk["loss"]
    return run
