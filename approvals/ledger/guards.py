"""Triggers that refuse to change or remove what the ledger holds."""

from typing import Any

from django.db import connections, transaction

TABLES = ("ledger_event", "ledger_eventfile", "ledger_checkpoint")
_SENTENCE = "The ledger is append-only."

_SQLITE = [
    "CREATE TRIGGER IF NOT EXISTS {table}_no_update BEFORE UPDATE ON {table} BEGIN {refuse}; END",
    "CREATE TRIGGER IF NOT EXISTS {table}_no_delete BEFORE DELETE ON {table} BEGIN {refuse}; END",
    # INSERT OR REPLACE removes a row without firing the trigger above.
    "CREATE TRIGGER IF NOT EXISTS {table}_no_replace BEFORE INSERT ON {table}"
    " WHEN EXISTS (SELECT 1 FROM {table} WHERE id = NEW.id) BEGIN {refuse}; END",
]
_POSTGRESQL = [
    "CREATE OR REPLACE FUNCTION ledger_refuse() RETURNS trigger LANGUAGE plpgsql"
    f" AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{_SENTENCE}'; END $$",
    "CREATE OR REPLACE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table}"
    " FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse()",
]


def install_guards(using: str = "default", **signal: Any) -> None:
    connection = connections[using]
    statements = _SQLITE if connection.vendor == "sqlite" else _POSTGRESQL
    with transaction.atomic(using), connection.cursor() as cursor:
        for table in sorted(set(TABLES) & set(connection.introspection.table_names(cursor))):
            for statement in statements:
                cursor.execute(statement.format(table=table, refuse=f"SELECT RAISE(ABORT, '{_SENTENCE}')"))
