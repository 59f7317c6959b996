import json

from xbook.resources import bundled

SAMPLE_CONFIG = bundled("include") / "sample" / "config.yaml"


def call(tool, action, **arguments):
    return json.loads(tool.invoke({"action": action, **arguments}))


def contents(store, *but):
    """Every file and row, except the tables and top folders named."""
    tables = store.db.column("SELECT tablename::text FROM pg_tables WHERE schemaname = 'xbook_store'")
    rows = {name: store.db.column(f"SELECT t::text FROM {name} t ORDER BY 1") for name in tables if name not in but}
    return rows | {key: store.artifacts.read(key) for key in store.artifacts.keys("") if key.split("/")[0] not in but}


def sides(store, handle="skerrow_bakes"):
    select = "SELECT stance FROM xbook.stances WHERE handle = %s AND claim_id = 'bridge' ORDER BY valid_from"
    return store.db.column(select, [handle])
